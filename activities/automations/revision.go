package automations

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// StoreAutomationRevision checks the spec, and stores it for the runs. After a bad edit they keep the last revision.
func (a *Activities) StoreAutomationRevision(ctx context.Context, in step.Input) (step.Result, error) {
	y := a.Systems
	written, err := kube.ReadAs[*v1alpha1.Automation](ctx, y.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	program, err := y.compile(ctx, written)
	if err != nil {
		return step.Result{}, err
	}
	secret := program.RevisionSecret(y.Settings.SystemNamespace, written.Name)
	result, err := kube.Owned{Client: y.Kube, Step: in, NeverAdopts: true}.Apply(ctx, secret)
	result.Changes = nil
	if err == nil && program.Revision != written.Status.Revision {
		result.Add(step.Changed(step.Create, "revision "+program.Revision, ""))
		var earlier *automations.Program
		earlier, err = y.program(ctx, written.Name, written.Status.Revision)
		if err == nil || step.HasReason(err, "RecordDamaged") {
			s := v1alpha1.AutomationStatus{Revision: program.Revision}
			s.RetainedSteps = program.StillRetained(written.Status.RetainedSteps, earlier)
			result.Status, err = step.StatusOf(&s, &s.Revision, &s.RetainedSteps), nil
		}
	}
	return result, err
}

// compile compiles an Automation's spec. A new revision is also checked against the last one and against the cluster.
func (y *Systems) compile(ctx context.Context, a *v1alpha1.Automation) (*automations.Program, error) {
	program, err := automations.Compile(a.Spec.AutomationDefinition)
	if err != nil || program.Revision == a.Status.Revision {
		return program, err
	}
	earlier, err := y.program(ctx, a.Name, a.Status.Revision)
	if earlier != nil {
		err = program.CheckEditOf(earlier)
	}
	if err != nil && !step.HasReason(err, "RecordDamaged") {
		return nil, err
	}
	return program, y.checkAgainstCluster(ctx, program)
}

// checkAgainstCluster finds misspelt kinds and fields.
// With a kind that is not served, every object would seem to have stopped matching.
func (y *Systems) checkAgainstCluster(ctx context.Context, program *automations.Program) error {
	resource, err := y.resolve(program.Kind)
	if err != nil {
		return reword(err, "Kubernetes does", "spec.for: Kubernetes does")
	}
	if !resource.Namespaced && program.NamespaceReads != nil {
		return step.Permanent(automations.ReasonInvalid,
			"spec.for.namespaceSelector: a %s is in no namespace", program.Kind.Kind)
	}
	for _, s := range program.Steps {
		if err := y.checkStep(program, s, resource); err != nil {
			return err
		}
	}
	documents := map[schema.GroupVersion]*automations.Schemas{}
	var readErr error
	err = program.CheckFields(func(version schema.GroupVersion) *automations.Schemas {
		if _, known := documents[version]; !known && readErr == nil {
			var document []byte
			var schemas automations.Schemas
			document, readErr = y.Kube.OpenAPI(ctx, version)
			if json.Unmarshal(document, &schemas) == nil {
				documents[version] = &schemas
			}
		}
		return documents[version]
	})
	return cmp.Or(readErr, err)
}

func (y *Systems) checkStep(program *automations.Program, s *automations.Step, matched kube.Resource) error {
	if s.Type == automations.Activity && strings.HasPrefix(s.Activity.TaskQueue+"/", y.Settings.TaskQueue+"/") {
		return step.Permanent(automations.ReasonInvalid,
			"%s: that is Pawl's own: give your worker a task queue of its own", s.Place("activity.taskQueue"))
	}
	if s.Kind.Empty() {
		return nil
	}
	// An earlier step may install the kind, another cluster has kinds of its own, and a step may never run.
	hasKind := func(earlier *automations.Step) bool { return !earlier.Kind.Empty() }
	mayCome := s.KubeConfig != nil ||
		object.IsCustom(s.Kind.GroupKind()) && (s.IsConditional() || slices.ContainsFunc(program.Before(s), hasKind))
	resource, err := y.resolve(s.Kind)
	switch {
	case mayCome && step.HasReason(err, step.ReasonNotServed):
		return nil
	case err == nil && resource.Namespaced && !matched.Namespaced && !s.NamesNamespace() && !s.Lists():
		return step.Permanent(automations.ReasonInvalid, "%s: a %s needs a namespace, and a %s has none to lend",
			s.Place(string(s.Type)), s.Kind.Kind, program.Kind.Kind)
	}
	return reword(err, "Kubernetes does", s.Place(string(s.Type))+": Kubernetes does")
}
