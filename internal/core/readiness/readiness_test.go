package readiness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// These are states of a real node that the stack's stand-in does not produce.
func TestOf(t *testing.T) {
	const (
		deployment = "apiVersion: apps/v1, kind: Deployment, metadata: {generation: 2}, status: "
		pod        = "apiVersion: v1, kind: Pod, status: "
		crunchy    = "apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, spec: {databaseInitSQL: {}, instances: [{name: a, replicas: 2}]}, status: "
	)
	for fields, want := range map[string]Progress{
		deployment + "{observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1}":                    {State: "has no pod yet"},
		deployment + "{observedGeneration: 2, replicas: 1, readyReplicas: 1}":                                        {State: "has no pod yet"},
		deployment + "{observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}": {State: "cannot create its pod", Refused: true, Detail: "quota"},

		pod + "{conditions: [{type: PodScheduled, reason: Unschedulable, message: full}]}":                             {State: "cannot be scheduled yet", Detail: "full"},
		pod + "{containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: no secret}}}]}":    {State: "cannot start (CreateContainerConfigError)", Detail: "no secret"},
		pod + "{containerStatuses: [{restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 3}}}]}": {State: "has exited with code 3", Exits: 1},
		pod + "{containerStatuses: [{restartCount: 1, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}":      {State: "keeps exiting for lack of memory", Exits: 2, Crashing: true},

		crunchy + "{databaseInitSQL: a, instances: [{name: a, replicas: 2, readyReplicas: 1, updatedReplicas: 2}]}": starting,
		crunchy + "{instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}":                     starting,
		crunchy + "{databaseInitSQL: a, instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}": ready,
	} {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &obj.Object))
		assert.Equal(t, want, Of(obj), fields)
	}
}
