package fleetapi

import (
	"cmp"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

var clusters = collection[cluster]{kind: object.Cluster, prefix: "c-", show: showCluster, patch: (*Server).report}

// cluster is a Cluster as the protocol shows it. Commodore takes a key that is there but empty for a value.
type cluster struct {
	ID          string            `json:"id,omitempty"`
	Tenant      string            `json:"tenant,omitempty"`
	DisplayName string            `json:"displayName,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Facts       map[string]string `json:"facts,omitempty"`
	// GitRepo is always there, or Steward would crash.
	GitRepo               gitRepo               `json:"gitRepo"`
	TenantGitRepoRevision string                `json:"tenantGitRepoRevision,omitempty"`
	GlobalGitRepoRevision string                `json:"globalGitRepoRevision,omitempty"`
	DynamicFacts          map[string]any        `json:"dynamicFacts,omitempty"`
	CompileMeta           *v1alpha1.CompileMeta `json:"compileMeta,omitempty"`
	// InstallURL is accepted and never shown, because it would give the bootstrap token to every reader.
	InstallURL string `json:"installURL,omitempty"`
}

func (c cluster) keys() (id, tenant, displayName string) { return c.ID, c.Tenant, c.DisplayName }

func showCluster(obj *unstructured.Unstructured) (cluster, error) {
	var c v1alpha1.Cluster
	err := object.Decode(obj.Object, &c)
	spec, status := c.Spec, c.Status
	effective := cmp.Or(status.Effective, &v1alpha1.EffectiveCluster{})
	shown := cluster{
		ID: c.Name, Tenant: spec.TenantRef.Name, DisplayName: cmp.Or(spec.DisplayName, effective.DisplayName, c.Name),
		Annotations: object.UserAnnotations(&c), Facts: labels.Merge(effective.Facts, spec.Facts),
		TenantGitRepoRevision: cmp.Or(spec.TenantGitRepoRevision, effective.TenantGitRepoRevision),
		GlobalGitRepoRevision: cmp.Or(spec.GlobalGitRepoRevision, effective.GlobalGitRepoRevision),
		DynamicFacts:          decodeFacts(status.Facts), CompileMeta: status.CompileMeta,
	}
	shown.GitRepo = showRepo(spec.GitRepoTemplate, gitRepo{URL: string(spec.GitRepoURL), HostKeys: spec.GitHostKeys},
		gitRepo{URL: status.GitRepoURL, HostKeys: status.GitHostKeys, DeployKey: status.DeployKey}, status.GitHostType)
	return shown, err
}

// store leaves what an agent or a compiler has reported, if the document omits it.
func (c cluster) store(obj *unstructured.Unstructured, shown cluster) error {
	if c.Tenant == "" {
		return refuse(http.StatusBadRequest, "the body needs a tenant")
	}
	storeAnnotations(obj, shown.Annotations, c.Annotations)
	setText(obj, shown.Tenant, c.Tenant, "spec", "tenantRef", "name")
	setText(obj, shown.DisplayName, c.DisplayName, "spec", "displayName")
	setTexts(obj, shown.Facts, c.Facts, "spec", "facts")
	setText(obj, shown.TenantGitRepoRevision, c.TenantGitRepoRevision, "spec", "tenantGitRepoRevision")
	setText(obj, shown.GlobalGitRepoRevision, c.GlobalGitRepoRevision, "spec", "globalGitRepoRevision")
	if c.GitRepo.Type == v1alpha1.RepoTypeUnmanaged && shown.GitRepo.Type == v1alpha1.RepoTypeAuto {
		shown.GitRepo.HostKeys = ""
	}
	setText(obj, shown.GitRepo.HostKeys, c.GitRepo.HostKeys, "spec", "gitHostKeys")
	if c.DynamicFacts != nil {
		setTexts(obj, encodeFacts(shown.DynamicFacts), encodeFacts(c.DynamicFacts), "status", "facts")
	}
	return cmp.Or(
		c.GitRepo.store(
			obj,
			shown.GitRepo,
		),
		storeDeployKey(obj, c.GitRepo.DeployKey),
		storeCompileMeta(obj, c.CompileMeta),
	)
}
