package object_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/seeded"
)

func TestEverySpellingOfARefGivesTheSameID(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(object.Kinds).Draw(t, "kind")
		name := rapid.StringMatching(`[a-z0-9]([a-z0-9-]{0,8}[a-z0-9])?(\.[a-z0-9]{1,3})?`).Draw(t, "name")
		word := rapid.SampledFrom([]string{kind.Name, strings.ToLower(kind.Name), kind.Plural, strings.ToUpper(kind.Plural)}).
			Draw(t, "word")
		word += rapid.SampledFrom([]string{"", ".pawl.dev", ".v1alpha1.pawl.dev"}).Draw(t, "group")

		ref, err := object.ParseRef(word+"/"+name, "team")
		require.NoError(t, err)
		assert.Equal(t, kind.Ref("team", name), ref)
		again, err := object.ParseID(ref.ID())
		require.NoError(t, err)
		assert.Equal(t, ref, again)
		again, err = object.ParseRef(ref.ID(), "another")
		require.NoError(t, err)
		assert.Equal(t, ref, again)
	})
}

func TestParsedRefIsSafeInAQueryOrPath(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		if ref, err := object.ParseRef("cluster/"+rapid.StringOf(rapid.RuneFrom([]rune(`ab./' "\-`))).Draw(t, "name"),
			""); err == nil {
			assert.NotRegexp(t, `['" /\\]|\.\.|^$`, ref.Name)
		}
	})
}

func TestParseRefSaysWhatIsWrong(t *testing.T) {
	for input, says := range map[string]string{
		"c-prod": "write KIND/NAME", "cluster/": "write KIND/NAME", "pod/x": "use one of cluster, tenant", "cluster/C": "lower-case letters",
	} {
		_, err := object.ParseRef(input, "")
		assert.ErrorContains(t, err, says, input)
	}
}

func TestHolds(t *testing.T) {
	const pawl, syn = v1alpha1.AnnotationProtectedDelete, v1alpha1.AnnotationLieutenantProtectedDelete
	for name, c := range map[string]struct {
		annotations                 map[string]string
		deleted, suspend, byDefault bool
		want                        object.Hold
	}{
		"nothing":                             {deleted: true},
		"protection is only for a deletion":   {annotations: map[string]string{pawl: "true"}, byDefault: true},
		"protected":                           {annotations: map[string]string{pawl: "true"}, deleted: true, want: object.Protected},
		"a typo protects":                     {annotations: map[string]string{syn: "flase"}, deleted: true, want: object.Protected},
		"an empty value protects":             {annotations: map[string]string{pawl: ""}, deleted: true, want: object.Protected},
		"either annotation protects":          {annotations: map[string]string{pawl: "false", syn: "true"}, deleted: true, want: object.Protected},
		"by default":                          {deleted: true, byDefault: true, want: object.Protected},
		"either annotation lifts the default": {annotations: map[string]string{syn: "False"}, deleted: true, byDefault: true},
		"suspended":                           {suspend: true, deleted: true, want: object.Suspended},
		"cancelled":                           {annotations: map[string]string{v1alpha1.AnnotationCancelled: "uid/2"}, want: object.Cancelled},
		"an older generation was cancelled":   {annotations: map[string]string{v1alpha1.AnnotationCancelled: "uid/1"}},
		"a copied manifest was cancelled":     {annotations: map[string]string{v1alpha1.AnnotationCancelled: "other/2"}},
	} {
		tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{UID: "uid", Generation: 2, Annotations: c.annotations}}
		tenant.Spec.Suspend = c.suspend
		if c.deleted {
			tenant.DeletionTimestamp = new(metav1.Now())
		}
		hold, _ := object.HoldOn(tenant, object.Tenant.Ref("", "t"), c.byDefault)
		assert.Equal(t, c.want, hold, name)
	}
}

func jsonObject(depth int) *rapid.Generator[map[string]any] {
	values := []*rapid.Generator[any]{rapid.SampledFrom([]any{"x", "y", int64(1), true})}
	if depth > 0 {
		nested := jsonObject(depth - 1).AsAny()
		values = append(values, nested, rapid.SliceOfN(rapid.OneOf(values[0], nested), 0, 2).AsAny())
	}
	return rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.OneOf(values...))
}

func TestOverlayCoversAndKeepsTheRest(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		live, desired := jsonObject(2).Draw(t, "live"), jsonObject(2).Draw(t, "desired")
		before := runtime.DeepCopyJSON(live)
		object.Overlay(live, desired)
		assert.True(t, object.Covers(live, desired))
		assert.Equal(t, object.Covers(before, desired), assert.ObjectsAreEqual(before, live),
			"it changes live only if that is needed")
		for key, value := range before {
			if _, set := desired[key]; !set {
				assert.Equal(t, value, live[key])
			}
		}
	})
	assert.False(t, object.Covers([]any{"get", "delete"}, []any{"get"}), "a longer list is a difference")
}

func TestDigestFollowsContentAndIdentityOnly(t *testing.T) {
	digest := func(uid, label, token string) string {
		return object.Watch(&unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{
				"uid":    uid,
				"labels": map[string]any{"used": label},
			},
			"data": map[string]any{"token": token},
		}}).Digest
	}
	assert.Equal(t, digest("1", "monday", "a"), digest("1", "tuesday", "a"))
	assert.NotEqual(t, digest("1", "monday", "a"), digest("1", "monday", "b"))
	assert.NotEqual(t, digest("1", "monday", "a"), digest("2", "monday", "a"))
}
