package olm

import (
	"cmp"
	"slices"
	"strings"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
)

const defaultAccount = "default"

var readNamespaces = rbacv1.PolicyRule{
	APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"},
}

// rulesByAccount joins the entries of one account, so that a role's name need not depend on their order.
func rulesByAccount(permissions []olmv1.StrategyDeploymentPermissions) map[string][]rbacv1.PolicyRule {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, p := range permissions {
		account := cmp.Or(p.ServiceAccountName, defaultAccount)
		rules[account] = append(rules[account], p.Rules...)
	}
	return rules
}

func (r *rendering) accounts() []runtime.Object {
	install := r.strategy()
	var objects []runtime.Object
	for account := range rulesByAccount(slices.Concat(install.Permissions, install.ClusterPermissions)) {
		if account != defaultAccount && !r.hasExtra("ServiceAccount", account) {
			kind := typed("v1", "ServiceAccount")
			objects = append(objects, &corev1.ServiceAccount{TypeMeta: kind, ObjectMeta: r.meta(account)})
		}
	}
	return objects
}

func (r *rendering) roles() []runtime.Object {
	install := r.strategy()
	var objects []runtime.Object
	for account, rules := range rulesByAccount(install.ClusterPermissions) {
		objects = append(objects, r.grant(account, "cluster", "", rules)...)
	}
	for account, rules := range rulesByAccount(install.Permissions) {
		if len(r.targets) == 0 {
			objects = append(objects, r.grant(account, "watch", "", append(rules, readNamespaces))...)
			continue
		}
		// An operator elects its leader in its own namespace, whichever it watches.
		for namespace := range sets.New(r.targets...).Insert(r.namespace) {
			objects = append(objects, r.grant(account, "watch", namespace, rules)...)
		}
	}
	return objects
}

// grant returns a Role and its binding, or with no namespace a ClusterRole and its binding.
func (r *rendering) grant(account, purpose, namespace string, rules []rbacv1.PolicyRule) []runtime.Object {
	kind, version := "Role", rbacv1.SchemeGroupVersion.String()
	if namespace == "" {
		kind = "ClusterRole"
	}
	meta := metav1.ObjectMeta{Name: generatedName(r.Package, purpose, account), Namespace: namespace}
	// ClusterRole and ClusterRoleBinding have the same fields as these types.
	return []runtime.Object{
		&rbacv1.Role{TypeMeta: typed(version, kind), ObjectMeta: meta, Rules: rules},
		&rbacv1.RoleBinding{
			TypeMeta: typed(version, kind+"Binding"), ObjectMeta: meta,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacGroup, Kind: kind, Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: r.namespace}},
		},
	}
}

// userRoles let those who hold Kubernetes' roles admin, edit and view use the kinds that the operator owns. They name
// each verb, since * would include those with which an operator may guard its own rights, such as approve or use.
func (r *rendering) userRoles() []runtime.Object {
	names := sets.New[string]()
	for _, owned := range r.csv.Spec.CRDs.Owned {
		// Whoever writes Pawl's own kinds acts with Pawl's rights.
		if !strings.HasSuffix(owned.Name, "."+v1alpha1.GroupVersion.Group) {
			names.Insert(owned.Name)
		}
	}
	if names.Len() == 0 {
		return nil
	}
	role := func(verbs []string, into ...string) *rbacv1.ClusterRole {
		made := &rbacv1.ClusterRole{TypeMeta: typed(rbacv1.SchemeGroupVersion.String(), "ClusterRole")}
		made.Name, made.Labels = generatedName(r.Package, into[0]), map[string]string{}
		for _, name := range into {
			made.Labels[rbacGroup+"/aggregate-to-"+name] = "true"
		}
		for _, name := range sets.List(names) {
			plural, group, _ := strings.Cut(name, ".")
			rule := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{plural}, Verbs: verbs}
			made.Rules = append(made.Rules, rule)
		}
		return made
	}
	view := role([]string{"get", "list", "watch"}, "view", "edit", "admin")
	view.Rules = append(view.Rules, rbacv1.PolicyRule{
		APIGroups: []string{crdKind.Group}, Resources: []string{"customresourcedefinitions"},
		ResourceNames: sets.List(names), Verbs: []string{"get"},
	})
	edit := role([]string{"create", "update", "patch", "delete", "deletecollection"}, "edit", "admin")
	return []runtime.Object{view, edit}
}
