package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/trigger"
)

const (
	targetClusterRequests = 13
	targetRunRequests     = 20
	// silence outlasts the trigger's wait for more of a Tenant's Clusters, and its samples of an Automation's runs.
	silence = 5 * time.Second
)

// BenchmarkRequests counts Pawl's requests to Kubernetes for a new Cluster, and for a new run of an Automation. It
// divides all that a batch causes by its size, so each object has its share of the Tenant's or Automation's own runs.
func BenchmarkRequests(b *testing.B) {
	e := start(b, (*stack.Stack).AuditReads)
	e.createTenant(b, tenant)
	e.createAutomation(b)
	require.NoError(b, e.StartPawl(b.Context(), stack.PawlProcess{}))
	onboard := func(batch []string) (ofClusters, ofRuns []stack.Request) {
		ofClusters = e.requestsFor(b, func() { e.createAndAwait(b, batch, newCluster) })
		return ofClusters, e.requestsFor(b, func() { e.automateAndAwait(b, batch) })
	}
	onboard(names("warm", 2))
	ofCluster, ofRun := onboard([]string{"single"})
	b.Logf("one Cluster alone, with its Tenant's run:\n%s", timeline(ofCluster[0].Received, kubernetesCalls(ofCluster)))
	b.Logf("one run alone, with its Automation's run:\n%s", timeline(ofRun[0].Received, kubernetesCalls(ofRun)))

	var perCluster, perRun []float64
	size := sized(clusters)
	for round := range roundsOr(3) {
		ofClusters, ofRuns := onboard(names(fmt.Sprint("round", round), size))
		b.Logf("round %d: for each of %d Clusters:\n%s", round+1, size, shares(ofClusters, size))
		b.Logf("round %d: for each of %d runs:\n%s", round+1, size, shares(ofRuns, size))
		perCluster = append(perCluster, float64(len(ofClusters))/float64(size))
		perRun = append(perRun, float64(len(ofRuns))/float64(size))
	}
	atMost(b, "requests/cluster", median(perCluster), targetClusterRequests)
	atMost(b, "requests/run", median(perRun), targetRunRequests)
}

// createAutomation makes an Automation for the Clusters that automateAndAwait labels.
func (e *environment) createAutomation(b *testing.B) {
	e.createWorkspace(b, "backups")
	e.create(b, `{apiVersion: pawl.dev/v1alpha1, kind: Automation, metadata: {name: backups}, spec: {
		serviceAccountName: backups,
		for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {backups: daily}}},
		steps: [
			{name: password, vaultSecret: {
				path: "${object.spec.tenantRef.name}/${object.metadata.name}/backup", generate: [password]}},
			{name: account, apply: {apiVersion: v1, kind: ServiceAccount, metadata: %s}},
			{name: schedule, apply: {apiVersion: v1, kind: ConfigMap, metadata: %[1]s,
				data: {vaultPath: "${steps.password.path}"}}},
			{name: login, apply: {apiVersion: v1, kind: Secret, metadata: %[1]s,
				stringData: {password: "${steps.password.secrets.password}"}}}]}}`,
		`{name: "${object.metadata.name}-backup", namespace: backups}`)
}

func (e *environment) automateAndAwait(b *testing.B, batch []string) {
	matched := func(run v1alpha1.Object) string { return run.(*v1alpha1.AutomationRun).Spec.Object.Name }
	e.awaitReady(b, &v1alpha1.AutomationRunList{}, matched, batch, func(name string) error {
		return e.kube.Patch(b.Context(), newCluster(name), mergePatch(`{"metadata": {"labels": {"backups": "daily"}}}`))
	})
}

// requestsFor returns Pawl's requests from the start of some work until Pawl is silent again.
func (e *environment) requestsFor(b *testing.B, work func()) []stack.Request {
	before := len(e.awaitSilence(b))
	work()
	return e.awaitSilence(b)[before:]
}

// awaitSilence returns all of Pawl's requests so far.
func (e *environment) awaitSilence(b *testing.B) (requests []stack.Request) {
	require.Eventually(b, func() bool {
		requests = e.pawlsRequests(b)
		return time.Since(requests[len(requests)-1].Received) > silence &&
			e.countRuns(b, "ExecutionStatus = 'Running'") == 0
	}, 10*time.Minute, 500*time.Millisecond, "Pawl does not fall silent")
	return requests
}

// pawlsRequests leaves out informers' watches and the leader's Lease, which do not depend on the work.
func (e *environment) pawlsRequests(b *testing.B) []stack.Request {
	requests, err := e.Requests(stack.PawlUser)
	require.NoError(b, err)
	return slices.DeleteFunc(requests,
		func(r stack.Request) bool { return r.Resource == "leases" && r.Name == trigger.LeaseName })
}

// shares lists how many requests of each sort there were for one of so many objects.
func shares(requests []stack.Request, objects int) string {
	counts := map[string]int{}
	for _, r := range requests {
		r.Namespace, r.Name = "", ""
		counts[describe(r)]++
	}
	var lines []string
	for _, sort := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%6.2f %s", float64(counts[sort])/float64(objects), sort))
	}
	return strings.Join(append(lines, fmt.Sprintf("%6.2f in all", float64(len(requests))/float64(objects))), "\n")
}
