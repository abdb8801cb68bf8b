// Package worker builds the clients of the outside systems, and registers the workflows and activities.
package worker

import (
	"go.temporal.io/sdk/worker"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/automate"
	"pawl.dev/pawl/activities/bridge"
	"pawl.dev/pawl/activities/bundle"
	"pawl.dev/pawl/activities/catalog"
	"pawl.dev/pawl/activities/cluster"
	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/activities/git/gitea"
	"pawl.dev/pawl/activities/git/github"
	"pawl.dev/pawl/activities/git/gitlab"
	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/activities/lifecycle"
	"pawl.dev/pawl/activities/matrix"
	"pawl.dev/pawl/activities/onboard"
	"pawl.dev/pawl/activities/operator"
	"pawl.dev/pawl/activities/replicate"
	"pawl.dev/pawl/activities/synapse"
	"pawl.dev/pawl/activities/tenant"
	"pawl.dev/pawl/activities/vault"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/trust"
	"pawl.dev/pawl/internal/turns"
)

// Activities holds every activity, wired to the outside systems.
type Activities struct {
	Lifecycle *lifecycle.Activities
	Onboard   *onboard.Activities
	Cluster   *cluster.Activities
	Tenant    *tenant.Activities
	Copies    *replicate.Activities
	Bundle    *bundle.Activities
	Catalog   *catalog.Activities
	Operator  *operator.Activities
	Synapse   *synapse.Activities
	Bridge    *bridge.Activities
	Automate  *automate.Activities
}

// NewGitHosts returns the way to every type of git host.
func NewGitHosts(s settings.Settings) *git.Hosts {
	return &git.Hosts{
		Types: map[string]func(git.Credentials) git.Host{"gitea": gitea.New, "github": github.New, "gitlab": gitlab.New},
		Turns: turns.Lines{Longest: s.StepsPerServer()},
	}
}

// NewActivities builds the clients. None of them connects yet.
func NewActivities(config *rest.Config, s settings.Settings) (Activities, error) {
	kubeClient, err := kube.New(config)
	if err != nil {
		return Activities{}, err
	}
	var vaultClient *vault.Client
	if s.VaultAddress != "" {
		if vaultClient, err = vault.New(s.VaultAddress, s.VaultAuth); err != nil {
			return Activities{}, err
		}
	}
	homeservers, err := matrix.New(s.ServiceProxy)
	if err != nil {
		return Activities{}, err
	}
	defaultCAs, err := trust.LoadDefaults(s.Trust.DefaultPackage)
	if err != nil {
		return Activities{}, err
	}
	reader := kube.NewLiveReader(kubeClient, s)
	catalogs := &catalog.Cache{}
	hosts := NewGitHosts(s)
	systems := onboard.NewSystems(onboard.Systems{Kube: kubeClient, Reader: reader, Git: hosts, Vault: vaultClient, Settings: s})
	return Activities{
		Onboard:   &onboard.Activities{Systems: systems},
		Lifecycle: &lifecycle.Activities{Kube: kubeClient, Reader: reader, Settings: s},
		Cluster:   &cluster.Activities{Systems: systems},
		Tenant:    &tenant.Activities{Systems: systems},
		Copies:    replicate.New(kubeClient, reader, s),
		Bundle:    &bundle.Activities{Kube: kubeClient, Reader: reader, Settings: s, Defaults: defaultCAs},
		Catalog:   &catalog.Activities{Kube: kubeClient, Reader: reader, Cache: catalogs, Settings: s},
		Operator:  operator.New(kubeClient, reader, catalogs, s),
		Synapse:   &synapse.Activities{Kube: kubeClient, Reader: reader, Matrix: homeservers, Settings: s},
		Bridge:    &bridge.Activities{Kube: kubeClient, Reader: reader, Matrix: homeservers, Settings: s},
		Automate:  automate.New(automate.Systems{Kube: kubeClient, Reader: reader, Git: hosts, Vault: vaultClient, Settings: s}),
	}, nil
}

func (activities Activities) register(w worker.ActivityRegistry) {
	w.RegisterActivity(newPreview(&activities))
	w.RegisterActivity(activities.Lifecycle)
	w.RegisterActivity(activities.Onboard)
	w.RegisterActivity(activities.Cluster)
	w.RegisterActivity(activities.Tenant)
	w.RegisterActivity(activities.Copies)
	w.RegisterActivity(activities.Bundle)
	w.RegisterActivity(activities.Catalog)
	w.RegisterActivity(activities.Operator)
	w.RegisterActivity(activities.Synapse)
	w.RegisterActivity(activities.Bridge)
	w.RegisterActivity(activities.Automate)
}
