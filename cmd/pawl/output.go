package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"
)

// format is the flag -o.
type format struct{ choiceFlag }

func (f *format) addFlag(cmd *cobra.Command, extra ...string) {
	addChoiceFlag(cmd, &f.choiceFlag, "output", "o", "Output format", append([]string{"json", "yaml"}, extra...)...)
}

func (f *format) structured() bool { return f.value == "json" || f.value == "yaml" }

// print writes value as JSON or YAML. For any other format it writes the plain text.
func (f *format) print(out io.Writer, value any, plain string) error {
	switch f.value {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		encoded, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		plain = string(encoded)
	}
	_, err := io.WriteString(out, plain)
	return err
}

// table lines up rows as kubectl does.
func table(rows [][]string) string {
	var padded, trimmed strings.Builder
	writer := tabwriter.NewWriter(&padded, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(writer, strings.Join(row, "\t"))
	}
	_ = writer.Flush() // A write to a strings.Builder cannot fail.
	for line := range strings.Lines(padded.String()) {
		fmt.Fprintln(&trimmed, strings.TrimRight(line, " \n"))
	}
	return trimmed.String()
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// shortDuration formats a duration as 12ms, 1.3s or 5m.
func shortDuration(seconds float64) string {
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
