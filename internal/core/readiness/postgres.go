package readiness

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

type cloudNativeCluster struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func ofCloudNativeCluster(c *cloudNativeCluster) Progress {
	if meta.IsStatusConditionTrue(c.Status.Conditions, "Ready") {
		return ready
	}
	return starting
}
