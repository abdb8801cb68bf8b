package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/cases"
	"pawl.dev/pawl/cmd/pawl/internal/validate"
)

type validateOptions struct {
	files, crds []string
	output      format
}

func newValidateCommand(g *globals) *cobra.Command {
	var o validateOptions
	cmd := &cobra.Command{
		Use:   "validate -f PATH",
		Short: "Check manifests, with no cluster",
		Long: `Check manifests as the API server and Pawl would, expressions and templates included. It needs no cluster
and no network. Each problem is printed as FILE:LINE: cause.

Of Kubernetes' own kinds, only the names and types of the fields and the metadata are checked. Another project's kind
is checked if its CRD is among the files or in --crds, and is otherwise named as not checked.

A folder may be a whole GitOps repo. Kustomizations are built, and other tools' files are passed over.

Exit codes:
  0  no problem was found
  1  there are problems
  2  the command line is wrong, a path cannot be read, or there is nothing to check`,
		Example: `  # In CI
  pawl validate -f clusters/ -f automations/

  # Also check other projects' kinds, and the fields of theirs that Automations use
  pawl validate -f automations/ --crds vendor/crds/

  # What another tool renders
  helm template ./platform | pawl validate -f -`,
		Args:              o.checkArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return g.validate(o) },
	}
	o.addFlags(cmd)
	return cmd
}

func (o *validateOptions) checkArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 || len(o.files) == 0 {
		return fail(exitUsage, "name each file or folder with -f")
	}
	return nil
}

func (o *validateOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil,
		"A file or folder to check, or - for standard input; may be repeated")
	cmd.Flags().StringArrayVar(&o.crds, "crds", nil, "A file or folder with other projects' CRDs; may be repeated")
	o.output.addFlag(cmd)
}

// readManifests returns what some paths hold, and a checker that knows the CRDs there and in crds.
func (g *globals) readManifests(paths, crds []string) (validate.Files, *validate.Checker, error) {
	files, err := validate.Read(g.stdin, paths...)
	if err != nil {
		return files, nil, usageError(err)
	}
	given, err := validate.Read(g.stdin, crds...)
	if err != nil {
		return files, nil, usageError(err)
	}
	files.Problems = append(files.Problems, given.Problems...)
	checker, err := validate.NewChecker(slices.Concat(given.Documents, files.Documents)...)
	return files, checker, err
}

func (g *globals) validate(o validateOptions) error {
	files, checker, err := g.readManifests(o.files, o.crds)
	if err != nil {
		return err
	}
	_, ofCases := cases.Read(files.Documents)
	files.Problems = append(files.Problems, ofCases...)
	report := checker.CheckAll(files)
	var problems strings.Builder
	for _, problem := range report.Problems {
		fmt.Fprintln(&problems, problem)
	}
	if err := o.output.print(g.stdout, report, problems.String()); err != nil {
		return err
	}
	if !o.output.structured() {
		fmt.Fprint(g.stderr, coverageLines(report))
	}
	switch {
	case len(report.Problems) > 0:
		return exitWith(exitNo)
	case len(files.Documents) == 0:
		return fail(exitUsage, "%s: there is no object to check. In a folder, the files that end in .yaml, .yml "+
			"and .json count", strings.Join(o.files, ", "))
	}
	return nil
}

// coverageLines says how far the check went.
func coverageLines(report validate.Report) string {
	var lines strings.Builder
	list := func(heading string, counts map[string]int) {
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			kinds = append(kinds, fmt.Sprintf("%d %s", counts[kind], strings.TrimSuffix(kind, ".pawl.dev")))
		}
		if len(kinds) > 0 {
			fmt.Fprintf(&lines, "%s: %s\n", heading, strings.Join(kinds, ", "))
		}
	}
	list("Checked", report.Checked)
	list("Checked only for field names, types and metadata", report.Partly)
	list("Not checked, as no CRD is given", report.Unchecked)
	for _, note := range report.Notes {
		fmt.Fprintln(&lines, "Not checked:", note)
	}
	fmt.Fprintf(&lines, "Problems: %d\n", len(report.Problems))
	return lines.String()
}
