package trigger_test

import (
	"context"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/fakes/apiserver"
	"pawl.dev/pawl/trigger"
	"pawl.dev/pawl/worker"
)

// fleet is a trigger that watches testdata/fleet.yaml. The fleet takes Temporal's place, and keeps the signals.
type fleet struct {
	client.Client
	t         *testing.T
	api       *apiserver.Server
	groups    group.Set
	manifests string

	mu sync.Mutex
	// signals has the latest for each workflow ID.
	signals map[string]signal
}

type signal struct {
	run.Wake
	tenant string
}

func startFleet(t *testing.T, groups group.Set, more ...func(*trigger.Trigger) trigger.Extension) *fleet {
	manifests, err := os.ReadFile("testdata/fleet.yaml")
	require.NoError(t, err)
	asked := operators.Asked(&v1alpha1.Operator{Spec: v1alpha1.OperatorSpec{PackageName: "base"}})
	f := &fleet{t: t, api: apiserver.New(t), groups: groups, signals: map[string]signal{}}
	f.manifests = strings.ReplaceAll(string(manifests), "ASKED", asked)
	f.api.Put(f.manifests)

	chosen := settings.Default()
	chosen.Groups, chosen.VaultAddress, chosen.Trust.DefaultVersion = groups, "https://vault.example.com", "2026"
	started, err := trigger.New(trigger.Options{
		Kubernetes: f.api.Config, Temporal: f, ExplainTemporal: func(err error) error { return err },
		Events: f, Metrics: prometheus.NewRegistry(), Settings: chosen,
		Extensions: slices.Concat(worker.TriggerExtensions, more),
	})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, started.Run(t.Context())) })
	t.Cleanup(running.Wait)
	return f
}

func (f *fleet) SignalWithStartWorkflow(
	_ context.Context, id, _ string, wake any, options client.StartWorkflowOptions, _ any, _ ...any,
) (client.WorkflowRun, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	tenant, _ := options.TypedSearchAttributes.GetKeyword(run.AttributeTenant)
	f.signals[id] = signal{wake.(run.Wake), tenant}
	return startedRun{}, nil
}

func (*fleet) SignalWorkflow(context.Context, string, string, string, any) error {
	return serviceerror.NewNotFound("no run is open")
}

func (*fleet) DescribeWorkflow(context.Context, string, string) (*client.WorkflowExecutionDescription, error) {
	return nil, serviceerror.NewNotFound("no run is open")
}

func (*fleet) Emit(context.Context, kubeclient.Object, status.Event) {}

type startedRun struct{ client.WorkflowRun }

func (startedRun) GetRunID() string { return "" }

func (f *fleet) eventually(check func(*assert.CollectT)) {
	f.t.Helper()
	require.EventuallyWithT(f.t, check, time.Minute, 10*time.Millisecond)
}

// fingerprints has a line for each object that was signalled: its ID, its fingerprint and its Tenant.
func (f *fleet) fingerprints() (lines []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(f.signals)) {
		if s := f.signals[id]; s.Fingerprint != "" {
			lines = append(lines, strings.TrimSpace(id+" "+s.Fingerprint+" "+s.tenant))
		}
	}
	return lines
}

func (f *fleet) awaitEveryObject() {
	var count int
	for _, match := range regexp.MustCompile(`pawl.dev/v1alpha1\nkind: (\w+)`).FindAllStringSubmatch(f.manifests, -1) {
		if kind := match[1]; kind != "TenantTemplate" && object.IsServed(kind, f.groups) {
			count++
		}
		if match[1] == "Tenant" && f.groups.Has(group.Replication) {
			count++
		}
	}
	f.eventually(func(t *assert.CollectT) { assert.Len(t, f.fingerprints(), count) })
}
