package olm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	validating = olmv1.ValidatingAdmissionWebhook
	mutating   = olmv1.MutatingAdmissionWebhook
	conversion = olmv1.ConversionWebhook
)

// vitalGroups have the kinds through which an operator's pods are started, reached and repaired.
var vitalGroups = sets.New("", "apps", "discovery.k8s.io", "networking.k8s.io", "policy",
	rbacGroup, crdKind.Group, schedulingGroup)

// webhook is an entry of a CSV's webhookdefinitions.
type webhook olmv1.WebhookDescription

func (w webhook) port() int32 { return cmp.Or(w.ContainerPort, 443) }

func (w webhook) target() intstr.IntOrString {
	written := cmp.Or(w.TargetPort, &intstr.IntOrString{})
	return cmp.Or(*written, intstr.FromInt32(w.port()))
}

// name has three labels or more, as Kubernetes demands.
func (w webhook) name() string {
	name := strings.TrimSuffix(w.GenerateName, "-")
	if strings.Count(name, ".") >= 2 && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return generatedName("webhook", w.GenerateName) + ".pawl.dev"
}

func (b *Bundle) webhooksOf(deployment string) []webhook {
	isOthers := func(w webhook) bool { return w.DeploymentName != deployment }
	return slices.DeleteFunc(slices.Clone(b.csv.Spec.Webhooks), isOthers)
}

func (r *rendering) dnsNames() []string {
	var names []string
	for _, w := range r.csv.Spec.Webhooks {
		name := r.serviceName(w.DeploymentName) + "." + r.namespace + ".svc"
		names = append(names, name, name+".cluster.local")
	}
	return names
}

func (r *rendering) services() []runtime.Object {
	var objects []runtime.Object
	for _, d := range r.strategy().DeploymentSpecs {
		var ports []corev1.ServicePort
		for _, w := range r.webhooksOf(d.Name) {
			port := corev1.ServicePort{Name: fmt.Sprint("https-", w.port()), Protocol: corev1.ProtocolTCP,
				Port: w.port(), TargetPort: w.target()}
			if !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
		if len(ports) == 0 {
			continue
		}
		selector := d.Spec.Selector.MatchLabels
		if len(d.Spec.Selector.MatchExpressions) > 0 || len(selector) == 0 {
			selector = d.Spec.Template.Labels
		}
		// The package's label is added, since many operators in one namespace select control-plane=controller-manager.
		spec := corev1.ServiceSpec{Selector: r.labelled(selector), Ports: ports}
		meta := r.meta(r.serviceName(d.Name))
		objects = append(objects, &corev1.Service{TypeMeta: typed("v1", "Service"), ObjectMeta: meta, Spec: spec})
	}
	return objects
}

// definitions returns the CRDs, with their conversion webhooks.
func (r *rendering) definitions() []runtime.Object {
	var objects []runtime.Object
	for _, crd := range r.crds {
		crd = crd.DeepCopy()
		for _, w := range r.csv.Spec.Webhooks {
			if w.Type != conversion || !slices.Contains(w.ConversionCRDs, crd.GetName()) {
				continue
			}
			service := map[string]any{"namespace": r.namespace, "name": r.serviceName(w.DeploymentName),
				"port": int64(w.port()), "path": *cmp.Or(w.WebhookPath, new("/"))}
			var versions []any
			for _, version := range w.AdmissionReviewVersions {
				versions = append(versions, version)
			}
			caBundle := base64.StdEncoding.EncodeToString(r.certificate.CABundle)
			client := map[string]any{"service": service, "caBundle": caBundle}
			hook := map[string]any{"conversionReviewVersions": versions, "clientConfig": client}
			crd.Object["spec"].(map[string]any)["conversion"] = map[string]any{"strategy": "Webhook", "webhook": hook}
		}
		objects = append(objects, crd)
	}
	return objects
}

// admission returns one configuration for each type that the bundle has.
func (r *rendering) admission() []runtime.Object {
	var objects []runtime.Object
	for _, webhookType := range []olmv1.WebhookAdmissionType{mutating, validating} {
		kind := strings.TrimSuffix(string(webhookType), "AdmissionWebhook") + "WebhookConfiguration"
		// A validating configuration has the same fields, but for the reinvocation policy.
		configuration := &admissionv1.MutatingWebhookConfiguration{
			TypeMeta:   typed(admissionv1.SchemeGroupVersion.String(), kind),
			ObjectMeta: metav1.ObjectMeta{Name: generatedName(r.Package)},
		}
		for _, w := range r.csv.Spec.Webhooks {
			if w.Type == webhookType {
				configuration.Webhooks = append(configuration.Webhooks, r.admissionWebhook(w))
			}
		}
		if len(configuration.Webhooks) > 0 {
			objects = append(objects, configuration)
		}
	}
	return objects
}

func (r *rendering) admissionWebhook(w webhook) admissionv1.MutatingWebhook {
	service := &admissionv1.ServiceReference{
		Namespace: r.namespace, Name: r.serviceName(w.DeploymentName), Path: w.WebhookPath, Port: new(w.port()),
	}
	made := admissionv1.MutatingWebhook{
		Name: w.name(), Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
		ObjectSelector: w.ObjectSelector, SideEffects: w.SideEffects, TimeoutSeconds: w.TimeoutSeconds,
		AdmissionReviewVersions: w.AdmissionReviewVersions,
		ClientConfig:            admissionv1.WebhookClientConfig{CABundle: r.certificate.CABundle, Service: service},
	}
	if w.Type == mutating {
		made.ReinvocationPolicy = w.ReinvocationPolicy
	}
	if len(r.targets) > 0 {
		made.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: r.targets},
		}}
	}
	for _, rule := range w.Rules {
		if vitalGroups.HasAny(rule.APIGroups...) {
			exemption := admissionv1.MatchCondition{Name: "not-the-operator-itself", Expression: r.notOwnObject()}
			made.MatchConditions = []admissionv1.MatchCondition{exemption}
		}
	}
	return made
}

// notOwnObject exempts the operator's own objects, or a webhook whose pods are down would refuse their replacements.
// The exemption applies only where it takes an administrator to write. Elsewhere, anyone could set the label.
func (r *rendering) notOwnObject() string {
	place := fmt.Sprintf(`(has(request.namespace) && request.namespace != "" ? request.namespace == %q : `+
		`request.resource.group in [%q, %q, %q])`, r.namespace, rbacGroup, crdKind.Group, schedulingGroup)
	labelled := fmt.Sprintf(`o != null && has(o.metadata) && has(o.metadata.labels) && `+
		`%[1]q in o.metadata.labels && o.metadata.labels[%[1]q] == %q`, LabelPackage, r.Package)
	return fmt.Sprintf("!(%s && [object, oldObject].exists(o, %s))", place, labelled)
}

// reservedGroups are the API groups that it takes to remove a broken operator.
var reservedGroups = []string{"*", "pawl.dev", "olm.operatorframework.io", "operators.coreos.com"}

func (b *Bundle) checkWebhooks(source value) error {
	// What two webhooks may not share.
	names, converted, ports := map[string]bool{}, map[string]bool{}, map[string]string{}
	for i, item := range source.items() {
		w := b.csv.Spec.Webhooks[i]
		port, target := fmt.Sprint(w.DeploymentName, " ", w.port()), w.target()
		switch {
		case b.deployment(w.DeploymentName) < 0:
			return item.at("deploymentName").errorf("the bundle has no Deployment %q", w.DeploymentName)
		case len(validation.IsValidPortNum(int(w.port()))) > 0:
			return item.at("containerPort").errorf("it must be between 1 and 65535")
		case cmp.Or(ports[port], target.String()) != target.String():
			return item.at("targetPort").errorf("another webhook of %s leads the port %d to %s",
				w.DeploymentName, w.port(), ports[port])
		case len(w.AdmissionReviewVersions) == 0:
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
	id := string(w.Type) + w.name()
	switch {
	case w.GenerateName == "":
		return source.at("generateName").errorf("it is missing")
	case names[id]:
		return source.at("generateName").errorf("another webhook of this type is named %s", w.GenerateName)
	case w.SideEffects == nil || *w.SideEffects != "None" && *w.SideEffects != "NoneOnDryRun":
		return source.at("sideEffects").errorf("Kubernetes takes only None and NoneOnDryRun")
	}
	names[id] = true
	for i, item := range source.at("rules").items() {
		rule := w.Rules[i]
		for _, group := range rule.APIGroups {
			if slices.Contains(reservedGroups, group) {
				return item.at("apiGroups").errorf("a webhook may not intercept the group %q, "+
					"or it could block its own removal", group)
			}
		}
		coversWebhooks := slices.ContainsFunc(rule.Resources, func(name string) bool {
			return strings.HasPrefix(name, "*") || strings.Contains(strings.ToLower(name), "webhookconfiguration")
		})
		if coversWebhooks && slices.Contains(rule.APIGroups, admissionv1.GroupName) {
			return item.at("resources").errorf("a webhook may not intercept webhook configurations")
		}
	}
	return nil
}

func (b *Bundle) checkConversion(source value, converted map[string]bool) error {
	if !slices.Equal(b.InstallModes, []InstallMode{AllNamespaces}) {
		return source.errorf("a conversion webhook serves the whole cluster, " +
			"so its bundle may support only the install mode AllNamespaces")
	}
	for _, item := range source.at("conversionCRDs").items() {
		name := item.text()
		if !slices.Contains(b.csv.Spec.CRDs.Owned, ownedCRD{name}) {
			return item.errorf("the bundle does not own the CRD %q", name)
		}
		if preserves, _, _ := unstructured.NestedBool(b.crd(name).Object, "spec", "preserveUnknownFields"); preserves {
			return item.errorf("the CRD %s has spec.preserveUnknownFields, "+
				"with which Kubernetes allows no conversion webhook", name)
		}
		if converted[name] {
			return item.errorf("another webhook converts the CRD %s", name)
		}
		converted[name] = true
	}
	return nil
}
