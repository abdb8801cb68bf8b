package olm

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// csv is the part of a ClusterServiceVersion that installing needs. The other fields only describe the operator, and
// may be malformed. The type in operator-framework/api would refuse a bundle over them.
type csv struct {
	Metadata struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Version        string `json:"version"`
		MinKubeVersion string `json:"minKubeVersion"`
		InstallModes   []struct {
			Type      InstallMode `json:"type"`
			Supported bool        `json:"supported"`
		} `json:"installModes"`
		Install struct {
			Strategy string   `json:"strategy"`
			Spec     strategy `json:"spec"`
		} `json:"install"`
		CRDs struct {
			Owned []ownedCRD `json:"owned"`
		} `json:"customresourcedefinitions"`
		Webhooks []webhook `json:"webhookdefinitions"`
	} `json:"spec"`
}

type ownedCRD struct {
	Name string `json:"name"`
}

type strategy struct {
	Deployments        []deployment `json:"deployments"`
	Permissions        []permission `json:"permissions"`
	ClusterPermissions []permission `json:"clusterPermissions"`
}

type deployment struct {
	Name   string                `json:"name"`
	Labels map[string]string     `json:"label"`
	Spec   appsv1.DeploymentSpec `json:"spec"`
}

type permission struct {
	Account string              `json:"serviceAccountName"`
	Rules   []rbacv1.PolicyRule `json:"rules"`
}

func (b *Bundle) readCSV(source value) error {
	if err := source.decode(&b.csv); err != nil {
		return err
	}
	metadata, spec := b.csv.Metadata, &b.csv.Spec
	b.Name, b.Version, b.MinKubeVersion = metadata.Name, spec.Version, spec.MinKubeVersion
	// A suggestion that cannot be followed is no reason to refuse the bundle.
	suggested := metadata.Annotations["operatorframework.io/suggested-namespace"]
	if len(validation.IsDNS1123Label(suggested)) == 0 {
		b.SuggestedNamespace = suggested
	}
	for i, item := range source.at("spec", "installModes").items() {
		switch mode := spec.InstallModes[i]; {
		case !mode.Supported || b.supports(mode.Type):
		case modeWords[mode.Type] == "":
			return item.at("type").errorf("it must be %s, %s, %s or %s",
				AllNamespaces, OwnNamespace, SingleNamespace, MultiNamespace)
		default:
			b.InstallModes = append(b.InstallModes, mode.Type)
		}
	}
	apiServices := source.at("spec", "apiservicedefinitions", "owned")
	switch {
	case b.Name == "":
		return source.at("metadata", "name").errorf("it is missing")
	case b.Version == "":
		return source.at("spec", "version").errorf("it is missing")
	case len(b.InstallModes) == 0:
		return source.at("spec", "installModes").errorf("none is supported, so the bundle cannot be installed")
	case spec.Install.Strategy != "deployment":
		return source.at("spec", "install", "strategy").errorf("it must be deployment")
	case len(apiServices.items()) > 0:
		return apiServices.errorf("Pawl does not install API services: install this operator by other means")
	}
	for i, owned := range source.at("spec", "customresourcedefinitions", "owned").items() {
		if name := spec.CRDs.Owned[i].Name; b.crd(name) == nil {
			return owned.errorf("the CRD %q is not in manifests/", name)
		}
	}
	if err := spec.Install.Spec.check(source.at("spec", "install", "spec")); err != nil {
		return err
	}
	return b.checkWebhooks(source.at("spec", "webhookdefinitions"))
}

func (s strategy) check(source value) error {
	for i, item := range source.at("deployments").items() {
		d := s.Deployments[i]
		switch {
		case len(validation.IsDNS1123Subdomain(d.Name)) > 0:
			return item.at("name").errorf("%q is not a valid name for a Deployment", d.Name)
		case s.deployment(d.Name) < i:
			return item.at("name").errorf("another Deployment is named %s", d.Name)
		case d.Spec.Selector == nil || len(d.Spec.Template.Labels) == 0:
			return item.at("spec", "selector").errorf("a Deployment needs a selector, and labels on its pods")
		case len(d.Spec.Template.Spec.Containers) == 0:
			return item.at("spec", "template", "spec", "containers").errorf("a Deployment needs a container")
		}
	}
	for _, item := range slices.Concat(source.at("permissions").items(), source.at("clusterPermissions").items()) {
		account := item.at("serviceAccountName")
		if account.text() != "" && len(validation.IsDNS1123Subdomain(account.text())) > 0 {
			return account.errorf("%q is not a valid name for a ServiceAccount", account.text())
		}
	}
	return nil
}

// deployment returns the index of the first Deployment of that name, or -1.
func (s strategy) deployment(name string) int {
	return slices.IndexFunc(s.Deployments, func(d deployment) bool { return d.Name == name })
}

func (b *Bundle) crd(name string) *unstructured.Unstructured {
	for _, crd := range b.crds {
		if crd.GetName() == name {
			return crd
		}
	}
	return nil
}

func (b *Bundle) hasExtra(kind, name string) bool {
	matches := func(obj *unstructured.Unstructured) bool { return obj.GetKind() == kind && obj.GetName() == name }
	return slices.ContainsFunc(b.extras, matches)
}
