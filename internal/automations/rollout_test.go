package automations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// runsOf reads "REVISION:SUCCEEDED:REASON" for each run. A reason that ends in ~ is from before the run got its revision.
func runsOf(written string) (runs []*v1alpha1.AutomationRun) {
	for i, word := range strings.Fields(written) {
		parts := strings.Split(word, ":")
		r := &v1alpha1.AutomationRun{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Generation: 2}}
		reason, stale := strings.CutSuffix(parts[2], "~")
		ready := metav1.Condition{
			Type:               v1alpha1.ConditionReady,
			Status:             metav1.ConditionFalse,
			Reason:             reason,
			ObservedGeneration: 2,
		}
		if reason == "Succeeded" {
			ready.Status = metav1.ConditionTrue
		}
		if stale {
			ready.ObservedGeneration = 1
		}
		r.Spec.Revision, r.Status.SucceededRevision, r.Status.Conditions = parts[0], parts[1], []metav1.Condition{ready}
		runs = append(runs, r)
	}
	return runs
}

func TestWhoseTurnItIs(t *testing.T) {
	const old = " old:old:Succeeded"
	for why, c := range map[string]struct{ runs, next string }{
		"two go at once":                                     {old + old + old, "0 1"},
		"one at work holds its place":                        {"new:old:Succeeded~" + old + old, "1"},
		"so does one that waits to be ready":                 {"new:old:WaitingForObject" + old + old, "1"},
		"one that waits for a person does not":               {"new:old:WaitingForApproval" + old + old, "1 2"},
		"one that the edit has broken pauses all":            {"new:old:APIRefused" + old, "paused"},
		"one that never worked pauses nothing":               {"new::Conflict" + old, "1"},
		"nor does one that has failed since it worked on it": {"new:new:APIUnavailable" + old, "1"},
		"those that fail go first and alone":                 {old + " bad:old:APIRefused", "1"},
		"the others wait for their result":                   {old + " new:old:APIRefused~", ""},
		"they go on while the others are paused":             {old + " new:old:APIRefused bad:old:APIRefused", "paused 2"},
		"a dead cluster pauses nothing":                      {"new:old:ClusterUnreachable" + old, "1"},
		"nor does one that has not joined":                   {"new:old:WaitingForKubeConfig" + old + old, "1 2"},
		"one that is known to be dead goes last":             {"old:old:ClusterDenied" + old + old, "1 2"},
		"but it does go":                                     {"old:old:ClusterDenied" + old, "1 0"},
		"with nobody left to spare, nothing is paused":       {"new:old:APIRefused", ""},
	} {
		rollout := RolloutOf("new", v1alpha1.AutomationRollout{MaxInFlight: 2}, runsOf(c.runs), 0)
		var next []string
		if rollout.Paused {
			next = append(next, "paused")
		}
		for _, r := range rollout.Next {
			next = append(next, r.Name)
		}
		assert.Equal(t, c.next, strings.Join(next, " "), why)
	}
	assert.False(t,
		RolloutOf("new", v1alpha1.AutomationRollout{MaxFailures: 1}, runsOf("new:old:APIRefused"+old), 0).Paused)
}

func TestObjectsThatAnEditBringsInArePacedAndCanPauseIt(t *testing.T) {
	for why, c := range map[string]struct {
		runs   string
		admits int
		paused bool
	}{
		"they wait for the others":        {runs: "old:old:Succeeded"},
		"then two go at once":             {runs: "new:new:Succeeded", admits: 2},
		"one that waits holds its place":  {runs: "new::WaitingForObject", admits: 1},
		"one that fails pauses the rest":  {runs: "new::APIRefused", paused: true},
		"one that has worked pauses none": {runs: "new:new:APIRefused", admits: 2},
	} {
		runs := runsOf(c.runs)
		runs[0].Annotations = map[string]string{v1alpha1.AnnotationBroughtInBy: "new"}
		rollout := RolloutOf("new", v1alpha1.AutomationRollout{MaxInFlight: 2}, runs, 9)
		assert.Equal(t, []any{c.admits, c.paused}, []any{rollout.Admits, rollout.Paused}, why)
	}
}
