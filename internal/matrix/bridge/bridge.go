// Package bridge renders the registration, the config and the process of each kind of bridge.
package bridge

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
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
	// Pawl always generates the tokens. A token from a ConfigMap or a public template is no secret.
	keyASToken = "as_token"
	keyHSToken = "hs_token"
	// keyRotation holds a hash of the rotation request. It is written with the tokens, so a request rotates them once.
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

	// Data is nil for a kind that stores no data. HasVolume says whether this bridge has a volume.
	Data      *v1alpha1.DataSpec
	HasVolume bool
	// Former is nil unless it takes over from synapse-operator.
	Former *workload.Former
	// PingUnsupported is set for a bridge that does not implement the appservice ping.
	PingUnsupported bool
	// Ownerless is set for a Heisenbridge that the first user who talks to it would own.
	Ownerless bool

	// Config is the ConfigMap or Secret with the user's own file, and Secret has the values of placeholders.
	Synapse, Config, Secret workload.Input

	// Rotation is the latest request to replace its tokens.
	Rotation string

	hasOffered bool
	// stem is the prefix of the bridge's default id and user names.
	stem   string
	render func(*rendering) error
}

// Of describes a bridge. The names of its objects include the kind, so bridges of different kinds can share a name.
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
	b.Names.App = strings.ToLower(b.Ref.Kind)
	b.Names.Namespace, b.Names.Name = b.Ref.Namespace, b.Ref.Name+"-"+b.Names.App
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

// configInput returns the ConfigMap under a field of the spec, or else the Secret beside it.
func configInput(field string, configMap, secret *v1alpha1.LocalReference) workload.Input {
	if configMap == nil {
		return workload.SecretInput(field+".secret", secret)
	}
	return workload.ConfigMapInput(field+".configMap", configMap)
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

// Serves is SynapseRef, or the zero Ref if the spec has only ever named a Synapse in another namespace.
func (b Bridge) Serves() object.Ref {
	if _, err := b.Synapse.Resolve(b.Ref.Namespace); err != nil && !b.hasOffered {
		return object.Ref{}
	}
	return b.SynapseRef()
}

// URL is where Synapse reaches it.
func (b Bridge) URL() string { return b.Names.URL(b.Port) }

// HomeserverURL is where it reaches its Synapse.
func (b Bridge) HomeserverURL() string { return synapse.Names(b.SynapseRef()).URL(synapse.Port) }

// Service also routes to a pod that is not ready, because some bridges get ready only once Synapse has reached them.
func (b Bridge) Service() *corev1.Service {
	service := b.Names.Service(b.Port)
	service.Spec.PublishNotReadyAddresses = true
	return service
}

// OfferSecret is how the registration gets to the Synapse's workflow. Deleting it withdraws the offer.
func (b Bridge) OfferSecret(registration []byte) *corev1.Secret {
	data := map[string][]byte{RegistrationFile: registration}
	return &corev1.Secret{ObjectMeta: b.Names.Meta("-registration"), Data: data}
}

// ConfigSecret is what the pod mounts. It is only written once Synapse knows the registration in it.
func (b Bridge) ConfigSecret(files map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: b.Names.Meta("-config"), Data: files}
}

// HashOf identifies an offer. The offer's random tokens keep the hash from confirming a guess.
func HashOf(offer []byte) string { return text.Hash(string(offer)) }

// Homeserver is what a bridge takes from its Synapse. The zero value will do while only the offer is needed.
type Homeserver struct {
	ServerName string
	Platform   workload.Platform
}

// BlockedReason returns the Ready reason of a Synapse that is too blocked to register its bridges, or "". s may be nil.
func BlockedReason(s *v1alpha1.Synapse) string {
	if s == nil {
		return ""
	}
	ready := status.Ready(s.Status.RunStatus)
	switch ready.Reason {
	case "", "Succeeded", "Progressing", "Batching", "WaitingForPod", "RollingBack":
		return ""
	}
	return ready.Reason
}

// IsTearingDown reports whether the teardown of a Synapse is under way, so that it needs no restart to drop a bridge.
func IsTearingDown(s *v1alpha1.Synapse, protectByDefault bool) bool {
	return object.Released(s) || object.TearingDown(s, protectByDefault)
}

// AllowsSignUp reports whether people whom no administrator has added can get an account on a Synapse.
func AllowsSignUp(s *v1alpha1.Synapse) bool {
	seen, values := s.Status.HomeserverConfiguration, s.Spec.Homeserver.Values
	return values != nil && values.EnableRegistration || seen != nil && (seen.RegistrationEnabled || seen.OtherSignUp)
}
