package step_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

func encoded(t *testing.T, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func TestStatusHasJustThePickedFields(t *testing.T) {
	s := v1alpha1.TenantStatus{GitRepoURL: "ssh://repo", GitHostKeys: "not picked", Clusters: new(int32(0))}
	status := step.StatusOf(&s, &s.GitRepoURL, &s.Clusters, &s.Effective, &s.Failed, &s.GitHostType)
	assert.JSONEq(t, `{"gitRepoURL": "ssh://repo", "clusters": 0, "effective": null, "failed": 0, "gitHostType": ""}`,
		encoded(t, status))
	assert.JSONEq(t,
		`{"gitRepoURL": "ssh://repo", "clusters": 0, "effective": null, "failed": null, "gitHostType": null}`,
		encoded(t, status.WithoutZeros()))
}

func TestAnEmbeddedStructIsToldFromItsFirstField(t *testing.T) {
	var s v1alpha1.ClusterStatus
	assert.JSONEq(t, `{"gitHostType": ""}`, encoded(t, step.StatusOf(&s, &s.GitHostType)))
	assert.JSONEq(t, `{"gitHostType": "", "generatedDeployKeys": null, "accessToken": null, "nextKeyCheck": null}`,
		encoded(t, step.StatusOf(&s, &s.RepoStatus)))
}

func TestStatusOfTakesOnlyItsOwnFields(t *testing.T) {
	var s, other v1alpha1.ClusterStatus
	assert.Panics(t, func() { step.StatusOf(&s, &other.VaultPath) })
	assert.Panics(t, func() { step.StatusOf(&s, s.VaultPath) })
}

func TestTheLaterResultCountsAndChangesNoCopy(t *testing.T) {
	first, second := v1alpha1.GitRepoStatus{URL: "a", HostKeys: "k"}, v1alpha1.GitRepoStatus{}
	earlier := step.Result{Status: step.StatusOf(&first, &first.URL, &first.HostKeys)}
	sum := earlier
	sum.Add(step.Result{Status: step.StatusOf(&second, &second.URL)})
	assert.JSONEq(t, `{"status": {"url": "", "hostKeys": "k"}}`, encoded(t, sum))
	assert.JSONEq(t, `{"status": {"url": "a", "hostKeys": "k"}}`, encoded(t, earlier))
}

func TestStatusKeepsTheJSONThatHistoriesHold(t *testing.T) {
	const stored = `{"status": {"revision": "r1", "runs": null, "retainedSteps": ["a"]}}`
	var result step.Result
	require.NoError(t, json.Unmarshal([]byte(stored), &result))
	assert.JSONEq(t, stored, encoded(t, result))
	var s v1alpha1.AutomationStatus
	require.NoError(t, result.Status.Into(&s))
	assert.Equal(t, v1alpha1.AutomationStatus{Revision: "r1", RetainedSteps: []string{"a"}}, s)
	assert.Equal(t, `{}`, encoded(t, step.Result{Status: step.StatusOf(&s)}))
}
