package operators

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators/olm"
)

// maxStoredObjects bounds how many objects of a kind are read for one risk.
const maxStoredObjects = 100_000

// checkCRD refuses a CRD under which a stored object would lose something or become invalid.
func (j *packageJob) checkCRD(ctx context.Context, live, desired *unstructured.Unstructured) error {
	risks, err := olm.CRDRisks(live, desired)
	if err != nil {
		return step.Permanent("InvalidBundle", "%v", err)
	}
	if len(risks) == 0 {
		return nil
	}
	world, err := j.world(ctx)
	if err != nil {
		return err
	}
	strict := world.GuardsOfCRDs(j.pkg, j.object.Name)
	if len(strict) == 0 {
		return nil
	}
	refuse, where := step.Permanent, ""
	if !slices.Contains(strict, j.object.Name) {
		// Nothing triggers this Operator when the other drops its guard.
		refuse, where = step.Transient, " on Operator "+strict[0]
	}
	for _, risk := range risks {
		harm, err := j.findHarm(ctx, risk)
		if err != nil {
			return err
		}
		if harm != "" {
			return refuse("UnsafeCRDUpgrade", "it could lose what is stored under %s, so nothing was changed. %s "+
				"Fix that and run `pawl replay %s`, choose another version, or set spec.crdUpgradeSafety to None%s",
				object.RefOf(live), harm, j.in.Target.Arguments(), where)
		}
	}
	return nil
}

// findHarm names the first stored object that a risk affects, or returns "".
func (j *packageJob) findHarm(ctx context.Context, risk olm.Risk) (string, error) {
	if risk.Kind.Empty() {
		return risk.Change, nil
	}
	resource, served, err := j.kube.Resolve(risk.Kind)
	switch {
	case err != nil, !served && j.in.DryRun: // A CRD that only the plan has made has no objects.
		return "", err
	case !served:
		return "", kube.NotServed(risk.Kind.Kind)
	}
	actor, err := j.kube.As("")
	if err != nil {
		return "", err
	}
	listing, stop := context.WithCancel(ctx)
	defer stop()
	harm, read := "", 0
	_, err = actor.Visit(listing, kube.Query{Resource: resource, Whole: true}, func(stored metav1.Object) {
		if harm != "" {
			return
		}
		read++
		if read > maxStoredObjects {
			harm = fmt.Sprintf("%s Over %d objects are too many to check.", risk.Change, maxStoredObjects)
		} else if what := risk.Harm(ctx, stored.(*unstructured.Unstructured)); what != "" {
			name := strings.TrimPrefix(stored.GetNamespace()+"/"+stored.GetName(), "/")
			harm = fmt.Sprintf("%s %s is affected: %s", risk.Kind.Kind, name, what)
		}
		if harm != "" {
			stop()
		}
	})
	if harm != "" {
		err = ctx.Err() // A rule that was cut short has failed for that reason alone.
	}
	return harm, err
}

// forgetVersions takes the versions that a new CRD lacks out of status.storedVersions, or else the API server would
// refuse that CRD. It does so only while the kind has no object.
func (j *packageJob) forgetVersions(ctx context.Context, live, desired *unstructured.Unstructured) error {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	kept := olm.StoredVersions(desired, stored)
	// If the new CRD was refused after an earlier try, the list lacks the version in which objects still get stored.
	inUse := olm.StoredVersions(live, stored)
	if sets.New(kept...).HasAll(slices.Concat(stored, inUse)...) {
		return nil
	}
	risks, err := olm.CRDRisks(live, desired)
	if err != nil {
		return step.Permanent("InvalidBundle", "%v", err)
	}
	for _, risk := range risks {
		if !risk.RemovesVersion {
			continue
		}
		harm, err := j.findHarm(ctx, risk)
		if err != nil {
			return err
		}
		if harm != "" {
			kept = inUse // The API server's own refusal follows.
			break
		}
	}
	if sets.New(kept...).Equal(sets.New(stored...)) {
		return nil
	}
	if err := j.fence(ctx); err != nil {
		return err
	}
	return j.kube.SetStoredVersions(ctx, live, kept)
}
