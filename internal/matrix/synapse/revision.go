package synapse

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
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
	// Prepared starts the pod through prepare.py. A stored revision without it keeps its pod until it is replaced.
	Prepared bool `json:"prepared,omitempty"`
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
// revision with the same Base. The bridges' registrations come from a.
func (r *Revision) Objects(n workload.Names, base Files, a Admission) (*corev1.ConfigMap, *corev1.Secret, bool) {
	public, secret := maps.Clone(base.Public), maps.Clone(base.Secret)
	if public == nil || secret == nil {
		return nil, nil, false
	}
	maps.DeleteFunc(secret, func(key string, _ []byte) bool {
		return strings.HasPrefix(key, bridgePrefix) && path.Ext(key) == ".yaml"
	})
	list := slices.Clone(r.Base.Own)
	for _, bridge := range r.Bridges.keys() {
		registration, admitted := a.byHash[r.Bridges[bridge]]
		if !admitted {
			return nil, nil, false
		}
		secret[bridge.file()] = []byte(registration.File)
		list = append(list, path.Join(secretsDir, bridge.file()))
	}
	// The list comes last. No other line can begin with its key, because multi-line values are written on one line.
	settings, _, _ := strings.Cut(public[homeserverFile], "\n"+registrationList+":")
	public[homeserverFile] = strings.TrimSuffix(settings, "\n") + "\n" +
		yamldoc.From(yamldoc.Map{registrationList: list}).String()
	return &corev1.ConfigMap{ObjectMeta: r.Meta(n), Immutable: new(true), Data: public},
		&corev1.Secret{ObjectMeta: r.Meta(n), Immutable: new(true), Data: secret}, true
}

// Render returns a revision without its bridges. It modifies the config. image applies if the spec names none.
func (c *Config) Render(keys keyring.Keys, platform workload.Platform, image string) (Base, Files) {
	base := Base{
		ServerName: c.Summary.ServerName,
		Database:   c.Database(),
		Own:        c.own,
		OnVolume:   c.onVolume(keys),
		Pod: workload.Settings{
			WorkloadSpec: c.spec.WorkloadSpec,
			Port:         c.port,
			MorePorts:    c.morePorts,
			Platform:     platform,
		},
		Prepared: true,
	}
	base.Pod.Image = ""

	if base.OnVolume != nil {
		c.doc.Set(base.OnVolume.SigningKey, "signing_key_path")
	} else {
		c.doc.Set(path.Join(secretsDir, KeySigning), "signing_key_path")
	}
	for _, name := range tokenKeys {
		c.doc.Set(keys[name], name)
	}
	// Any setting may be a secret.
	public, secret := c.doc.Split(func(key string, _ *yamldoc.Node) bool { return key != "server_name" })
	files := Files{
		Public: map[string]string{homeserverFile: public.String(), logFile: defaultLogConfig},
		Secret: maps.Clone(c.files),
	}
	if c.spec.Public != nil {
		files.Public[wellKnownModule+".py"] = wellKnownSource
	}
	files.Secret[secretsFile] = []byte(secret.String())
	files.Secret[KeySigning] = []byte(text.Trim(keys[KeySigning]) + "\n")

	// The hash covers the random keys, so it cannot confirm a guess at another secret.
	base.Config, base.Pod.Image = text.HashJSON([]any{base, files}), cmp.Or(c.spec.Image, image)
	base.Hash = text.Hash(base.Config, base.Pod.Image)
	return base, files
}

// Secrets returns the values to redact from the log of a Synapse that runs with these files.
func (f Files) Secrets() []string {
	var secrets []string
	for _, key := range slices.Sorted(maps.Keys(f.Secret)) {
		if doc, err := yamldoc.Parse(f.Secret[key]); err == nil {
			secrets = append(secrets, slices.DeleteFunc(doc.Values(), isMounted)...)
		} else {
			secrets = append(secrets, strings.TrimSpace(string(f.Secret[key])))
		}
	}
	return secrets
}

// isMounted reports whether a value is a path that Pawl has set. Messages must name the file on which Synapse failed.
func isMounted(value string) bool {
	return path.Dir(value) == secretsDir || path.Dir(value) == configDir
}
