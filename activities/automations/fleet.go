package automations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/tenants"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// FollowInput is the argument of FollowAutomationRuns.
type FollowInput struct {
	step.Input
	// Revision is set if the pass has just stored a new revision, which the status does not show yet.
	Revision string `json:"revision,omitempty"`
}

// Tally is the output of FollowAutomationRuns.
type Tally struct {
	// Undecided tells of the objects for which spec.for.when fails.
	Undecided string `json:"undecided,omitempty"`
}

// FollowAutomationRuns reports on the runs, which the trigger starts, and deletes the revisions that no run uses.
func (a *Activities) FollowAutomationRuns(ctx context.Context, in FollowInput) (step.Result, error) {
	y := a.Systems
	written, err := kube.ReadAs[*v1alpha1.Automation](ctx, y.Reader, in.Target)
	if err != nil || in.DryRun {
		return step.Result{}, err
	}
	revision := cmp.Or(in.Revision, written.Status.Revision)
	program, err := y.program(ctx, written.Name, revision)
	if program == nil {
		return step.Result{}, err
	}
	runs, err := y.runsOf(ctx, written.Name)
	if err != nil {
		return step.Result{}, err
	}
	var stored corev1.Secret
	if _, err := y.Kube.Get(ctx, y.revisionRef(written.Name, revision), &stored); err != nil {
		return step.Result{}, err
	}
	inUse, started := []string{revision, written.Status.Revision}, map[string]*v1alpha1.AutomationRun{}
	for _, r := range runs {
		inUse, started[r.Name] = append(inUse, r.Spec.Revision), r
	}
	var tally Tally
	var undecided int32
	var unstarted, newcomers int
	var wanted []*v1alpha1.AutomationRun
	err = y.visitObjects(ctx, written.Name, program, func(obj *unstructured.Unstructured, mismatch string, err error) {
		r := started[automations.RunName(written.Name, automations.Matched(obj))]
		switch {
		case err != nil:
			undecided++
			tally.Undecided = cmp.Or(tally.Undecided, fmt.Sprintf("%s: %v", object.RefOf(obj), err))
		case mismatch != "" || object.Deleting(obj):
		case r != nil:
			wanted = append(wanted, r)
		default:
			unstarted++
			if automations.IsNewMatch(obj, written, revision, stored.CreationTimestamp) {
				newcomers++
			}
		}
	})
	rollout := automations.RolloutOf(revision, written.Spec.Rollout, runs, newcomers)
	rollout.Counts.Undecided = undecided
	s := v1alpha1.AutomationStatus{Runs: &rollout.Counts, RolledOutRevision: revision}
	result := step.Result{Status: step.StatusOf(&s, &s.Runs), Output: tally}
	if err = cmp.Or(err, y.admitHandOvers(ctx, wanted), y.dropRevisions(ctx, in.Input, inUse)); err != nil {
		return result, err
	}
	if rollout.Counts.Outdated == 0 && newcomers == 0 {
		result.Status = step.StatusOf(&s, &s.Runs, &s.RolledOutRevision)
	}
	result.Waiting, err = verdictOn(rollout, unstarted, newcomers)
	return result, err
}

// admitHandOvers exempts from the teardown limit the runs whose object is wanted again. They undo nothing.
func (y *Systems) admitHandOvers(ctx context.Context, wanted []*v1alpha1.AutomationRun) (err error) {
	for _, r := range wanted {
		if automations.AwaitsHandOver(r) {
			admit := func() { object.MarkTeardown(r, true) }
			err = cmp.Or(err, y.Kube.EditMetadata(ctx, object.AutomationRun.Ref("", r.Name), r, admit))
		}
	}
	return err
}

func verdictOn(rollout automations.Rollout, unstarted, newcomers int) (*step.Wait, error) {
	counts := rollout.Counts
	reached, all := int(counts.Total-counts.Outdated), int(counts.Total)+newcomers
	switch {
	case rollout.Paused:
		return nil, step.Permanent("RolloutPaused", "the rollout is paused after %d of %d objects, because %s. "+
			"Mend or revert the edit, or raise spec.rollout.maxFailures", reached, all, failuresOf(rollout.Broken))
	case reached < all:
		wait := waiting("RollingOut", "the revision has reached %d of %d objects", reached, all).Waiting
		if len(rollout.Holding) > 0 {
			first := rollout.Holding[0]
			wait.Message += fmt.Sprintf(", and automationrun/%s holds a place while it waits (%s)",
				first.Name, readyMessage(first, 500))
			wait.Until = rollout.HeldUntil()
		}
		return wait, nil
	case unstarted+rollout.Working > 0:
		message := fmt.Sprintf("%d of %d runs are at work", unstarted+rollout.Working, int(counts.Total)+unstarted)
		return &step.Wait{Reason: run.ReasonWorking, Message: message}, nil
	case counts.Failing > 0 && !slices.ContainsFunc(rollout.Failing, needsAPerson):
		return &step.Wait{Reason: run.ReasonKeepsChanging, Message: failuresOf(rollout.Failing)}, nil
	case counts.Failing > 0:
		return nil, step.Permanent("RunsFailing", "%s", failuresOf(rollout.Failing))
	case counts.Held > 0:
		return nil, step.Permanent("RunsHeld", "%s", holdsOf(rollout.Held))
	}
	return nil, nil
}

// needsAPerson is false for a run that is Ready again as soon as its input rests.
func needsAPerson(r *v1alpha1.AutomationRun) bool {
	return status.Ready(r.Status.RunStatus).Reason != run.ReasonKeepsChanging
}

func readyMessage(r *v1alpha1.AutomationRun, limit int) string {
	return text.Line(status.Ready(r.Status.RunStatus).Message, limit)
}

func holdsOf(runs []*v1alpha1.AutomationRun) string {
	first := fmt.Sprintf("the undo of automationrun/%s is held (%s)", runs[0].Name, readyMessage(runs[0], 700))
	if len(runs) == 1 {
		return first
	}
	return fmt.Sprintf("%s, as are those of %d more", first, len(runs)-1)
}

func failuresOf(runs []*v1alpha1.AutomationRun) string {
	first := fmt.Sprintf("automationrun/%s fails (%s)", runs[0].Name, readyMessage(runs[0], 500))
	if len(runs) == 1 {
		return first
	}
	return fmt.Sprintf("%s, as do %d more", first, len(runs)-1)
}

// UndoAutomationRuns deletes the runs, and waits until each has undone its steps or is held.
// A held run outlasts its Automation, so that a recreated Automation can take it over.
func (a *Activities) UndoAutomationRuns(ctx context.Context, in step.Input) (step.Result, error) {
	y := a.Systems
	if _, err := y.Reader.Read(ctx, in.Target); err != nil || in.DryRun {
		return step.Result{}, err
	}
	runs, err := y.runsOf(ctx, in.Target.Name)
	for _, r := range runs {
		if err == nil && !object.Deleting(r) {
			err = y.endRun(ctx, r, in.Target.String()+" is being deleted")
		}
	}
	if err != nil {
		return step.Result{}, err
	}
	var held []string
	for _, r := range runs {
		if automations.OutlastsAutomation(r) {
			held = append(held, "automationrun/"+r.Name)
		}
	}
	runs = slices.DeleteFunc(runs, automations.OutlastsAutomation)
	if len(runs) == 0 {
		var result step.Result
		if len(held) > 0 {
			result.Warn("RunsHeld", "These runs stay, because their undo is held: %s", text.Some(held, 10))
		}
		return result, y.dropRevisions(ctx, in, nil)
	}
	rollout := automations.RolloutOf("", v1alpha1.AutomationRollout{}, runs, 0)
	result := waiting("WaitingForRuns", "%d runs are still being undone", len(runs))
	failing := slices.DeleteFunc(rollout.Failing, func(r *v1alpha1.AutomationRun) bool { return !object.Deleting(r) })
	if len(failing) > 0 {
		result.Waiting.Message += ", and " + failuresOf(failing)
	}
	if !slices.ContainsFunc(runs, func(r *v1alpha1.AutomationRun) bool { return !automations.AwaitsMerge(r) }) {
		result.Waiting.Message += ", and wait for their pull requests to be merged"
		result.Waiting.Until = step.Never
	}
	return result, nil
}

func (y *Systems) runsOf(ctx context.Context, name string) (runs []*v1alpha1.AutomationRun, _ error) {
	var decodeErr error
	query := kube.Query{Resource: runResource, Selector: v1alpha1.LabelAutomation + "=" + name, Whole: true}
	err := y.visit(ctx, query, func(listed metav1.Object) {
		r, fields := &v1alpha1.AutomationRun{}, listed.(*unstructured.Unstructured).Object
		decodeErr = cmp.Or(decodeErr, object.Decode(fields, r))
		// So that a large fleet costs little memory.
		r.ManagedFields, r.Status.Watched, r.Status.Approvals, r.Status.Made, r.Status.LastRun = nil, nil, nil, nil, nil
		if r.Spec.Automation == name {
			runs = append(runs, r)
		}
	})
	return runs, cmp.Or(err, decodeErr)
}

// visitObjects visits every object of the program's kind. mismatch says why the object does not match, or is "".
func (y *Systems) visitObjects(
	ctx context.Context, name string, program *automations.Program,
	visit func(_ *unstructured.Unstructured, mismatch string, _ error),
) error {
	resource, err := y.resolve(program.Kind)
	if err != nil {
		return err
	}
	mismatchOf, err := y.matchFuncOf(ctx, program.Matcher)
	if err != nil {
		return err
	}
	labelsOf := map[string]map[string]string{}
	if program.NamespaceReads != nil {
		collect := func(ns metav1.Object) { labelsOf[ns.GetName()] = ns.GetLabels() }
		if err := y.visit(ctx, kube.Query{Resource: kube.Namespaces}, collect); err != nil {
			return err
		}
	}
	query := kube.Query{Resource: resource, Selector: program.Selector(), Whole: true}
	return y.visit(ctx, query, func(listed metav1.Object) {
		obj := listed.(*unstructured.Unstructured)
		mismatch, err := mismatchOf(name, obj, labelsOf[obj.GetNamespace()])
		visit(obj, mismatch, err)
	})
}

// matchFunc is Matcher.Mismatch for an object as it was written.
type matchFunc func(name string, obj *unstructured.Unstructured, namespaceLabels map[string]string) (string, error)

// matchFuncOf reads the templates once, for a visit to all objects of a kind.
func (y *Systems) matchFuncOf(ctx context.Context, m *automations.Matcher) (matchFunc, error) {
	if !m.DependsOnTemplates(y.Settings.Groups) {
		return m.Mismatch, nil
	}
	defaults, err := tenants.Template(ctx, y.Kube)
	if err != nil {
		return nil, err
	}
	listed, err := y.Kube.ListObjects(ctx, object.Tenant, "")
	byName := map[string]*v1alpha1.Tenant{}
	for _, tenant := range listed {
		byName[tenant.GetName()] = tenant.(*v1alpha1.Tenant)
	}
	return func(name string, obj *unstructured.Unstructured, namespaceLabels map[string]string) (string, error) {
		filled, err := automations.Templates{Defaults: defaults, Tenant: byName[object.TenantOf(obj)]}.Fill(obj)
		if err != nil {
			return "", err
		}
		return m.Mismatch(name, filled, namespaceLabels)
	}, err
}

func (y *Systems) dropRevisions(ctx context.Context, in step.Input, inUse []string) error {
	var unused []metav1.ObjectMeta
	selector, prefix := v1alpha1.LabelAutomation+"="+in.Target.Name, automations.RevisionName(in.Target.Name, "")
	query := kube.Query{Resource: secretResource, Namespace: y.Settings.SystemNamespace, Selector: selector}
	err := y.visit(ctx, query, func(secret metav1.Object) {
		if revision, ok := strings.CutPrefix(secret.GetName(), prefix); ok && !slices.Contains(inUse, revision) {
			unused = append(unused, metav1.ObjectMeta{Namespace: secret.GetNamespace(), Name: secret.GetName()})
		}
	})
	for _, secret := range unused {
		if err == nil {
			_, err = kube.Owned{Client: y.Kube, Step: in}.Remove(ctx, &corev1.Secret{ObjectMeta: secret})
		}
	}
	return err
}
