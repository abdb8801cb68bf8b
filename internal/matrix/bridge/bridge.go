// Package bridge renders the registration, the config and the process of each kind of bridge.
package bridge

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	// RegistrationFile is the key of the registration, in the Secret that offers it and in the bridge's config.
	RegistrationFile = "registration.yaml"

	configDir = "/config"
	// defaultUser is the one in mautrix's images, and as good as any other that is not root.
	defaultUser = 1337
	// The tokens are always Pawl's own. One that has been in a ConfigMap, or in a public template, is no secret.
	keyASToken = "as_token"
	keyHSToken = "hs_token"
	// keyRotation is a hash of the request that those answer. It is written with them, so each request replaces them once.
	keyRotation = "rotation"
)

// Bridge is a bridge of any kind, as far as its spec alone tells.
type Bridge struct {
	Ref   object.Ref
	Spec  v1alpha1.AppserviceSpec
	Names workload.Names
	Port  int32
	// DefaultImage is empty for a kind whose spec has to name one.
	DefaultImage string

	// Data is nil for a kind that keeps none. HasVolume says whether this bridge does.
	Data      *v1alpha1.DataSpec
	HasVolume bool
	// Former is nil unless it takes over from synapse-operator.
	Former *workload.Former
	// PingUnsupported accepts the answer of a bridge that does not know the ping.
	PingUnsupported bool
	// Ownerless is set for a Heisenbridge that the first user who talks to it would own.
	Ownerless bool

	Synapse, ConfigMap, Secret workload.Input

	// Rotation is the latest request to replace its tokens.
	Rotation string

	hasOffered bool
	// stem is what the defaults of its id and its users begin with.
	stem   string
	render func(*rendering) error
}

// Of describes a bridge. What is made for it has the kind in its name, so that bridges of different kinds can share theirs.
func Of(obj v1alpha1.Appservice) Bridge {
	var b Bridge
	switch obj := obj.(type) {
	case *v1alpha1.Heisenbridge:
		b = heisenbridge(obj)
	case *v1alpha1.MautrixSignal:
		b = mautrixSignal(obj)
	case *v1alpha1.Bridge:
		b = generic(obj)
	default:
		panic(fmt.Sprintf("%T is missing from bridge.Of", obj))
	}
	b.Spec, b.hasOffered = obj.GetAppserviceSpec(), obj.GetAppserviceStatus().URL != ""
	b.Rotation = object.RotationRequest(obj)
	b.Names.Namespace, b.Names.Name, b.Names.App = b.Ref.Namespace, b.Ref.Name+"-"+strings.ToLower(b.Ref.Kind), strings.ToLower(b.Ref.Kind)
	b.Synapse = workload.Input{Field: "spec.synapse", Kind: object.Synapse.Name, Reference: &b.Spec.Synapse}
	return b
}

// Rotate drops the tokens from before a request, so that Render makes new ones.
func Rotate(keys keyring.Keys, request string) {
	if answer := text.Hash(keyRotation, request); request != "" && keys[keyRotation] != answer {
		delete(keys, keyASToken)
		delete(keys, keyHSToken)
		keys[keyRotation] = answer
	}
}

// stemOf makes sure that a name says which network it is for, as in "irc-libera".
func stemOf(name, network string) string {
	if name == network || strings.HasPrefix(name, network+"-") {
		return name
	}
	return network + "-" + name
}

// Key names the bridge to its Synapse.
func (b Bridge) Key() synapse.BridgeKey { return synapse.KeyOf(b.Ref.Kind, b.Ref.Name) }

// SynapseRef names its Synapse.
func (b Bridge) SynapseRef() object.Ref {
	return object.Synapse.Ref(b.Ref.Namespace, b.Spec.Synapse.Name)
}

// Serves is SynapseRef, unless the spec has only ever asked for a Synapse in another namespace. Then it is no Synapse's bridge.
func (b Bridge) Serves() object.Ref {
	if _, err := b.Synapse.Resolve(b.Ref.Namespace); err != nil && !b.hasOffered {
		return object.Ref{}
	}
	return b.SynapseRef()
}

// URL is where Synapse reaches it.
func (b Bridge) URL() string { return b.Names.URL(b.Port) }

// Service routes to the pod before that is ready, because some bridges get ready only once Synapse has reached them.
func (b Bridge) Service() *corev1.Service {
	service := b.Names.Service(b.Port)
	service.Spec.PublishNotReadyAddresses = true
	return service
}

// OfferSecret is how the registration gets to the Synapse's workflow. Deleting it withdraws the offer.
func (b Bridge) OfferSecret(registration []byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: b.Names.Meta("-registration"), Data: map[string][]byte{RegistrationFile: registration}}
}

// ConfigSecret is what the pod mounts. It is only written once Synapse knows the registration in it.
func (b Bridge) ConfigSecret(files map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: b.Names.Meta("-config"), Data: files}
}

// HashOf names an offer. Its random tokens key the hash.
func HashOf(offer []byte) string { return text.Hash(string(offer)) }
