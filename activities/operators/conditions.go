package operators

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/olm"
)

// The API server serves a new CRD within moments, or after 5 seconds if it has replicas.
const establishPatience = 10 * time.Second

func isCondition(obj *unstructured.Unstructured) bool { return obj.GroupVersionKind() == olm.Condition }

// borrows reports whether a live object is the OperatorCondition that OLM has left behind. It serves the operator as
// it is, so it is no conflict.
func (j *packageJob) borrows(live *unstructured.Unstructured) bool {
	return isCondition(live) && object.OwnerOf(live) == "" && !j.adopts(live)
}

// checkUpgradeable holds a change of version while the running operator asks for that, as in a migration of its data.
func (j *packageJob) checkUpgradeable(ctx context.Context, choice operators.Choice) error {
	i := j.record.Value
	// After an upgrade that has not become ready, the condition is that of an operator which no longer runs.
	if i == nil || i.Removing || i.Settled == nil || i.Settled.Name != i.Current.Name || choice.Name == i.Current.Name {
		return nil
	}
	for _, entry := range i.Objects {
		if !isCondition(entry.Object()) {
			continue
		}
		live, err := j.kube.Find(ctx, entry.Object())
		if err != nil {
			return err
		}
		if cause, holds := olm.HoldsUpgrade(live); holds {
			// The failure is transient, since nothing triggers this Operator when the condition changes.
			return step.Transient("NotUpgradeable", "the running version %s reports Upgradeable=False (%s). "+
				"Wait for it, or override that in spec.overrides of %s",
				i.Current.Version, text.Line(cause, 300), object.RefOf(live))
		}
	}
	return nil
}

// ensureConditionAPI creates the CRD of OperatorConditions if the cluster has none, as after OLM was uninstalled. All
// packages share that CRD and OLM may take it over, so Pawl never updates or deletes it.
// It reports whether the kind is served, which it is not if only a plan has made the CRD.
func (j *packageJob) ensureConditionAPI(ctx context.Context, condition *unstructured.Unstructured) (bool, error) {
	crd := olm.ConditionCRD()
	served := func(ctx context.Context) (bool, error) {
		live, err := j.kube.Find(ctx, crd)
		if live == nil || !readiness.Settled(live) || object.Deleting(live) {
			return false, err
		}
		return j.kube.Serves(olm.Condition)
	}
	if is, err := served(ctx); is || err != nil {
		return is, err
	}
	created, err := j.kube.CreateObject(ctx, crd)
	if created {
		j.result.Add(step.Changed(step.Create, object.RefOf(crd).String(), ""))
	}
	if err != nil {
		return false, err
	}
	if j.in.DryRun {
		j.result.Add(step.Changed(step.Create, object.RefOf(condition).String(), ""))
		return false, nil
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, establishPatience, true, served)
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = kube.NotServed(olm.Condition.Kind)
	}
	return err == nil, err
}
