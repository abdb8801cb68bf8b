package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"
)

// format is the flag -o.
type format struct{ choice }

func (f *format) addFlag(cmd *cobra.Command, extra ...string) {
	addChoiceFlag(cmd, &f.choice, "output", "o", "Output format", append([]string{"json", "yaml"}, extra...)...)
}

func (f *format) structured() bool { return f.value == "json" || f.value == "yaml" }

// print writes value as JSON or YAML, or else calls forPeople.
func (f *format) print(out io.Writer, value any, forPeople func() error) error {
	switch f.value {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		encoded, err := yaml.Marshal(value)
		if err == nil {
			_, err = out.Write(encoded)
		}
		return err
	}
	return forPeople()
}

// printTable lines up rows as kubectl does.
func printTable(out io.Writer, rows [][]string) error {
	var buffer strings.Builder
	table := tabwriter.NewWriter(&buffer, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(buffer.String()) {
		if _, err := fmt.Fprintln(out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

// took writes a duration with no more precision than a reader wants.
func took(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", seconds)
	default:
		return duration.HumanDuration(d)
	}
}

func ago(then, now time.Time) string { return duration.HumanDuration(now.Sub(then)) + " ago" }
