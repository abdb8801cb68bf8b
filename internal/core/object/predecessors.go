package object

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API groups of operators that Pawl takes over from.
const (
	GroupLieutenant       = "syn.tools"
	GroupSynapseOperator  = "synapse.opdev.io"
	GroupCapsule          = "capsule.clastix.io"
	GroupTrustManager     = "trust.cert-manager.io"
	GroupTrustManagerNext = "trust-manager.io"
)

// OwnedByGroup returns a test for the owner references to objects of those API groups.
func OwnedByGroup(groups ...string) func(metav1.OwnerReference) bool {
	return func(owner metav1.OwnerReference) bool {
		group, _, _ := strings.Cut(owner.APIVersion, "/")
		return slices.Contains(groups, group)
	}
}
