package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/duration"
)

// choiceFlag takes one of a few words.
type choiceFlag struct {
	value   string
	allowed []string
}

func (c *choiceFlag) String() string { return c.value }
func (c *choiceFlag) Type() string   { return "string" }

func (c *choiceFlag) Set(value string) error {
	if !slices.Contains(c.allowed, strings.ToLower(value)) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = strings.ToLower(value)
	return nil
}

func addChoiceFlag(cmd *cobra.Command, c *choiceFlag, name, shorthand, usage string, allowed ...string) {
	c.allowed = allowed
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	completeFlag(cmd, name, allowed...)
}

func completeFlag(cmd *cobra.Command, name string, words ...string) {
	complete := cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// durationFlag refuses a negative duration, and its error shows the syntax.
type durationFlag struct{ value *time.Duration }

func (s durationFlag) Type() string { return "duration" }

func (s durationFlag) String() string {
	if *s.value == 0 {
		return "0"
	}
	return duration.ShortHumanDuration(*s.value)
}

func (s durationFlag) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("use a duration in h, m or s, such as 30m or 24h")
	}
	*s.value = parsed
	return nil
}

const environmentAnnotation = "environment"

// fromEnvironment lets PAWL_SOME_FLAG stand in for --some-flag, unless the flag has a variable already.
func fromEnvironment(flag *pflag.Flag) {
	if flag.Annotations[environmentAnnotation] == nil {
		variable := "PAWL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Usage += " ($" + variable + ")"
		flag.Annotations = map[string][]string{environmentAnnotation: {variable}}
	}
}

func flagsFromEnvironment(flags *pflag.FlagSet) (first error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[environmentAnnotation] {
			if value := strings.TrimSpace(os.Getenv(variable)); value != "" && !flag.Changed {
				if err := flag.Value.Set(value); err != nil {
					first = cmp.Or(first, fmt.Errorf("%s is %q: %w", variable, value, err))
				}
			}
		}
	})
	return first
}
