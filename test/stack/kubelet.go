package stack

import (
	"context"
	"path/filepath"
)

func (s *Stack) startKubelet(ctx context.Context) error {
	if !s.Running(Kubelet) {
		if err := s.reservePorts(ctx, Kubelet); err != nil {
			return err
		}
		err := s.launch(Kubelet,
			s.daemon(ctx, Kubelet, "-kubeconfig-file="+s.Kubeconfig(controllerUser), "-listen="+s.address(Kubelet),
				"-data="+s.KubeletData(), "-logs="+s.PodLogs(), "-programs="+filepath.Join(s.root, ".local")))
		if err != nil {
			return err
		}
	}
	return s.await(ctx, Kubelet, answers(s.ServiceProxy()+"/readyz"))
}

// ServiceProxy returns the HTTP proxy through which Services are reached by name.
func (s *Stack) ServiceProxy() string { return "http://" + s.address(Kubelet) }

// KubeletData returns the folder of the pods' mounts and volumes.
func (s *Stack) KubeletData() string { return s.path(Kubelet) }

// PodLogs returns the folder that holds each pod's output, as <namespace>.<pod>.log.
func (s *Stack) PodLogs() string { return s.path("logs", "pods") }

// Python returns the interpreter that has Synapse installed.
func (s *Stack) Python() string {
	return filepath.Join(s.root, ".local", "programs", "synapse", "bin", "python")
}
