package olm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// LabelPackage is on every rendered object, and on the operator's pods.
const LabelPackage = "pawl.dev/operator-package"

// Options say where a bundle is installed.
type Options struct {
	// Namespace is the install namespace. Render does not make it.
	Namespace string
	// WatchNamespaces may be empty. That means all namespaces, or the install namespace if the bundle has the mode
	// OwnNamespace but not AllNamespaces.
	WatchNamespaces []string
	// Config changes the pods, and may be nil.
	Config *v1alpha1.OperatorConfig
	// Certificate is the present data of the Secret that CertificateSecret names, or nil.
	Certificate map[string][]byte
	Now         time.Time
}

// Stage holds objects that are applied together, in order. The caller may change them. Some may be Secrets.
type Stage = []*unstructured.Unstructured

// Plan is all that an installed bundle consists of.
type Plan struct {
	// Stages has no empty stage.
	Stages []Stage
	// RenewAt is when to render again. It is zero without webhooks.
	RenewAt time.Time
}

// Objects returns the objects of all stages, in order.
func (p *Plan) Objects() []*unstructured.Unstructured { return slices.Concat(p.Stages...) }

// rendering is a bundle with its options settled.
type rendering struct {
	*Bundle
	namespace string
	// targets is empty for all namespaces.
	targets     []string
	config      *v1alpha1.OperatorConfig
	certificate Certificate
}

// Render gives the same objects for the same options, but for a renewed certificate, which is in the first stage.
func Render(b *Bundle, o Options) (*Plan, error) {
	targets, err := b.targets(o)
	if err != nil {
		return nil, err
	}
	r := &rendering{Bundle: b, namespace: o.Namespace, targets: targets, config: o.Config}
	if names := r.dnsNames(); len(names) > 0 {
		if r.certificate, err = Renew(o.Certificate, names, o.Now); err != nil {
			return nil, err
		}
	}
	plan := &Plan{RenewAt: r.certificate.RenewAt}
	stages := [][]runtime.Object{
		r.secret(),      // It is first, so that nothing trusts an authority that has not been stored.
		r.definitions(), // Their CRDRisks are checked before, and they are awaited until established.
		slices.Concat(r.accounts(), r.roles(), r.userRoles(), r.condition(), r.services(), r.placedExtras()),
		r.deployments(), // They need a wait for the rollout.
		r.admission(),   // It is last, since a webhook with no server refuses requests.
	}
	for _, stage := range stages {
		objects, err := r.finish(stage)
		if err != nil {
			return nil, err
		}
		if len(objects) > 0 {
			plan.Stages = append(plan.Stages, objects)
		}
	}
	return plan, nil
}

func (r *rendering) finish(objects []runtime.Object) ([]*unstructured.Unstructured, error) {
	finished := make([]*unstructured.Unstructured, len(objects))
	for i, obj := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return nil, err
		}
		finished[i] = &unstructured.Unstructured{Object: content}
		normalize(finished[i])
		finished[i].SetLabels(r.labelled(finished[i].GetLabels()))
	}
	slices.SortFunc(finished, inApplyOrder)
	return finished, nil
}

func (r *rendering) labelled(own map[string]string) map[string]string {
	return labels.Merge(own, labels.Set{LabelPackage: r.Package})
}

func (r *rendering) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: r.namespace}
}

func typed(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

func (r *rendering) secret() []runtime.Object {
	if r.certificate.Data == nil {
		return nil
	}
	return []runtime.Object{&corev1.Secret{
		TypeMeta: typed("v1", "Secret"), ObjectMeta: r.meta(CertificateSecret(r.Package)),
		Type: corev1.SecretTypeTLS, Data: r.certificate.Data,
	}}
}

func (r *rendering) placedExtras() []runtime.Object {
	var objects []runtime.Object
	for _, extra := range r.extras {
		extra = extra.DeepCopy()
		if extraKinds[rank(kindOf(extra))].namespaced {
			extra.SetNamespace(r.namespace)
		}
		// An author cannot know the install namespace, and a ClusterRoleBinding is not valid without it.
		subjects, _ := extra.Object["subjects"].([]any)
		for _, subject := range subjects {
			fields, _ := subject.(map[string]any)
			if fields["kind"] == "ServiceAccount" && (fields["namespace"] == nil || fields["namespace"] == "") {
				fields["namespace"] = r.namespace
			}
		}
		objects = append(objects, extra)
	}
	return objects
}

// InstallMode is a choice of namespaces that an operator can watch.
type InstallMode = olmv1.InstallModeType

// The install modes.
const (
	AllNamespaces   = olmv1.InstallModeTypeAllNamespaces
	OwnNamespace    = olmv1.InstallModeTypeOwnNamespace
	SingleNamespace = olmv1.InstallModeTypeSingleNamespace
	MultiNamespace  = olmv1.InstallModeTypeMultiNamespace
)

var modeWords = map[InstallMode]string{
	AllNamespaces:   "all namespaces",
	OwnNamespace:    "its own namespace",
	SingleNamespace: "one other namespace",
	MultiNamespace:  "several namespaces",
}

func (b *Bundle) supports(mode InstallMode) bool { return slices.Contains(b.InstallModes, mode) }

// targets returns the watched namespaces in order. None means all.
func (b *Bundle) targets(o Options) ([]string, error) {
	targets := slices.Compact(slices.Sorted(slices.Values(o.WatchNamespaces)))
	for _, namespace := range append([]string{o.Namespace}, targets...) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not a valid name for a namespace", text.Line(namespace, 100))
		}
	}
	if len(targets) == 0 && !b.supports(AllNamespaces) && b.supports(OwnNamespace) {
		targets = []string{o.Namespace}
	}
	needs := map[InstallMode]bool{
		AllNamespaces:   len(targets) == 0,
		MultiNamespace:  len(targets) > 1,
		SingleNamespace: len(targets) == 1 && targets[0] != o.Namespace,
		OwnNamespace:    slices.Contains(targets, o.Namespace),
	}
	for _, mode := range []InstallMode{AllNamespaces, MultiNamespace, SingleNamespace, OwnNamespace} {
		if !needs[mode] || b.supports(mode) {
			continue
		}
		var offered []string
		for _, supported := range b.InstallModes {
			offered = append(offered, modeWords[supported])
		}
		return nil, fmt.Errorf("%s cannot watch %s, since it lacks the install mode %s. Have it watch %s",
			text.Line(b.Name, 100), modeWords[mode], mode, strings.Join(offered, ", or "))
	}
	return targets, nil
}

const maxName = validation.DNS1035LabelMaxLength

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func slug(s string, limit int) string {
	s = strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(s), "-"), "-")
	return strings.TrimRight(s[:min(len(s), limit)], "-")
}

// generatedName holds no version, so it lasts through upgrades. The hash tells ("a-b", "c") from ("a", "b-c").
func generatedName(pkg string, parts ...string) string {
	parts = append([]string{pkg}, parts...)
	hash := text.Hash(parts...)
	return slug(strings.Join(parts, "-"), maxName-len(hash)-1) + "-" + hash
}

// CertificateSecret returns the name of the Secret with the certificate of a package's webhooks.
func CertificateSecret(pkg string) string { return generatedName(pkg, "webhook-cert") }

// serviceName returns the name that OLM gives, which some operators expect, unless that name is taken or not valid.
func (b *Bundle) serviceName(deployment string) string {
	if usual := deployment + "-service"; len(validation.IsDNS1035Label(usual)) == 0 && !b.hasExtra("Service", usual) {
		return usual
	}
	// A Service's name must begin with a letter, and a package's name need not.
	return generatedName("webhooks", b.Package, deployment)
}
