package olm

import (
	"slices"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// csv is the part of a ClusterServiceVersion that installing needs. The other fields only describe the operator, and
// may be malformed. The library's types for the whole, and for a CRD's description, would refuse a bundle over them.
type csv struct {
	Metadata struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Version        string                     `json:"version"`
		MinKubeVersion string                     `json:"minKubeVersion"`
		InstallModes   []olmv1.InstallMode        `json:"installModes"`
		Install        olmv1.NamedInstallStrategy `json:"install"`
		CRDs           struct {
			Owned []ownedCRD `json:"owned"`
		} `json:"customresourcedefinitions"`
		Webhooks []webhook `json:"webhookdefinitions"`
	} `json:"spec"`
}

type ownedCRD struct {
	Name string `json:"name"`
}

func (b *Bundle) strategy() *olmv1.StrategyDetailsDeployment { return &b.csv.Spec.Install.StrategySpec }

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
	case spec.Install.StrategyName != olmv1.InstallStrategyNameDeployment:
		return source.at("spec", "install", "strategy").errorf("it must be deployment")
	case len(apiServices.items()) > 0:
		return apiServices.errorf("Pawl does not install API services: install this operator by other means")
	}
	for i, owned := range source.at("spec", "customresourcedefinitions", "owned").items() {
		if name := spec.CRDs.Owned[i].Name; b.crd(name) == nil {
			return owned.errorf("the CRD %q is not in manifests/", name)
		}
	}
	if err := b.checkStrategy(source.at("spec", "install", "spec")); err != nil {
		return err
	}
	return b.checkWebhooks(source.at("spec", "webhookdefinitions"))
}

func (b *Bundle) checkStrategy(source value) error {
	for i, item := range source.at("deployments").items() {
		d := b.strategy().DeploymentSpecs[i]
		switch {
		case len(validation.IsDNS1123Subdomain(d.Name)) > 0:
			return item.at("name").errorf("%q is not a valid name for a Deployment", d.Name)
		case b.deployment(d.Name) < i:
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
func (b *Bundle) deployment(name string) int {
	matches := func(d olmv1.StrategyDeploymentSpec) bool { return d.Name == name }
	return slices.IndexFunc(b.strategy().DeploymentSpecs, matches)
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
