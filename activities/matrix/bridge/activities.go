// Package bridge holds the steps of the workflow that all kinds of bridge share.
package bridge

import (
	"context"

	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/matrix"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   kube.Reader
	Matrix   *homeserver.Client
	Settings settings.Settings
}

// Outline is what the workflow needs in order to choose and name its steps.
type Outline struct {
	Synapse   string `json:"synapse"`
	HasVolume bool   `json:"hasVolume,omitempty"`
	// DeleteData is set if a teardown takes the keys and the volume too. It always is for a kind that keeps no data.
	DeleteData bool `json:"deleteData,omitempty"`
	// GuardsData is always set, except in histories from before the data had a finalizer.
	GuardsData bool `json:"guardsData,omitempty"`
	// Ownerless is set for a Heisenbridge whose spec names no owner.
	Ownerless bool `json:"ownerless,omitempty"`
}

// instance holds the bridge and the helpers that every step needs.
type instance struct {
	*Activities
	bridge.Bridge
	in       step.Input
	record   kube.Record
	data     *matrix.Data
	workload matrix.Workload
}

type stepFunc func(instance) (step.Result, error)

// with reads the step's bridge, and runs do on it.
func (a *Activities) with(ctx context.Context, in step.Input, do stepFunc) (step.Result, error) {
	obj, err := kube.ReadAs[v1alpha1.Appservice](ctx, a.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	b := instance{Activities: a, Bridge: bridge.Of(obj), in: in}
	b.record = kube.Record{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: in}
	b.data = matrix.DataOf(b.record, obj, a.Settings.ProtectByDefault)
	kept := kube.Owned{Client: a.Kube, Step: in, NeverAdopts: b.Data == nil}
	kept.Adopt = b.Data != nil && b.Data.CreationPolicy == v1alpha1.CreationPolicyAdopt
	b.workload = matrix.NewWorkload(kept, b.Names, b.Former)
	return do(b)
}

// OutlineBridge returns an Outline of what the spec asks for.
func (a *Activities) OutlineBridge(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		return step.Result{Output: Outline{
			Synapse: b.Spec.Synapse.Name, HasVolume: b.HasVolume, GuardsData: true, Ownerless: b.Ownerless,
			DeleteData: b.Data == nil || b.Data.DeletionPolicy == v1alpha1.DeletionPolicyDelete,
		}}, nil
	})
}

// homeserver returns the bridge's Synapse, or nil, and its recorded rollout, which shows a restart before the status.
func (b instance) homeserver(ctx context.Context) (*v1alpha1.Synapse, *synapse.Rollout, error) {
	obj, err := b.Kube.GetObject(ctx, b.SynapseRef())
	if obj == nil {
		return nil, nil, err
	}
	var rollout synapse.Rollout
	in := step.Input{Target: step.Target{Ref: b.SynapseRef()}}
	record := kube.Record{Client: b.Kube, Namespace: b.Settings.SystemNamespace, Step: in}
	return obj.(*v1alpha1.Synapse), &rollout, record.Entry(synapse.RecordEntry).Load(ctx, &rollout)
}

// waitFor returns the result of a step that waits for the Synapse's workflow.
func waitFor(s *v1alpha1.Synapse, message string) step.Result {
	if reason := bridge.BlockedReason(s); reason != "" {
		message += ". It shows " + reason + ": see `kubectl get synapse/" + s.Name + " -n " + s.Namespace + "`"
	}
	return step.Result{Waiting: &step.Wait{Reason: "WaitingForSynapse", Message: message}}
}
