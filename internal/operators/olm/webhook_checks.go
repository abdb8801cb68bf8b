package olm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// reservedGroups are those with which a broken operator is removed.
var reservedGroups = []string{"*", "pawl.dev", "olm.operatorframework.io", "operators.coreos.com"}

func (b *Bundle) checkWebhooks(source value) error {
	// What two webhooks may not share.
	names, converted, ports := map[string]bool{}, map[string]bool{}, map[string]string{}
	for i, item := range source.items() {
		w := b.csv.Spec.Webhooks[i]
		port, target := fmt.Sprint(w.Deployment, " ", w.port()), w.target()
		switch {
		case b.csv.Spec.Install.Spec.deployment(w.Deployment) < 0:
			return item.at("deploymentName").errorf("the bundle has no Deployment %q", w.Deployment)
		case len(validation.IsValidPortNum(int(w.port()))) > 0:
			return item.at("containerPort").errorf("it must be between 1 and 65535")
		case cmp.Or(ports[port], target.String()) != target.String():
			return item.at("targetPort").errorf("another webhook of %s leads the port %d to %s", w.Deployment, w.port(), ports[port])
		case len(w.ReviewVersions) == 0:
			return item.at("admissionReviewVersions").errorf("it is missing")
		}
		ports[port] = target.String()
		var err error
		switch w.Type {
		case validating, mutating:
			err = w.checkAdmission(item, names)
		case conversion:
			err = b.checkConversion(item, converted)
		default:
			err = item.at("type").errorf("it must be %s, %s or %s", validating, mutating, conversion)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w webhook) checkAdmission(source value, names map[string]bool) error {
	switch {
	case w.GenerateName == "":
		return source.at("generateName").errorf("it is missing")
	case names[w.Type+w.name()]:
		return source.at("generateName").errorf("another webhook of this type is named %s", w.GenerateName)
	case w.SideEffects != admissionv1.SideEffectClassNone && w.SideEffects != admissionv1.SideEffectClassNoneOnDryRun:
		return source.at("sideEffects").errorf("Kubernetes takes only None and NoneOnDryRun")
	}
	names[w.Type+w.name()] = true
	for i, item := range source.at("rules").items() {
		rule := w.Rules[i]
		for _, group := range rule.APIGroups {
			if slices.Contains(reservedGroups, group) {
				return item.at("apiGroups").errorf("a webhook may not intercept the group %q, or it could block its own removal", group)
			}
		}
		if slices.Contains(rule.APIGroups, admissionv1.GroupName) && slices.ContainsFunc(rule.Resources, coversWebhooks) {
			return item.at("resources").errorf("a webhook may not intercept webhook configurations")
		}
	}
	return nil
}

func coversWebhooks(resource string) bool {
	return strings.HasPrefix(resource, "*") || strings.Contains(strings.ToLower(resource), "webhookconfiguration")
}

func (b *Bundle) checkConversion(source value, converted map[string]bool) error {
	if !slices.Equal(b.InstallModes, []InstallMode{AllNamespaces}) {
		return source.errorf("a conversion webhook serves the whole cluster, so its bundle may support only the install mode AllNamespaces")
	}
	for _, item := range source.at("conversionCRDs").items() {
		name := item.text()
		if !slices.Contains(b.csv.Spec.CRDs.Owned, ownedCRD{name}) {
			return item.errorf("the bundle does not own the CRD %q", name)
		}
		if preserves, _, _ := unstructured.NestedBool(b.crd(name).Object, "spec", "preserveUnknownFields"); preserves {
			return item.errorf("the CRD %s has spec.preserveUnknownFields, with which Kubernetes allows no conversion webhook", name)
		}
		if converted[name] {
			return item.errorf("another webhook converts the CRD %s", name)
		}
		converted[name] = true
	}
	return nil
}
