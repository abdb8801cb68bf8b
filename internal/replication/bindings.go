package replication

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

const bindingPrefix = "pawl:"

// RoleBinding is the kind of the copies that give access.
var RoleBinding = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}

// IsGrant reports whether a copy comes from owners, additionalRoleBindings or clusterRoles.
func (k Key) IsGrant() bool { return k.IsBinding() && strings.HasPrefix(k.Name, bindingPrefix) }

// binding names a RoleBinding after a hash of its content. So a change creates a new binding before the old one is
// pruned, and never edits the immutable roleRef.
func (o Owner) binding(role v1alpha1.RoleName, to []rbacv1.Subject, extra v1alpha1.ExtraMetadata) (*Content, error) {
	subjects := normalised(to)
	hash := text.Hash(o.Ref.ID(), fmt.Sprintf("%q", []any{subjects, extra.Labels, extra.Annotations}))
	obj, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&rbacv1.RoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: RoleBinding.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Name: bindingPrefix + string(role) + ":" + hash, Labels: extra.Labels, Annotations: extra.Annotations,
		},
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: string(role)},
		Subjects: subjects,
	})
	if err != nil {
		return nil, err
	}
	return newContent(obj, "", "")
}

// normalised returns subjects as the API server stores them, in a fixed order.
func normalised(subjects []rbacv1.Subject) []rbacv1.Subject {
	subjects = slices.Clone(subjects)
	for i, subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			subjects[i].APIGroup = cmp.Or(subject.APIGroup, rbacv1.GroupName)
		}
	}
	slices.SortFunc(subjects, func(a, b rbacv1.Subject) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(subjects)
}

func subjectOf(owner v1alpha1.Owner) rbacv1.Subject {
	if owner.Kind != rbacv1.ServiceAccountKind {
		return rbacv1.Subject{Kind: owner.Kind, Name: owner.Name}
	}
	namespace, name, _ := strings.Cut(strings.TrimPrefix(owner.Name, "system:serviceaccount:"), ":")
	return rbacv1.Subject{Kind: owner.Kind, Namespace: namespace, Name: name}
}

// JoinRights returns what lets a Tenant's owners add namespaces to it.
func JoinRights(t *v1alpha1.Tenant) (*rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding) {
	metadata := metav1.ObjectMeta{Name: "pawl:tenant-owner:" + t.Name}
	var subjects []rbacv1.Subject
	for _, owner := range t.Spec.Owners {
		subjects = append(subjects, subjectOf(owner))
	}
	join := rbacv1.PolicyRule{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"tenants"},
		ResourceNames: []string{t.Name}, Verbs: []string{v1alpha1.VerbJoin}}
	return &rbacv1.ClusterRole{ObjectMeta: metadata, Rules: []rbacv1.PolicyRule{join}}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metadata, Subjects: normalised(subjects),
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: metadata.Name},
	}
}
