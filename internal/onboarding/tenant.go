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

// Member holds the fields of a Cluster that its Tenant's steps read.
type Member struct {
	Name     string
	Deleting bool
	// WantsPipeline is spec.enableCompilePipeline, and DecidesPipeline says whether that field is set.
	WantsPipeline, DecidesPipeline bool
	// TokenSecret names the Secret with the access token of the Cluster's repo, once there is one.
	TokenSecret string
	TokenID     int64
}

// MemberOf summarises a Cluster. It returns false once the Cluster's teardown has ended.
func MemberOf(c *v1alpha1.Cluster) (Member, bool) {
	m := Member{Name: c.Name, Deleting: object.Deleting(c)}
	m.WantsPipeline, m.DecidesPipeline = isTrue(c.Spec.EnableCompilePipeline), c.Spec.EnableCompilePipeline != nil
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
func InPipeline(t *v1alpha1.Tenant, members []Member) (compiled []Member) {
	byDefault := t.Spec.ClusterTemplate != nil && isTrue(t.Spec.ClusterTemplate.EnableCompilePipeline)
	for _, m := range members {
		if !m.Deleting && (m.WantsPipeline || !m.DecidesPipeline && byDefault) {
			compiled = append(compiled, m)
		}
	}
	return compiled
}

// Names returns the names of the members.
func Names(members []Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}

// FileOf returns the name of a Cluster's file in its Tenant's repo.
func FileOf(cluster string) string { return cluster + ".yml" }

// TenantFiles returns the files that a Tenant's repo has for its Clusters and its pipeline, and loses with them.
func TenantFiles(t *v1alpha1.Tenant, members []Member) map[string]string {
	files := map[string]string{}
	if HasPipeline(t) {
		maps.Copy(files, t.Spec.CompilePipeline.PipelineFiles)
	}
	maps.Copy(files, InitialFiles(t, members))
	delete(files, CommonFile)
	return files
}

// InitialFiles returns the files that people fill in, as Pawl creates them: the common file, and each Cluster's.
func InitialFiles(t *v1alpha1.Tenant, members []Member) map[string]string {
	files := map[string]string{}
	for _, m := range members {
		files[FileOf(m.Name)] = "classes:\n- " + t.Name + ".common\n"
	}
	files[CommonFile] = ""
	return files
}

// APIURLVariable is the CI variable that tells the compile pipeline where the API for Clusters is.
const APIURLVariable = "COMMODORE_API_URL"

// PipelineVariables returns the CI variables that the compile pipeline needs, if it is enabled.
func PipelineVariables(t *v1alpha1.Tenant, members []Member, defaults settings.Settings) []v1alpha1.CIVariable {
	if !HasPipeline(t) {
		return nil
	}
	plain := func(name, value string) v1alpha1.CIVariable {
		return v1alpha1.CIVariable{Name: name, Value: value, GitlabOptions: v1alpha1.GitlabOptions{Raw: true}}
	}
	token := func(name, secret string) v1alpha1.CIVariable {
		from := &v1alpha1.CIVariableSource{SecretKeyRef: v1alpha1.SecretKeyReference{Name: secret, Key: TokenKey}}
		options := v1alpha1.GitlabOptions{Raw: true, Masked: true}
		return v1alpha1.CIVariable{Name: name, ValueFrom: from, GitlabOptions: options}
	}
	compiled := InPipeline(t, members)
	var variables []v1alpha1.CIVariable
	if defaults.CommodoreAPIURL != "" {
		variables = append(variables, plain(APIURLVariable, defaults.CommodoreAPIURL))
	}
	variables = append(variables,
		token("COMMODORE_API_TOKEN", t.Name), plain("CLUSTERS", strings.Join(Names(compiled), " ")))
	for _, m := range compiled {
		if m.TokenSecret != "" {
			suffix := strings.NewReplacer("-", "_", ".", "_").Replace(m.Name)
			variables = append(variables, token("ACCESS_TOKEN_"+suffix, m.TokenSecret))
		}
	}
	return variables
}

// EffectiveTenant returns status.effective.
func EffectiveTenant(t *v1alpha1.Tenant, defaults settings.Settings) v1alpha1.EffectiveTenant {
	return v1alpha1.EffectiveTenant{
		DisplayName: t.Spec.DisplayName, GitRepoRevision: t.Spec.GitRepoRevision,
		GlobalGitRepoURL:      cmp.Or(string(t.Spec.GlobalGitRepoURL), defaults.GlobalGitRepoURL),
		GlobalGitRepoRevision: t.Spec.GlobalGitRepoRevision,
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
