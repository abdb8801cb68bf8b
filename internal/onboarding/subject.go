package onboarding

import (
	"cmp"
	"path"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// Subject is what Clusters, Tenants and GitRepos have in common, with every default filled in.
type Subject struct {
	// Object has its templates applied.
	Object v1alpha1.Object
	Ref    object.Ref
	// Repo is nil if Pawl manages none. RepoField is where the spec describes it.
	Repo      *v1alpha1.GitRepoTemplate
	RepoField string
	// RepoStatus is what the object's status says about it.
	RepoStatus v1alpha1.RepoStatus

	Secrets        []v1alpha1.VaultSecret
	VaultFolder    string
	DeletionPolicy v1alpha1.DeletionPolicy
	Adopts         bool
}

// fields are those that the three kinds spell alike.
type fields struct {
	displayName string
	repo        *v1alpha1.GitRepoTemplate
	deletion    v1alpha1.DeletionPolicy
	creation    v1alpha1.CreationPolicy
}

func fieldsOf(obj v1alpha1.Object) fields {
	switch obj := obj.(type) {
	case *v1alpha1.Cluster:
		return fields{obj.Spec.DisplayName, obj.Spec.GitRepoTemplate, obj.Spec.DeletionPolicy, obj.Spec.CreationPolicy}
	case *v1alpha1.Tenant:
		return fields{obj.Spec.DisplayName, obj.Spec.GitRepoTemplate, obj.Spec.DeletionPolicy, obj.Spec.CreationPolicy}
	case *v1alpha1.GitRepo:
		return fields{"", &obj.Spec.GitRepoTemplate, obj.Spec.DeletionPolicy, obj.Spec.CreationPolicy}
	}
	return fields{}
}

// SubjectOf takes an object that has its templates applied.
func SubjectOf(obj v1alpha1.Object, chosen settings.Settings) Subject {
	f := fieldsOf(obj)
	creation := cmp.Or(f.creation, chosen.CreationPolicy)
	s := Subject{Object: obj, RepoField: "spec.gitRepoTemplate", DeletionPolicy: cmp.Or(f.deletion, chosen.DeletionPolicy), Adopts: creation == v1alpha1.CreationPolicyAdopt}
	switch obj := obj.(type) {
	case *v1alpha1.Cluster:
		s.Ref, s.RepoStatus, s.Secrets, s.VaultFolder = object.Cluster.Ref("", obj.Name), obj.Status.RepoStatus, obj.Spec.Secrets, path.Join(obj.Spec.TenantRef.Name, obj.Name)
	case *v1alpha1.Tenant:
		s.Ref, s.RepoStatus, s.Secrets, s.VaultFolder = object.Tenant.Ref("", obj.Name), obj.Status.RepoStatus, obj.Spec.Secrets, obj.Name
	case *v1alpha1.GitRepo:
		s.Ref, s.RepoStatus, s.RepoField = object.GitRepo.Ref("", obj.Name), obj.Status.RepoStatus, "spec"
	}
	if f.repo.Managed() {
		s.Repo = f.repo.DeepCopy()
		s.Repo.DisplayName = cmp.Or(s.Repo.DisplayName, f.displayName)
		s.Repo.DeletionPolicy, s.Repo.CreationPolicy = cmp.Or(s.Repo.DeletionPolicy, s.DeletionPolicy), cmp.Or(s.Repo.CreationPolicy, creation)
		s.Repo.APISecretRef = cmp.Or(s.Repo.APISecretRef, &v1alpha1.NamespacedReference{})
		s.Repo.APISecretRef.Namespace = cmp.Or(s.Repo.APISecretRef.Namespace, chosen.SystemNamespace)
	}
	return s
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
