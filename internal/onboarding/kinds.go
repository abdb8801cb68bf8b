package onboarding

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/text"
)

var credentials = []kind.Resource{kind.Secrets.In(settings.Settings.CredentialNamespaces)}

// ClusterKind is the kind Cluster.
var ClusterKind = kind.Kind{
	Kind:    object.Cluster,
	Inputs:  kind.WithView(clusterInputs),
	Owns:    []kind.Resource{kind.ServiceAccounts.InSystemNamespace(), kind.ClusterRoles, kind.ClusterRoleBindings},
	Reads:   credentials,
	Indexes: []*kind.Index{clustersByTenant},
	Tenant:  kind.WithView(func(c *v1alpha1.Cluster, _ *kind.View) string { return c.Spec.TenantRef.Name }),
	Expiries: kind.Typed(func(c *v1alpha1.Cluster) []kind.Deadline {
		if due, ok := BootstrapTokenDue(c); ok {
			return []kind.Deadline{{At: due, Reason: "the bootstrap token is over"}}
		}
		return nil
	}),
	HasRecord: kind.Typed(func(c *v1alpha1.Cluster) bool {
		return c.Status.BootstrapToken != nil || c.Status.GitHostType != "" || c.Status.VaultPath != ""
	}),
}

// TenantKind is the kind Tenant. Its copies have their own kind, TenantReplication.
var TenantKind = kind.Kind{
	Kind:   object.Tenant,
	Inputs: kind.WithView(tenantInputs),
	Owns:   []kind.Resource{kind.ClusterRoles, kind.ClusterRoleBindings},
	Reads:  credentials,
	Tenant: func(t v1alpha1.Object, _ *kind.View) string { return t.GetName() },
	HasRecord: kind.Typed(func(t *v1alpha1.Tenant) bool {
		ready := status.Ready(t.Status.RunStatus)
		storedSecrets := len(t.Spec.Secrets) > 0 && ready.Reason == run.ReasonSucceeded &&
			(ready.ObservedGeneration == t.Generation || object.Deleting(t))
		return t.Status.GitHostType != "" || storedSecrets
	}),
}

// TenantTemplateKind is the kind TenantTemplate, which has no runs.
var TenantTemplateKind = kind.Kind{Kind: object.TenantTemplate}

// GitRepoKind is the kind GitRepo.
var GitRepoKind = kind.Kind{
	Kind:   object.GitRepo,
	Inputs: subjectInputs,
	Reads:  credentials,
	Tenant: kind.WithView(func(r *v1alpha1.GitRepo, _ *kind.View) string {
		return cmp.Or(r.Spec.TenantRef, &v1alpha1.TenantReference{}).Name
	}),
	HasRecord: kind.Typed(func(r *v1alpha1.GitRepo) bool { return r.Status.GitHostType != "" }),
}

// subjectInputs returns the inputs that the three kinds share. The object has its templates applied.
func subjectInputs(obj v1alpha1.Object, view *kind.View) (in kind.Inputs) {
	s := view.Settings
	subject := SubjectOf(obj, s)
	in.Settings = append(
		[]string{s.VaultAddress, s.VaultMount, string(s.CreationPolicy), string(s.DeletionPolicy)},
		s.CredentialNamespaces()...)
	in.Read(view, subject.Inputs(s.SystemNamespace)...)
	if token := subject.RepoStatus.AccessToken; token != nil && !object.Deleting(obj) {
		in.Deadlines = []kind.Deadline{{At: token.RenewAt.Time, Reason: "the access token is due for renewal"}}
	}
	if next := subject.RepoStatus.NextKeyCheck; next != nil && !object.Deleting(obj) {
		in.Deadlines = append(in.Deadlines, kind.Deadline{At: next.Time, Reason: "the git credentials changed lately"})
	}
	return in
}

func clusterInputs(c *v1alpha1.Cluster, view *kind.View) kind.Inputs {
	tenant := kind.Get[*v1alpha1.Tenant](view, TenantRef(c))
	if tenant == nil {
		in := subjectInputs(c, view)
		if !object.Deleting(c) {
			in.Parts = slices.Insert(in.Parts, 0, kind.PartOf(TenantRef(c), "", ""))
		}
		return in
	}
	tenant = WithTenantTemplate(tenant, TemplateIn(view))
	filled, err := WithClusterTemplate(c, tenant)
	effective := EffectiveCluster(filled, tenant)
	in := subjectInputs(filled, view)
	if !object.Deleting(c) {
		in.Parts = slices.Insert(in.Parts, 0, kind.PartOf(TenantRef(c), string(tenant.UID), ""))
		// A template may hold secrets. The hash is keyed with a UID that the Cluster's readers do not know.
		inherited := asJSON([]any{filled.Spec, effective, fmt.Sprint(err)})
		in.Add("what it inherits from its Tenant changed", string(tenant.UID), inherited)
		addWorkloadParts(&in, filled, view)
	}
	spec := filled.Spec
	spec.TenantGitRepoRevision = effective.TenantGitRepoRevision
	spec.GlobalGitRepoRevision = effective.GlobalGitRepoRevision
	in.Inherited = map[string]any{"spec": spec}
	if err != nil {
		in.Inherited = map[string]any{"error": err.Error()}
	}
	return in
}

// addWorkloadParts covers what comes from the cluster itself. A Cluster that has none of it gets no part.
func addWorkloadParts(in *kind.Inputs, c *v1alpha1.Cluster, view *kind.View) {
	if secret := kubeconfig.Of(c.Name).Secret(view.Settings.SystemNamespace); view.Get(secret) != nil {
		in.Read(view, secret)
	}
	if c.Status.DeployKey != "" && c.Spec.GitRepoTemplate.Managed() {
		in.Add("its agent reported a deploy key", c.Status.DeployKey)
	}
}

func tenantInputs(t *v1alpha1.Tenant, view *kind.View) (in kind.Inputs) {
	s, filled := view.Settings, WithTenantTemplate(t, TemplateIn(view))
	if s.Groups.Has(group.Onboarding) {
		in = subjectInputs(filled, view)
	}
	groups := fmt.Sprint(s.Groups.Has(group.Onboarding), s.Groups.Has(group.Replication))
	// Stored fingerprints have "localhost" for a URL that is not set.
	in.Settings = append(in.Settings, groups, s.GlobalGitRepoURL, cmp.Or(s.CommodoreAPIURL, "localhost"))
	in.Serving, in.Inherited = IsServing(t, view), map[string]any{"spec": filled.Spec}
	in.Parts = append(in.Parts, replicationPart(t, view))
	if !object.Deleting(t) || in.Serving {
		in.Parts = append(in.Parts, TemplateParts(filled, view)...)
	}
	in.Parts = append(in.Parts, MembersPart(t, view))
	return in
}

// replicationPart covers status.replication, whose outcome the Tenant's own run repeats in its conditions.
func replicationPart(t *v1alpha1.Tenant, view *kind.View) kind.Part {
	ref, reported := object.TenantReplication.RefTo(t), t.Status.Replication
	ready := status.Ready(reported)
	switch {
	case !view.Settings.Serves(ref.Kind):
		return kind.PartOf(ref, "", "")
	case ready.Reason == "" || ready.Reason == run.ReasonWorking:
		return kind.PartOf(ref, "at work", "is at work")
	}
	version := fmt.Sprint(reported.ObservedGeneration, reported.LastHandledReplay, ready.Reason, ready.Message)
	return kind.PartOf(ref, version, "reported "+ready.Reason)
}

// TemplateIn returns the TenantTemplate, or nil.
func TemplateIn(view *kind.View) *v1alpha1.TenantTemplate {
	return kind.Get[*v1alpha1.TenantTemplate](view, object.TheTenantTemplate)
}

// TemplateParts returns the part of a Tenant's fingerprint that covers what it inherits from the TenantTemplate. A
// template may hold secrets, so the hash is keyed with a UID that the Tenant's readers do not know.
func TemplateParts(filled *v1alpha1.Tenant, view *kind.View) []kind.Part {
	template := TemplateIn(view)
	if template == nil {
		return nil
	}
	hash := text.Hash(string(template.UID), asJSON(filled.Spec))
	return []kind.Part{{Hash: hash, Reason: "what it inherits from the TenantTemplate changed"}}
}

func asJSON(value any) string {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return string(encoded)
}

var clustersByTenant = &kind.Index{
	Name: "Clusters by Tenant",
	Key:  kind.Typed(func(c *v1alpha1.Cluster) string { return c.Spec.TenantRef.Name }),
	Summary: kind.Typed(func(c *v1alpha1.Cluster) any {
		if member, ok := MemberOf(c); ok {
			return member
		}
		return nil
	}),
}

func membersOf(tenant v1alpha1.Object, view *kind.View) (members []Member) {
	for _, c := range view.Lookup(clustersByTenant, tenant.GetName()) {
		if member, ok := MemberOf(c.(*v1alpha1.Cluster)); ok {
			members = append(members, member)
		}
	}
	return members
}

// MembersPart returns one part for all of a Tenant's Clusters, in any order.
// It is batched, so that many new Clusters cost their Tenant few commits.
func MembersPart(tenant v1alpha1.Object, view *kind.View) kind.Part {
	var sum [12]byte
	for _, member := range membersOf(tenant, view) {
		for i, digit := range []byte(text.Hash(fmt.Sprint(member))) {
			sum[i] += digit
		}
	}
	return kind.Part{
		Hash: text.Hash(string(sum[:])), Reason: "its Clusters changed", Because: "its Clusters change", Batched: true,
	}
}

// IsServing reports whether a deleted object still maintains its copies, because its teardown cannot start yet.
func IsServing(owner v1alpha1.Object, view *kind.View) bool {
	if !object.Deleting(owner) || object.Released(owner) {
		return false
	}
	if hold, _ := object.HoldOn(owner, object.Ref{}, view.Settings.ProtectByDefault); hold != "" {
		return hold.StopsOnlyTeardown()
	}
	_, isTenant := owner.(*v1alpha1.Tenant)
	return isTenant && len(membersOf(owner, view)) > 0
}
