package readiness

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/text"
)

// conditioned is an object that tells all in its conditions.
type conditioned struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
		// StoredVersions are those of a CRD.
		StoredVersions []string `json:"storedVersions"`
	} `json:"status"`
}

func ofCRD(crd *conditioned) Progress {
	if names := meta.FindStatusCondition(crd.Status.Conditions, "NamesAccepted"); names != nil && names.Status == metav1.ConditionFalse {
		return Progress{State: "has a name that is taken: " + text.Line(names.Message, 300), Refused: true}
	}
	switch {
	case !meta.IsStatusConditionTrue(crd.Status.Conditions, "Established"):
		return Progress{State: "is not served yet"}
	case len(crd.Status.StoredVersions) > 1:
		// An uninstall waits for this state to end.
		return Progress{State: "is ready, with several stored versions", Ready: true}
	}
	return ready
}

// ofBundleDeployment repeats the first of RukPak's conditions that does not hold. Only Installed has to be there.
func ofBundleDeployment(b *conditioned) Progress {
	if b.Status.ObservedGeneration < b.Generation {
		return Progress{State: "has not been taken up by RukPak yet"}
	}
	for _, name := range []string{"Unpacked", "HasValidBundle", "Installed", "Healthy"} {
		if c := meta.FindStatusCondition(b.Status.Conditions, name); c != nil && c.Status != metav1.ConditionTrue {
			state := strings.TrimSuffix("reports "+name+"="+string(c.Status)+" ("+c.Reason+"): "+c.Message, ": ")
			return Progress{State: text.Line(state, 500), Refused: strings.HasSuffix(c.Reason, "Failed")}
		}
	}
	if meta.IsStatusConditionTrue(b.Status.Conditions, "Installed") {
		return ready
	}
	return Progress{State: "is not installed yet"}
}
