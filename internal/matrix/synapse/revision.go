package synapse

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

const bridgePrefix = "bridge-"

// Base is everything that a Synapse runs with, except its bridges. Records store it, so it holds no secret.
type Base struct {
	Hash       string            `json:"hash"`
	ServerName string            `json:"serverName"`
	Database   string            `json:"database"`
	Pod        workload.Settings `json:"pod"`
	// Config is Hash without the image.
	Config string `json:"config,omitempty"`
	// Own lists the user's own registrations.
	Own []string `json:"own,omitempty"`
	// OnVolume is nil if the revision holds all keys.
	OnVolume *OnVolume `json:"onVolume,omitempty"`
}

// BridgeKey names a bridge within its namespace, as in "Heisenbridge/irc".
type BridgeKey string

// KeyOf returns the key of a bridge.
func KeyOf(kind, name string) BridgeKey { return BridgeKey(kind + "/" + name) }

func (k BridgeKey) String() string { return strings.Replace(string(k), "/", " ", 1) }

func (k BridgeKey) file() string {
	return bridgePrefix + strings.ToLower(strings.Replace(string(k), "/", "-", 1)) + ".yaml"
}

// Bridges holds the hash of each bridge's registration.
type Bridges map[BridgeKey]string

func (b Bridges) keys() []BridgeKey { return slices.Sorted(maps.Keys(b)) }

// Revision is one state of a Synapse. Its ConfigMap and Secret are immutable, and hold copies of the registrations, so
// no change to a bridge can remove a file that homeserver.yaml lists.
type Revision struct {
	Base    Base    `json:"base"`
	Bridges Bridges `json:"bridges,omitempty"`
}

// Hash identifies the revision. It is "" for nil.
func (r *Revision) Hash() string {
	if r == nil {
		return ""
	}
	return text.Hash(r.Base.Hash, fmt.Sprint(r.Bridges))
}

// Meta returns the metadata of the revision's ConfigMap and Secret.
func (r *Revision) Meta(n workload.Names) metav1.ObjectMeta {
	meta := n.Meta("-" + r.Hash())
	meta.Annotations = map[string]string{v1alpha1.AnnotationRevision: meta.Name}
	return meta
}

// Files are the keys of a revision's ConfigMap and Secret.
type Files struct {
	Public map[string]string
	Secret map[string][]byte
}

// Registration returns the copy of a bridge's registration, or nil.
func (f Files) Registration(bridge BridgeKey) []byte { return f.Secret[bridge.file()] }

// Objects returns the revision's ConfigMap and Secret, or false if a file is missing. base may be the files of any
// revision with the same Base. registrations holds files by their hash.
func (r *Revision) Objects(
	n workload.Names, base Files, registrations map[string][]byte,
) (*corev1.ConfigMap, *corev1.Secret, bool) {
	public, secret := maps.Clone(base.Public), maps.Clone(base.Secret)
	if public == nil || secret == nil {
		return nil, nil, false
	}
	maps.DeleteFunc(secret, func(key string, _ []byte) bool { return strings.HasPrefix(key, bridgePrefix) })
	list := slices.Clone(r.Base.Own)
	for _, bridge := range r.Bridges.keys() {
		secret[bridge.file()] = registrations[r.Bridges[bridge]]
		if secret[bridge.file()] == nil {
			return nil, nil, false
		}
		list = append(list, path.Join(secretsDir, bridge.file()))
	}
	// The list comes last. No other line can begin with its key, because multi-line values are written on one line.
	settings, _, _ := strings.Cut(public[homeserverFile], "\n"+registrationList+":")
	public[homeserverFile] = strings.TrimSuffix(settings, "\n") + "\n" +
		yamldoc.From(yamldoc.Map{registrationList: list}).String()
	return &corev1.ConfigMap{ObjectMeta: r.Meta(n), Immutable: new(true), Data: public},
		&corev1.Secret{ObjectMeta: r.Meta(n), Immutable: new(true), Data: secret}, true
}
