package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// serveClusters answers lists of them a page at a time, and serves no other kind.
func serveClusters(t *testing.T, count int, outcomeOf func(i int) (run.Outcome, time.Duration)) (flag string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if path.Base(request.URL.Path) != "clusters" {
			http.NotFound(w, request)
			return
		}
		from, _ := strconv.Atoi(request.FormValue("continue"))
		limit, _ := strconv.Atoi(request.FormValue("limit"))
		var page v1alpha1.ClusterList
		for i := from; i < min(from+limit, count); i++ {
			c := v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("c-%05d", i), Generation: 1}}
			outcome, age := outcomeOf(i)
			c.Spec.TenantRef.Name = "t-acme"
			c.Status.RunStatus = status.Apply(v1alpha1.RunStatus{},
				status.Report{Target: step.Target{Generation: 1}, Outcome: outcome}, time.Now().Add(-age))
			page.Items = append(page.Items, c)
		}
		if from+limit < count {
			page.Continue = strconv.Itoa(from + limit)
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	}))
	t.Cleanup(server.Close)
	return "--server=" + server.URL
}

func TestStatusOfTenThousandFitsOnAScreen(t *testing.T) {
	server := serveClusters(t, 10_000, func(i int) (run.Outcome, time.Duration) {
		switch {
		case i == 9_999:
			return run.Outcome{
				State:   run.Stalled,
				Reason:  "Conflict",
				Message: "the repo is someone else's",
			}, 72 * time.Hour
		case i < 3:
			return run.Outcome{
				State:   run.Retrying,
				Reason:  "VaultUnavailable",
				Message: "Vault is sealed",
			}, 20 * time.Minute
		case i < 3_000:
			return run.Outcome{
				State:   run.Retrying,
				Reason:  "GitHostUnavailable",
				Message: "GitLab answers 502",
			}, 10*time.Hour - time.Duration(i)*time.Second/2 + 30*time.Minute
		}
		return run.Outcome{State: run.Ready, Reason: "Succeeded"}, time.Hour
	})
	code, output := pawl(t, "status", server, "--stuck-after=1h", "--limit=1")
	assert.Equal(t, exitNo, code)
	assert.Regexp(t, `^STUCK, stalled: Conflict \(1 object\)
  cluster/c-09999 \(for 3d, tenant t-acme\)
      the repo is someone else's

STUCK, blocked: GitHostUnavailable \(2997 objects\)
  cluster/c-0000\d \(for 10h, tenant t-acme\)
      GitLab answers 502
  and 2996 more, which --limit 0 shows

Blocked: VaultUnavailable \(3 objects\)
  cluster/c-00000 \(for 2\dm, tenant t-acme\)
      Vault is sealed
  and 2 more, which --limit 0 shows

KIND      STALLED   BLOCKED   READY
Cluster   1         3000      6999

2998 of 10000 objects stuck.
$`, output)
}

func TestWaitIsStuckOnlyAfterItsEnd(t *testing.T) {
	ends := []time.Time{
		time.Now().Add(71 * time.Hour),
		time.Now().Add(-time.Minute),
		time.Now().Add(-time.Hour),
		{},
		step.Never,
	}
	server := serveClusters(t, len(ends), func(i int) (run.Outcome, time.Duration) {
		return run.Outcome{State: run.Waiting, Reason: "WaitingForApproval", Until: ends[i]}, 10 * time.Hour
	})
	_, stuck := pawl(t, "status", server, "--state=stuck", "-o=name")
	assert.ElementsMatch(t, []string{"cluster/c-00002", "cluster/c-00003"}, strings.Fields(stuck))
	_, output := pawl(t, "status", server)
	assert.Contains(t, output, "cluster/c-00000 (for 10h, up to 2d22h more, tenant t-acme)")
	assert.Contains(t, output, "cluster/c-00004 (for 10h, tenant t-acme)")
}

func TestStatusExitsZeroOnlyIfItKnowsThatNothingIsStuck(t *testing.T) {
	server := serveClusters(t, 2,
		func(int) (run.Outcome, time.Duration) { return run.Outcome{State: run.Ready, Reason: "Succeeded"}, 0 })
	code, output := pawl(t, "status", server, "-o=json")
	assert.Zero(t, code)
	var printed fleetStatus
	require.NoError(t, json.Unmarshal([]byte(output), &printed))
	assert.Equal(t, map[string]map[status.State]int{"Cluster": {status.StateReady: 2}}, printed.Kinds)

	bare := httptest.NewServer(http.NotFoundHandler())
	defer bare.Close()
	code, output = pawl(t, "status", "--server="+bare.URL)
	assert.Equal(t, exitError, code)
	assert.Contains(t, output, "run `pawl install`")
}

func TestSelectorsRefuseWhatCouldPickTooMuch(t *testing.T) {
	for line, says := range map[string]string{
		"replay":                             "or select many with",
		"cancel clusters --yes":              "or select many with",
		"cancel --tenant= --state=ready -y":  "--tenant is empty",
		"cancel --selector= --all -y":        "--selector is empty",
		"cancel --state= -y":                 "--state is empty",
		"cancel --all --namespace= -y":       "--namespace is empty",
		"cancel cluster/a --all":             "and not one object",
		"cancel cluster a --state=stalled":   "and not one object",
		"cancel clusters --all -n team":      "a Cluster is in no namespace",
		"cancel cluster/a --dry-run":         "--dry-run goes with a selector",
		"replay --state=broken":              "use one of stuck, stalled",
		"replay -l a=b=c":                    "is not a label selector",
		"replay namespaces --all":            "no objects to select",
		"replay --verify --tenant=t-example": "no selector",
	} {
		code, output := pawl(t, strings.Fields(line)...)
		assert.Equal(t, exitUsage, code, line)
		assert.Contains(t, output, says, line)
	}
}
