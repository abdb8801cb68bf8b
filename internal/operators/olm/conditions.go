package olm

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Condition is the kind in which an operator reports to OLM. One that uses operator-lib does not start without it.
var Condition = schema.GroupVersionKind{Group: "operators.coreos.com", Version: "v2", Kind: "OperatorCondition"}

// ConditionResource is the plural of Condition.
const ConditionResource = "operatorconditions"

// ConditionCRD serves the kind in a cluster that has no OLM. It has OLM's versions, so OLM's own CRD can replace it.
func ConditionCRD() *unstructured.Unstructured {
	var versions []any
	for _, name := range []string{"v1", Condition.Version} {
		open := map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
		versions = append(versions, map[string]any{
			"name": name, "served": true, "storage": name == Condition.Version,
			"schema":       map[string]any{"openAPIV3Schema": open},
			"subresources": map[string]any{"status": map[string]any{}},
		})
	}
	crd := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"group": Condition.Group, "scope": "Namespaced", "versions": versions,
		"names": map[string]any{"kind": Condition.Kind, "plural": ConditionResource},
	}}}
	crd.SetGroupVersionKind(crdKind.WithVersion("v1"))
	crd.SetName(ConditionResource + "." + Condition.Group)
	return crd
}

// HoldsUpgrade reports whether an OperatorCondition, which may be nil, says Upgradeable=False, and why.
// An administrator's override comes before what the operator says.
func HoldsUpgrade(condition *unstructured.Unstructured) (cause string, holds bool) {
	if condition == nil {
		return "", false
	}
	for _, list := range []string{"overrides", "conditions"} {
		entries, _, _ := unstructured.NestedSlice(condition.Object, "spec", list)
		for _, entry := range entries {
			if fields, _ := entry.(map[string]any); fields["type"] == "Upgradeable" {
				reason, _ := fields["reason"].(string)
				message, _ := fields["message"].(string)
				return cmp.Or(message, reason, "it gives no reason"), fields["status"] == "False"
			}
		}
	}
	return "", false
}

// conditionName is the CSV's name if it can be, as under OLM. Some operators read their own version from it.
func (b *Bundle) conditionName() string {
	if len(validation.IsDNS1123Subdomain(b.Name)) == 0 {
		return b.Name
	}
	return generatedName(b.Package, "condition")
}

func (b *Bundle) addConditionName(pod *corev1.PodSpec) {
	variable := []corev1.EnvVar{{Name: "OPERATOR_CONDITION_NAME", Value: b.conditionName()}}
	for i := range pod.Containers {
		pod.Containers[i].Env = merge(pod.Containers[i].Env, variable, sameVariable)
	}
}

// condition returns the operator's OperatorCondition, and its pods' right to write that one object.
func (r *rendering) condition() []runtime.Object {
	accounts := sets.New[string]()
	for _, d := range r.strategy().DeploymentSpecs {
		pod := d.Spec.Template.Spec
		accounts.Insert(cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, defaultAccount))
	}
	condition := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	condition.SetGroupVersionKind(Condition)
	condition.SetNamespace(r.namespace)
	condition.SetName(r.conditionName())
	objects := []runtime.Object{condition}
	for account := range accounts {
		objects = append(objects, r.grant(account, "condition", r.namespace, []rbacv1.PolicyRule{{
			APIGroups: []string{Condition.Group}, Resources: []string{ConditionResource, ConditionResource + "/status"},
			ResourceNames: []string{condition.GetName()}, Verbs: []string{"get", "update", "patch"},
		}})...)
	}
	return objects
}
