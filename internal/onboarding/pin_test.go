package onboarding

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/test/seeded"
)

func pinned(t require.TestingT, c *v1alpha1.Cluster, tenant *v1alpha1.Tenant, made Recorded) Pinned {
	filled, err := WithClusterTemplate(c, tenant)
	require.NoError(t, err)
	var inherited *v1alpha1.ClusterSettings
	if tenant != nil {
		inherited = tenant.Spec.ClusterTemplate
	}
	return SubjectOf(filled, settings.Default()).Pinned(c, inherited, made, settings.Default())
}

func madeFrom(p Pinned) Recorded {
	return Recorded{Pin: p.Pin, RepoPath: p.Repo.Path, RepoName: p.Repo.RepoName, InVault: true}
}

func TestNoEditOfATemplateMovesARepoOrHardensItsDeletion(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		policy := rapid.SampledFrom([]v1alpha1.DeletionPolicy{
			"",
			v1alpha1.DeletionPolicyRetain,
			v1alpha1.DeletionPolicyArchive,
			v1alpha1.DeletionPolicyDelete,
		})
		template := rapid.Custom(func(t *rapid.T) *v1alpha1.Tenant {
			word := rapid.SampledFrom([]string{"a", "b"})
			tenant := tenantWith(t, `{gitRepoTemplate: {apiSecretRef: {name: `+word.Draw(
				t,
				"secret",
			)+`}, path: `+word.Draw(t, "path")+`, repoName: `+word.Draw(t, "name")+`}}`)
			tenant.Spec.ClusterTemplate.DeletionPolicy, tenant.Spec.ClusterTemplate.GitRepoTemplate.DeletionPolicy = policy.Draw(
				t,
				"policy",
			), policy.Draw(
				t,
				"repo's",
			)
			return tenant
		})
		c := clusterOf(t, `{}`)
		c.Spec.DeletionPolicy = policy.Draw(t, "own")
		last := pinned(t, c, template.Draw(t, "first"), Recorded{})
		for _, tenant := range rapid.SliceOfN(rapid.OneOf(template, rapid.Just(tenantWith(t, `{}`)), rapid.Just[*v1alpha1.Tenant](nil)), 1, 4).Draw(t, "edits") {
			next := pinned(t, c, tenant, madeFrom(last))
			require.Equal(t, []string{last.Repo.Path, last.Repo.RepoName}, []string{next.Repo.Path, next.Repo.RepoName})
			require.NotEmpty(t, next.Repo.APISecretRef.Name)
			require.Equal(t, next.Repo.DeletionPolicy, milder(last.Repo.DeletionPolicy, next.Repo.DeletionPolicy))
			require.Equal(t, next.DeletionPolicy, milder(last.DeletionPolicy, next.DeletionPolicy))
			last = next
		}
	})
}

func TestOwnSpecOutranksThePin(t *testing.T) {
	tenant := tenantWith(t,
		`{deletionPolicy: Retain, gitRepoTemplate: {apiSecretRef: {name: git}, path: a, repoName: b}}`)
	made := madeFrom(pinned(t, clusterOf(t, `{}`), tenant, Recorded{}))
	p := pinned(t, clusterOf(t, `{deletionPolicy: Delete, gitRepoTemplate: {repoName: moved}}`), tenant, made)
	assert.Equal(t, []any{v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyDelete, "moved"},
		[]any{p.DeletionPolicy, p.Repo.DeletionPolicy, p.Repo.RepoName})
	assert.Nil(t, pinned(t, clusterOf(t, `{gitRepoTemplate: {repoType: unmanaged}}`), tenant, made).Repo)

	tenant.Spec.ClusterTemplate.GitRepoTemplate.Path = "elsewhere"
	assert.Equal(t, "elsewhere/b", pinned(t, clusterOf(t, `{}`), tenant, made).Unmoved)
	assert.Equal(t, "elsewhere", pinned(t, clusterOf(t, `{}`), tenant, Recorded{}).Repo.Path,
		"before the repo exists, a template can be corrected")
}

func TestRepoThatATemplateLetGoOfIsRetainedForGood(t *testing.T) {
	c, managing := clusterOf(
		t,
		`{}`,
	), tenantWith(t, `{deletionPolicy: Delete, gitRepoTemplate: {apiSecretRef: {name: git}, path: a, repoName: b}}`)
	made := madeFrom(pinned(t, c, managing, Recorded{}))
	released := pinned(t, c, tenantWith(t, `{deletionPolicy: Delete, gitRepoTemplate: {repoType: unmanaged}}`), made)
	require.Nil(t, released.Repo)
	made.Pin = released.Pin
	assert.Equal(t, v1alpha1.DeletionPolicyRetain, pinned(t, c, managing, made).Repo.DeletionPolicy)
}

func TestTemplateCanBeCorrectedUntilTheHostHasConfirmedTheRepo(t *testing.T) {
	c := clusterOf(t, `{}`)
	made := madeFrom(
		pinned(t, c, tenantWith(t, `{gitRepoTemplate: {apiSecretRef: {name: git}, path: typo, repoName: b}}`),
			Recorded{}))
	made.Unconfirmed = true
	assert.Equal(t, "a",
		pinned(
			t,
			c,
			tenantWith(t, `{gitRepoTemplate: {apiSecretRef: {name: git}, path: a, repoName: b}}`),
			made,
		).Repo.Path)
}

func TestObjectThatInheritsNothingNeedsNoPin(t *testing.T) {
	p := pinned(t,
		clusterOf(
			t,
			`{displayName: Prod, creationPolicy: Adopt, deletionPolicy: Delete, gitRepoTemplate: {apiSecretRef: {name: git}}}`,
		),
		nil, Recorded{})
	assert.Zero(t, p.Pin)
	assert.Equal(t, &v1alpha1.GitRepoTemplate{
		APISecretRef:   &v1alpha1.NamespacedReference{Name: "git", Namespace: "pawl-system"},
		DisplayName:    "Prod",
		DeletionPolicy: v1alpha1.DeletionPolicyDelete,
		CreationPolicy: v1alpha1.CreationPolicyAdopt,
	}, p.Repo)
}
