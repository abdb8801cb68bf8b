package convert

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/core/object"
)

// Origin is an operator that Pawl takes over from.
type Origin struct {
	Name   string
	Groups []string
}

// Origins are in the order of the manual.
var Origins = []Origin{
	{"lieutenant", []string{object.GroupLieutenant}},
	{"synapse-operator", []string{object.GroupSynapseOperator}},
	{"capsule", []string{object.GroupCapsule}},
	{"trust-manager", []string{object.GroupTrustManager, object.GroupTrustManagerNext}},
	{"olm", []string{groupOLM0, groupOLM1, groupEarlyOLM1}},
}

// OriginOf returns the name of the operator that has an API group, or "".
func OriginOf(group string) string {
	for _, origin := range Origins {
		if slices.Contains(origin.Groups, group) {
			return origin.Name
		}
	}
	return ""
}

// kind is a kind of an old operator, in any version. A field that the converter does not know becomes a finding.
type kind struct {
	group, name string
	namespaced  bool
	// gives is the Pawl kind that it becomes or is part of, or "".
	gives string
	// convert is nil for a kind in which only the old operator writes.
	convert func(*source)
}

// kinds are in the order of the output. A kind comes after the kinds whose converters read it.
var kinds = []kind{
	{object.GroupLieutenant, "TenantTemplate", true, "TenantTemplate", convertTenantTemplate},
	{object.GroupLieutenant, "Tenant", true, "Tenant", convertLieutenantTenant},
	{object.GroupCapsule, "Tenant", false, "Tenant", convertCapsuleTenant},
	{object.GroupLieutenant, "Cluster", true, "Cluster", convertCluster},
	{object.GroupLieutenant, "GitRepo", true, "GitRepo", convertGitRepo},
	{object.GroupCapsule, "GlobalTenantResource", false, "GlobalTenantResource", convertTenantResource},
	{object.GroupCapsule, "TenantResource", true, "TenantResource", convertTenantResource},
	{object.GroupCapsule, "TenantOwner", false, "Tenant", settleTenantOwner},
	{object.GroupCapsule, "CapsuleConfiguration", false, "", settleCapsuleConfiguration},
	{object.GroupTrustManager, "Bundle", false, "Bundle", convertBundle},
	{object.GroupTrustManagerNext, "ClusterBundle", false, "Bundle", convertClusterBundle},
	{object.GroupSynapseOperator, "Synapse", true, "Synapse", convertSynapse},
	{object.GroupSynapseOperator, "Heisenbridge", true, "Heisenbridge", convertHeisenbridge},
	{object.GroupSynapseOperator, "MautrixSignal", true, "MautrixSignal", convertMautrixSignal},
	{groupOLM0, "CatalogSource", true, "Catalog", convertCatalogSource},
	{groupOLM1, "ClusterCatalog", false, "Catalog", convertClusterCatalog},
	{groupOLM0, "Subscription", true, "Operator", convertSubscription},
	{groupOLM1, "ClusterExtension", false, "Operator", convertClusterExtension},
	{groupEarlyOLM1, "Operator", false, "Operator", convertEarlyOperator},
	{groupOLM0, "OperatorGroup", true, "Operator", settleOperatorGroup},
	{groupOLM0, "ClusterServiceVersion", true, "", settleServiceVersion},
	{groupOLM0, "InstallPlan", true, "", nil},
	{groupOLM0, "OperatorCondition", true, "", nil},
	{groupOLM0, "Operator", false, "", nil},
	{groupOLM0, "OLMConfig", false, "", nil},
	{groupOLM1, "ClusterExtensionRevision", false, "", nil},
	{groupOLM1, "ClusterObjectSet", false, "", nil},
	{object.GroupCapsule, "RuleStatus", true, "", nil},
}

// Gives reports whether an import from the given operators may produce objects of a Pawl kind.
func Gives(pawlKind string, origins []string) bool {
	gives := func(k kind) bool { return k.gives == pawlKind && slices.Contains(origins, OriginOf(k.group)) }
	return slices.ContainsFunc(kinds, gives)
}

// GroupsOf returns the API groups of the given operators.
func GroupsOf(origins []string) (groups []string) {
	for _, origin := range Origins {
		if slices.Contains(origins, origin.Name) {
			groups = append(groups, origin.Groups...)
		}
	}
	return groups
}

// KindsOf returns the kinds of the given operators from which Pawl's objects are made.
func KindsOf(origins []string) (found []schema.GroupKind) {
	for _, k := range kinds {
		if k.gives != "" && slices.Contains(origins, OriginOf(k.group)) {
			found = append(found, schema.GroupKind{Group: k.group, Kind: k.name})
		}
	}
	return found
}

func rankOf(gk schema.GroupKind) int {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.group == gk.Group && k.name == gk.Kind }); i >= 0 {
		return i
	}
	return len(kinds)
}
