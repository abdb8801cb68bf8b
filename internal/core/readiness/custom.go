package readiness

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/text"
)

// conditioned is an object whose conditions say how far it has come.
type conditioned struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
		// StoredVersions is set for a CRD.
		StoredVersions []string `json:"storedVersions"`
	} `json:"status"`
}

func ofCRD(crd *conditioned) Progress {
	switch names := meta.FindStatusCondition(crd.Status.Conditions, "NamesAccepted"); {
	case names != nil && names.Status == metav1.ConditionFalse:
		return Progress{State: "has a name that is taken: " + text.Line(names.Message, 300), Refused: true}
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

type crunchyInstances struct {
	Name            string `json:"name"`
	Replicas        int32  `json:"replicas"`
	ReadyReplicas   int32  `json:"readyReplicas"`
	UpdatedReplicas int32  `json:"updatedReplicas"`
}

type crunchyPart struct {
	Instances       []crunchyInstances `json:"instances"`
	DatabaseInitSQL any                `json:"databaseInitSQL"`
}

type crunchyCluster struct {
	Spec   crunchyPart `json:"spec"`
	Status crunchyPart `json:"status"`
}

func ofCrunchyCluster(c *crunchyCluster) Progress {
	// The status names the SQL once it has run, and that is what creates Synapse's database.
	if len(c.Status.Instances) == 0 || (c.Spec.DatabaseInitSQL != nil && c.Status.DatabaseInitSQL == nil) {
		return starting
	}
	for _, wanted := range c.Spec.Instances {
		count := cmp.Or(wanted.Replicas, 1)
		if !slices.Contains(c.Status.Instances, crunchyInstances{wanted.Name, count, count, count}) {
			return starting
		}
	}
	return ready
}

func ofCloudNativeCluster(c *conditioned) Progress {
	if meta.IsStatusConditionTrue(c.Status.Conditions, "Ready") {
		return ready
	}
	return starting
}
