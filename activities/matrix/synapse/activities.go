// Package synapse holds the steps of the Synapse workflow, which is the only writer of a homeserver's config.
package synapse

import (
	"context"
	"encoding/json"

	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/matrix"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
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
	NewPostgreSQL bool `json:"newPostgreSQL,omitempty"`
	// AnyUIDDenied is set where OpenShift's anyuid would be used, if an administrator had allowed it.
	AnyUIDDenied bool `json:"anyUIDDenied,omitempty"`
	// Started is set once there is a revision to keep running.
	Started bool `json:"started,omitempty"`
	// DeleteData is set if a teardown takes the data too.
	DeleteData bool `json:"deleteData,omitempty"`
	// GuardsData is always set, except in histories from before the data had a finalizer.
	GuardsData bool `json:"guardsData,omitempty"`
	// DeletedBridges is set while bridges that went with an earlier Synapse of this name have yet to come back.
	DeletedBridges bool `json:"deletedBridges,omitempty"`
	// Monitor is set while a PodMonitor is wanted, or may be left.
	Monitor bool `json:"monitor,omitempty"`
	// Routes is always set, except in histories from before Pawl made routes.
	Routes bool `json:"routes,omitempty"`
	// Accounts is set if the spec has users or a registration token, or has had them.
	Accounts bool `json:"accounts,omitempty"`
}

// server holds the Synapse and the helpers that every step needs.
type server struct {
	*Activities
	*v1alpha1.Synapse
	in       step.Input
	names    workload.Names
	platform workload.Platform
	record   kube.Record
	data     *matrix.Data
	workload matrix.Workload
}

type stepFunc func(server) (step.Result, error)

// with reads the step's Synapse, and runs do on it.
func (a *Activities) with(ctx context.Context, in step.Input, do stepFunc) (step.Result, error) {
	s, err := kube.ReadAs[*v1alpha1.Synapse](ctx, a.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	names, former := synapse.Names(in.Target.Ref), workload.FormerOf(in.Target.Ref, s.Spec.CreationPolicy)
	kept := kube.Owned{Client: a.Kube, Step: in, Adopt: s.Spec.CreationPolicy == v1alpha1.CreationPolicyAdopt}
	record := kube.Record{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: in}
	return do(server{
		Activities: a, Synapse: s, in: in, names: names, platform: workload.PlatformOf(s, a.Settings),
		record: record, data: matrix.DataOf(record, s, a.Settings.ProtectByDefault),
		workload: matrix.NewWorkload(kept, names, former),
	})
}

// OutlineSynapse returns an Outline of what the spec asks for.
func (a *Activities) OutlineSynapse(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		hasMonitor, err := s.hasMonitor(ctx)
		if err != nil {
			return step.Result{}, err
		}
		hasAccounts, err := s.hasAccounts(ctx)
		if err != nil {
			return step.Result{}, err
		}
		var deleted []deletedBridge
		err = s.record.Entry(entryDeletedBridges).Load(ctx, &deleted)
		return step.Result{Output: Outline{
			NewPostgreSQL: s.Spec.CreateNewPostgreSQL, AnyUIDDenied: s.platform == workload.OpenShift,
			Started: rollout.Running() != nil, GuardsData: true, DeletedBridges: len(deleted) > 0,
			Monitor: hasMonitor || s.Spec.Metrics != nil,
			Routes:  true, Accounts: hasAccounts,
		}}, err
	})
}

// OutlineSynapseTeardown returns an Outline that depends only on the spec, so that nothing can block it.
func (a *Activities) OutlineSynapseTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		deletes := s.Spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete
		return step.Result{Output: Outline{DeleteData: deletes, GuardsData: true}}, nil
	})
}

// recordedRollout is the Rollout in the record.
type recordedRollout struct {
	synapse.Rollout
	ledger step.Ledger
	saved  []byte
}

func (s server) loadRollout(ctx context.Context) (*recordedRollout, error) {
	r := &recordedRollout{ledger: s.record.Entry(synapse.RecordEntry)}
	err := r.ledger.Load(ctx, &r.Rollout)
	if err == nil {
		r.saved, err = json.Marshal(r.Rollout)
	}
	return r, err
}

// save stores the rollout if it has changed, and returns the status fields that follow from it.
func (s server) save(ctx context.Context, r *recordedRollout) (step.Result, error) {
	encoded, err := json.Marshal(r.Rollout)
	if err == nil && string(encoded) != string(r.saved) {
		err = r.ledger.Save(ctx, r.Rollout)
	}
	if err != nil {
		return step.Result{}, err
	}
	r.saved = encoded
	status := v1alpha1.SynapseStatus{Bridges: r.Standings()}
	if r.Good != nil {
		status.Revision, status.Database = r.Good.Meta(s.names).Name, r.Good.Base.Database
	}
	return step.Result{Status: step.StatusOf(&status, &status.Bridges, &status.Revision, &status.Database)}, nil
}
