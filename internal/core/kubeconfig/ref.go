package kubeconfig

import (
	"cmp"
	"strings"

	"pawl.dev/pawl/internal/core/object"
)

// Cluster API names its Secrets and their key in this way.
const (
	Suffix     = "-kubeconfig"
	DefaultKey = "value"
)

// The reasons for which a workload cluster cannot be used.
const (
	ReasonMissing     = "WaitingForKubeConfig"
	ReasonInvalid     = "InvalidKubeConfig"
	ReasonUnreachable = "ClusterUnreachable"
	ReasonDenied      = "ClusterDenied"
)

// Ref names a kubeconfig in the system namespace: a Secret's name, followed by "/" and the key unless that is
// DefaultKey. It is stored in statuses and records.
type Ref string

// RefTo returns the Ref for a Secret. The key may be empty.
func RefTo(secret, key string) Ref {
	if cmp.Or(key, DefaultKey) == DefaultKey {
		return Ref(secret)
	}
	return Ref(secret + "/" + key)
}

// Of returns the Ref of a Cluster's own kubeconfig.
func Of(cluster string) Ref { return Ref(cluster + Suffix) }

// Secret names the Secret.
func (r Ref) Secret(systemNamespace string) object.Ref {
	name, _, _ := strings.Cut(string(r), "/")
	return object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: name}
}

// Key returns the key of the Secret.
func (r Ref) Key() string {
	_, key, _ := strings.Cut(string(r), "/")
	return cmp.Or(key, DefaultKey)
}

// Cluster names the cluster in a sentence, as in "cluster c-prod".
func (r Ref) Cluster() string { return "cluster " + strings.TrimSuffix(string(r), Suffix) }
