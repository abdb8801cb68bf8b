// Package replication works out which copies each namespace should have, and whether those that it has are intact.
// The trigger and the steps share it, so that they agree.
package replication

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Kinds are the kinds whose workflows keep copies, in the order in which a new namespace gets their copies. A Tenant's
// role bindings come before the TenantResources that need them.
var Kinds = []object.Kind{object.TenantReplication, object.Bundle, object.GlobalTenantResource, object.TenantResource}

// Owner is what the kinds that keep copies have in common.
type Owner struct {
	Ref object.Ref
	// Account is the user whose rights must be used in place of Pawl's, or "".
	Account       string
	Adopt, Retain bool
	// Delete is set if the spec has deletionPolicy: Delete. Only then may copies that hold data be deleted.
	Delete bool

	// Nonce, from a TenantResource's record, tells its copies from what another tenant has marked as one.
	Nonce string

	spec v1alpha1.ReplicationSpec
}

// OwnerOf returns the owner that obj is.
func OwnerOf(obj v1alpha1.Replicator) Owner {
	var o Owner
	var policies v1alpha1.CopyPolicies
	switch obj := obj.(type) {
	case *v1alpha1.Tenant:
		o = Owner{Ref: object.Tenant.Ref("", obj.Name), spec: obj.Spec.ReplicationSpec}
		policies.DeletionPolicy, policies.CreationPolicy = obj.Spec.DeletionPolicy, obj.Spec.CreationPolicy
	case *v1alpha1.TenantResource:
		o = Owner{Ref: object.TenantResource.Ref(obj.Namespace, obj.Name), spec: obj.Spec.ReplicationSpec}
		account := cmp.Or(obj.Spec.ServiceAccount, &v1alpha1.ServiceAccountReference{Name: "default"})
		o.Account, policies = object.AccountUser(obj.Namespace, account.Name), obj.Spec.CopyPolicies
	case *v1alpha1.GlobalTenantResource:
		o = Owner{Ref: object.GlobalTenantResource.Ref("", obj.Name), spec: obj.Spec.ReplicationSpec}
		policies = obj.Spec.CopyPolicies
	case *v1alpha1.Bundle:
		o, policies = Owner{Ref: object.Bundle.Ref("", obj.Name)}, obj.Spec.CopyPolicies
	}
	o.Adopt = policies.CreationPolicy == v1alpha1.CreationPolicyAdopt
	o.Retain = policies.DeletionPolicy == v1alpha1.DeletionPolicyRetain
	o.Delete = policies.DeletionPolicy == v1alpha1.DeletionPolicyDelete
	return o
}

// Selector finds the owner's copies.
func (o Owner) Selector() string { return v1alpha1.LabelCopiedFor + "=" + o.key() }

func (o Owner) key() string { return keyOf(o.Ref.ID()) }

// The field manager's name holds the owner's key. It also says that a copy was adopted, since an edit can remove the
// annotation that says so.
const managerPrefix, adoptedSuffix = "pawl-copy-", "-adopted"

func (o Owner) wrote(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, managerPrefix+o.key())
}

// keyOf is long enough that no tenant can choose a name with another owner's key.
func keyOf(ownerID string) string { return text.Hash(ownerID) + text.Hash(ownerID, "more") }

// RunFor returns the workflow that keeps the copies of an owner.
func RunFor(owner object.Ref) object.Ref {
	if owner.Kind == object.Tenant.Name {
		owner.Kind = object.TenantReplication.Name
	}
	return owner
}
