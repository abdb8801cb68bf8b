package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/stack"
)

// awaitFindings runs `pawl doctor` until each check named finds what the pattern says, as "result: message".
func awaitFindings(t *testing.T, want map[string]string, args ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		line := append([]string{"doctor", "-o=json", "--groups=onboarding"}, args...)
		printed, _ := env.Command(t.Context(), stack.Pawl, line...).Output() // It exits 1 if a check fails.
		var report struct {
			Items []struct{ Check, Result, Message string }
		}
		require.NoError(c, json.Unmarshal(printed, &report))
		found := map[string]string{}
		for _, item := range report.Items {
			found[item.Check] = item.Result + ": " + item.Message
		}
		for check, pattern := range want {
			assert.Regexp(c, "^"+pattern, found[check], check)
		}
	}, patience, glance)
}

// Each of these faults leaves every read working.
func TestDoctorFindsWhatStopsAllRuns(t *testing.T) {
	removeAllAfter(t)
	release(t, group.Set{group.Onboarding}, "")
	startPods(t)
	awaitFindings(t, map[string]string{
		"start a workflow": "ok", "workflows on pawl": "ok", "steps on pawl": "ok", "steps on pawl-git": "ok",
		"steps on pawl-vault": "ok", "steps on pawl-bulk": "ok",
		"leader": "ok", "CRDs": "ok", "admission policies": "ok",
	})

	t.Log("a pause is no failure")
	must(t, "", stack.Pawl, "pause")
	awaitFindings(t, map[string]string{"runs": "warning: Pawl is paused", "steps on pawl-git": "ok"})
	must(t, "", stack.Pawl, "resume")

	t.Log("no record can be written")
	kubectl(t, "create quota full -n pawl-system --hard=configmaps=0")
	kubectl(t, `patch quota full -n pawl-system --subresource=status --type=merge `+
		`-p={"status":{"hard":{"configmaps":"0"},"used":{"configmaps":"0"}}}`)
	awaitFindings(t, map[string]string{"steps on pawl": "failed: .*cannot create ConfigMap.*exceeded quota"})
	remove(t, "quota/full -n pawl-system")

	t.Log("both processes have just died, a policy exempts everything, and a CRD is on its way out")
	require.NoError(t, errors.Join(env.Kill("pawl-trigger"), env.Kill("pawl-worker")))
	kubectl(t, fmt.Sprintf(`patch lease/pawl-trigger -n pawl-system --type=merge -p={"spec":{"renewTime":%q}}`,
		time.Now().Add(-2*time.Minute).UTC().Format("2006-01-02T15:04:05.000000Z")))
	kubectl(t, `patch validatingadmissionpolicybinding/cluster-status.pawl.dev --type=merge `+
		`-p={"spec":{"matchResources":{"objectSelector":{"matchLabels":{"matches":"nothing"}}}}}`)
	apply(t, `{apiVersion: pawl.dev/v1alpha1, kind: TenantTemplate,
  metadata: {name: default, finalizers: [example.com/held]}}`)
	kubectl(t, "delete crd/tenanttemplates.pawl.dev --wait=false")
	awaitFindings(t, map[string]string{
		"start a workflow":   "ok",
		"workflows on pawl":  "failed: no worker ran the workflow",
		"leader":             "failed: no trigger renews",
		"admission policies": "warning: .*binding/cluster-status",
		"CRDs":               "failed: being deleted: .*tenanttemplates",
	}, "--timeout=1s")
	releaseLeftovers(t)
	remove(t, "lease/pawl-trigger -n pawl-system")

	t.Log("Temporal's disk is full")
	pid, err := env.PID(stack.Temporal)
	require.NoError(t, err)
	defer func() { require.NoError(t, errors.Join(env.Kill(stack.Temporal), env.Up(t.Context()))) }()
	require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	awaitFindings(t, map[string]string{
		"namespace": "ok", "search attributes": "ok", "start a workflow": "failed: .*database takes writes",
	})
}
