package stack

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Registry is the process that serves the example operators' images.
const Registry = "registry"

func (s *Stack) exampleOperators() string { return filepath.Join(s.root, "examples", "operators") }

func (s *Stack) startRegistry(ctx context.Context) error {
	if !s.Running(Registry) {
		if err := s.reservePorts(ctx, Registry); err != nil {
			return err
		}
		if err := s.launch(Registry,
			s.daemon(ctx, Registry, "-listen="+s.address(Registry), "-operators="+s.exampleOperators())); err != nil {
			return err
		}
	}
	return s.await(ctx, Registry, answers("http://"+s.address(Registry)+"/v2/catalog/manifests/latest"))
}

// storeExampleCatalog puts the example catalog in a ConfigMap, with this stack's registry in the names of its images.
func (s *Stack) storeExampleCatalog(ctx context.Context) error {
	files, err := filepath.Glob(filepath.Join(s.exampleOperators(), "catalog", "*.yaml"))
	if err != nil {
		return err
	}
	data := map[string]string{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		data[filepath.Base(file)] = strings.ReplaceAll(string(content), "bundles.invalid/", s.address(Registry)+"/")
	}
	api, err := s.KubeClient()
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "pawl-system", Name: "example-catalog"}}
	_, err = controllerutil.CreateOrUpdate(ctx, api, stored, func() error {
		stored.Data = data
		return nil
	})
	return err
}
