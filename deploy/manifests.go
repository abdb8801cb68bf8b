// Package deploy holds the Helm chart, and gives `pawl install` the manifests that it shares with the chart.
package deploy

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"pawl.dev/pawl/internal/core/group"
)

const folder = "chart/files/"

//go:embed chart/files/groups.yaml chart/files/crds chart/files/policies chart/files/roles
var files embed.FS

// Manifests returns the CRDs of the given groups, and then their admission policies and the roles for their users.
func Manifests(groups group.Set) ([]*unstructured.Unstructured, error) {
	index, err := files.ReadFile(folder + "groups.yaml")
	if err != nil {
		return nil, err
	}
	var filesOf map[group.Name][]string
	if err := yaml.Unmarshal(index, &filesOf); err != nil {
		return nil, err
	}
	var names []string
	for _, name := range groups {
		names = append(names, filesOf[name]...)
	}
	slices.Sort(names)
	var all []*unstructured.Unstructured
	for _, name := range slices.Compact(names) {
		objects, err := read(folder + name)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func read(file string) (objects []*unstructured.Unstructured, _ error) {
	content, err := files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		obj := &unstructured.Unstructured{}
		if err := documents.Decode(obj); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		objects = append(objects, obj)
	}
}
