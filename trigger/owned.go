package trigger

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
)

// digest is what is kept of an object that Pawl has made.
type digest struct {
	content, state string
	// expires is when the certificate in a Secret expires, in Unix seconds.
	expires int64
}

// watchOwned adds an informer for each kind in Kind.Owns. An optional one starts when a status first lists its kind.
func (t *Trigger) watchOwned() {
	declared := []kind.Resource{kind.Secrets.InSystemNamespace(), kind.ConfigMaps.InSystemNamespace()}
	for _, k := range t.kinds {
		declared = append(declared, k.Owns...)
	}
	for resource, namespace := range t.scopesOf(declared) {
		t.owned[resource.Kind] = resource
		if !resource.Optional {
			t.Informers.Ensure(t.ownedWatch(resource, namespace))
		}
	}
}

func ownedID(of, namespace string) string { return "owned " + of + " in " + namespace }

func (t *Trigger) ownedWatch(resource kind.Resource, namespace string) Watch {
	return Watch{
		ID: ownedID(resource.Kind, namespace), Resource: resource.GroupVersionResource, Namespace: namespace,
		Selector: ManagedAs(object.ManagedAsObject), Whole: true,
		Reduce: func(obj metav1.Object) metav1.Object {
			raw := obj.(*unstructured.Unstructured)
			watched := object.Watch(raw)
			kept := Reduced(raw, digest{content: watched.Digest, state: watched.State, expires: expiryOf(raw)})
			kept.lastWrite = managersOf(raw).lastWrite()
			return kept
		},
		Changed: func(before, after metav1.Object, _ bool) {
			obj := Latest(before, after)
			ref := object.Ref{Kind: resource.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
			if before != nil {
				t.noteInput(ref, before, after)
			}
			t.enqueueDependants(ref)
		},
	}
}

// ManagedAs returns the selector for a value of v1alpha1.LabelManaged.
func ManagedAs(value string) string { return v1alpha1.LabelManaged + "=" + value }

// digestOf returns the zero value if the caches have no such object.
func (t *Trigger) digestOf(ref object.Ref) digest {
	informer := cmp.Or(t.Informers.Get(ownedID(ref.Kind, "")), t.Informers.Get(ownedID(ref.Kind, ref.Namespace)))
	if obj, ok := informer.Find(ref).(*Object); ok {
		return obj.Data.(digest)
	}
	return digest{}
}

// CertificateExpiry returns when the certificate in a Secret that Pawl has made expires, in Unix seconds, or 0.
func (t *Trigger) CertificateExpiry(secret object.Ref) int64 { return t.digestOf(secret).expires }

func expiryOf(obj *unstructured.Unstructured) int64 {
	encoded, _, _ := unstructured.NestedString(obj.Object, "data", corev1.TLSCertKey)
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // What is not a certificate has no block.
	if block, _ := pem.Decode(decoded); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate.NotAfter.Unix()
		}
	}
	return 0
}

// watchedEntries returns what the object's last pass made or waited for. Extensions follow the entries with a version.
func (r *Request) watchedEntries() []v1alpha1.WatchedObject {
	all := slices.Concat(r.Ref.StatusOf(r.Object).Watched, r.Inputs.Watched)
	return slices.DeleteFunc(all, func(watched v1alpha1.WatchedObject) bool { return watched.Version != "" })
}

func (t *Trigger) dependOnOwned(r *Request) {
	for _, watched := range r.watchedEntries() {
		r.View.DependOn(object.WatchedRef(watched))
		if resource := t.owned[watched.Kind]; resource.Optional {
			r.Watch(t.ownedWatch(resource, ""))
		}
	}
}

// ownedDrift returns a need if something that Pawl made is not as the last pass saw it.
// That is also how a run that waits for an object learns that the object is ready.
func (t *Trigger) ownedDrift(ctx context.Context, r *Request) (Need, error) {
	for _, watched := range r.watchedEntries() {
		if n, err := t.driftOf(ctx, watched); n != (Need{}) || err != nil {
			return n, err
		}
	}
	return Need{}, nil
}

func (t *Trigger) driftOf(ctx context.Context, watched v1alpha1.WatchedObject) (Need, error) {
	ref := object.WatchedRef(watched)
	resource, isWatched := t.owned[ref.Kind]
	if cached := t.digestOf(ref); !isWatched || cached.content == watched.Digest && cached.state == watched.State {
		return Need{}, nil
	}
	// The cache of this kind may just be behind the cache that has the status.
	objects := t.Informers.Dynamic.Resource(resource.GroupVersionResource).Namespace(ref.Namespace)
	live, err := objects.Get(ctx, ref.Name, metav1.GetOptions{})
	drift := Need{Cause: ref.ID() + watched.Digest, Drift: !resource.Ephemeral}
	if apierrors.IsNotFound(err) && watched.Digest != "" {
		drift.Reason, drift.Damage = ref.String()+" was deleted", Damage{Object: ref, Deleted: true}
		return drift, nil
	}
	if err != nil {
		return Need{}, client.IgnoreNotFound(err)
	}
	switch now := object.Watch(live); {
	case now.Digest != watched.Digest || live.GetLabels()[v1alpha1.LabelManaged] != object.ManagedAsObject:
		drift.Reason = ref.String() + " changed"
		drift.Damage = Damage{Object: ref, Wanted: watched.Digest, Writer: object.OtherWriter(live)}
		return drift, nil
	case now.State != watched.State:
		return Need{Reason: ref.String() + " " + now.State, Cause: ref.ID() + watched.State + now.State}, nil
	}
	return Need{}, nil
}
