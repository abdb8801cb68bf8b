package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/bridge"
	"pawl.dev/pawl/internal/cluster"
	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/postgres"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/synapse"
	"pawl.dev/pawl/internal/text"
	"pawl.dev/pawl/internal/workload"
)

// table says what wakes an object of each kind, beyond what wakes them all: its own spec and annotations,
// its deletion, what it inherits, a change to something that was made for it, and the resync.
var table = []row{
	rowFor(object.Tenant, func(t *v1alpha1.Tenant, s settings.Settings) interests {
		i := interests{tenant: t.Name}
		if s.Groups.Has(group.Onboarding) {
			i = onboardInterests(t, t.Name, s)
		}
		i.settings = append(i.settings, fmt.Sprint(s.Groups.Has(group.Onboarding), s.Groups.Has(group.Replication)))
		i.inputs, i.settings = append(i.inputs, object.TenantReplication.Ref("", t.Name)), append(i.settings, s.GlobalGitRepoURL, s.CommodoreAPIURL)
		return i
	}),
	rowFor(object.GitRepo, func(r *v1alpha1.GitRepo, s settings.Settings) interests {
		return onboardInterests(r, cmp.Or(r.Spec.TenantRef, &v1alpha1.TenantReference{}).Name, s)
	}),
	rowFor(object.TenantReplication, func(t *v1alpha1.Tenant, s settings.Settings) interests {
		i := copyInterests(t, s)
		i.tenant = t.Name
		return i
	}),
	rowFor(object.TenantResource, copyInterests),
	rowFor(object.GlobalTenantResource, copyInterests),
	rowFor(object.Bundle, func(b *v1alpha1.Bundle, s settings.Settings) interests {
		i := interests{settings: []string{s.TrustNamespace(), fmt.Sprint(s.Trust.FilterExpired, s.Trust.FilterNonCA)}}
		if slices.ContainsFunc(b.Spec.Sources, func(source v1alpha1.BundleSource) bool { return source.UseDefaultCAs != nil }) {
			i.settings = append(i.settings, s.Trust.DefaultVersion)
		}
		if b.Status.NextChange != nil {
			i.deadlines = deadlines{{b.Status.NextChange.Time, "a certificate is due to be dropped"}}
		}
		return i
	}),
	rowFor(object.Cluster, func(c *v1alpha1.Cluster, s settings.Settings) interests {
		i := onboardInterests(c, c.Spec.TenantRef.Name, s)
		if !object.Deleting(c) {
			i.inputs = append([]object.Ref{cluster.Tenant(c)}, i.inputs...)
		}
		if due, ok := cluster.BootstrapTokenDue(c); ok {
			i.expiries = deadlines{{due, "the bootstrap token is over"}}
		}
		return i
	}),
	rowFor(object.Synapse, func(s *v1alpha1.Synapse, chosen settings.Settings) interests {
		i := interests{inputs: synapse.Reads(s), settings: []string{string(workload.PlatformOf(s, chosen))}}
		if cause, _ := object.Protection(s, chosen.ProtectByDefault); cause != "" {
			i.parts = []part{{text.Hash("protected"), "it is protected"}}
		}
		return i
	}),
	rowFor(object.Catalog, catalogInterests),
	rowFor(object.Operator, func(*v1alpha1.Operator, settings.Settings) interests { return interests{} }),
	rowFor(object.Heisenbridge, bridgeInterests),
	rowFor(object.MautrixSignal, bridgeInterests),
	rowFor(object.Bridge, bridgeInterests),
	// What wakes these two is in dispatch.go and reads.go.
	rowFor(object.Automation, func(*v1alpha1.Automation, settings.Settings) interests { return interests{} }),
	rowFor(object.AutomationRun, func(_ *v1alpha1.AutomationRun, s settings.Settings) interests {
		return interests{settings: []string{s.VaultAddress, s.VaultMount}}
	}),
}

func onboardInterests(obj v1alpha1.Object, tenant string, s settings.Settings) interests {
	subject := onboard.SubjectOf(obj, s)
	i := interests{
		tenant: tenant, inputs: subject.Inputs(s.SystemNamespace),
		settings: append([]string{s.VaultAddress, s.VaultMount, string(s.CreationPolicy), string(s.DeletionPolicy)}, s.CredentialNamespaces()...),
	}
	if token := subject.RepoStatus.AccessToken; token != nil {
		i.deadlines = deadlines{{token.RenewAt.Time, "the access token is due for renewal"}}
	}
	return i
}

// copyInterests leaves out the sources, the namespaces and the copies, which every kind that keeps copies has.
func copyInterests(obj v1alpha1.Replicator, s settings.Settings) interests {
	i := interests{settings: []string{s.TenantLabel}}
	if period, ok := replica.OwnerOf(obj).Resync(); ok {
		i.resync = &period
	}
	return i
}

func bridgeInterests(obj v1alpha1.Appservice, _ settings.Settings) interests {
	b := bridge.Of(obj)
	return interests{inputs: workload.Refs(obj.GetNamespace(), b.Synapse, b.ConfigMap, b.Secret), serves: b.Serves()}
}

// madeKinds are the kinds that may appear in status.watched.
var madeKinds = withBundleKinds(map[string]madeKind{
	"ServiceAccount":        {resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"), by: byMatrix, atHomeBy: group.Set{group.Onboarding}},
	"Secret":                {resource: secrets, by: byMatrix, atHomeBy: group.All()},
	"ConfigMap":             {resource: configMaps, by: byMatrix, atHomeBy: group.All()},
	"Service":               {resource: corev1.SchemeGroupVersion.WithResource("services"), by: byMatrix},
	"PersistentVolumeClaim": {resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), by: byMatrix},
	"Deployment":            {resource: appsv1.SchemeGroupVersion.WithResource("deployments"), by: byMatrix},
	"Pod":                   {resource: corev1.SchemeGroupVersion.WithResource("pods"), by: byMatrix, comesAndGoes: true},
	"RoleBinding":           {resource: rbacv1.SchemeGroupVersion.WithResource("rolebindings"), by: byMatrix},
	"ClusterRole":           {resource: rbacv1.SchemeGroupVersion.WithResource("clusterroles"), by: byTenants},
	"ClusterRoleBinding":    {resource: rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), by: byTenants},

	postgres.Crunchy.Kind.GroupKind().String():     {resource: postgres.Crunchy.Resource(), by: byMatrix, optional: true},
	postgres.CloudNative.Kind.GroupKind().String(): {resource: postgres.CloudNative.Resource(), by: byMatrix, optional: true},
})

var byMatrix, byTenants = group.Set{group.Matrix}, group.Set{group.Onboarding, group.Replication}

var (
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
	configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")
	namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
	crds       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

type row struct {
	kind      object.Kind
	interests func(v1alpha1.Object, settings.Settings) interests
}

// interests are what one object's run depends on.
type interests struct {
	// tenant is only for finding the run.
	tenant string
	// inputs are the other objects that its steps read.
	inputs []object.Ref
	// serves names an object whose steps read this one, without knowing its name beforehand.
	serves object.Ref
	// settings are those that its steps obey.
	settings []string
	// parts are those of its fingerprint that only the caches can tell.
	parts []part
	// watched adds to status.watched, from a record.
	watched []v1alpha1.WatchedObject
	// notBefore puts its run off.
	notBefore time.Time
	// resync takes the place of the setting.
	resync    *time.Duration
	deadlines deadlines
	// expiries are the deadlines that hold even while the object is on hold.
	expiries deadlines
}

func (i interests) allDeadlines() deadlines { return slices.Concat(i.deadlines, i.expiries) }

type madeKind struct {
	resource schema.GroupVersionResource
	// by are the groups that make it anywhere, and atHomeBy those that do in the system namespace. A bundle can bring any kind.
	by, atHomeBy group.Set
	// optional kinds may not be installed, so they are watched only once a status lists one.
	optional bool
	// comesAndGoes is set where a deletion is progress, and not someone undoing Pawl's work.
	comesAndGoes bool
}

// scope returns the namespace in which to watch the kind, or "" for all.
func (k madeKind) scope(s settings.Settings) (namespace string, needed bool) {
	if s.Groups.Has(group.Operators) || s.Groups.Has(k.by...) {
		return "", true
	}
	return s.SystemNamespace, s.Groups.Has(k.atHomeBy...)
}

func interestsOf(ref object.Ref, obj v1alpha1.Object, s settings.Settings) interests {
	return table[slices.IndexFunc(table, func(r row) bool { return r.kind.Name == ref.Kind })].interests(obj, s)
}

func rowFor[T v1alpha1.Object](kind object.Kind, of func(T, settings.Settings) interests) row {
	return row{kind: kind, interests: func(obj v1alpha1.Object, s settings.Settings) interests { return of(obj.(T), s) }}
}
