package fleetapi

import (
	"cmp"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

var tenants = collection[tenant]{kind: object.Tenant, prefix: "t-", show: showTenant}

// tenant is a Tenant as the protocol shows it. Commodore takes a key that is there but empty for a value.
type tenant struct {
	ID          string            `json:"id,omitempty"`
	DisplayName string            `json:"displayName,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	GitRepo     struct {
		gitRepo
		Revision string `json:"revision,omitempty"`
	} `json:"gitRepo"`
	GlobalGitRepoURL      string `json:"globalGitRepoURL,omitempty"`
	GlobalGitRepoRevision string `json:"globalGitRepoRevision,omitempty"`
}

func (t tenant) keys() (id, tenant, displayName string) { return t.ID, t.ID, t.DisplayName }

func showTenant(obj *unstructured.Unstructured) (tenant, error) {
	var t v1alpha1.Tenant
	err := object.Decode(obj.Object, &t)
	spec, effective := t.Spec, cmp.Or(t.Status.Effective, &v1alpha1.EffectiveTenant{})
	shown := tenant{
		ID: t.Name, DisplayName: cmp.Or(spec.DisplayName, effective.DisplayName, t.Name),
		Annotations:           object.UserAnnotations(&t),
		GlobalGitRepoURL:      cmp.Or(string(spec.GlobalGitRepoURL), effective.GlobalGitRepoURL),
		GlobalGitRepoRevision: cmp.Or(spec.GlobalGitRepoRevision, effective.GlobalGitRepoRevision),
	}
	shown.GitRepo.gitRepo = showRepo(spec.GitRepoTemplate, gitRepo{URL: string(spec.GitRepoURL)},
		gitRepo{URL: t.Status.GitRepoURL, HostKeys: t.Status.GitHostKeys}, t.Status.GitHostType)
	shown.GitRepo.Revision = cmp.Or(spec.GitRepoRevision, effective.GitRepoRevision)
	return shown, err
}

func (t tenant) store(obj *unstructured.Unstructured, shown tenant) error {
	if t.GitRepo.DeployKey != "" || t.GitRepo.HostKeys != "" && t.GitRepo.HostKeys != shown.GitRepo.HostKeys {
		return refuse(http.StatusBadRequest, "gitRepo.deployKey and gitRepo.hostKeys can be set only for a Cluster")
	}
	storeAnnotations(obj, shown.Annotations, t.Annotations)
	setText(obj, shown.DisplayName, t.DisplayName, "spec", "displayName")
	setText(obj, shown.GitRepo.Revision, t.GitRepo.Revision, "spec", "gitRepoRevision")
	setText(obj, shown.GlobalGitRepoURL, t.GlobalGitRepoURL, "spec", "globalGitRepoURL")
	setText(obj, shown.GlobalGitRepoRevision, t.GlobalGitRepoRevision, "spec", "globalGitRepoRevision")
	return t.GitRepo.store(obj, shown.GitRepo.gitRepo)
}
