package automations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/tenants"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

const (
	reasonNoSecret = "SecretNotFound"
	// reasonNoEffect is for a write that was accepted, and that a read does not show.
	reasonNoEffect = kube.ReasonWriteIgnored
)

var (
	secretResource     = kube.Namespaced(schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, "secrets")
	automationResource = ownResource(object.Automation.Name, object.Automation.Plural)
	runResource        = ownResource(object.AutomationRun.Name, object.AutomationRun.Plural)
	approvalResource   = ownResource("Approval", "approvals")
)

func ownResource(kind, plural string) kube.Resource {
	return kube.ClusterScoped(v1alpha1.GroupVersion.WithKind(kind), plural)
}

// StepInput is the argument of the activities that do or undo a step.
type StepInput struct {
	step.Input
	// Step is the name of the step, or the key of the inventory entry to undo.
	Step string `json:"step,omitempty"`
	// More are the keys of further entries to undo, which the same loop has made.
	More []string `json:"more,omitempty"`
	// Failed are the keys of the entries whose Call has failed in this pass.
	Failed []string `json:"failed,omitempty"`
	// Reading is a digest of the matched object as the pass first read it. In a pinned pass, "@" and the object's
	// resource version follow.
	Reading string `json:"reading,omitempty"`
}

// job is what every activity of a run starts from.
type job struct {
	*Systems
	in step.Input
	// firstReading is StepInput.Reading, and failedCalls StepInput.Failed.
	firstReading string
	failedCalls  []string
	run          *v1alpha1.AutomationRun
	state        *state

	// program is the run's revision, and in a teardown the Automation as it is now, if that is usable.
	program *automations.Program
	object  *unstructured.Unstructured
	// clusterDeleted is set once a read has shown that the matched object is a Cluster, and has been deleted.
	clusterDeleted bool
	// outages spares a job a second wait for a workload cluster that does not answer.
	outages map[kubeconfig.Ref]error
	// watched lists all that was read, so that a change to it starts a run.
	watched []v1alpha1.WatchedObject
	// changing names the steps that a dry run has found to have changes.
	changing []string
	// rehearsal is nil in a real run.
	rehearsal *Rehearsal
}

// work is what an activity does with a T that has been prepared for it.
type work[T any] func(T) (step.Result, error)

// with loads the AutomationRun and its state, calls do, and adds the job's watches to the result.
func (y *Systems) with(ctx context.Context, in StepInput, do work[*job]) (step.Result, error) {
	run, err := kube.ReadAs[*v1alpha1.AutomationRun](ctx, y.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	j := &job{Systems: y, in: in.Input, firstReading: in.Reading, failedCalls: in.Failed, run: run}
	if j.state, err = y.loadState(ctx, in.Input); err != nil {
		return step.Result{}, err
	}
	result, err := do(j)
	result.Watched = j.watched
	return result, err
}

// read returns an object as an account sees it, or nil, and watches some of its fields.
func (j *job) read(
	ctx context.Context, account string, r kube.Resource, namespace, name string, fields automations.Fields,
) (*unstructured.Unstructured, error) {
	actor, err := j.actor(account)
	if err != nil {
		return nil, err
	}
	live, err := actor.ReadStrictly(ctx, r, namespace, name)
	if step.HasReason(err, step.ReasonNotServed) {
		err = errors.Join(err, j.Kube.ForgetKinds())
	}
	if err == nil {
		j.watch(r, namespace, name, fields, live)
	}
	return live, err
}

// recall is read with Pawl's own rights, for an input that many steps and runs share.
func (j *job) recall(
	ctx context.Context, r kube.Resource, namespace, name string, fields automations.Fields,
) (*unstructured.Unstructured, error) {
	live, err := kube.Recall(ctx, j.Kube, kube.KeyOf(r.Kind, namespace, name),
		func() (*unstructured.Unstructured, error) { return j.read(ctx, "", r, namespace, name, nil) })
	if err == nil {
		j.watch(r, namespace, name, fields, live)
	}
	return live, err
}

func (j *job) watch(r kube.Resource, namespace, name string, f automations.Fields, live *unstructured.Unstructured) {
	if f != nil {
		j.watched = append(j.watched, automations.Watch(r.Kind, namespace, name, f, live))
	}
}

// resolve fails for a kind that is not served.
func (y *Systems) resolve(kind schema.GroupVersionKind) (kube.Resource, error) {
	resource, served, err := y.Kube.Resolve(kind)
	if err == nil && !served {
		err = step.Transient(step.ReasonNotServed, "Kubernetes does not serve the kind %s of %s: "+
			"check its spelling, or install its CRD", kind.Kind, kind.GroupVersion())
	}
	return resource, err
}

// readAutomation returns nil if the Automation is gone.
func (j *job) readAutomation(ctx context.Context, fields automations.Fields) (*v1alpha1.Automation, error) {
	live, err := j.recall(ctx, automationResource, "", j.run.Spec.Automation, fields)
	if live == nil {
		return nil, err
	}
	a := &v1alpha1.Automation{}
	return a, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, a)
}

// secretNamedBy evaluates a field that names a Secret of the system namespace.
func (j *job) secretNamedBy(s *automations.Step, field string, variables automations.Variables) (string, error) {
	filled, err := s.Fill(field, variables)
	switch name, _ := filled.(string); {
	case err != nil:
		return "", err
	case j.isUnknown(name):
		return "", errUnknown
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return "", step.Permanent(automations.ReasonExpression,
			"%s: %.100q cannot be the name of a Secret", s.Place(field), name)
	default:
		return name, nil
	}
}

// readCredentials returns the data of a Secret in the system namespace.
func (j *job) readCredentials(ctx context.Context, name, keys string) (object.Ref, map[string][]byte, error) {
	ref := object.Ref{Kind: "Secret", Namespace: j.Settings.SystemNamespace, Name: name}
	live, err := j.read(ctx, "", secretResource, ref.Namespace, name, automations.Fields{{"data"}})
	if err != nil || live == nil {
		missing := step.Permanent(reasonNoSecret, "%s does not exist: create it with %s", ref, keys)
		return ref, nil, cmp.Or[error](err, missing)
	}
	return ref, automations.SecretsOf(live), nil
}

// readObject fills in the matched object, which is nil if it is gone.
func (j *job) readObject(ctx context.Context) (resource kube.Resource, err error) {
	if resource, err = j.resolve(j.program.Kind); err == nil {
		j.object, err = j.readMatched(ctx, resource, j.program.ObjectReads())
		j.noteClusterDeletion(err)
	}
	return resource, err
}

func (j *job) matchesCluster() bool {
	return j.matchesOwnKind() && j.run.Spec.Object.Kind == object.Cluster.Name
}

// noteClusterDeletion follows a read of the matched object.
func (j *job) noteClusterDeletion(err error) {
	j.clusterDeleted = err == nil && j.matchesCluster() && (j.object == nil || object.Deleting(j.object))
}

// reading is a digest of all that the steps can see of the matched object.
func (j *job) reading() string {
	return automations.DigestOf(j.object, j.program.ObjectReads().String())
}

// pinnedReading is the reading for an Outline.
func (j *job) pinnedReading() string {
	if j.in.Target.Pinned {
		return j.reading() + "@" + j.object.GetResourceVersion()
	}
	return j.reading()
}

// rewind puts an earlier version in place of the matched object.
func (j *job) rewind(ctx context.Context, r kube.Resource, version string) error {
	actor, err := j.actor("")
	if err != nil {
		return err
	}
	j.object, err = actor.ReadVersion(ctx, r, j.object.GetNamespace(), j.object.GetName(), version)
	if err != nil || !automations.Inherits(r.Kind.GroupKind(), j.Settings.Groups) {
		return err
	}
	templates, err := j.templatesOf(ctx, j.object)
	if err == nil {
		j.object, err = templates.Fill(j.object)
	}
	return err
}

// rejoin reads what the pass began with. It restarts the pass if that has changed, or the state was lost meanwhile.
func (j *job) rejoin(ctx context.Context) (err error) {
	if !j.state.Exists() && !j.in.DryRun {
		return step.Superseded()
	}
	j.program, err = j.Systems.program(ctx, j.run.Spec.Automation, j.run.Spec.Revision)
	var resource kube.Resource
	if err == nil && j.program != nil {
		resource, err = j.readObject(ctx)
	}
	j.watched = nil
	first, version, pinned := strings.Cut(j.firstReading, "@")
	if pinned && err == nil && j.object != nil && j.reading() != first {
		err = j.rewind(ctx, resource, version)
	}
	changed := err == nil && (j.object == nil || j.reading() != first)
	if changed || step.HasReason(err, automations.ReasonAwaitsTenant) {
		return step.Superseded()
	}
	return err
}

func (j *job) digest(values ...any) string {
	return automations.Digest(j.state.header().Key, values...)
}

func (j *job) record() kube.Record {
	return kube.Record{Client: j.Kube, Namespace: j.Settings.SystemNamespace, Step: j.in}
}

func waiting(reason, format string, args ...any) step.Result {
	return step.Result{Waiting: &step.Wait{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// reword fits the advice of the steps that Automations share with other kinds to an Automation's fields.
func reword(err error, pairs ...string) error {
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Message = strings.NewReplacer(pairs...).Replace(failure.Message)
	}
	return err
}

// readMatched returns the run's object with what it inherits, or nil, and watches some of its fields.
func (j *job) readMatched(
	ctx context.Context, r kube.Resource, fields automations.Fields,
) (*unstructured.Unstructured, error) {
	matched := j.run.Spec.Object
	if !automations.Inherits(r.Kind.GroupKind(), j.Settings.Groups) {
		return j.recall(ctx, r, matched.Namespace, matched.Name, fields)
	}
	written, err := j.recall(ctx, r, "", matched.Name, nil)
	if err != nil {
		return nil, err
	}
	watched := automations.Watch(r.Kind, "", matched.Name, fields, nil)
	watched.State = automations.StateInherits
	if written == nil {
		j.watched = append(j.watched, watched)
		return nil, nil
	}
	templates, err := j.templatesOf(ctx, written)
	if err != nil {
		return nil, err
	}
	watched.Digest = templates.Digest(written, watched.Fields)
	j.watched = append(j.watched, watched)
	filled, err := templates.Fill(written)
	if err != nil && !object.Deleting(written) { // No step runs for an object that is being deleted.
		return nil, err
	}
	return filled, nil
}

// awaitTenant turns the error for a missing Tenant into a wait, which the Tenant's creation ends.
func awaitTenant(err error) (step.Result, error) {
	if failure, ok := errors.AsType[*step.Failure](err); ok && failure.Reason == automations.ReasonAwaitsTenant {
		return waiting(failure.Reason, "%s", failure.Message), nil
	}
	return step.Result{}, err
}

func (y *Systems) templatesOf(
	ctx context.Context, obj *unstructured.Unstructured,
) (t automations.Templates, err error) {
	if obj.GetKind() == object.Cluster.Name {
		t.Tenant, t.Defaults, err = tenants.WithTemplate(ctx, y.Kube, object.TenantOf(obj))
	} else {
		t.Defaults, err = tenants.Template(ctx, y.Kube)
	}
	return t, err
}
