package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
)

type planOptions struct {
	files        []string
	recursive    bool
	deleting     bool
	fieldManager string
	timeout      time.Duration
	format       format
	settings     settings.Settings
}

func newPlanCommand(g *globals) *cobra.Command {
	o := planOptions{settings: settings.Default(), timeout: 5 * time.Minute}
	cmd := &cobra.Command{
		Use:   "plan (-f FILE | KIND/NAME)",
		Short: "Show what would change in Kubernetes, Vault and git, and change nothing",
		Long: `Show what applying some files would change in Kubernetes, Vault and git, or what the next run of an
object would repair. Secrets are masked, and nothing is written. A worker must be running.

Exit codes:
  0  nothing would change
  1  something would change
  2  the command line or a file is wrong
  3  Kubernetes, Temporal or the worker cannot be reached, or refused
  4  the object does not exist
  5  --timeout has passed
  6  an object would be refused, or a step would fail or wait; the rest of the plan is shown`,
		Example: `  # What would these files do?
  pawl plan -f tenant.yaml -f clusters/
  kustomize build . | pawl plan -f -

  # Has anything drifted?
  pawl plan cluster/c-prod

  # What would a deletion take with it?
  pawl plan --delete synapse/chat -n matrix`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(o.files) > 0 && len(args) > 0:
				return errors.New("name either files or an object, not both")
			case len(o.files) > 0:
				return nil
			case len(args) == 0:
				return errors.New("name files with -f, or one object as KIND/NAME")
			}
			return oneObject(cmd, args)
		},
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.plan(cmd.Context(), cmd.InOrStdin(), args, o) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A file or folder of manifests, or - for standard input; may be repeated")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "Also read the folders in a folder")
	flags.BoolVar(&o.deleting, "delete", false, "Plan the deletion of the objects")
	flags.StringVar(&o.fieldManager, "field-manager", "", "Plan a server-side apply by this manager, in place of the way in which each object was last applied")
	flags.Var(span{&o.timeout}, "timeout", "How long to wait for the plan; 0 for no limit")
	flags.StringVar(&o.settings.TaskQueue, "task-queue", o.settings.TaskQueue, "Temporal's task queue")
	fromEnvironment(flags, "task-queue")
	addSystemNamespaceFlag(flags, &o.settings)
	o.format.addFlag(cmd)
	return cmd
}

func (g *globals) plan(ctx context.Context, stdin io.Reader, args []string, o planOptions) (err error) {
	var objects []*unstructured.Unstructured
	if len(o.files) > 0 {
		if objects, err = (&manifest.Reader{Stdin: stdin, Recursive: o.recursive}).Read(o.files...); err != nil {
			return exitCodeError{error: err, code: exitUsage}
		}
	}
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	request, planned, err := g.planRequest(ctx, objects, args, o)
	if err == nil && len(request.Subjects) > 0 {
		var answer plan.Plan
		answer, err = g.askWorker(ctx, request, o.settings)
		planned = plan.Plan{
			Sections: slices.Concat(answer.Sections, planned.Sections), Skipped: slices.Concat(answer.Skipped, planned.Skipped),
			Notes: slices.Concat(answer.Notes, planned.Notes),
		}
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fail(exitTimeout, "there is no plan after %s: check that a worker of this version runs on the task queue %q, or raise --timeout", o.timeout, o.settings.TaskQueue)
	}
	if err != nil {
		return err
	}
	return g.printPlan(planned, o.format)
}

func (g *globals) printPlan(planned plan.Plan, f format) error {
	if planned.Sections == nil {
		planned.Sections = []plan.Section{}
	}
	totals := plan.Count(planned.Sections...)
	withTotals := struct {
		plan.Plan
		Totals plan.Totals `json:"totals"`
	}{planned, totals}
	err := f.print(g.stdout, withTotals, func() error {
		_, err := io.WriteString(g.stdout, planned.Text(wantsColour(g.stdout)))
		return err
	})
	switch {
	case err != nil:
		return err
	case totals.Problems > 0:
		return exitCodeError{error: errSaid, code: exitProblems}
	case totals.Changes() > 0:
		return exitCodeError{error: errSaid, code: exitNo}
	}
	return nil
}

func wantsColour(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
