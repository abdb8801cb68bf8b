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

func (o Owned) adopt(ctx context.Context, desired, live *unstructured.Unstructured) (step.Result, error) {
	if o.Inherit != nil && o.Inherit(live) {
		return o.takeOver(ctx, desired, live)
	}
	why := unadoptable(desired, live)
	if why == "" && o.NeverAdopts {
		return step.Result{}, conflict(live, fmt.Sprintf("Give the %s another name, or delete it and run `pawl replay %s`", o.Step.Target.Kind, o.Step.Target.Arguments()))
	}
	if why == "" && live.GetKind() == rbacv1.ServiceAccountKind {
		var err error
		if why, err = o.otherRights(ctx, object.RefOf(live)); err != nil {
			return step.Result{}, err
		}
	}
	if why != "" {
		return step.Result{}, conflict(live, fmt.Sprintf("It cannot be adopted, because %s: give the %s another name", why, o.Step.Target.Kind))
	}
	if !o.Adopt {
		return step.Result{}, step.NotOurs(object.RefOf(live).String(), o.Step.Target.Ref)
	}
	return o.takeOver(ctx, desired, live)
}

func (o Owned) takeOver(ctx context.Context, desired, live *unstructured.Unstructured) (step.Result, error) {
	// Its former owner's garbage collection must not take it.
	live.SetOwnerReferences(nil)
	object.Overlay(live.Object, desired.Object)
	return o.write(ctx, step.Update, live, "adopted")
}

// unadoptable says why taking over live would hand out rights or secrets that are not the owner's to have.
func unadoptable(desired, live *unstructured.Unstructured) string {
	manager := live.GetLabels()[object.LabelManagedBy]
	account := corev1.ServiceAccountNameKey
	switch {
	case object.OwnerOf(live) != "":
		return "it belongs to " + object.OwnerOf(live)
	case !slices.Contains([]string{"", "pawl", "lieutenant"}, manager):
		return "it is managed by " + manager
	case live.GetKind() == "ServiceAccount" && live.GetName() == "default":
		return "every pod of the namespace may run as it"
	case !object.Covers(live.Object["type"], desired.Object["type"]), live.GetAnnotations()[account] != desired.GetAnnotations()[account]:
		return "it holds something else"
	}
	return ""
}

// otherRights names a binding through which the account's token could do more than its owner may.
// That keeps Pawl's own account from being adopted. Lieutenant's binding, named after the account, does not count.
func (o Owned) otherRights(ctx context.Context, account object.Ref) (string, error) {
	binds := func(subjects []rbacv1.Subject, namespace string) bool {
		return slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool {
			return (s.Kind == rbacv1.ServiceAccountKind && s.Name == account.Name && cmp.Or(s.Namespace, namespace) == account.Namespace) ||
				(s.Kind == rbacv1.UserKind && s.Name == object.AccountUser(account.Namespace, account.Name))
		})
	}
	var everywhere rbacv1.ClusterRoleBindingList
	var namespaced rbacv1.RoleBindingList
	if err := cmp.Or(o.Client.api.List(ctx, &everywhere), o.Client.api.List(ctx, &namespaced)); err != nil {
		return "", classify(err, "list the role bindings of", account)
	}
	for _, b := range everywhere.Items {
		if binds(b.Subjects, "") && object.OwnerOf(&b) != o.Step.Target.ID() {
			return "it has other rights through ClusterRoleBinding " + b.Name, nil
		}
	}
	for _, b := range namespaced.Items {
		lieutenants := b.Namespace == account.Namespace && b.Name == account.Name && b.RoleRef.Kind == "Role" && b.RoleRef.Name == account.Name
		if binds(b.Subjects, b.Namespace) && !lieutenants {
			return "it has other rights through RoleBinding " + b.Namespace + "/" + b.Name, nil
		}
	}
	return "", nil
}
