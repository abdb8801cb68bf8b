package automations

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// Outline is what the workflow of a run needs to know. It is stored in histories, so it holds no template.
type Outline struct {
	// Ending says why the run has to be undone. It then has no steps.
	Ending   string    `json:"ending,omitempty"`
	Revision string    `json:"revision,omitempty"`
	Reading  string    `json:"reading,omitempty"`
	Steps    []Planned `json:"steps,omitempty"`
}

// Planned is a step, or the undo of an inventory entry.
type Planned struct {
	// Name is the step's name, or the entry's key.
	Name    string           `json:"name"`
	Summary string           `json:"summary"`
	Type    automations.Type `json:"type"`
	Needs   []string         `json:"needs,omitempty"`
	// Remote is set for work in a workload cluster.
	Remote bool `json:"remote,omitempty"`

	// Loop is set for a step with forEach, and for the undo of its items. More then has the keys of further entries.
	Loop bool     `json:"loop,omitempty"`
	More []string `json:"more,omitempty"`

	// Holds, if set, makes this the check whether undoing the entries with these keys needs a confirmation.
	Holds []string `json:"holds,omitempty"`

	// Timeout is for one attempt.
	Timeout  time.Duration `json:"timeout,omitempty"`
	Attempts int32         `json:"attempts,omitempty"`
	Interval time.Duration `json:"interval,omitempty"`
}

func planned(s *automations.Step) Planned {
	p := Planned{Name: s.Name, Summary: s.Name + " (" + string(s.Type) + ")", Type: s.Type, Needs: s.Needs}
	p.Remote, p.Loop = s.KubeConfig != nil, s.Loops()
	if !s.Waits() {
		p.Timeout = s.Limit()
	}
	if s.Retry != nil {
		p.Attempts, p.Interval = s.Retry.Attempts, automations.Duration(s.Retry.Interval)
	}
	return p
}

// OutlineAutomationRun reads the object, and returns an Outline as its output.
func (a *Activities) OutlineAutomationRun(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.with(ctx, StepInput{Input: in}, func(j *job) (step.Result, error) {
		rebuilt, err := j.reconcileInventory(ctx)
		if err != nil {
			return rebuilt, err
		}
		before := j.state.header().Clock
		ending, result, err := j.evaluate(ctx)
		result.Add(rebuilt)
		result.Output = Outline{Ending: ending}
		if ending != "" || result.Waiting != nil || err != nil {
			return result, err
		}
		if clock := j.state.header().Clock; j.program.Schedule != nil {
			result.RenewAt, result.NewInput = clock.Due, !clock.Tick.Equal(before.Tick)
		}
		o := Outline{Revision: j.program.Revision, Reading: j.pinnedReading()}
		for _, s := range j.program.Steps {
			o.Steps = append(o.Steps, planned(s))
		}
		result.Output = o
		return result, nil
	})
}

// EndAutomationRun deletes a run whose object is gone or no longer matches, which starts its undo.
func (a *Activities) EndAutomationRun(ctx context.Context, in step.Input) (step.Result, error) {
	// Only reads of its own may end a run.
	session := &kube.Session{Since: time.Now()}
	defer session.End()
	ctx = session.Begin(ctx)
	return a.Systems.with(ctx, StepInput{Input: in}, func(j *job) (step.Result, error) {
		ending, _, err := j.evaluate(ctx)
		if err == nil && ending == "" {
			err = step.Superseded()
		} else if err == nil && !in.DryRun {
			err = j.endRun(ctx, j.run, ending)
		}
		return step.Result{}, err
	})
}

// endRun deletes a run, and first notes on it that Pawl did that and not a person.
func (y *Systems) endRun(ctx context.Context, r *v1alpha1.AutomationRun, why string) error {
	actor, err := y.actor("")
	if err != nil {
		return err
	}
	note := map[string]any{"annotations": map[string]string{v1alpha1.AnnotationEnded: why}}
	if err := actor.PatchMetadata(ctx, runResource, "", r.Name, note); err != nil {
		return err
	}
	return y.Kube.DeleteObject(ctx, object.AutomationRun.Ref("", r.Name), r)
}

// evaluate returns why the run has to be undone, or else what keeps its steps from running.
// Only a fresh read that succeeds ends a run.
func (j *job) evaluate(ctx context.Context) (ending string, _ step.Result, _ error) {
	spec, name := j.run.Spec, object.Automation.Ref("", j.run.Spec.Automation)
	if proper := automations.RunName(spec.Automation, spec.Object); j.run.Name != proper {
		return "", step.Result{}, step.Permanent(automations.ReasonInvalid,
			"Pawl did not make this run, and would name it %s: delete it", proper)
	}
	a, err := j.readAutomation(ctx, automations.Fields{{"spec", "suspend"}})
	switch {
	case err != nil:
		return "", step.Result{}, err
	case a == nil:
		return j.evaluateOrphan(ctx, name)
	case a.Spec.Suspend:
		return "", waiting(automations.ReasonAutomationSuspended, "nothing is done while %s is suspended", name), nil
	case object.TearingDown(a, j.Settings.ProtectByDefault) && object.MayTearDown(a, j.Settings.TeardownLimit):
		return name.String() + " is being deleted", step.Result{}, nil
	}
	j.program, err = j.Systems.program(ctx, spec.Automation, spec.Revision)
	if j.program == nil {
		return "", waiting(automations.ReasonNotReady, "the revision %s of %s is not stored", spec.Revision, name), err
	}
	return j.evaluateObject(ctx, a)
}

func (j *job) evaluateOrphan(ctx context.Context, name object.Ref) (ending string, _ step.Result, _ error) {
	if result, err := j.awaitReturn(ctx, name); err != nil || result.Waiting != nil {
		return "", result, err
	}
	if len(j.state.inventory()) > 0 {
		return "", step.Result{}, j.unproven(name.String() + " is missing, and had no teardown")
	}
	return name.String() + " is gone", step.Result{}, nil
}

// evaluateMissingObject takes the UID of the object's CRD as it is now.
func (j *job) evaluateMissingObject(ctx context.Context, crd types.UID) (ending string, _ step.Result, _ error) {
	if result, err := j.awaitObject(ctx); err != nil || result.Waiting != nil {
		return "", result, err
	}
	ref, known, hasEntries := automations.RefOf(j.run.Spec.Object), j.state.header(), len(j.state.inventory()) > 0
	switch {
	case hasEntries && known.CRD != crd:
		return "", step.Result{}, j.unproven(ref.String() + " went with its CRD")
	case hasEntries && known.Run != j.run.UID:
		return "", step.Result{}, j.unproven(ref.String() + " has not been there since this run was restored")
	}
	return ref.String() + " was deleted", step.Result{}, nil
}

// evaluateObject takes the Automation as it is now, or nil to go by the job's program alone.
func (j *job) evaluateObject(ctx context.Context, now *v1alpha1.Automation) (ending string, _ step.Result, _ error) {
	matched := j.run.Spec.Object
	ref := automations.RefOf(matched)
	if automations.KindOf(matched) != j.program.Kind.GroupKind() {
		return "spec.for names another kind", step.Result{}, nil
	}
	resource, err := j.readObject(ctx)
	if err != nil {
		held, err := awaitTenant(err)
		return "", held, err
	}
	// The CRD is read second, so that its deletion is seen if that is what removed the object.
	crd, err := j.crdOf(ctx, resource)
	switch {
	case err != nil:
		return "", step.Result{}, err
	case j.object == nil:
		return j.evaluateMissingObject(ctx, crd)
	case automations.IsUnmanaged(j.object):
		return "", j.waitUnmanaged(), j.noteGuard(ctx)
	case j.changedTenant() && len(j.state.inventory()) > 0:
		return ref.String() + " is another Tenant's now", step.Result{}, nil
	}
	mismatch, err := j.mismatch(ctx, j.program.Matcher, j.object)
	if mismatch != "" && !object.Deleting(j.object) {
		if spared, err := j.matchesPendingEdit(ctx, now); spared || err != nil {
			return "", waiting(automations.ReasonNotReady,
				"%s %s of this run's revision, but an edit that may match it is on its way", ref, mismatch), err
		}
		return ref.String() + " " + mismatch, step.Result{}, nil
	}
	if noteErr := j.noteSeen(ctx, crd); noteErr != nil {
		return "", step.Result{}, noteErr
	}
	// The object's own teardown may be held back, or need what the steps have made.
	if object.Deleting(j.object) {
		const message = "%s is being deleted, and the undo starts once it is gone"
		return "", waiting(automations.ReasonObjectDeleting, message, ref), nil
	}
	if encoded, _ := json.Marshal(automations.Visible(j.object)); len(encoded) > automations.MaxObject {
		err = step.Permanent(automations.ReasonTooLarge, "%s is over the limit of %d KiB: "+
			"make it smaller and run `pawl replay %s`", ref, automations.MaxObject>>10, j.in.Target.Arguments())
	}
	return "", step.Result{}, err
}

func (j *job) unproven(what string) error {
	return step.Permanent("ObjectMissing", "%s, which is no proof of a deletion, so nothing is undone. "+
		"Apply it again, or to undo the steps `kubectl delete %s`", what, j.in.Target.Arguments())
}

// crdOf returns "" for a kind that has no CRD, and if the object is gone and its CRD is being deleted.
func (j *job) crdOf(ctx context.Context, r kube.Resource) (types.UID, error) {
	actor, err := j.actor("")
	if err != nil || r.CRDName() == "" {
		return "", err
	}
	key := kube.KeyOf(kube.CRDs.Kind, "", r.CRDName())
	if j.object == nil {
		j.Kube.Forget(key)
	}
	crd, err := kube.Recall(ctx, j.Kube, key, func() (*metav1.PartialObjectMetadata, error) {
		return actor.ReadMetadata(ctx, kube.CRDs, "", r.CRDName())
	})
	if crd == nil || object.Deleting(crd) && j.object == nil {
		return "", err
	}
	return crd.UID, nil
}

// matchesPendingEdit reports whether the object matches a spec.for that the rollout has yet to bring to this run.
func (j *job) matchesPendingEdit(ctx context.Context, a *v1alpha1.Automation) (bool, error) {
	if a == nil || reflect.DeepEqual(a.Spec.For, j.program.Definition.For) {
		return false, nil
	}
	edited, err := automations.NewMatcher(a.Spec.For)
	if err != nil || edited.Kind.GroupKind() != j.program.Kind.GroupKind() {
		return false, nil //nolint:nilerr // That edit matches nothing, and the Automation says why.
	}
	resource, err := j.resolve(edited.Kind)
	if err == nil {
		_, err = j.readAutomation(ctx, automations.Fields{{"spec", "for"}})
	}
	if err != nil {
		return false, err
	}
	obj, err := j.readMatched(ctx, resource, edited.Reads)
	if obj == nil {
		return false, err
	}
	mismatch, err := j.mismatch(ctx, edited, obj)
	return mismatch == "", err
}

func (j *job) mismatch(ctx context.Context, m *automations.Matcher, obj *unstructured.Unstructured) (string, error) {
	var namespaceLabels map[string]string
	if name := obj.GetNamespace(); name != "" && m.NamespaceReads != nil {
		namespace, err := j.read(ctx, "", kube.Namespaces, "", name, m.NamespaceReads)
		if err != nil || namespace == nil {
			return "", cmp.Or[error](err, step.Transient(run.ReasonWorking, "namespace %s is gone", name))
		}
		namespaceLabels = namespace.GetLabels()
	}
	return m.Mismatch(j.run.Spec.Automation, obj, namespaceLabels)
}

// noteSeen records the matched object in the header. The first call creates the state.
func (j *job) noteSeen(ctx context.Context, crd types.UID) error {
	if j.changedTenant() {
		if err := j.forgetRetained(ctx); err != nil {
			return err
		}
	}
	h := j.state.header()
	if h.Key == "" && !j.in.DryRun {
		h.Key = rand.Text()
	}
	h.Run, h.CRD, h.Tenant, h.Guard = j.run.UID, crd, object.TenantOf(j.object), j.guard()
	h.Clock = j.program.ClockAt(time.Now(), h.Clock)
	return j.state.putHeader(ctx, h)
}
