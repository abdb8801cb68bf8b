package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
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
		RunE:              func(cmd *cobra.Command, args []string) error { return g.plan(cmd.Context(), args, o) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A file or folder of manifests, or - for stdin; repeatable")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "Also read the folders in a folder")
	flags.BoolVar(&o.deleting, "delete", false, "Plan the deletion of the objects")
	flags.StringVar(&o.fieldManager, "field-manager", "",
		"Plan a server-side apply by this manager. The default is the way each object was last applied")
	flags.Var(durationFlag{&o.timeout}, "timeout", "How long to wait for the plan; 0 for no limit")
	flags.StringVar(&o.settings.TaskQueue, "task-queue", o.settings.TaskQueue, "Temporal's task queue")
	fromEnvironment(flags.Lookup("task-queue"))
	addSystemNamespaceFlag(flags, &o.settings)
	o.format.addFlag(cmd)
	return cmd
}

func (g *globals) plan(ctx context.Context, args []string, o planOptions) (err error) {
	var objects []*unstructured.Unstructured
	if len(o.files) > 0 {
		if objects, err = (&manifest.Reader{Stdin: g.stdin, Recursive: o.recursive}).Read(o.files...); err != nil {
			return usageError(err)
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
			Sections: slices.Concat(answer.Sections, planned.Sections),
			Skipped:  slices.Concat(answer.Skipped, planned.Skipped), Notes: slices.Concat(answer.Notes, planned.Notes),
		}
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fail(exitTimeout, "there is no plan after %s: check that a worker of this version runs "+
			"on the task queue %q, or raise --timeout", o.timeout, o.settings.TaskQueue)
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
	colour := isTerminal(g.stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	switch err := f.print(g.stdout, withTotals, planned.Text(colour)); {
	case err != nil:
		return err
	case totals.Problems > 0:
		return exitWith(exitProblems)
	case totals.Changes() > 0:
		return exitWith(exitNo)
	}
	return nil
}

// planRequest has the API server validate and default the objects, under the user's own rights.
func (g *globals) planRequest(
	ctx context.Context, objects []*unstructured.Unstructured, args []string, o planOptions,
) (request plan.Request, leftOut plan.Plan, err error) {
	config, err := g.restConfig()
	if err != nil {
		return request, leftOut, err
	}
	server, err := manifest.NewServer(config)
	if err != nil {
		return request, leftOut, err
	}
	namespace, chosen, _ := g.clientConfig().Namespace() // The kubeconfig has been read.
	server.Namespace, server.FieldManager = cmp.Or(namespace, "default"), o.fieldManager
	if len(args) > 0 {
		subject, err := lookUpSubject(ctx, server, strings.Join(args, "/"), o.deleting)
		if _, coded := errors.AsType[exitCodeError](err); !coded {
			err = explainKubernetes(config, err)
		}
		return plan.Request{Subjects: []plan.Subject{subject}}, leftOut, err
	}
	for _, obj := range objects {
		if chosen && obj.GetNamespace() != "" && obj.GetNamespace() != namespace {
			return request, leftOut, fail(exitUsage,
				"%s is not in the namespace %s: leave out --namespace", object.RefOf(obj), namespace)
		}
	}
	request, leftOut, err = server.Request(ctx, objects, o.deleting)
	return request, leftOut, explainKubernetes(config, err)
}

// lookUpSubject takes any kind that the API server serves. Pawl's own come first.
func lookUpSubject(ctx context.Context, server *manifest.Server, argument string, deleting bool) (plan.Subject, error) {
	word, name, _ := strings.Cut(argument, "/")
	kind, unknownKind := object.FindKind(word)
	if _, err := object.ParseRef(argument, server.Namespace); err != nil && (unknownKind == nil || name == "") {
		return plan.Subject{}, usageError(err)
	}
	if len(rest.IsValidPathSegmentName(name)) > 0 {
		return plan.Subject{}, fail(exitUsage, "%q cannot be a name: write KIND/NAME, with -n for a namespace", name)
	}
	if unknownKind == nil && kind.New != nil {
		word = kind.Plural + "." + v1alpha1.GroupVersion.Group
	}
	obj, err := server.Name(word, name)
	switch {
	case meta.IsNoMatchError(err) && unknownKind == nil:
		return plan.Subject{}, exitCodeError{error: kube.NotServed(kind.Name), code: exitError}
	case meta.IsNoMatchError(err):
		return plan.Subject{}, usageError(unknownKind)
	case meta.IsAmbiguousError(err):
		return plan.Subject{}, usageError(err)
	case err == nil:
		err = server.Place(obj)
	}
	if err != nil {
		return plan.Subject{}, err
	}
	subject, err := server.Get(ctx, obj, deleting)
	if errors.Is(err, manifest.ErrNotFound) {
		err = notFound(object.RefOf(obj))
	}
	return subject, err
}

// workerGrace is how long a plan waits for a worker that has only just started.
const workerGrace = 3 * time.Second

// askWorker has a worker compute the plan, with the settings, credentials and network of a real run.
func (g *globals) askWorker(ctx context.Context, request plan.Request, s settings.Settings) (plan.Plan, error) {
	kubeClient, err := g.kubeClient()
	if err != nil {
		return plan.Plan{}, err
	}
	key, err := preview.Key(ctx, kubeClient, s.SystemNamespace)
	if err != nil {
		return plan.Plan{}, fmt.Errorf("a plan needs the key that seals it: %w", err)
	}
	sealed, err := key.SealRequest(request)
	if err != nil {
		return plan.Plan{}, fail(exitUsage, "the request cannot be sent: %w", err)
	}
	temporal, err := g.connectTemporal(ctx)
	if err != nil {
		return plan.Plan{}, err
	}
	defer temporal.Close()
	answer, err := temporal.runPlan(ctx, sealed, s.TaskQueue)
	if err != nil {
		return plan.Plan{}, err
	}
	return key.OpenAnswer(answer, sealed)
}

func (t temporalClient) runPlan(ctx context.Context, sealed []byte, taskQueue string) (answer []byte, err error) {
	// The timeout ends the workflow if this process is killed.
	id := "plan/" + strings.ToLower(rand.Text())
	options := client.StartWorkflowOptions{ID: id, TaskQueue: taskQueue, WorkflowExecutionTimeout: time.Hour}
	if deadline, ok := ctx.Deadline(); ok {
		options.WorkflowExecutionTimeout = time.Until(deadline) + temporalTimeout
	}
	started, err := t.ExecuteWorkflow(ctx, options, plan.Workflow, sealed)
	if err != nil {
		return nil, t.explain(err)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	errNoWorker := fmt.Errorf("no worker polls the task queue %q, and a worker makes the plan: "+
		"start `pawl run`, or set --task-queue", taskQueue)
	defer time.AfterFunc(workerGrace, func() {
		queue, err := t.DescribeTaskQueue(ctx, taskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		if err == nil && len(queue.GetPollers()) == 0 {
			giveUp(errNoWorker)
		}
	}).Stop()
	err = started.Get(ctx, &answer)
	if _, failed := errors.AsType[*sdk.WorkflowExecutionError](err); failed {
		return nil, step.Decode(err)
	}
	if err == nil || ctx.Err() == nil {
		return answer, t.explain(err)
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), temporalTimeout)
	defer cancel()
	_ = t.TerminateWorkflow(ending, started.GetID(), "", "nobody waits for the plan") // Otherwise its timeout ends it.
	return nil, context.Cause(ctx)
}
