// Package kinds is the one list of Pawl's kinds.
package kinds

import (
	"slices"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/matrix"
	"pawl.dev/pawl/internal/onboarding"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/internal/trust"
)

// All has every kind. A plan walks them in this order, so a kind comes before the kinds that use what it makes,
// such as a bridge's registration, a Cluster's token or a Tenant's role bindings.
var All = []kind.Kind{
	matrix.BridgeKind(object.Heisenbridge),
	matrix.BridgeKind(object.MautrixSignal),
	matrix.BridgeKind(object.Bridge),
	onboarding.ClusterKind,
	onboarding.TenantKind,
	onboarding.TenantTemplateKind,
	onboarding.GitRepoKind,
	replication.TenantReplicationKind,
	replication.TenantResourceKind,
	replication.GlobalTenantResourceKind,
	trust.BundleKind,
	automations.AutomationKind,
	automations.RunKind,
	operators.CatalogKind,
	operators.OperatorKind,
	matrix.SynapseKind,
	notify.NotifierKind,
}

var byName = map[string]kind.Kind{}

func init() {
	for _, k := range All {
		byName[k.Name] = k
	}
}

// Named returns the kind of that name, or the zero Kind.
func Named(name string) kind.Kind { return byName[name] }

// Served returns the kinds of the groups that are on.
func Served(s settings.Settings) []kind.Kind {
	return slices.DeleteFunc(slices.Clone(All), func(k kind.Kind) bool { return !s.Groups.Has(k.Groups...) })
}
