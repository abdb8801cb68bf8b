package olm

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// LabelPackage is on every rendered object, and on the operator's pods.
const LabelPackage = "pawl.dev/operator-package"

// Options say where a bundle is installed.
type Options struct {
	// Namespace is the install namespace. Render does not make it.
	Namespace string
	// WatchNamespaces is empty for all, or for the install namespace if the bundle has OwnNamespace but not AllNamespaces.
	WatchNamespaces []string
	// Certificate is the present data of the Secret that CertificateSecret names, or nil.
	Certificate map[string][]byte
	Now         time.Time
}

// StageName names a stage.
type StageName string

// The stages, in order.
const (
	// StageCertificate is first, so that nothing trusts an authority that has not been stored.
	StageCertificate StageName = "certificate"
	// StageCRDs needs CheckCRDUpgrade before it, and a wait until they are established after it.
	StageCRDs StageName = "crds"
	// StageSupport has the accounts, RBAC, Services and extras.
	StageSupport StageName = "support"
	// StageDeployments needs a wait for the rollout after it.
	StageDeployments StageName = "deployments"
	// StageWebhooks is last, since a webhook with no server refuses requests.
	StageWebhooks StageName = "webhooks"
)

// Stage is objects that are applied together, in order. They are the caller's to change, and may be Secrets.
type Stage struct {
	Name    StageName
	Objects []*unstructured.Unstructured
}

// Plan is all that an installed bundle consists of.
type Plan struct {
	// Stages leaves out the empty ones.
	Stages []Stage
	// RenewAt is when to render again. It is zero without webhooks.
	RenewAt time.Time
}

// Objects returns those of all stages, in order.
func (p *Plan) Objects() []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, stage := range p.Stages {
		all = append(all, stage.Objects...)
	}
	return all
}

// rendering is a bundle with its options settled.
type rendering struct {
	*Bundle
	namespace string
	// targets is empty for all namespaces.
	targets     []string
	certificate Certificate
}

// Render gives the same objects for the same options, unless a certificate is due. Then the new one is in the first stage.
func Render(b *Bundle, o Options) (*Plan, error) {
	targets, err := b.targets(o)
	if err != nil {
		return nil, err
	}
	r := &rendering{Bundle: b, namespace: o.Namespace, targets: targets}
	if names := r.dnsNames(); len(names) > 0 {
		if r.certificate, err = Renew(o.Certificate, names, o.Now); err != nil {
			return nil, err
		}
	}
	plan := &Plan{RenewAt: r.certificate.RenewAt}
	for _, stage := range []struct {
		name    StageName
		objects []runtime.Object
	}{
		{StageCertificate, r.secret()},
		{StageCRDs, r.definitions()},
		{StageSupport, slices.Concat(r.accounts(), r.roles(), r.services(), r.placedExtras())},
		{StageDeployments, r.deployments()},
		{StageWebhooks, r.admission()},
	} {
		objects, err := r.finish(stage.objects)
		if err != nil {
			return nil, err
		}
		if len(objects) > 0 {
			plan.Stages = append(plan.Stages, Stage{stage.name, objects})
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
		tidy(finished[i])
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
		TypeMeta: typed("v1", "Secret"), ObjectMeta: r.meta(CertificateSecret(r.Package)), Type: corev1.SecretTypeTLS, Data: r.certificate.Data,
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
			if fields, _ := subject.(map[string]any); fields["kind"] == "ServiceAccount" && (fields["namespace"] == nil || fields["namespace"] == "") {
				fields["namespace"] = r.namespace
			}
		}
		objects = append(objects, extra)
	}
	return objects
}
