package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "roots")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestDefaultsComeFromAPackageAFileOrTheSystem(t *testing.T) {
	t.Setenv("SSL_CERT_FILE", fileWith(t, two.PEM))
	for name, path := range map[string]string{
		"debian-2030.1": fileWith(t, fmt.Sprintf("\uFEFF {\"name\": \"debian\", \"version\": \"2030.1\", \"bundle\": %q}", two.PEM)),
		"file":          fileWith(t, "# roots\n"+two.PEM),
		"system":        "",
	} {
		f := newFixture(t, one.PEM)
		f.builder.Settings.Trust.DefaultPackage = path
		f.addSource(v1alpha1.BundleSource{UseDefaultCAs: new(false)})
		f.requireHolds(one)
		assert.Nil(t, f.status()["defaultCAVersion"])

		f.bundle.Spec.Sources[1].UseDefaultCAs = new(true)
		f.requireHolds(one, two)
		assert.Equal(t, name+"-"+digest([]byte(two.PEM))[:16], f.status()["defaultCAVersion"])
	}
}

func TestABadPackageIsAnError(t *testing.T) {
	for want, content := range map[string]string{
		"holds no certificate":    "",
		"not a JSON package":      `{"name": `,
		"needs name, version and": `{"name": "debian"}`,
		"block 2":                 one.PEM + two.PEM[:99],
		"larger than 8 MiB":       strings.Repeat("#", maxInput+1),
	} {
		_, err := LoadDefaults(fileWith(t, content))
		assert.ErrorContains(t, err, want)
	}
	_, err := LoadDefaults(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestABadSystemStoreFailsOnlyTheBundlesThatUseIt(t *testing.T) {
	for want, path := range map[string]string{"there is no file at": filepath.Join(t.TempDir(), "missing"), "block 1": fileWith(t, one.KeyPEM)} {
		t.Setenv("SSL_CERT_FILE", path)
		f := newFixture(t, one.PEM)
		defaults, err := LoadDefaults("")
		require.NoError(t, err)
		assert.Empty(t, defaults.Version())
		f.requireHolds(one)

		f.addSource(v1alpha1.BundleSource{UseDefaultCAs: new(true)})
		_, err = f.builder.Build(t.Context(), f.bundle, f.prototype, f.now)
		assert.ErrorContains(t, err, want)
	}
}

func TestEachBuildReadsThePublicRoots(t *testing.T) {
	path := fileWith(t, one.PEM+two.PEM)
	t.Setenv("SSL_CERT_FILE", path)
	for _, packageFile := range []string{"", path} {
		write := func(content string) { require.NoError(t, os.WriteFile(path, []byte(content), 0o600)) }
		write(one.PEM + two.PEM)
		f := newFixture(t, "")
		f.builder.Settings.Trust.DefaultPackage = packageFile
		f.addSource(v1alpha1.BundleSource{UseDefaultCAs: new(true)})
		f.requireHolds(one, two)
		assert.Same(t, f.prototype, f.build(), "the same file builds nothing")

		write(one.PEM[:99])
		_, err := f.builder.Build(t.Context(), f.bundle, f.prototype, f.now)
		var failure *step.Failure
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, []any{step.ClassTransient, "DefaultCAsUnavailable"}, []any{failure.Class, failure.Reason})

		write(one.PEM)
		f.requireHolds(one)
	}
}
