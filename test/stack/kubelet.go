package stack

import (
	"context"
	"errors"
	"path/filepath"
)

const matrixPassword = "matrix-password"

func (s *Stack) startKubelet(ctx context.Context) error {
	if !s.Running(Kubelet) {
		if err := errors.Join(s.reservePorts(ctx, Kubelet), s.generateSecrets(matrixPassword)); err != nil {
			return err
		}
		err := s.launch(Kubelet,
			s.daemon(ctx, Kubelet, "-kubeconfig-file="+s.Kubeconfig(controllerUser), "-listen="+s.address(Kubelet),
				"-data="+s.path(Kubelet), "-logs="+s.PodLogs(), "-programs="+filepath.Join(s.root, ".local")))
		if err != nil {
			return err
		}
	}
	return s.await(ctx, Kubelet, answers(s.ServiceProxy()+"/readyz"))
}

// ServiceProxy returns the HTTP proxy through which Services are reached by name.
func (s *Stack) ServiceProxy() string { return "http://" + s.address(Kubelet) }

// MatrixPassword is that of the demo's user.
func (s *Stack) MatrixPassword() string { return s.secret(matrixPassword) }

// PodLogs returns the folder that holds each pod's output, as <namespace>.<pod>.log.
func (s *Stack) PodLogs() string { return s.path("logs", "pods") }

// Python returns the interpreter that has Synapse installed.
func (s *Stack) Python() string {
	return filepath.Join(s.root, ".local", "programs", "synapse", "bin", "python")
}
