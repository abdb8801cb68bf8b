package onboarding

import (
	"cmp"
	"maps"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// CommonFile holds the configuration that all of a Tenant's Clusters share.
const CommonFile = "common.yml"

// Member is as much of a Cluster as its Tenant's steps read.
type Member struct {
	Name     string
	Deleting bool
	// WantsPipeline is what its own spec says, if DecidesPipeline.
	WantsPipeline, DecidesPipeline bool
	// TokenSecret holds its repo's access token, once it has one.
	TokenSecret string
	TokenID     int64
}

// MemberOf returns false for a Cluster that is as good as gone.
func MemberOf(c *v1alpha1.Cluster) (Member, bool) {
	m := Member{Name: c.Name, Deleting: object.Deleting(c), WantsPipeline: isTrue(c.Spec.EnableCompilePipeline), DecidesPipeline: c.Spec.EnableCompilePipeline != nil}
	if token := c.Status.AccessToken; token != nil {
		m.TokenSecret, m.TokenID = token.SecretRef.Name, token.ID
	}
	return m, !object.Released(c)
}

// HasPipeline reports whether the Tenant's compile pipeline is enabled.
func HasPipeline(t *v1alpha1.Tenant) bool {
	return t.Spec.CompilePipeline != nil && isTrue(t.Spec.CompilePipeline.Enabled)
}

// InPipeline returns the members that the Tenant's pipeline compiles.
func InPipeline(t *v1alpha1.Tenant, members []Member) []Member {
	byDefault := t.Spec.ClusterTemplate != nil && isTrue(t.Spec.ClusterTemplate.EnableCompilePipeline)
	var compiled []Member
	for _, m := range members {
		if !m.Deleting && (m.WantsPipeline || !m.DecidesPipeline && byDefault) {
			compiled = append(compiled, m)
		}
	}
	return compiled
}

// Names returns those of the members.
func Names(members []Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}

// FileOf returns the name of a Cluster's file in its Tenant's repo.
func FileOf(cluster string) string { return cluster + ".yml" }

// TenantFiles returns the files that follow from a Tenant's Clusters and its pipeline, and go when those do.
func TenantFiles(t *v1alpha1.Tenant, members []Member) map[string]string {
	files := map[string]string{}
	if HasPipeline(t) {
		maps.Copy(files, t.Spec.CompilePipeline.PipelineFiles)
	}
	for _, m := range members {
		files[FileOf(m.Name)] = "classes:\n- " + t.Name + ".common\n"
	}
	delete(files, CommonFile)
	return files
}

// PipelineVariables returns those that the compile pipeline needs, if it is enabled.
func PipelineVariables(t *v1alpha1.Tenant, members []Member, chosen settings.Settings) []v1alpha1.CIVariable {
	if !HasPipeline(t) {
		return nil
	}
	plain := func(name, value string) v1alpha1.CIVariable {
		return v1alpha1.CIVariable{Name: name, Value: value, GitlabOptions: v1alpha1.GitlabOptions{Raw: true}}
	}
	token := func(name, secret string) v1alpha1.CIVariable {
		from := &v1alpha1.CIVariableSource{SecretKeyRef: v1alpha1.SecretKeyReference{Name: secret, Key: TokenKey}}
		return v1alpha1.CIVariable{Name: name, ValueFrom: from, GitlabOptions: v1alpha1.GitlabOptions{Raw: true, Masked: true}}
	}
	compiled := InPipeline(t, members)
	variables := []v1alpha1.CIVariable{
		plain("COMMODORE_API_URL", chosen.CommodoreAPIURL), token("COMMODORE_API_TOKEN", t.Name), plain("CLUSTERS", strings.Join(Names(compiled), " ")),
	}
	for _, m := range compiled {
		if m.TokenSecret != "" {
			variables = append(variables, token("ACCESS_TOKEN_"+strings.NewReplacer("-", "_", ".", "_").Replace(m.Name), m.TokenSecret))
		}
	}
	return variables
}

// EffectiveTenant returns status.effective.
func EffectiveTenant(t *v1alpha1.Tenant, chosen settings.Settings) v1alpha1.EffectiveTenant {
	return v1alpha1.EffectiveTenant{
		DisplayName: t.Spec.DisplayName, GitRepoRevision: t.Spec.GitRepoRevision,
		GlobalGitRepoURL: cmp.Or(string(t.Spec.GlobalGitRepoURL), chosen.GlobalGitRepoURL), GlobalGitRepoRevision: t.Spec.GlobalGitRepoRevision,
	}
}

// EffectiveCluster returns status.effective.
func EffectiveCluster(c *v1alpha1.Cluster, t *v1alpha1.Tenant) v1alpha1.EffectiveCluster {
	return v1alpha1.EffectiveCluster{
		DisplayName: c.Spec.DisplayName, Facts: c.Spec.Facts,
		TenantGitRepoRevision: cmp.Or(c.Spec.TenantGitRepoRevision, t.Spec.GitRepoRevision),
		GlobalGitRepoRevision: cmp.Or(c.Spec.GlobalGitRepoRevision, t.Spec.GlobalGitRepoRevision),
	}
}
