package onboarding

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Subject is what Clusters, Tenants and GitRepos have in common, with every default filled in.
type Subject struct {
	// Object has its templates applied.
	Object v1alpha1.Object
	Ref    object.Ref
	// Repo is nil if Pawl manages none. RepoField is where the spec describes it.
	Repo      *v1alpha1.GitRepoTemplate
	RepoField string
	// RepoStatus is what the object's status says about the repo.
	RepoStatus v1alpha1.RepoStatus

	Secrets        []v1alpha1.VaultSecret
	VaultFolder    string
	DeletionPolicy v1alpha1.DeletionPolicy
	Adopts         bool
}

// commonFields are the spec fields that the three kinds share.
type commonFields struct {
	displayName string
	repo        *v1alpha1.GitRepoTemplate
	deletion    v1alpha1.DeletionPolicy
	creation    v1alpha1.CreationPolicy
}

func fieldsOf(obj v1alpha1.Object) commonFields {
	switch obj := obj.(type) {
	case *v1alpha1.Cluster:
		s := &obj.Spec
		return commonFields{s.DisplayName, s.GitRepoTemplate, s.DeletionPolicy, s.CreationPolicy}
	case *v1alpha1.Tenant:
		s := &obj.Spec
		return commonFields{s.DisplayName, s.GitRepoTemplate, s.DeletionPolicy, s.CreationPolicy}
	case *v1alpha1.GitRepo:
		return commonFields{"", &obj.Spec.GitRepoTemplate, obj.Spec.DeletionPolicy, obj.Spec.CreationPolicy}
	}
	return commonFields{}
}

// SubjectOf returns the subject for an object that has its templates applied.
func SubjectOf(obj v1alpha1.Object, defaults settings.Settings) Subject {
	f := fieldsOf(obj)
	creation := cmp.Or(f.creation, defaults.CreationPolicy)
	s := Subject{Object: obj, RepoField: "spec.gitRepoTemplate", Adopts: creation == v1alpha1.CreationPolicyAdopt}
	s.DeletionPolicy = cmp.Or(f.deletion, defaults.DeletionPolicy)
	switch obj := obj.(type) {
	case *v1alpha1.Cluster:
		s.Ref, s.RepoStatus = object.Cluster.RefTo(obj), obj.Status.RepoStatus
		s.Secrets, s.VaultFolder = obj.Spec.Secrets, path.Join(obj.Spec.TenantRef.Name, obj.Name)
	case *v1alpha1.Tenant:
		s.Ref, s.RepoStatus = object.Tenant.RefTo(obj), obj.Status.RepoStatus
		s.Secrets, s.VaultFolder = obj.Spec.Secrets, obj.Name
	case *v1alpha1.GitRepo:
		s.Ref, s.RepoStatus, s.RepoField = object.GitRepo.RefTo(obj), obj.Status.RepoStatus, "spec"
	}
	if f.repo.Managed() {
		s.Repo = f.repo.DeepCopy()
		s.Repo.DisplayName = cmp.Or(s.Repo.DisplayName, f.displayName)
		s.Repo.DeletionPolicy = cmp.Or(s.Repo.DeletionPolicy, s.DeletionPolicy)
		s.Repo.CreationPolicy = cmp.Or(s.Repo.CreationPolicy, creation)
		s.Repo.APISecretRef = cmp.Or(s.Repo.APISecretRef, &v1alpha1.NamespacedReference{})
		s.Repo.APISecretRef.Namespace = cmp.Or(s.Repo.APISecretRef.Namespace, defaults.SystemNamespace)
		if c, isCluster := obj.(*v1alpha1.Cluster); isCluster {
			s.addAgentKey(c.Status.DeployKey)
		}
	}
	return s
}

// agentKeyTitle is the title of the deploy key that a cluster's agent reports.
const agentKeyTitle = "steward"

// addAgentKey takes the place of a key with that title in the spec, as a Cluster from Lieutenant has one.
// A git host takes a key only once, so an agent that reported another key of the repo could take its write access.
func (s Subject) addAgentKey(line string) {
	keyType, key, reported := strings.Cut(line, " ")
	for title, other := range s.Repo.DeployKeys {
		reported = reported && (title == agentKeyTitle || !strings.Contains(other.Key, key))
	}
	for _, other := range s.RepoStatus.GeneratedDeployKeys {
		reported = reported && other.Key != key
	}
	if !reported {
		return
	}
	if s.Repo.DeployKeys == nil {
		s.Repo.DeployKeys = map[string]v1alpha1.DeployKey{}
	}
	s.Repo.DeployKeys[agentKeyTitle] = v1alpha1.DeployKey{Type: keyType, Key: key}
}

// Inputs returns the Secrets that the steps read.
func (s Subject) Inputs(systemNamespace string) []object.Ref {
	var inputs []object.Ref
	add := func(namespace, name string) {
		inputs = append(inputs, object.Ref{Kind: "Secret", Namespace: cmp.Or(namespace, systemNamespace), Name: name})
	}
	if s.Repo != nil {
		add(s.Repo.APISecretRef.Namespace, s.Repo.APISecretRef.Name)
	}
	if object.Deleting(s.Object) {
		return inputs
	}
	for _, variable := range cmp.Or(s.Repo, &v1alpha1.GitRepoTemplate{}).CIVariables {
		// The repo's own access token is written before its variables, in the same pass.
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef.Name != s.TokenSecret() {
			add("", from.SecretKeyRef.Name)
		}
	}
	for _, secret := range s.Secrets {
		if secret.FromSecret != nil {
			add(secret.FromSecret.Namespace, secret.FromSecret.Name)
		}
	}
	return inputs
}

// TokenSecret returns the name of the Secret for the repo's access token, or "".
func (s Subject) TokenSecret() string {
	if s.Repo == nil || s.Repo.AccessToken == nil {
		return ""
	}
	return s.Repo.AccessToken.SecretRef
}

// KeySecret returns the name of the Secret that holds a generated deploy key.
func (s Subject) KeySecret(key string) string { return s.Ref.Name + "-deploy-key-" + key }

var (
	groupPath = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$`)
	repoName  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)
)

// CheckRepo repeats the rules of the CRD's schema, because the API server never sees what a template renders.
func (s Subject) CheckRepo() error {
	r := s.Repo
	invalid := func(field, value, rule string) error {
		return step.Permanent("InvalidSpec", "%s.%s is %q, with any template applied: %s",
			s.RepoField, field, text.Line(value, 120), rule)
	}
	switch {
	case r.APISecretRef.Name == "" || r.Path == "" || r.RepoName == "":
		return step.Permanent("InvalidSpec", "%s: a managed repo needs apiSecretRef, path and repoName, "+
			"here or in a template: add what is missing, or set repoType to unmanaged", s.RepoField)
	case len(r.Path) > 255 || !groupPath.MatchString(r.Path):
		return invalid("path", r.Path, "use up to 255 letters, digits, '_', '-' and '.', with '/' only between groups")
	case !repoName.MatchString(r.RepoName), r.RepoName == ".",
		strings.Contains(r.RepoName, ".."), strings.HasSuffix(r.RepoName, ".git"):
		return invalid("repoName", r.RepoName,
			"use only up to 100 letters, digits, '_', '-' and single dots, and leave out the ending .git")
	}
	secrets := map[string]string{"apiSecretRef.name": r.APISecretRef.Name}
	if s.TokenSecret() != "" {
		secrets["accessToken.secretRef"] = s.TokenSecret()
	}
	for key := range r.GeneratedDeployKeys {
		secrets["generatedDeployKeys."+key] = s.KeySecret(key)
	}
	for _, variable := range r.CIVariables {
		if variable.ValueFrom != nil {
			secrets["ciVariables."+variable.Name+".valueFrom"] = variable.ValueFrom.SecretKeyRef.Name
		}
	}
	for _, field := range slices.Sorted(maps.Keys(secrets)) {
		if len(validation.IsDNS1123Subdomain(secrets[field])) > 0 {
			return invalid(field, secrets[field],
				"that names a Secret, so use only lower-case letters, digits, '-' and '.'")
		}
	}
	return nil
}
