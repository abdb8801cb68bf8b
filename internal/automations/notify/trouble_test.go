package notify

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

var start = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// reporting returns an object whose last pass had the outcome. A run is of the Automation "auto", for the Cluster "c".
func reporting(kind object.Kind, name string, outcome run.Outcome) v1alpha1.Object {
	obj := kind.New()
	obj.SetName(name)
	obj.SetNamespace(kind.Ref("team", name).Namespace)
	if r, isRun := obj.(*v1alpha1.AutomationRun); isRun {
		r.Spec.Automation, r.Spec.Object = "auto", v1alpha1.MatchedObject{Group: "pawl.dev", Kind: "Cluster", Name: "c"}
	}
	*obj.GetRunStatus() = status.Apply(v1alpha1.RunStatus{}, status.Report{Outcome: outcome}, start)
	return obj
}

func failing(kind object.Kind, name, reason, message string) []Trouble {
	obj := reporting(kind, name, run.Outcome{State: run.Retrying, Reason: reason, Message: message})
	return TroublesOf(obj, kind.RefTo(obj))
}

func policy(t require.TestingT, spec string) Policy {
	n := &v1alpha1.Notifier{ObjectMeta: metav1.ObjectMeta{Name: "self"}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &n.Spec))
	p, err := PolicyOf(n)
	require.NoError(t, err)
	return p
}

func TestWhatIsParticularToAnObjectSplitsNoCause(t *testing.T) {
	const git, missing = "GitHostUnavailable", "SecretNotFound"
	for want, troubles := range map[string][][]Trouble{
		"": {
			failing(object.Cluster, "a", "VaultUnavailable", "Store the token in Vault at t/a/steward: Vault at http://v:8200 is unreachable (connection refused)"),
			failing(object.Tenant, "t", "VaultUnavailable", "Store spec.secrets in Vault: Vault is sealed. Create repo: Gitea at https://git answers 500"),
			failing(object.AutomationRun, "r", "VaultUnavailable", "password: Vault at http://v:8200 answers 503"),
		},
		"https://git.example.com": {
			failing(object.Cluster, "a", git, "Create repo x/a: Gitea at https://git.example.com is unreachable: check Secret s/one"),
			failing(object.GitRepo, "b", git, "Sync its files: Gitea at https://git.example.com. Set its keys: https://other"),
			failing(object.AutomationRun, "r", git, "entry: Gitea at https://git.example.com/sub answers 503"),
		},
		"http://[::1]:3000": {failing(object.Cluster, "a", git, "Gitea at http://[::1]:3000 answers 503")},
		"Secret s/git": {
			failing(object.Cluster, "a", missing, "Create repo x/a: Secret s/git does not exist"),
			failing(object.Tenant, "g", missing, "Create repo x/g: there is no Secret s/git."),
		},
		"Cluster": {
			failing(object.Cluster, "c-1", missing, "Secret s/c-1-git does not exist"),
			failing(object.Cluster, "c-2", missing, "Secret s/git.c-2 does not exist"),
		},
		"Synapse":         {failing(object.Synapse, "chat", missing, "Secret team/db does not exist")},
		"Automation auto": {failing(object.AutomationRun, "r", missing, "Secret s/c-1 does not exist")},
	} {
		for _, own := range troubles {
			require.Len(t, own, 1)
			assert.Equal(t, want, own[0].Subject, own[0].Detail)
		}
	}
}

func TestWhichStatesAreTrouble(t *testing.T) {
	for _, c := range []struct {
		kind    object.Kind
		outcome run.Outcome
		want    v1alpha1.NotifierEvent
	}{
		{object.Cluster, run.Outcome{State: run.Ready, Reason: run.ReasonSucceeded}, ""},
		{object.Cluster, run.Outcome{State: run.Working, Reason: run.ReasonWorking}, ""},
		{object.Cluster, run.Outcome{State: run.Stalled, Reason: "Conflict"}, v1alpha1.EventStuck},
		{object.Cluster, run.Outcome{State: run.Waiting, Reason: "WaitingForTenant"}, v1alpha1.EventStuck},
		{object.Cluster, run.Outcome{State: run.Stalled, Reason: "DeletionProtected"}, v1alpha1.EventHeld},
		{object.Automation, run.Outcome{State: run.Stalled, Reason: "RunsFailing"}, ""},
		{object.Automation, run.Outcome{State: run.Stalled, Reason: "RunsHeld"}, ""},
		{object.Automation, run.Outcome{State: run.Stalled, Reason: "InvalidSpec"}, v1alpha1.EventStuck},
		{object.AutomationRun, run.Outcome{State: run.Waiting, Reason: "AutomationSuspended"}, ""},
		{object.AutomationRun, run.Outcome{State: run.Waiting, Reason: "Any", Until: step.Never}, ""},
		{object.AutomationRun, run.Outcome{State: run.Waiting, Reason: "WaitingForApproval", Until: step.Never}, v1alpha1.EventApproval},
		{object.AutomationRun, run.Outcome{State: run.Waiting, Reason: "WaitingForMerge", Until: step.Never}, v1alpha1.EventApproval},
		{object.AutomationRun, run.Outcome{State: run.Stalled, Reason: "DeletionHeld"}, v1alpha1.EventHeld},
	} {
		obj := reporting(c.kind, "a", c.outcome)
		troubles := TroublesOf(obj, c.kind.RefTo(obj))
		if c.want == "" {
			assert.Empty(t, troubles, c.outcome.Reason)
			continue
		}
		require.Len(t, troubles, 1, c.outcome.Reason)
		assert.Equal(t, c.want, troubles[0].Event, c.outcome.Reason)
		assert.Equal(t, start, troubles[0].Since.UTC(), c.outcome.Reason)
	}
}

func TestFailingStepHidesNoApprovalOrHold(t *testing.T) {
	r := reporting(object.AutomationRun, "r", run.Outcome{State: run.Retrying, Reason: "APIUnavailable"}).(*v1alpha1.AutomationRun)
	r.Status.Held = []v1alpha1.HeldAction{{Reason: "DeletionHeld"}, {Reason: "DeletionHeld"}}
	r.Status.Approvals = map[string]v1alpha1.ApprovalRequest{"a": {Message: "rejected"}, "b": {Message: "open"}}
	r.Status.Steps = []v1alpha1.AutomationStepStatus{{Name: "a", State: "Failed"}, {Name: "b", State: "Waiting"}}
	troubles := TroublesOf(r, object.AutomationRun.RefTo(r))
	require.Len(t, troubles, 3)
	assert.Equal(t, "`pawl approve automationrun/r` shows the plan, and asks: open", troubles[0].Detail)
	assert.Equal(t, []v1alpha1.NotifierEvent{v1alpha1.EventHeld, v1alpha1.EventStuck},
		[]v1alpha1.NotifierEvent{troubles[1].Event, troubles[2].Event})
}

func TestSelection(t *testing.T) {
	var troubles []Trouble
	for _, own := range [][]Trouble{
		failing(object.Cluster, "c", "Conflict", ""), failing(object.Synapse, "chat", "Conflict", ""),
		failing(object.AutomationRun, "asks", "WaitingForApproval", ""),
		failing(object.AutomationRun, "waits", "WaitingForObject", ""),
		failing(object.Notifier, "self", "CannotDeliver", ""), failing(object.Notifier, "other", "CannotDeliver", ""),
	} {
		troubles = append(troubles, own...)
	}
	traits := map[object.Ref]Traits{
		object.Cluster.Ref("", "c"):       {Tenant: "acme", Labels: map[string]string{"tier": "prod"}},
		object.Automation.Ref("", "auto"): {Labels: map[string]string{"team": "db"}},
		object.Namespace.Ref("", "team"):  {Tenant: "beta"},
	}
	for spec, want := range map[string][]string{
		"{}":                                    {"c", "chat", "asks", "other"},
		"kinds: [Automation]":                   {"asks", "waits"},
		"events: [Approval]":                    {"asks"},
		"tenants: [acme]":                       {"c", "asks"},
		"tenants: [beta]":                       {"chat"},
		"selector: {matchLabels: {tier: prod}}": {"c", "asks"},
		"selector: {matchLabels: {team: db}}":   {"asks", "waits"},
		"{tenants: [beta], kinds: [Cluster]}":   nil,
	} {
		var names []string
		for _, selected := range policy(t, spec).Select(troubles, func(ref object.Ref) Traits { return traits[ref] }) {
			names = append(names, selected.Object.Name)
		}
		assert.Equal(t, want, names, spec)
	}
}
