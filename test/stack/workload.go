package stack

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"

	"pawl.dev/pawl/internal/core/kubeconfig"
)

// Workload is a further Kubernetes cluster, with no nodes, which Pawl does not run in. It stops with its Stack.
type Workload struct{ cluster *Stack }

// StartWorkload starts the workload cluster of that name unless it runs, and returns when it answers.
func (s *Stack) StartWorkload(ctx context.Context, name string) (Workload, error) {
	cluster, err := open(&Stack{
		root: s.root, dir: s.path(name), pids: filepath.Join(s.pids, name), temporary: s.temporary, Timed: s.Timed,
	})
	if err != nil {
		return Workload{}, err
	}
	return Workload{cluster}, cluster.startControlPlane(ctx)
}

// Start brings the cluster back after Stop, at the same address.
func (w Workload) Start(ctx context.Context) error { return w.cluster.startControlPlane(ctx) }

// Stop ends the cluster's programs. Its data stays.
func (w Workload) Stop() error { return w.cluster.Down() }

// Replace puts an empty cluster in its place. Only the address, the CA and the administrator's token stay the same.
func (w Workload) Replace(ctx context.Context) error {
	if err := errors.Join(w.Stop(), os.RemoveAll(w.cluster.path("etcd"))); err != nil {
		return err
	}
	return w.Start(ctx)
}

// Kubeconfig returns the path of the administrator's kubeconfig, which names the file of the CA.
func (w Workload) Kubeconfig() string { return w.cluster.Kubeconfig(AdminUser) }

// RESTConfig returns the administrator's connection, with the CA inline.
func (w Workload) RESTConfig() (*rest.Config, error) {
	config, err := w.cluster.RESTConfig()
	if err != nil {
		return nil, err
	}
	return config, rest.LoadTLSFiles(config)
}

// FlatKubeconfig returns an administrator's kubeconfig that needs no other file.
func (w Workload) FlatKubeconfig() ([]byte, error) {
	config, err := w.RESTConfig()
	if err != nil {
		return nil, err
	}
	return kubeconfig.EndpointOf(config).Write("workload", config.BearerToken)
}
