package trust

import (
	"context"
	"encoding/pem"
	"errors"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/test/certs"
)

// fixture is a Bundle that reads the key ca.crt of the Secret ca, and the cluster around it.
type fixture struct {
	t         require.TestingT
	builder   Builder
	bundle    *v1alpha1.Bundle
	prototype *corev1.Secret
	now       time.Time

	objects       map[object.Ref]*corev1.Secret
	writes, reads int
}

func newFixture(t require.TestingT, content string) *fixture {
	f := &fixture{t: t, now: epoch, objects: map[object.Ref]*corev1.Secret{}}
	f.builder = Builder{Objects: f, Settings: settings.Default()}
	f.bundle = &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Name: "roots", UID: "uid"}, Spec: v1alpha1.BundleSpec{
		Sources: []v1alpha1.BundleSource{{Secret: &v1alpha1.BundleSourceObjects{Name: "ca", Key: "ca.crt"}}},
		Target:  v1alpha1.BundleTarget{ConfigMap: &v1alpha1.BundleTargetObject{Key: "roots.pem"}},
	}}
	f.put(kindSecret, "ca", content)
	return f
}

func (f *fixture) put(kind, name, content string) *corev1.Secret {
	f.writes++
	stored := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: strconv.Itoa(f.writes)},
		Data:       map[string][]byte{"ca.crt": []byte(content)},
	}
	f.objects[object.Ref{Kind: kind, Namespace: f.builder.Settings.TrustNamespace(), Name: name}] = stored
	return stored
}

func (f *fixture) FindSource(
	_ context.Context,
	source replication.Source,
) (found []metav1.PartialObjectMetadata, _ error) {
	for ref, stored := range f.objects {
		picked := ref.Name == source.Name ||
			(source.Selector != nil && source.Selector.Matches(labels.Set(stored.Labels)))
		if picked && ref.Kind == source.Kind.Kind && ref.Namespace == source.Namespace {
			found = append(found, metav1.PartialObjectMetadata{ObjectMeta: stored.ObjectMeta})
		}
	}
	return found, nil
}

func (f *fixture) ReadSource(_ context.Context, ref object.Ref) (*corev1.Secret, error) {
	f.reads++
	return f.objects[ref], nil
}

func (f *fixture) addSource(source v1alpha1.BundleSource) {
	f.bundle.Spec.Sources = append(f.bundle.Spec.Sources, source)
}

func (f *fixture) withStores(password, profile string) *fixture {
	f.bundle.Spec.Target.AdditionalFormats = &v1alpha1.BundleFormats{
		JKS:    &v1alpha1.JKSFormat{Key: "roots.jks", Password: password},
		PKCS12: &v1alpha1.PKCS12Format{Key: "roots.p12", Password: password, Profile: profile},
	}
	return f
}

func (f *fixture) build() *corev1.Secret {
	var err error
	f.prototype, err = f.builder.Build(context.Background(), f.bundle, f.prototype, f.now)
	require.NoError(f.t, err)
	return f.prototype
}

func (f *fixture) refusal() *step.Failure {
	_, err := f.builder.Build(context.Background(), f.bundle, f.prototype, f.now)
	failure, sorted := errors.AsType[*step.Failure](err)
	require.True(f.t, sorted, "want a failure, got %v", err)
	require.Equal(f.t, step.ClassPermanent, failure.Class)
	return failure
}

func (f *fixture) status() (fields map[string]any) {
	require.NoError(f.t, Status(f.bundle.Name, f.prototype, f.now).Into(&fields))
	return fields
}

// requireHolds builds, and reads the result with Go's own PEM decoder.
func (f *fixture) requireHolds(certificates ...certs.Certificate) {
	var want, got [][]byte
	for _, certificate := range certificates {
		want = append(want, certificate.DER)
	}
	for block, rest := pem.Decode(f.build().Data[keyPEM]); block != nil; block, rest = pem.Decode(rest) {
		got = append(got, block.Bytes)
	}
	require.ElementsMatch(f.t, want, got)
}
