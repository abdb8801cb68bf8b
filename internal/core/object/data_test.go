package object

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestKindsThatCanHoldData(t *testing.T) {
	for kind, want := range map[string]bool{
		"PersistentVolumeClaim": true, "PersistentVolume": true, "Namespace": true,
		"CustomResourceDefinition.apiextensions.k8s.io": true, "VolumeSnapshot.snapshot.storage.k8s.io": true, "Cluster.postgresql.cnpg.io": true,
		"ConfigMap": false, "Deployment.apps": false, "RoleBinding.rbac.authorization.k8s.io": false, "Cluster.pawl.dev": false,
	} {
		assert.Equal(t, want, HoldsData(schema.ParseGroupKind(kind)), kind)
	}
}
