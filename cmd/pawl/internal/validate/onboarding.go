package validate

import (
	steps "pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/onboarding"
)

func (r *run) checkCluster(s *subject, c *v1alpha1.Cluster) {
	defaults := ownObject[v1alpha1.TenantTemplate](r, s, object.TheTenantTemplate)
	tenant := ownObject[v1alpha1.Tenant](r, s, onboarding.TenantRef(c))
	if tenant != nil {
		tenant = onboarding.WithTenantTemplate(tenant, defaults)
	}
	filled, err := onboarding.WithClusterTemplate(c, tenant)
	// A fault of the template itself is reported where it is written, and not for each Cluster.
	if err != nil && (tenant == nil || len(onboarding.CheckClusterTemplate(tenant.Spec.ClusterTemplate)) == 0) {
		r.stall(s, err)
	}
	_, lifeTimeErr := onboarding.TokenLifeTime(filled)
	r.stall(s, lifeTimeErr)
	r.checkSubject(s, filled, err == nil && tenant != nil && defaults != nil)
}

func (r *run) checkTenant(s *subject, t *v1alpha1.Tenant) {
	defaults := ownObject[v1alpha1.TenantTemplate](r, s, object.TheTenantTemplate)
	r.checkClusterTemplate(s, t.Spec.ClusterTemplate)
	r.checkSubject(s, onboarding.WithTenantTemplate(t, defaults), defaults != nil)
}

func (r *run) checkClusterTemplate(s *subject, template *v1alpha1.ClusterSettings) {
	r.stall(s, onboarding.CheckClusterTemplate(template)...)
}

// checkSubject takes an object with its templates applied. isWhole says that no other template can add to it.
func (r *run) checkSubject(s *subject, obj v1alpha1.Object, isWhole bool) {
	subject := onboarding.SubjectOf(obj, settings.Default())
	r.stall(s, steps.CheckContents(subject)...)
	switch repo := subject.Repo; {
	case repo == nil:
	case isWhole || repo.APISecretRef.Name != "" && repo.Path != "" && repo.RepoName != "":
		r.stall(s, subject.CheckRepo())
	default:
		r.Notes = append(r.Notes, s.note(subject.RepoField, "%s lacks apiSecretRef, path or repoName, "+
			"which a Tenant or TenantTemplate that is not in the files would have to give", subject.RepoField))
	}
}
