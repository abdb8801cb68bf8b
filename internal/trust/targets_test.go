package trust

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

func TestTargetsHoldEveryFormatAsPlainJSON(t *testing.T) {
	f := newFixture(t, one.PEM).withStores("", "")
	f.withMetadata(map[string]string{"team": "a"}, map[string]string{"Example.com/note": "<b>"})
	f.bundle.Spec.Target.Secret = &v1alpha1.BundleTargetObject{Key: "ca.crt"}
	targets, err := Targets("roots", f.build())
	require.NoError(t, err)
	require.Len(t, targets, 2)

	encoded := func(key string) string { return base64.StdEncoding.EncodeToString(f.prototype.Data[key]) }
	assert.Equal(t, map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata": map[string]any{
			"name":        "roots",
			"labels":      map[string]any{"team": "a"},
			"annotations": map[string]any{"Example.com/note": "<b>"},
		},
		"data":       map[string]any{"roots.pem": one.PEM},
		"binaryData": map[string]any{"roots.jks": encoded(keyJKS), "roots.p12": encoded(keyPKCS12)},
	}, targets[0].Object)
	assert.Equal(t, map[string]any{
		"apiVersion": "v1",
		"kind":       "Secret",
		"metadata":   map[string]any{"name": "roots"},
		"type":       "Opaque",
		"data": map[string]any{
			"ca.crt":    encoded(keyPEM),
			"roots.jks": encoded(keyJKS),
			"roots.p12": encoded(keyPKCS12),
		},
	}, targets[1].Object)
}

func TestTargetsHoldNothingEmpty(t *testing.T) {
	f := newFixture(t, one.PEM)
	f.withMetadata(map[string]string{}, map[string]string{})
	targets, err := Targets("roots", f.build())
	require.NoError(t, err)
	require.Len(t, targets, 1)
	assert.Equal(t, map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata":   map[string]any{"name": "roots"},
		"data":       map[string]any{"roots.pem": one.PEM},
	}, targets[0].Object)

	f.bundle.Spec.Target = v1alpha1.BundleTarget{}
	targets, err = Targets("roots", f.build())
	require.NoError(t, err)
	assert.Empty(t, targets)
}

func TestTargetsNeedTheBundlesOwnPrototype(t *testing.T) {
	_, err := Targets("another", newFixture(t, one.PEM).build())
	assert.True(t, step.HasReason(err, "PrototypeDamaged"))
	_, err = Targets("roots", nil)
	assert.True(t, step.HasReason(err, "PrototypeDamaged"))
}
