package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/cases"
	"pawl.dev/pawl/cmd/pawl/internal/validate"
	"pawl.dev/pawl/internal/core/text"
)

func newTestCommand(g *globals) *cobra.Command {
	var o validateOptions
	cmd := &cobra.Command{
		Use:   "test -f PATH",
		Short: "Run Automations against cases, with no cluster",
		Long: `Run Automations against the cases among the files, which are documents of the kind AutomationTest.
A case gives an object, what the steps find, and what they must make. Each pass is made twice, and the second must
change nothing. The undo comes last. Nothing reaches a network, and a step that lacks its fixture fails the case.

Exit codes:
  0  every case has passed
  1  a case has failed, or a file has a problem
  2  the command line is wrong, a path cannot be read, or there is no case`,
		Example: `  # The Automations and their cases may be anywhere in the folder
  pawl test -f automations/

  # Also check what the steps apply against other projects' CRDs
  pawl test -f buckets.yaml -f tests/buckets.yaml --crds vendor/crds/`,
		Args:              o.checkArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return g.test(cmd.Context(), o) },
	}
	o.addFlags(cmd)
	return cmd
}

// testReport is the output of `pawl test`.
type testReport struct {
	// Problems are those of files, and of cases that cannot be read.
	Problems []validate.Problem `json:"problems,omitempty"`
	Cases    []cases.Result     `json:"cases"`
	Failed   int                `json:"failed"`
}

func (g *globals) test(ctx context.Context, o validateOptions) error {
	files, checker, err := g.readManifests(o.files, o.crds)
	if err != nil {
		return err
	}
	all, problems := cases.Read(files.Documents)
	report := testReport{Problems: append(files.Problems, problems...), Cases: []cases.Result{}}
	if len(all)+len(report.Problems) == 0 {
		return fail(exitUsage, "%s: there is no document of the kind AutomationTest", strings.Join(o.files, ", "))
	}
	for _, c := range all {
		result, err := c.Run(ctx, files.Documents, checker)
		if err != nil {
			return err
		}
		report.Cases, report.Failed = append(report.Cases, result), report.Failed+min(len(result.Problems), 1)
	}
	if err := o.output.print(g.stdout, report, report.String()); err != nil {
		return err
	}
	if report.Failed+len(report.Problems) > 0 {
		return exitWith(exitNo)
	}
	return nil
}

func (r testReport) String() string {
	var lines strings.Builder
	for _, problem := range r.Problems {
		fmt.Fprintln(&lines, problem)
	}
	for _, result := range r.Cases {
		verdict := "ok  "
		if len(result.Problems) > 0 {
			verdict = "FAIL"
		}
		fmt.Fprintf(&lines, "%s %s\n", verdict, text.Line(result.Automation+": "+result.Name, 300))
		for _, problem := range result.Problems {
			fmt.Fprintln(&lines, problem)
		}
	}
	fmt.Fprintf(&lines, "%d passed, %d failed\n", len(r.Cases)-r.Failed, r.Failed)
	return lines.String()
}
