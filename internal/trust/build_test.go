package trust

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/seeded"
)

func everyConfigMap() v1alpha1.BundleSource {
	return v1alpha1.BundleSource{
		ConfigMap: &v1alpha1.BundleSourceObjects{Selector: &metav1.LabelSelector{}, IncludeAllKeys: true},
	}
}

func TestThePrototypeDependsOnlyOnTheSetOfCertificates(t *testing.T) {
	all := []certs.Certificate{one, two, three}
	slices.SortFunc(all, func(a, b certs.Certificate) int { return strings.Compare(digest(a.DER), digest(b.DER)) })
	want := newFixture(t, one.PEM+two.PEM+three.PEM).withStores("secret", "").build().Data
	require.Equal(t, all[0].PEM+all[1].PEM+all[2].PEM, string(want[keyPEM]))

	seeded.Check(t, func(t *rapid.T) {
		f := newFixture(t, "").withStores("secret", "")
		f.addSource(everyConfigMap())
		repeats := rapid.SliceOfN(rapid.SampledFrom(all), 0, 4).Draw(t, "repeats")
		for i, certificate := range rapid.Permutation(slices.Concat(all, repeats)).Draw(t, "order") {
			if rapid.Bool().Draw(t, "inline") {
				f.addSource(v1alpha1.BundleSource{InLine: &certificate.PEM})
			} else {
				f.put(kindConfigMap, fmt.Sprint("ca-", i), string(certificate.DER))
			}
		}
		require.Equal(t, want, f.build().Data)
	})
}

func TestUnchangedInputsAreNotReadAgain(t *testing.T) {
	f := newFixture(t, one.PEM).withStores("secret", "")
	f.addSource(f.bundle.Spec.Sources[0])
	first := f.build()
	require.Equal(t, 1, f.reads)

	f.bundle.Generation++
	f.bundle.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain
	f.bundle.Spec.Target.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	f.now = f.now.AddDate(5, 0, 0)
	assert.Same(t, first, f.build())
	assert.Equal(t, 1, f.reads)

	f.put(kindSecret, "ca", "# touched\n"+one.PEM)
	touched := f.build()
	assert.Equal(t, first.Data, touched.Data)
	assert.Same(t, touched, f.build())
	assert.Equal(t, 2, f.reads)
}

func TestEveryInputChangesThePrototype(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"source":       func(f *fixture) { f.put(kindSecret, "ca", two.PEM) },
		"new match":    func(f *fixture) { f.put(kindConfigMap, "more", two.PEM) },
		"inline":       func(f *fixture) { f.addSource(v1alpha1.BundleSource{InLine: &two.PEM}) },
		"password":     func(f *fixture) { f.withStores("another", "") },
		"profile":      func(f *fixture) { f.withStores("secret", "LegacyDES") },
		"no stores":    func(f *fixture) { f.bundle.Spec.Target.AdditionalFormats = nil },
		"key":          func(f *fixture) { f.bundle.Spec.Target.ConfigMap.Key = "other.pem" },
		"label":        func(f *fixture) { f.withMetadata(map[string]string{"a": "b"}, nil) },
		"setting":      func(f *fixture) { f.builder.Settings.Trust.FilterExpired = true },
		"public roots": func(f *fixture) { f.builder.Settings.Trust.DefaultPackage = fileWith(t, two.PEM) },
	} {
		f := newFixture(t, one.PEM).withStores("secret", "")
		f.addSource(everyConfigMap())
		f.addSource(v1alpha1.BundleSource{UseDefaultCAs: new(true)})
		f.builder.Settings.Trust.DefaultPackage = fileWith(t, three.PEM)
		before := f.build()
		change(f)
		assert.NotEqual(t, before.Data, f.build().Data, name)
	}
}

func (f *fixture) withMetadata(labels, annotations map[string]string) {
	f.bundle.Spec.Target.ConfigMap.Metadata = &v1alpha1.ExtraMetadata{Labels: labels, Annotations: annotations}
}

func TestASelectorSkipsWhatPawlMade(t *testing.T) {
	f := newFixture(t, one.PEM)
	f.addSource(everyConfigMap())
	f.put(kindConfigMap, "roots", two.PEM).Labels = map[string]string{v1alpha1.LabelManaged: "copy"}
	f.requireHolds(one)

	sources, err := Sources(f.bundle, "trust")
	require.NoError(t, err)
	require.Len(t, sources, 2)
	assert.Nil(t, sources[0].Selector)
	assert.Equal(t, "spec.sources[1].configMap", sources[1].Field)
	assert.Equal(t, "!pawl.dev/managed-as", sources[1].Selector.String())
	assert.Empty(t, f.bundle.Spec.Sources[1].ConfigMap.Selector.MatchExpressions, "the spec must stay as it is")
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	secret := func(f *fixture) *v1alpha1.BundleSourceObjects { return f.bundle.Spec.Sources[0].Secret }
	for want, spoil := range map[string]func(*fixture){
		"SourceNotFound: spec.sources[0].secret: Secret pawl-system/gone does not exist": func(f *fixture) { secret(f).Name = "gone" },
		"SourceNotFound: spec.sources[0].secret: Secret pawl-system/ca has no key x":     func(f *fixture) { secret(f).Key = "x" },
		"InvalidSource: spec.sources[0].secret: Secret pawl-system/ca, key ca.crt, block 2: it is a private key": func(f *fixture) {
			f.put(kindSecret, "ca", one.PEM+one.KeyPEM)
		},
		"InvalidSource: spec.sources[1].inLine, block 1": func(f *fixture) { f.addSource(v1alpha1.BundleSource{InLine: new(two.PEM[:99])}) },
		"InvalidSource: spec.sources[0].secret: Secret pawl-system/ca has the type kubernetes.io/tls": func(f *fixture) {
			f.put(kindSecret, "ca", one.PEM).Type, secret(f).Key, secret(f).IncludeAllKeys = corev1.SecretTypeTLS, "", true
		},
		"InvalidSpec: spec.sources[0].secret.selector": func(f *fixture) {
			secret(f).Name, secret(f).Selector = "", &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}
		},
		"InvalidSpec: spec.sources[1].configMap: ConfigMap pawl-system/roots has the kind and name": func(f *fixture) {
			f.addSource(everyConfigMap())
			f.put(kindConfigMap, "roots", two.PEM)
		},
		"is this Bundle's own prototype":                   func(f *fixture) { secret(f).Name = PrototypeName("roots") },
		`labels: the key "a b" is not valid`:               func(f *fixture) { f.withMetadata(map[string]string{"a b": ""}, nil) },
		"labels: the value of a is not valid":              func(f *fixture) { f.withMetadata(map[string]string{"a": "b c"}, nil) },
		`labels: the key "pawl.dev/a" begins with`:         func(f *fixture) { f.withMetadata(map[string]string{"pawl.dev/a": ""}, nil) },
		`annotations: the key "pawl.dev/a" begins with`:    func(f *fixture) { f.withMetadata(nil, map[string]string{"Pawl.dev/a": ""}) },
		"BundleTooLarge: spec.target.configMap.metadata":   func(f *fixture) { f.withMetadata(nil, map[string]string{"a": strings.Repeat("x", maxAnnotations)}) },
		"InvalidSpec: spec.target.additionalFormats.jks":   func(f *fixture) { f.withStores("hunter2\n", "") },
		"InvalidSpec: spec.keepRemovedFor":                 func(f *fixture) { f.bundle.Spec.KeepRemovedFor = "7d" },
		"NoCertificates: the sources hold no certificate:": func(f *fixture) { f.put(kindSecret, "ca", "# none") },
		"the sources hold more than 8 MiB":                 func(f *fixture) { f.put(kindSecret, "ca", strings.Repeat("#", maxInput+1)) },
		"the sources pick more than 1000 objects": func(f *fixture) {
			f.addSource(everyConfigMap())
			for i := range maxObjects {
				f.put(kindConfigMap, fmt.Sprint("ca-", i), "")
			}
		},
	} {
		f := newFixture(t, one.PEM)
		before := f.build().DeepCopy()
		spoil(f)
		failure := f.refusal()
		assert.Contains(t, failure.Reason+": "+failure.Message, want)
		assert.NotContains(t, failure.Message, "hunter2")
		assert.Equal(t, before, f.prototype, want)
	}
}

func TestAllFormatsCountTowardsTheObjectLimit(t *testing.T) {
	var file strings.Builder
	for i := range 25 {
		file.WriteString(certs.CA(strings.Repeat("x", 10_000)+fmt.Sprint(i), epoch).PEM)
	}
	f := newFixture(t, file.String())
	f.build()
	failure := f.withStores("", "").refusal()
	assert.Equal(t, reasonTooLarge, failure.Reason)
	assert.Contains(t, failure.Message, "the 25 certificates")
}

func TestDamageIsNeverCopiedAndAlwaysRepaired(t *testing.T) {
	good := newFixture(t, one.PEM).withStores("secret", "").build()
	seeded.Check(t, func(t *rapid.T) {
		f := newFixture(t, one.PEM).withStores("secret", "")
		f.prototype = good.DeepCopy()
		data, key := f.prototype.Data, rapid.SampledFrom(slices.Sorted(maps.Keys(good.Data))).Draw(t, "key")
		switch rapid.SampledFrom([]string{"flip", "delete", "add"}).Draw(t, "damage") {
		case "flip":
			data[key][rapid.IntRange(0, len(data[key])-1).Draw(t, "at")] ^= 1
		case "delete":
			delete(data, key)
		case "add":
			data[key+".old"] = data[key]
		}
		_, err := Targets("roots", f.prototype)
		require.ErrorContains(t, err, "nothing is copied")
		require.Nil(t, f.status())
		require.Equal(t, good.Data, f.build().Data)
	})
}

func TestOlderDataPutBackIsRebuilt(t *testing.T) {
	f := newFixture(t, one.PEM)
	older := f.build()
	f.put(kindSecret, "ca", two.PEM)
	f.build().Data = older.Data
	f.requireHolds(two)
}
