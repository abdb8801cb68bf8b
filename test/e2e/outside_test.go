package e2e

import (
	"context"
	"encoding/json"
	"strings"

	"code.gitea.io/sdk/gitea"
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

func (s *scene) reposOf(org string) []string {
	s.Helper()
	var names []string
	for page := 1; ; page++ {
		repos, _, err := s.Gitea().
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

func (s *scene) requireNothingInKubernetes(c *v1alpha1.Cluster) {
	s.Helper()
	for _, obj := range madeFor(c) {
		// The archive keeps the bare account.
		require.False(s, s.Exists(obj) && !object.IsArchived(obj), "%T %s", obj, obj.GetName())
	}
}

func id(c *v1alpha1.Cluster) string { return "cluster/" + c.Name }

func (s *scene) latestRun(workflowID string) *workflow.WorkflowExecutionInfo {
	s.Helper()
	described, err := env.temporal.DescribeWorkflow(s.Ctx, workflowID, "")
	require.NoError(s, err)
	return described.RawResponse.GetWorkflowExecutionInfo()
}

// awaitRun waits until the object's latest run has the status, and returns its ID.
func (s *scene) awaitRun(workflowID string, status enums.WorkflowExecutionStatus) (runID string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		described, err := env.temporal.DescribeWorkflow(s.Ctx, workflowID, "")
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
		s.must("pawl", "replay", "tenant/"+s.Tenant)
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
	recorded, err := historyOf(s.Ctx, workflowID, "")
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
