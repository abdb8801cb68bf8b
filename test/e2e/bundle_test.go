package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"software.sslmate.com/src/go-pkcs12"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/trust"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/stack"
)

func root(name string) certs.Certificate { return certs.CA(name, time.Now().AddDate(1, 0, 0)) }

// source creates or replaces the Secret TENANT-ca in the system namespace.
func (e estate) source(content string) {
	e.Helper()
	s := secret(e.NS("ca"))
	exists := e.Exists(s)
	s.Data = map[string][]byte{"ca.crt": []byte(content)}
	if exists {
		require.NoError(e, env.kube.Update(e.Ctx, s))
	} else {
		e.Create(s)
	}
}

const fromSource = `{secret: {name: TENANT-ca, key: ca.crt}}`

func (e estate) awaitTrusted(b *v1alpha1.Bundle, want ...certs.Certificate) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) {
		requireReason(t, e.scene, b, "Succeeded")
		copied := e.Data(0, b.Name)["ca.pem"]
		require.Equal(t, []int{len(want), len(want)}, []int{strings.Count(copied, "BEGIN"), int(b.Status.Certificates)})
		for _, certificate := range want {
			require.Contains(t, copied, certificate.PEM)
		}
	})
}

func TestBundleIsBuiltOnceAndNeverRewritten(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Numbered(0, 3)
	ca := root("root")
	e.source(ca.PEM)
	const five = `{a: "1", b: "2", c: "3", d: "4", e: "5"}`
	b := e.bundle(
		`{sources: [` + fromSource + `], target: {configMap: {key: ca.pem, metadata: {labels: ` + five + `, annotations: ` + five + `}},
  additionalFormats: {jks: {key: ca.jks}, pkcs12: {key: ca.p12, password: first-store-phrase, profile: Modern2023}}}}`,
	)
	e.awaitCounts(b, 3, 3)
	assert.Regexp(t, b.Name+` +1 +\d{4}-\S+ +3 +True`, e.must("kubectl", "get", "bundle", b.Name))
	prototype := secret(trust.PrototypeName(b.Name))
	require.True(t, e.Exists(prototype))
	built := prototype.ResourceVersion

	writes := e.writesDuring(func() {
		for range 20 {
			e.must("pawl", "replay", "bundle/"+b.Name)
		}
		e.restartPawl(stack.PawlProcess{})
		e.Delete(&corev1.ConfigMap{ObjectMeta: e.In(1, b.Name)})
		e.awaitThere(&corev1.ConfigMap{ObjectMeta: e.In(1, b.Name)})
		e.must("pawl", "replay", "bundle/"+b.Name)
	})
	assert.Equal(t, []stack.Write{{Verb: "patch", Resource: "configmaps", Namespace: e.NS(1), Name: b.Name}}, writes)
	e.Namespace(3)
	e.awaitCounts(b, 4, 4)
	all := e.configMapsOf(b)
	require.Len(t, all[0].BinaryData, 2)
	for _, other := range all {
		assert.Equal(t, []any{all[0].Data, all[0].BinaryData, "5"},
			[]any{other.Data, other.BinaryData, other.Labels["e"]})
	}
	require.True(t, e.Exists(prototype))
	assert.Equal(t, built, prototype.ResourceVersion)

	t.Log("a password, a profile and a label each cost one write per copy")
	for _, change := range []string{
		`{additionalFormats: {pkcs12: {password: second-store-phrase}}}`, `{additionalFormats: {pkcs12: {profile: LegacyDES}}}`, `{configMap: {metadata: {labels: {e: null}}}}`,
	} {
		assert.Len(t, e.writesDuring(func() {
			e.Set(b, "target: "+change)
			e.awaitReady(b)
		}), 4, change)
	}
	latest := e.configMapsOf(b)[0]
	assert.NotContains(t, latest.Labels, "e")
	_, err := pkcs12.DecodeTrustStore(latest.BinaryData["ca.p12"], "first-store-phrase")
	assert.ErrorIs(t, err, pkcs12.ErrIncorrectPassword)
	stored, err := pkcs12.DecodeTrustStore(latest.BinaryData["ca.p12"], "second-store-phrase")
	require.NoError(t, err)
	assert.Equal(t, ca.DER, stored[0].Raw)
	env.secrets.Add("first-store-phrase", "second-store-phrase")

	t.Log("a damaged prototype is built again, and never copied")
	assert.Empty(t, e.writesDuring(func() {
		require.True(t, e.Exists(prototype))
		intact := prototype.DeepCopy().Data
		e.Patch(prototype, `{"stringData": {"bundle.pem": %q}}`, root("intruder").PEM)
		e.eventually(func(t *assert.CollectT) {
			require.True(t, e.Exists(prototype))
			require.Equal(t, intact, prototype.Data)
		})
		e.must("pawl", "replay", "bundle/"+b.Name)
	}))

	t.Log("the target moves to a Secret, and goes with the Bundle")
	e.Set(b, `target: {configMap: null, secret: {key: ca.crt}}`)
	e.awaitCounts(b, 4, 4)
	moved := &corev1.Secret{ObjectMeta: e.In(0, b.Name)}
	require.True(t, e.Exists(moved))
	assert.Equal(t, ca.PEM, string(moved.Data["ca.crt"]))
	assert.Empty(t, e.configMapsOf(b))
	e.deleteAndWait(b)
	assert.False(t, e.Exists(moved) || e.Exists(prototype))
}

func TestOddPEMLosesNothingOrStalls(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace(0)
	good, one, two := root("good"), root("one"), root("two")
	e.source("\uFEFF" + strings.ReplaceAll(one.PEM, "\n", "\r\n"))
	b := e.bundle(fmt.Sprintf(
		`{filterExpiredCertificates: true, sources: [{inLine: %q}, %s], target: {configMap: {key: ca.pem}}}`,
		good.PEM, fromSource))
	e.awaitTrusted(b, good, one)
	e.source(string(two.DER))
	e.awaitTrusted(b, good, two)
	e.source(strings.TrimSpace(one.PEM) + two.PEM)
	e.awaitTrusted(b, good, one, two)

	keyLine := strings.Split(two.KeyPEM, "\n")[2]
	env.secrets.Add(keyLine)
	assert.Empty(t, e.writesDuring(func() {
		for block, content := range []string{one.PEM[:200], one.PEM + strings.Replace(two.PEM, "MII", "M!I", 1), one.PEM + two.PEM + two.KeyPEM} {
			e.source(content)
			message := e.awaitMessage(b, "InvalidSource", fmt.Sprintf("block %d", block+1))
			assert.Contains(t, message, "Secret pawl-system/"+e.NS("ca"))
			assert.Contains(t, message, "ca.crt")
			assert.NotContains(t, message, keyLine)
		}
		var huge strings.Builder
		for huge.Len() < 600_000 {
			huge.WriteString(root(strings.Repeat("n", 1000)).PEM)
		}
		// The formats come first, since without them the new source would fit.
		e.Set(b, `target: {additionalFormats: {jks: {key: ca.jks}, pkcs12: {key: ca.p12}}}`)
		e.await(b, "InvalidSource")
		e.source(huge.String())
		e.await(b, "BundleTooLarge")
	}))
	assert.EqualValues(t, 3, b.Status.Certificates)

	e.source(certs.CA("expired", time.Now().Add(-time.Hour)).PEM)
	e.awaitTrusted(b, good)
	assert.EqualValues(t, 1, b.Status.ExpiredCertificates)
	assert.Contains(t,
		e.kubectl("", "patch", "bundle", b.Name, "--type=merge",
			`-p={"spec": {"target": {"configMap": {"key": "ca.jks"}}}}`).stderr,
		"jks needs a key of its own")

	e.Set(b, `deletionPolicy: Retain`)
	e.deleteAndWait(b)
	assert.Len(t, e.configMapsOf(b), 1)
}

func TestRotatedAndExpiredCertificatesGoOnTime(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Namespace(0)
	first, second, third := root("first"), root("second"), root("third")
	e.source(first.PEM)
	b := e.bundle(
		`{keepRemovedFor: 1h, filterExpiredCertificates: true, sources: [` + fromSource + `], target: {configMap: {key: ca.pem}}}`,
	)
	e.awaitTrusted(b, first)
	e.source(second.PEM)
	e.awaitTrusted(b, first, second)
	removed := b.Status.NextChange.Add(-time.Hour)
	e.restartPawl(stack.PawlProcess{})
	e.must("pawl", "replay", "bundle/"+b.Name)
	e.awaitTrusted(b, first, second)

	// The clock cannot be moved, so the end of the period is moved close to it.
	e.Set(b, fmt.Sprintf(`keepRemovedFor: %ds`, int(time.Since(removed).Seconds())+4))
	e.awaitTrusted(b, second)
	assert.Contains(t, e.must("pawl", "runs", "bundle/"+b.Name), "a certificate is due to be dropped")

	e.Set(b, `keepRemovedFor: null`)
	brief := certs.CA("brief", time.Now().Add(4*time.Second))
	e.source(third.PEM + brief.PEM)
	e.awaitTrusted(b, third, brief)
	e.awaitTrusted(b, third)
	assert.WithinDuration(t, b.Status.EarliestExpiry.Time, b.Status.NextChange.Time, time.Second)
}

func TestBundleReadsSelectorsAndDefaultCAsWhereTheSettingsSay(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Namespace(0)
	public, private := root("public"), root("private")
	file := filepath.Join(t.TempDir(), "package.json")
	require.NoError(t,
		os.WriteFile(file, fmt.Appendf(nil, `{"name": "roots", "version": "7", "bundle": %q}`, public.PEM), 0o600))
	sources := e.Namespace("sources", v1alpha1.LabelTenant, "")
	e.restartPawl(stack.PawlProcess{
		Args: []string{
			"--trust-namespace=" + sources.Name,
			"--default-package-location=" + file,
			"--filter-non-ca-certs",
		},
	})
	b := e.bundle(
		`{sources: [{useDefaultCAs: true}, {configMap: {selector: {matchLabels: {trust: "yes"}}, includeAllKeys: true}}], target: {configMap: {key: ca.pem}}}`,
	)
	e.awaitTrusted(b, public)
	assert.Regexp(t, `^roots-7-`, b.Status.DefaultCAVersion)

	picked := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: sources.Name,
			Name:      "picked",
			Labels:    map[string]string{"trust": "yes"},
		},
		Data: map[string]string{
			"leaf": certs.Leaf("leaf", time.Now().Add(time.Hour)).PEM,
		},
		BinaryData: map[string][]byte{"root": private.DER},
	}
	e.Create(picked)
	e.awaitTrusted(b, public, private)
	e.Patch(picked, `{"metadata": {"labels": null}}`)
	e.awaitTrusted(b, public)

	t.Log("a new file takes effect with no restart and no replay")
	next := root("next")
	require.NoError(t, os.WriteFile(file, []byte(next.PEM), 0o600))
	e.awaitTrusted(b, next)
}
