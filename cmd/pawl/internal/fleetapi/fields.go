package fleetapi

import (
	"maps"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
)

// gitRepo is the repo of a Cluster or a Tenant.
type gitRepo struct {
	URL       string            `json:"url,omitempty"`
	Type      v1alpha1.RepoType `json:"type,omitempty"`
	HostKeys  string            `json:"hostKeys,omitempty"`
	DeployKey string            `json:"deployKey,omitempty"`
}

// showRepo takes an unmanaged repo from the spec, so that the answer to a write shows that write.
func showRepo(template *v1alpha1.GitRepoTemplate, written, reported gitRepo, hostType string) gitRepo {
	isManaged := template.Managed() || template == nil && hostType != ""
	if isManaged {
		reported.Type = v1alpha1.RepoTypeAuto
		return reported
	}
	if written.URL != "" {
		reported.URL, reported.HostKeys = written.URL, written.HostKeys
	}
	if reported.URL != "" || template != nil {
		reported.Type = v1alpha1.RepoTypeUnmanaged
	}
	return reported
}

func (r gitRepo) store(obj *unstructured.Unstructured, shown gitRepo) error {
	isNewURL := r.URL != "" && r.URL != shown.URL
	switch {
	case r.Type != "" && r.Type != v1alpha1.RepoTypeAuto && r.Type != v1alpha1.RepoTypeUnmanaged:
		return refuse(http.StatusBadRequest, "gitRepo.type must be auto or unmanaged")
	case isNewURL && r.Type == v1alpha1.RepoTypeAuto:
		return refuse(http.StatusBadRequest, "Pawl manages this repo, so gitRepo.url needs gitRepo.type unmanaged")
	case isNewURL:
		r.Type = v1alpha1.RepoTypeUnmanaged // Otherwise a template's repo would take its place.
	case r.Type == v1alpha1.RepoTypeUnmanaged && shown.Type == v1alpha1.RepoTypeAuto:
		shown.URL = "" // The managed repo lives on as an unmanaged one.
	}
	if r.Type != "" {
		setText(obj, string(shown.Type), string(r.Type), "spec", "gitRepoTemplate", "repoType")
	}
	setText(obj, shown.URL, r.URL, "spec", "gitRepoURL")
	return nil
}

// setText writes a field if it is not as it was shown, and removes it for "".
func setText(obj *unstructured.Unstructured, shown, wanted string, path ...string) {
	switch wanted {
	case shown:
	case "":
		unstructured.RemoveNestedField(obj.Object, path...)
	default:
		_ = unstructured.SetNestedField(obj.Object, wanted, path...) // The CRD makes each parent a map.
	}
}

// setTexts is setText for each key of a map.
func setTexts(obj *unstructured.Unstructured, shown, wanted map[string]string, path ...string) {
	for key := range shown {
		if _, stays := wanted[key]; !stays {
			unstructured.RemoveNestedField(obj.Object, append(path, key)...)
		}
	}
	for key, value := range wanted {
		if before, had := shown[key]; !had || before != value {
			_ = unstructured.SetNestedField(obj.Object, value, append(path, key)...) // The CRD makes each parent a map.
		}
	}
}

// storeAnnotations removes no protection, which a PUT that omits the annotations would otherwise do.
func storeAnnotations(obj *unstructured.Unstructured, shown, wanted map[string]string) {
	removable := maps.Clone(shown)
	delete(removable, v1alpha1.AnnotationLieutenantProtectedDelete)
	setTexts(obj, removable, wanted, "metadata", "annotations")
}
