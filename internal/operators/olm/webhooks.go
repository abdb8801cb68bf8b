package olm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	validating = "ValidatingAdmissionWebhook"
	mutating   = "MutatingAdmissionWebhook"
	conversion = "ConversionWebhook"
)

// vitalGroups have the kinds through which an operator's pods are started, reached and mended.
var vitalGroups = []string{"", "apps", "discovery.k8s.io", "networking.k8s.io", "policy", rbacGroup, crdKind.Group, schedulingGroup}

// webhook is an entry of a CSV's webhookdefinitions.
type webhook struct {
	Type               string                              `json:"type"`
	GenerateName       string                              `json:"generateName"`
	Deployment         string                              `json:"deploymentName"`
	ContainerPort      int32                               `json:"containerPort"`
	TargetPort         intstr.IntOrString                  `json:"targetPort"`
	Path               *string                             `json:"webhookPath"`
	ReviewVersions     []string                            `json:"admissionReviewVersions"`
	Rules              []admissionv1.RuleWithOperations    `json:"rules"`
	FailurePolicy      *admissionv1.FailurePolicyType      `json:"failurePolicy"`
	MatchPolicy        *admissionv1.MatchPolicyType        `json:"matchPolicy"`
	ObjectSelector     *metav1.LabelSelector               `json:"objectSelector"`
	SideEffects        admissionv1.SideEffectClass         `json:"sideEffects"`
	TimeoutSeconds     *int32                              `json:"timeoutSeconds"`
	ReinvocationPolicy *admissionv1.ReinvocationPolicyType `json:"reinvocationPolicy"`
	ConversionCRDs     []string                            `json:"conversionCRDs"`
}

func (w webhook) port() int32 { return cmp.Or(w.ContainerPort, 443) }

func (w webhook) target() intstr.IntOrString { return cmp.Or(w.TargetPort, intstr.FromInt32(w.port())) }

// name has three labels or more, as Kubernetes demands.
func (w webhook) name() string {
	if name := strings.TrimSuffix(w.GenerateName, "-"); strings.Count(name, ".") >= 2 && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return generatedName("webhook", w.GenerateName) + ".pawl.dev"
}

func (b *Bundle) webhooksOf(deployment string) []webhook {
	return slices.DeleteFunc(slices.Clone(b.csv.Spec.Webhooks), func(w webhook) bool { return w.Deployment != deployment })
}

func (r *rendering) dnsNames() []string {
	var names []string
	for _, w := range r.csv.Spec.Webhooks {
		name := r.serviceName(w.Deployment) + "." + r.namespace + ".svc"
		names = append(names, name, name+".cluster.local")
	}
	return names
}

func (r *rendering) services() []runtime.Object {
	var objects []runtime.Object
	for _, d := range r.csv.Spec.Install.Spec.Deployments {
		var ports []corev1.ServicePort
		for _, w := range r.webhooksOf(d.Name) {
			port := corev1.ServicePort{Name: fmt.Sprint("https-", w.port()), Protocol: corev1.ProtocolTCP, Port: w.port(), TargetPort: w.target()}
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
		// Many operators select control-plane=controller-manager, and may share a namespace.
		objects = append(objects, &corev1.Service{TypeMeta: typed("v1", "Service"), ObjectMeta: r.meta(r.serviceName(d.Name)),
			Spec: corev1.ServiceSpec{Selector: r.labelled(selector), Ports: ports}})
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
			service := map[string]any{"namespace": r.namespace, "name": r.serviceName(w.Deployment), "port": int64(w.port()), "path": *cmp.Or(w.Path, new("/"))}
			var versions []any
			for _, version := range w.ReviewVersions {
				versions = append(versions, version)
			}
			crd.Object["spec"].(map[string]any)["conversion"] = map[string]any{"strategy": "Webhook", "webhook": map[string]any{
				"conversionReviewVersions": versions,
				"clientConfig":             map[string]any{"service": service, "caBundle": base64.StdEncoding.EncodeToString(r.certificate.CABundle)},
			}}
		}
		objects = append(objects, crd)
	}
	return objects
}

// admission returns one configuration for each type that the bundle has.
func (r *rendering) admission() []runtime.Object {
	var objects []runtime.Object
	for webhookType, kind := range map[string]string{mutating: "MutatingWebhookConfiguration", validating: "ValidatingWebhookConfiguration"} {
		// A validating one has the same fields, but for the reinvocation policy.
		configuration := &admissionv1.MutatingWebhookConfiguration{
			TypeMeta: typed(admissionv1.SchemeGroupVersion.String(), kind), ObjectMeta: metav1.ObjectMeta{Name: generatedName(r.Package)},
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
	made := admissionv1.MutatingWebhook{
		Name: w.name(), Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy, ObjectSelector: w.ObjectSelector,
		SideEffects: &w.SideEffects, TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.ReviewVersions,
		ClientConfig: admissionv1.WebhookClientConfig{CABundle: r.certificate.CABundle, Service: &admissionv1.ServiceReference{
			Namespace: r.namespace, Name: r.serviceName(w.Deployment), Path: w.Path, Port: new(w.port()),
		}},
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
		if slices.ContainsFunc(rule.APIGroups, func(group string) bool { return slices.Contains(vitalGroups, group) }) {
			made.MatchConditions = []admissionv1.MatchCondition{{Name: "not-the-operator-itself", Expression: r.notOwnObject()}}
		}
	}
	return made
}

// notOwnObject keeps a webhook whose pods are down from refusing their replacements, or the upgrade that mends them.
// It holds only where it takes an administrator to write, since anyone else could set the label to get past the webhook.
func (r *rendering) notOwnObject() string {
	place := fmt.Sprintf(`(has(request.namespace) && request.namespace != "" ? request.namespace == %q : request.resource.group in [%q, %q, %q])`,
		r.namespace, rbacGroup, crdKind.Group, schedulingGroup)
	labelled := fmt.Sprintf(`o != null && has(o.metadata) && has(o.metadata.labels) && %[1]q in o.metadata.labels && o.metadata.labels[%[1]q] == %q`,
		LabelPackage, r.Package)
	return fmt.Sprintf("!(%s && [object, oldObject].exists(o, %s))", place, labelled)
}
