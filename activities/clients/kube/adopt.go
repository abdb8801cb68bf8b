package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// checkAdoption returns a conflict unless the owner may take over live, which is not marked as the owner's.
func (o Owned) checkAdoption(ctx context.Context, desired, live *unstructured.Unstructured) (err error) {
	if o.Inherit != nil && o.Inherit(live) {
		return nil
	}
	owner, why := o.Step.Target, whyUnadoptable(desired, live)
	if why == "" && o.NeverAdopts {
		const advice = "Give the %s another name, or delete it and run `pawl replay %s`"
		return conflict(live, fmt.Sprintf(advice, owner.Kind, owner.Arguments()))
	}
	if why == "" && live.GetKind() == rbacv1.ServiceAccountKind {
		why, err = o.otherRights(ctx, object.RefOf(live))
	}
	switch {
	case why != "":
		const advice = "It cannot be adopted, because %s: give the %s another name"
		return conflict(live, fmt.Sprintf(advice, why, owner.Kind))
	case err == nil && !o.Adopt:
		return step.NotOurs(object.RefOf(live).String(), owner.Ref)
	}
	return err
}

func conflict(live *unstructured.Unstructured, advice string) error {
	return step.Permanent("Conflict", "%s exists and is not ours. %s", object.RefOf(live), advice)
}

// whyUnadoptable says why taking over live would hand out rights or secrets that are not the owner's to have.
func whyUnadoptable(desired, live *unstructured.Unstructured) string {
	const account = corev1.ServiceAccountNameKey
	switch manager := live.GetLabels()[object.LabelManagedBy]; {
	case object.OwnerOf(live) != "":
		return "it belongs to " + object.OwnerOf(live)
	case !slices.Contains([]string{"", "pawl", "lieutenant"}, manager):
		return "it is managed by " + manager
	case live.GetKind() == rbacv1.ServiceAccountKind && live.GetName() == "default":
		return "every pod of the namespace may run as it"
	case !object.Covers(live.Object["type"], desired.Object["type"]),
		live.GetAnnotations()[account] != desired.GetAnnotations()[account]:
		return "it holds something else"
	}
	return ""
}

// otherRights names a binding through which the account's token could do more than its owner may.
// That keeps Pawl's own account from being adopted. Lieutenant's binding, named after the account, does not count.
func (o Owned) otherRights(ctx context.Context, account object.Ref) (string, error) {
	binds := func(subjects []rbacv1.Subject, namespace string) bool {
		return slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool {
			if s.Kind == rbacv1.ServiceAccountKind {
				return s.Name == account.Name && cmp.Or(s.Namespace, namespace) == account.Namespace
			}
			return s.Kind == rbacv1.UserKind && s.Name == object.AccountUser(account.Namespace, account.Name)
		})
	}
	var everywhere rbacv1.ClusterRoleBindingList
	var namespaced rbacv1.RoleBindingList
	if err := cmp.Or(o.Client.api.List(ctx, &everywhere), o.Client.api.List(ctx, &namespaced)); err != nil {
		return "", classify(err, "list the role bindings of", account)
	}
	for _, b := range everywhere.Items {
		if binds(b.Subjects, "") && !o.Owns(&b) {
			return "it has other rights through ClusterRoleBinding " + b.Name, nil
		}
	}
	for _, b := range namespaced.Items {
		hasItsName := b.Namespace == account.Namespace && b.Name == account.Name
		isLieutenants := hasItsName && b.RoleRef.Kind == "Role" && b.RoleRef.Name == account.Name
		if binds(b.Subjects, b.Namespace) && !isLieutenants {
			return "it has other rights through RoleBinding " + b.Namespace + "/" + b.Name, nil
		}
	}
	return "", nil
}
