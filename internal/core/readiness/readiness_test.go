package readiness

import (
	"fmt"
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
		pod + "{containerStatuses: [{restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 3}}}]}": {State: "has exited with code 3", Exits: 1, ExitCode: 3},
		pod + "{containerStatuses: [{restartCount: 1, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}":      {State: "keeps exiting for lack of memory", Exits: 2, ExitCode: 137, Crashing: true},

		crunchy + "{databaseInitSQL: a, instances: [{name: a, replicas: 2, readyReplicas: 1, updatedReplicas: 2}]}": starting,
		crunchy + "{instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}":                     starting,
		crunchy + "{databaseInitSQL: a, instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}": ready,
	} {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &obj.Object))
		assert.Equal(t, want, Of(obj), fields)
	}
}

func TestDeploymentIsReadyWithAllTheReplicasThatItAsksFor(t *testing.T) {
	const (
		available = "{type: Available, status: 'True'}, "
		complete  = available + "{type: Progressing, status: 'True', reason: NewReplicaSetAvailable}"
		paused    = available + "{type: Progressing, status: Unknown, reason: DeploymentPaused}"
		refused   = "{type: Available, status: 'False'}, {type: ReplicaFailure, status: 'True', message: quota}"
	)
	for _, c := range []struct {
		asked, running int
		conditions     string
		want           Progress
		settled        bool
	}{
		{3, 3, complete, ready, true},
		{3, 3, paused, ready, true},
		{3, 1, refused, Progress{State: "cannot create its pod", Refused: true, Detail: "quota"}, false},
		{3, 1, complete, Progress{State: "has a pod that is not ready"}, false},
		{0, 0, complete, Progress{State: "has no pod yet"}, true},
	} {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: Deployment,
			metadata: {generation: 2}, spec: {replicas: %d, progressDeadlineSeconds: 600},
			status: {observedGeneration: 2, conditions: [%s],
				replicas: %d, updatedReplicas: %[3]d, readyReplicas: %[3]d, availableReplicas: %[3]d}}`,
			c.asked, c.conditions, c.running), &obj.Object))
		assert.Equal(t, c.want, Of(obj), c)
		assert.Equal(t, c.settled, Settled(obj), c)
	}
}
