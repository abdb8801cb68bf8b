// Package worker builds the clients of the outside systems, and registers the workflows and activities.
package worker

import (
	"go.temporal.io/sdk/worker"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/activities/automations/notify"
	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/git/gitea"
	"pawl.dev/pawl/activities/clients/git/github"
	"pawl.dev/pawl/activities/clients/git/gitlab"
	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/engine/lifecycle"
	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/activities/engine/resync"
	"pawl.dev/pawl/activities/matrix"
	"pawl.dev/pawl/activities/matrix/bridge"
	"pawl.dev/pawl/activities/matrix/synapse"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/activities/operators"
	"pawl.dev/pawl/activities/operators/catalog"
	"pawl.dev/pawl/activities/replication"
	"pawl.dev/pawl/activities/trust"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/workflows"
)

// NewGitHosts returns the client for every type of git host.
func NewGitHosts(s settings.Settings) *git.Hosts {
	types := map[string]func(git.Credentials) git.Host{"gitea": gitea.New, "github": github.New, "gitlab": gitlab.New}
	return &git.Hosts{Types: types, Limiter: limiter.PerHost{MaxQueue: s.StepsPerServer()}}
}

// NewActivities builds the clients. None of them connects yet.
func NewActivities(config *rest.Config, s settings.Settings) (workflows.Activities, error) {
	kubeClient, err := kube.New(config)
	if err != nil {
		return workflows.Activities{}, err
	}
	var vaultClient *vault.Client
	if s.VaultAddress != "" {
		if vaultClient, err = vault.New(s.VaultAddress, s.VaultAuth); err != nil {
			return workflows.Activities{}, err
		}
	}
	homeservers, err := homeserver.New(s.ServiceProxy)
	if err != nil {
		return workflows.Activities{}, err
	}
	reader := kube.NewLiveReader(kubeClient, s)
	catalogs := &catalog.Cache{}
	hosts := NewGitHosts(s)
	systems := onboarding.NewSystems(
		onboarding.Systems{Kube: kubeClient, Reader: reader, Git: hosts, Vault: vaultClient, Settings: s})
	all := workflows.Activities{
		Lifecycle: &lifecycle.Activities{
			Kube: kubeClient, Reader: reader, Settings: s,
			AdviceOnHold: matrix.AdviceOnHold, PrefetchTenant: systems.PrefetchTenant,
		},
		Onboarding:  &onboarding.Activities{Systems: systems},
		Replication: replication.New(kubeClient, reader, vaultClient, s),
		Trust:       &trust.Activities{Kube: kubeClient, Reader: reader, Settings: s},
		Catalog:     &catalog.Activities{Kube: kubeClient, Reader: reader, Cache: catalogs, Settings: s},
		Operators:   operators.New(kubeClient, reader, catalogs, s),
		Synapse:     &synapse.Activities{Kube: kubeClient, Reader: reader, Matrix: homeservers, Settings: s},
		Bridge:      &bridge.Activities{Kube: kubeClient, Reader: reader, Matrix: homeservers, Settings: s},
		Notify:      &notify.Activities{Kube: kubeClient, Reader: reader, Settings: s},
		Automations: automations.New(
			automations.Systems{Kube: kubeClient, Reader: reader, Git: hosts, Vault: vaultClient, Settings: s}),
	}
	all.Preview = &preview.Activities{
		Kube: kubeClient, Settings: s, Walk: all.Walk, Extensions: []preview.Extension{all.Automations.Systems.Plan},
	}
	all.Resync = &resync.Activities{Pass: all.Check}
	return all, nil
}

func registerActivities(w worker.ActivityRegistry, a workflows.Activities) {
	for _, activities := range []any{
		a.Lifecycle, a.Preview, a.Onboarding, a.Replication, a.Trust, a.Catalog, a.Operators, a.Synapse, a.Bridge,
		a.Automations, a.Notify, a.Resync,
	} {
		w.RegisterActivity(activities)
	}
}
