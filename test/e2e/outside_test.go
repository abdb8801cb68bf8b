package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

func (s *scene) gitea() *gitea.Client {
	api, err := env.GiteaClient(s.ctx)
	require.NoError(s, err)
	return api
}

// repo returns nil if Gitea has none of that name.
func (s *scene) repo(name string) *gitea.Repository {
	s.Helper()
	repo, response, err := s.gitea().GetRepo(stack.GiteaOrg, name)
	if response != nil && response.StatusCode == http.StatusNotFound {
		return nil
	}
	require.NoError(s, err)
	return repo
}

func (s *scene) reposOf(org string) []string {
	s.Helper()
	var names []string
	for page := 1; ; page++ {
		repos, _, err := s.gitea().
			ListOrgRepos(org, gitea.ListOrgReposOptions{ListOptions: gitea.ListOptions{Page: page}})
		require.NoError(s, err)
		if len(repos) == 0 {
			return names
		}
		for _, repo := range repos {
			names = append(names, repo.Name)
		}
	}
}

func vaultPath(c *v1alpha1.Cluster, secret string) string {
	return c.Spec.TenantRef.Name + "/" + c.Name + "/" + secret
}

// stored returns the latest version of a secret, whose data is nil if it was deleted, or nil if there is no trace of it.
func (s *scene) stored(path string) *vault.KVSecret {
	s.Helper()
	secret, err := env.vault.KVv2("kv").Get(s.ctx, path)
	if errors.Is(err, vault.ErrSecretNotFound) {
		return nil
	}
	require.NoError(s, err)
	return secret
}

func (s *scene) store(path string, data map[string]any) {
	s.Helper()
	_, err := env.vault.KVv2("kv").Put(s.ctx, path, data)
	require.NoError(s, err)
}

// requireTokenInVault checks that Vault holds the Cluster's present token, at the version, and returns it.
func (s *scene) requireTokenInVault(c *v1alpha1.Cluster, version int) string {
	s.Helper()
	token, stored := secret(c.Name), s.stored(vaultPath(c, "steward"))
	require.True(s, s.exists(token))
	require.NotEmpty(s, token.Data["token"])
	require.NotNil(s, stored, c.Name)
	require.Equal(s, string(token.Data["token"]), stored.Data["token"], c.Name)
	require.Equal(s, version, stored.VersionMetadata.Version, c.Name)
	return string(token.Data["token"])
}

// madeFor returns the Kubernetes objects that Pawl makes for a Cluster.
func madeFor(c *v1alpha1.Cluster) []client.Object {
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.Name}},
		secret(c.Name),
		secret(c.Name + "-bootstrap-token"),
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "pawl:cluster:" + c.Name}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "pawl:cluster:" + c.Name}},
		recordOf(c),
	}
}

func recordOf(c *v1alpha1.Cluster) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pawl-record.cluster." + c.Name}}
}

func (s *scene) requireNothingInKubernetes(c *v1alpha1.Cluster) {
	s.Helper()
	for _, obj := range madeFor(c) {
		// The archive keeps the bare account.
		require.False(s, s.exists(obj) && !object.IsArchived(obj), "%T %s", obj, obj.GetName())
	}
}

func (s *scene) awaitEvent(obj client.Object, reason string) corev1.Event {
	s.Helper()
	var events corev1.EventList
	s.eventually(func(t *assert.CollectT) {
		require.NoError(t,
			env.kube.List(s.ctx, &events,
				client.MatchingFields{"involvedObject.name": obj.GetName(), "reason": reason}))
		require.NotEmpty(t, events.Items)
	})
	return events.Items[0]
}

func id(c *v1alpha1.Cluster) string { return "cluster/" + c.Name }

func (s *scene) latestRun(workflowID string) *workflow.WorkflowExecutionInfo {
	s.Helper()
	described, err := env.temporal.DescribeWorkflow(s.ctx, workflowID, "")
	require.NoError(s, err)
	return described.RawResponse.GetWorkflowExecutionInfo()
}

// awaitRun waits until the object's latest run has the status, and returns its ID.
func (s *scene) awaitRun(workflowID string, status enums.WorkflowExecutionStatus) (runID string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		described, err := env.temporal.DescribeWorkflow(s.ctx, workflowID, "")
		require.NoError(t, err)
		require.Equal(t, status, described.RawResponse.GetWorkflowExecutionInfo().GetStatus())
		runID = described.RawResponse.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	})
	return runID
}

// settle waits until the Cluster is Ready and its run has closed, and returns that run's ID.
func (s *scene) settle(c *v1alpha1.Cluster) string {
	s.Helper()
	s.awaitReady(c)
	return s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
}

// letTriggerCatchUp returns once a change that was made after all earlier ones has been through a whole run.
// By then the trigger has dealt with those too, which is how a test waits for something not to happen.
func (s *scene) letTriggerCatchUp() {
	s.Helper()
	for range 2 {
		s.must("pawl", "replay", "tenant/"+s.tenant)
	}
}

func allRuns(ctx context.Context, query string) ([]*workflow.WorkflowExecutionInfo, error) {
	var runs []*workflow.WorkflowExecutionInfo
	for request := (&workflowservice.ListWorkflowExecutionsRequest{Query: query}); ; {
		page, err := env.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		runs = append(runs, page.GetExecutions()...)
		request.NextPageToken = page.GetNextPageToken()
		if len(request.GetNextPageToken()) == 0 {
			return runs, nil
		}
	}
}

func historyOf(ctx context.Context, workflowID, runID string) (*history.History, error) {
	recorded := &history.History{}
	for events := env.temporal.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		recorded.Events = append(recorded.Events, event)
	}
	return recorded, nil
}

// signalsTo returns the reasons with which the object's latest run was woken.
func (s *scene) signalsTo(workflowID string) []string {
	s.Helper()
	recorded, err := historyOf(s.ctx, workflowID, "")
	require.NoError(s, err)
	var reasons []string
	for _, event := range recorded.GetEvents() {
		for _, payload := range event.GetWorkflowExecutionSignaledEventAttributes().GetInput().GetPayloads() {
			var wake struct{ Reason string }
			require.NoError(s, json.Unmarshal(payload.GetData(), &wake))
			reasons = append(reasons, wake.Reason)
		}
	}
	return reasons
}

func (s *scene) awaitSignal(workflowID, reason string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) { require.Contains(t, strings.Join(s.signalsTo(workflowID), "\n"), reason) })
}

// writesByPawl returns all its requests to change something in Kubernetes, but for those about one name.
func (s *scene) writesByPawl(except string) []stack.Write {
	s.Helper()
	all, err := env.Writes(stack.PawlUser)
	require.NoError(s, err)
	var writes []stack.Write
	for _, write := range all {
		if write.Name != except {
			writes = append(writes, write)
		}
	}
	return writes
}
