package automations

import (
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

// StoreAutomationRevision checks the spec, and stores it for the runs. After a bad edit they keep the revision before it.
func (a *Activities) StoreAutomationRevision(ctx context.Context, in step.Input) (step.Result, error) {
	y := a.Systems
	written, err := kube.ReadAs[*v1alpha1.Automation](ctx, y.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	program, err := automations.Compile(written.Spec.AutomationDefinition)
	if err == nil && program.Revision != written.Status.Revision {
		err = y.checkEdit(ctx, written, program)
	}
	if err != nil {
		return step.Result{}, err
	}
	result, err := kube.Owned{Client: y.Kube, Step: in, NeverAdopts: true}.Apply(ctx, program.RevisionSecret(y.Settings.SystemNamespace, written.Name))
	if result.Changes = nil; err == nil && program.Revision != written.Status.Revision {
		result.Add(step.Changed(step.Create, "revision "+program.Revision, ""))
		var earlier *automations.Program
		if earlier, err = y.program(ctx, written.Name, written.Status.Revision); err == nil || step.HasReason(err, "RecordDamaged") {
			s := v1alpha1.AutomationStatus{Revision: program.Revision}
			s.RetainedSteps = program.StillRetained(written.Status.RetainedSteps, earlier)
			result.Status, err = step.StatusOf(&s, &s.Revision, &s.RetainedSteps), nil
		}
	}
	return result, err
}

// checkEdit has the checks that a program must pass before it replaces the Automation's revision.
func (y *Systems) checkEdit(ctx context.Context, a *v1alpha1.Automation, program *automations.Program) error {
	earlier, err := y.program(ctx, a.Name, a.Status.Revision)
	if earlier != nil {
		err = program.CheckEditOf(earlier)
	}
	if err != nil && !step.HasReason(err, "RecordDamaged") {
		return err
	}
	return y.checkAgainstCluster(ctx, program)
}

// checkAgainstCluster finds misspelt kinds and fields. With a kind that is not served, every object would seem to have stopped matching.
func (y *Systems) checkAgainstCluster(ctx context.Context, program *automations.Program) error {
	resource, err := y.resolve(program.Kind)
	if err != nil {
		return reword(err, "Kubernetes does", "spec.for: Kubernetes does")
	}
	if !resource.Namespaced && program.NamespaceReads != nil {
		return step.Permanent(automations.ReasonInvalid, "spec.for.namespaceSelector: a %s is in no namespace", program.Kind.Kind)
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
			if document, readErr = y.Kube.OpenAPI(ctx, version); json.Unmarshal(document, &schemas) == nil {
				documents[version] = &schemas
			}
		}
		return documents[version]
	})
	if readErr != nil {
		return readErr
	}
	return err
}

func (y *Systems) checkStep(program *automations.Program, s *automations.Step, matched kube.Resource) error {
	if s.Type == automations.Activity && strings.HasPrefix(s.Activity.TaskQueue+"/", y.Settings.TaskQueue+"/") {
		return step.Permanent(automations.ReasonInvalid, "%s: that is Pawl's own: give your worker a task queue of its own", s.Place("activity.taskQueue"))
	}
	// A step before it may install the kind.
	mayCome := object.IsCustom(s.Kind.GroupKind()) && slices.ContainsFunc(program.Before(s), func(earlier *automations.Step) bool { return !earlier.Kind.Empty() })
	if s.Kind.Empty() {
		return nil
	}
	resource, err := y.resolve(s.Kind)
	switch {
	case mayCome && step.HasReason(err, step.ReasonNotServed):
		return nil
	case err == nil && resource.Namespaced && !matched.Namespaced && !s.NamesNamespace():
		return step.Permanent(automations.ReasonInvalid, "%s: a %s needs a namespace, and a %s has none to lend", s.Place(string(s.Type)), s.Kind.Kind, program.Kind.Kind)
	}
	return reword(err, "Kubernetes does", s.Place(string(s.Type))+": Kubernetes does")
}
