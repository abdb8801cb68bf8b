// Package matrix has the kinds of the Matrix feature. A Synapse and its bridges never signal each other: each reads a
// part of the other's status, and the trigger wakes it when that part changes.
package matrix

import (
	"fmt"
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
	"pawl.dev/pawl/internal/replication"
)

// SynapseKind is the kind Synapse.
var SynapseKind = kind.Kind{
	Kind:   object.Synapse,
	Inputs: kind.WithView(synapseInputs),
	Owns: slices.Concat([]kind.Resource{
		databases(postgres.Crunchy), databases(postgres.CloudNative), podMonitors,
	}, routes, kind.Workloads),
	Reads:     []kind.Resource{kind.Secrets, kind.ConfigMaps},
	Tenant:    tenantOf,
	HasRecord: kind.Typed(func(s *v1alpha1.Synapse) bool { return s.Status.Revision != "" }),
}

// Few Synapses need both kinds of route, so each is watched only while one is in use.
var routes = []kind.Resource{
	kind.ResourceOf(synapse.IngressKind.Kind, synapse.IngressKind.GroupVersion(), "ingresses").IfInstalled(),
	kind.ResourceOf(synapse.HTTPRouteKind.Kind, synapse.HTTPRouteKind.GroupVersion(), "httproutes").IfInstalled(),
}

// BridgeKind returns one of the kinds of bridge.
func BridgeKind(named object.Kind) kind.Kind {
	return kind.Kind{
		Kind:    named,
		Inputs:  kind.WithView(bridgeInputs),
		Owns:    kind.Workloads,
		Reads:   SynapseKind.Reads,
		Indexes: []*kind.Index{bridgesBySynapse},
		Tenant:  tenantOf,
	}
}

var bridgesBySynapse = &kind.Index{
	Name: "bridges by Synapse",
	Key:  kind.Typed(func(b v1alpha1.Appservice) string { return bridge.Of(b).Serves().ID() }),
}

var podMonitors = kind.Resource{
	Kind:                 synapse.PodMonitorKind.GroupKind().String(),
	GroupVersionResource: synapse.PodMonitorKind.GroupVersion().WithResource("podmonitors"),
	Optional:             true,
}

func databases(o postgres.Operator) kind.Resource {
	return kind.Resource{Kind: o.Kind.GroupKind().String(), GroupVersionResource: o.Resource(), Optional: true}
}

func tenantOf(obj v1alpha1.Object, view *kind.View) string {
	return replication.TenantOfNamespace(view, obj.GetNamespace())
}

func synapseInputs(s *v1alpha1.Synapse, view *kind.View) kind.Inputs {
	in := kind.Inputs{Settings: []string{string(workload.PlatformOf(s, view.Settings))}}
	in.Read(view, synapse.Reads(s)...)
	bridges := map[string]v1alpha1.Appservice{}
	for _, obj := range view.Lookup(bridgesBySynapse, object.Synapse.RefTo(s).ID()) {
		if b := obj.(v1alpha1.Appservice); !object.Released(b) {
			bridges[bridge.Of(b).Ref.ID()] = b
		}
	}
	for _, id := range slices.Sorted(maps.Keys(bridges)) {
		in.Parts = append(in.Parts, offerOf(bridges[id]))
	}
	if cause, _ := object.Protection(s, view.Settings.ProtectByDefault); cause != "" {
		in.Add("it is protected", "protected")
	}
	return in
}

// offerOf returns the part of a Synapse's fingerprint that covers one of its bridges.
func offerOf(b v1alpha1.Appservice) kind.Part {
	registration, deleting := b.GetAppserviceStatus().Registration, object.Deleting(b)
	var whatHappened string
	switch {
	case deleting && registration == "":
		whatHappened = "has withdrawn its registration"
	case deleting:
		whatHappened = "is being deleted"
	case registration != "":
		whatHappened = "has prepared its registration"
	}
	part := kind.PartOf(bridge.Of(b).Ref, string(b.GetUID())+fmt.Sprint(registration, deleting), whatHappened)
	part.Because = "its bridges change"
	return part
}

func bridgeInputs(obj v1alpha1.Appservice, view *kind.View) (in kind.Inputs) {
	b := bridge.Of(obj)
	for _, ref := range workload.Refs(obj.GetNamespace(), b.Synapse) {
		part := kind.PartOf(ref, "", "")
		if s := kind.Get[*v1alpha1.Synapse](view, ref); s != nil {
			part = standingAt(s, b, view.Settings)
		}
		part.Because = "its Synapse changes"
		in.Parts = append(in.Parts, part)
	}
	in.Read(view, workload.Refs(obj.GetNamespace(), b.Config, b.Secret)...)
	return in
}

var registrationStates = map[v1alpha1.RegistrationState]string{
	"":                                 "does not hold the registration",
	v1alpha1.RegistrationRegistering:   "is loading the registration",
	v1alpha1.RegistrationRegistered:    "has confirmed the token",
	v1alpha1.RegistrationRefused:       "has refused the registration",
	v1alpha1.RegistrationUnregistering: "is dropping the registration",
}

// standingAt returns the part of a bridge's fingerprint that covers its Synapse.
func standingAt(s *v1alpha1.Synapse, b bridge.Bridge, config settings.Settings) kind.Part {
	var standing v1alpha1.BridgeStanding
	for _, listed := range s.Status.Bridges {
		if listed.Kind == b.Ref.Kind && listed.Name == b.Ref.Name {
			standing = listed
		}
	}
	state := registrationStates[standing.State]
	// A bridge that waits repeats what blocks its Synapse. A registered bridge does not need to know.
	if reason := bridge.BlockedReason(s); reason != "" && standing.State != v1alpha1.RegistrationRegistered {
		state += ", and shows " + reason
	}
	tearingDown := bridge.IsTearingDown(s, config.ProtectByDefault)
	version := fmt.Sprint(s.UID, standing, state, workload.PlatformOf(s, config), tearingDown)
	if b.Ownerless && bridge.AllowsSignUp(s) {
		version += " lets people sign up"
	}
	return kind.PartOf(object.Synapse.RefTo(s), version, state)
}
