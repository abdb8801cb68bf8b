package e2e

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/test/fakes/rukpak"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/registry"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/test/upstream"
)

func (s *scene) annotatedNamespace(stem, annotation, value string) *corev1.Namespace {
	ns := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: s.Uniq(stem), Annotations: map[string]string{annotation: value}},
	}
	s.Create(ns)
	return ns
}

// reasonsOf returns why the latest runs of some Operators were woken.
func (s *scene) reasonsOf(operators ...string) (reasons []string) {
	for _, name := range operators {
		reasons = append(reasons, s.signalsTo("operator/"+name)...)
	}
	return reasons
}

func TestDependencyIsSharedAndGoesWithItsLastUser(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	base, left, right := s.Uniq("base"), s.Uniq("left"), s.Uniq("right")
	s.stock(offer{pkg: base, version: "1.0.0"},
		offer{pkg: left, version: "1.0.0", needs: map[string]string{base: ">=1.0.0"}},
		offer{pkg: right, version: "1.0.0", needsAPI: base})
	ns := s.annotatedNamespace("shared", kubelet.Hold, base)
	a, b := s.request(
		left,
		`installNamespace: %s`,
		ns.Name,
	), s.request(right, `{installNamespace: %s, crdDeletionPolicy: Delete}`, ns.Name)

	// One of the two installs the dependency, and neither goes on before it is ready.
	s.eventually(func(t *assert.CollectT) {
		require.True(t, s.Exists(a) && s.Exists(b))
		both := conditionOf(a, "Installed") + conditionOf(b, "Installed")
		require.Contains(t, both, "False Installing: "+base+": the pod of Deployment "+base+" is starting")
		require.Contains(t, both, "looks after it, and is not done")
	})
	assert.Equal(t, "True Success: Selected "+left+" 1.0.0, "+base+" 1.0.0.", conditionOf(a, "Resolved"))
	assert.Empty(t, s.objectsOf(left, right))
	s.Patch(ns, `{"metadata": {"annotations": null}}`)
	s.awaitVersion(a, "1.0.0")
	s.awaitVersion(b, "1.0.0")
	assert.Contains(t, s.reasonsOf(left, right), "the package "+base+" moved on")
	assert.Regexp(t, `(?s)Install `+base+`.*Install `+left+`.*Report the status`,
		s.must("pawl", "describe", "operator/"+left))
	assert.Equal(t, []v1alpha1.SelectedBundle{
		{
			Catalog:          s.Uniq("stock"),
			Package:          base,
			Version:          "1.0.0",
			Image:            s.registry.Host() + "/" + base + ":v1.0.0",
			InstalledVersion: "1.0.0",
			Namespace:        ns.Name,
		},
		{
			Catalog:          s.Uniq("stock"),
			Package:          left,
			Version:          "1.0.0",
			Image:            s.registry.Host() + "/" + left + ":v1.0.0",
			InstalledVersion: "1.0.0",
			Namespace:        ns.Name,
			DependsOn:        []string{base},
		},
	}, a.Status.Bundles)
	assert.Regexp(t, left+` +`+left+` +1.0.0 +1.0.0 +True +Succeeded`, s.must("kubectl", "get", "operators"))
	writes := slices.DeleteFunc(s.writesByPawl(""),
		func(w stack.Write) bool { return w.Resource != "deployments" || w.Name != base })
	assert.Len(t, writes, 1, "it was installed once")

	// Now it is requested too. Each user that leaves takes only its own, and whoever is left repairs it.
	installed := s.objectsOf(base)
	own, elsewhere := s.request(
		base,
		`{}`,
	), s.request(s.Uniq("twin"), `{packageName: %s, watchNamespaces: [default]}`, base)
	s.awaitVersion(own, "1.0.0")
	assert.Contains(t, s.await(elsewhere, "ResolutionFailed"), "Operator "+base+" installs the package "+base+" too")
	s.deleteAndWait(elsewhere)
	s.deleteAndWait(a)
	s.deleteAndWait(own)
	s.requireOnlyCRDsLeft(1, left)
	assert.Equal(t, installed, s.objectsOf(base))
	s.Delete(deploymentOf(base, ns.Name))
	s.eventually(func(t *assert.CollectT) { require.True(t, s.Exists(deploymentOf(base, ns.Name))) })
	s.awaitVersion(b, "1.0.0")

	// The operator stays until the objects of its kind have gone. The dependency's CRD stays, as its other users wished.
	thing := operators.Entry{
		APIVersion: right + ".example.com/v1",
		Kind:       "Thing",
		Namespace:  ns.Name,
		Name:       "a",
	}.Object()
	thing.SetFinalizers([]string{"example.com/clean-up"})
	s.Create(thing)
	s.Delete(b)
	s.awaitMessage(b, "WaitingForDeletion", "set spec.crdDeletionPolicy to Retain")
	assert.True(t, s.Exists(deploymentOf(right, ns.Name)))
	s.Patch(thing, `{"metadata": {"finalizers": null}}`)
	s.awaitGone(b)
	s.requireOnlyCRDsLeft(0, right)
	s.requireOnlyCRDsLeft(1, base)
}

func TestUpgradesPruneAndRefuseWhatIsUnsafe(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	app, old, lib := s.Uniq("app"), s.Uniq("old"), s.Uniq("lib")
	offers := []offer{
		{pkg: old, version: "1.0.0"},
		{pkg: lib, version: "1.0.0"},
		{pkg: app, version: "1.0.0", extra: "dropped", needs: map[string]string{old: ">=1.0.0"}},
		{pkg: app, version: "1.1.0", replaces: "1.0.0"},
		{
			pkg:        app,
			version:    "2.0.0",
			replaces:   "1.1.0",
			field:      "weight",
			needs:      map[string]string{lib: ">=1.0.0"},
			deprecated: "Use another.",
		},
	}
	s.stock(offers...)
	home, watched := app+"-system", s.annotatedNamespace("watched", "a", "b").Name
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home}})
	strangers := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "dropped"}}
	s.Create(strangers)
	o := s.request(app, `{version: 1.0.0, watchNamespaces: [%s]}`, watched)
	assert.Contains(t, s.await(o, "Conflict"), "ConfigMap "+home+"/dropped exists and is not ours")
	assert.Empty(t, s.objectsOf(app, old))
	s.Delete(strangers)
	s.must("pawl", "replay", "operator/"+app)
	s.awaitVersion(o, "1.0.0")
	assert.Equal(t, "True Deprecated: The package "+app+" is deprecated: Use another", conditionOf(o, "Deprecated"))
	assert.NotEmpty(t, s.must("kubectl", "get", "rolebindings", "-n", watched, "-o=name"))

	s.Patch(o, `{"spec": {"version": "1.x", "watchNamespaces": null}}`)
	s.awaitVersion(o, "1.1.0")
	assert.False(t, s.Exists(strangers))
	assert.Empty(t, s.must("kubectl", "get", "rolebindings", "-n", watched, "-o=name"))
	s.requireOnlyCRDsLeft(1, old)

	s.storeThing(app, home)
	before := s.objectsOf(app, lib)
	s.Patch(o, `{"spec": {"version": null}}`)
	assert.Regexp(
		t,
		`Pull and check `+app+` 2.0.0: it could lose what is stored under CustomResourceDefinition things.*Thing `+home+`/stored.*size`,
		s.await(o, "UnsafeCRDUpgrade"),
	)
	assert.Contains(t, conditionOf(o, "Installed"), "False InstallationFailed")
	assert.Equal(t, []string{"2.0.0", "1.1.0"}, []string{o.Status.ResolvedVersion, o.Status.InstalledVersion})
	assert.Equal(t, before, s.objectsOf(app, lib), "not even its new dependency is installed")

	// The old version is still looked after, with no registry.
	s.registry.Fail(503, 0)
	args := func() string {
		return s.must("kubectl", "get", "deploy", app, "-n", home,
			"-o=jsonpath={.spec.template.spec.containers[*].args[*]}")
	}
	s.must("kubectl", "patch", "deploy", app, "-n", home, "-p",
		`{"spec": {"template": {"spec": {"containers": [{"name": "`+app+`", "args": ["edited"]}]}}}}`)
	s.eventually(func(t *assert.CollectT) { require.Equal(t, "v1.1.0", args()) })
	s.registry.Fail(0, 0)

	s.Patch(o, `{"spec": {"crdUpgradeSafety": "None"}}`)
	s.awaitVersion(o, "2.0.0")
	assert.JSONEq(t, `{"weight":{"type":"string"}}`,
		s.must("kubectl", "get", "crd", crdOf(app).GetName(),
			"-o=jsonpath={.spec.versions[0].schema.openAPIV3Schema.properties}"))
	s.Patch(o, `{"spec": {"version": "1.1.0"}}`)
	s.await(o, "ResolutionFailed")
	assert.Contains(t, conditionOf(o, "Installed"), "True Success: Installed "+app+" 2.0.0")
	s.Patch(o, `{"spec": {"upgradeConstraintPolicy": "Ignore"}}`)
	s.awaitVersion(o, "1.1.0")
	assert.Equal(t, 1,
		strings.Count(s.must("kubectl", "get", "secrets", "-n", namespace, "-o=name"), "package."+app+"."),
		"only this bundle is stored")
}

func TestDependencyDoesNotMoveUnderAnOperatorThatCannotFollow(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	lib, app := s.Uniq("lib"), s.Uniq("app")
	offers := []offer{
		{pkg: lib, version: "1.0.0"},
		{pkg: app, version: "1.0.0", needs: map[string]string{lib: "<2.0.0"}},
	}
	s.stock(offers...)
	dependant, own := s.request(app, `{}`), s.request(lib, `{}`)
	s.awaitVersion(dependant, "1.0.0")
	s.awaitVersion(own, "1.0.0")
	s.storeThing(app, app+"-system")
	before := s.objectsOf(lib, app)

	// An Operator that is suspended holds on to its version, and so to its dependency's.
	s.Patch(dependant, `{"spec": {"suspend": true}}`)
	s.await(dependant, "Suspended")
	offers = append(offers, offer{pkg: lib, version: "2.0.0", replaces: "1.0.0"},
		offer{pkg: app, version: "2.0.0", replaces: "1.0.0", field: "weight", needs: map[string]string{lib: ">=2.0.0"}})
	s.stock(offers...)
	s.eventually(func(t *assert.CollectT) {
		requireReason(t, s.scene, own, "Succeeded")
		require.Contains(t, own.Status.Bundles[0].Note, app)
	})

	s.Patch(dependant, `{"spec": {"suspend": false}}`)
	s.await(dependant, "UnsafeCRDUpgrade")
	s.awaitMessage(own, "DependantCannotFollow",
		"the installed "+app+" 1.0.0 does not work with it, and cannot be upgraded (UnsafeCRDUpgrade)")
	assert.Equal(t, before, s.objectsOf(lib, app))
	s.Patch(dependant, `{"spec": {"crdUpgradeSafety": "None"}}`)
	s.awaitVersion(dependant, "2.0.0")
	s.awaitVersion(own, "2.0.0")

	// That leave does not count for a dependency whose own Operator has not given it.
	s.storeThing(lib, lib+"-system")
	before = s.objectsOf(lib)
	s.stock(append(offers, offer{pkg: lib, version: "3.0.0", replaces: "2.0.0", field: "weight"})...)
	s.awaitMessage(dependant, "UnsafeCRDUpgrade", "set spec.crdUpgradeSafety to None on Operator "+lib)
	assert.Equal(t, before, s.objectsOf(lib))
	s.Patch(own, `{"spec": {"crdUpgradeSafety": "None"}}`)
	s.awaitVersion(own, "3.0.0")
	s.awaitVersion(dependant, "2.0.0")
}

func TestWebhooksGetCertificatesAndGoWithTheirOperator(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	pkg := s.Uniq("hooked")
	s.stock(offer{pkg: pkg, version: "1.0.0", webhooks: true})
	ns := s.annotatedNamespace("hooked", kubelet.Hold, pkg)
	o := s.request(pkg, `installNamespace: %s`, ns.Name)
	s.awaitMessage(o, "WaitingForReadiness", "is starting")
	assert.NotContains(t, strings.Join(s.objectsOf(pkg), ""), "WebhookConfiguration", "nothing would answer it yet")
	s.Patch(ns, `{"metadata": {"annotations": null}}`)
	s.awaitVersion(o, "1.0.0")

	served := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: olm.CertificateSecret(pkg)}}
	trusted := func(t require.TestingT) *x509.Certificate {
		require.True(t, s.Exists(served))
		block, _ := pem.Decode(served.Data[corev1.TLSCertKey])
		leaf, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		bundles := strings.Fields(
			s.must("kubectl", "get", "validatingwebhookconfigurations,crd", "--selector="+olm.LabelPackage+"="+pkg,
				"-o=jsonpath={..caBundle}"))
		require.Len(t, bundles, 2)
		for _, encoded := range bundles {
			roots, pool := []byte(nil), x509.NewCertPool()
			roots, err = base64.StdEncoding.AppendDecode(roots, []byte(encoded))
			require.True(t, err == nil && pool.AppendCertsFromPEM(roots))
			_, err = leaf.Verify(x509.VerifyOptions{Roots: pool})
			require.NoError(t, err)
		}
		return leaf
	}
	names := trusted(t).DNSNames
	env.secrets.Add(string(served.Data[corev1.TLSPrivateKeyKey]))

	// One that was issued long ago, and is due in a moment.
	now := time.Now()
	fresh, err := olm.Renew(nil, names, now)
	require.NoError(t, err)
	aged, err := olm.Renew(nil, names, now.Add(4*time.Second-fresh.RenewAt.Sub(now)))
	require.NoError(t, err)
	served.Data = aged.Data
	require.NoError(t, env.kube.Update(s.Ctx, served))
	s.eventually(func(t *assert.CollectT) { require.WithinDuration(t, now, trusted(t).NotBefore, 48*time.Hour) })
	assert.False(t, time.Now().Before(aged.RenewAt))
	s.eventually(func(t *assert.CollectT) {
		expiry := `pawl_certificate_expiry_timestamp_seconds{kind="Operator",name="` + o.Name + `",package="` + pkg + `"}`
		require.InDelta(t, trusted(t).NotAfter.Unix(), s.metrics(stack.PawlProcess{})[expiry], 0)
	})

	conversion := func() string {
		return s.must("kubectl", "get", "crd", crdOf(pkg).GetName(),
			"-o=jsonpath={.metadata.uid} {.spec.conversion.strategy} {.spec.versions[*].served}")
	}
	installed := conversion()
	assert.Contains(t, installed, "Webhook true true")

	// The uninstall waits for as long as an object may be stored in a version that only the webhook converts.
	store := func(versions string) {
		s.must("kubectl", "patch", "crd", crdOf(pkg).GetName(), "--subresource=status", "--type=merge",
			`-p={"status": {"storedVersions": `+versions+`}}`)
	}
	store(`["v1beta1", "v1"]`)
	running := s.objectsOf(pkg)
	s.Delete(o)
	s.awaitMessage(o, "MigrationRequired", "stores objects in the versions v1beta1, v1")
	assert.Equal(t, running, s.objectsOf(pkg))
	store(`["v1"]`)
	s.awaitGone(o)
	s.requireOnlyCRDsLeft(1, pkg)
	assert.Contains(t, conversion(), "None true false")
	s.awaitVersion(s.request(pkg, `installNamespace: %s`, ns.Name), "1.0.0")
	assert.Equal(t, installed, conversion(), "a reinstall takes the CRD back")
}

func TestBundleDeploymentsAreWrittenAndMirrored(t *testing.T) {
	crd := upstream.Path(t, "rukpak/core.rukpak.io_bundledeployments.yaml")
	s := withRegistry(parallel(t), registry.Options{})
	base, top := s.Uniq("base"), s.Uniq("top")
	s.stock(offer{pkg: base, version: "1.0.0"}, offer{pkg: top, version: "1.0.0", needsAPI: base})
	o := s.request(top, `{installer: BundleDeployment}`)
	s.await(o, "RukPakNotInstalled")

	s.must("kubectl", "apply", "-f", crd)
	fake := &rukpak.Fake{API: env.kube}
	image := func(pkg string) string { return s.registry.Host() + "/" + pkg + ":v1.0.0" }
	fake.Break(image(base), "no such account")
	ctx, stop := context.WithCancel(s.Ctx)
	go fake.Run(ctx)
	t.Cleanup(func() {
		s.removeOperators()
		stop()
	})
	s.await(o, "InstallationFailed")
	assert.Equal(t,
		fmt.Sprintf(
			"False InstallationFailed: %[1]s: BundleDeployment %[1]s reports Installed=False (InstallFailed): no such account",
			base,
		),
		conditionOf(o, "Installed"))
	written := func() string {
		return s.must("kubectl", "get", "bundledeployments",
			`-o=jsonpath={range .items[*]}{.spec.source.image.ref} {.spec.installNamespace};{end}`)
	}
	first := image(base) + " " + base + "-system;"
	assert.Equal(t, first, written())

	fake.Break(image(base), "")
	s.awaitVersion(o, "1.0.0")
	assert.Equal(t, first+image(top)+" "+top+"-system;", written())
	fake.Break(image(top), "it broke later")
	s.awaitMessage(o, "InstallationFailed", "it broke later")
	assert.Empty(t, s.registry.Requests())
	assert.Empty(t, s.objectsOf(base, top))

	// RukPak deletes the CRDs with a BundleDeployment, so each takes a confirmation, or the policy Delete.
	s.Delete(o)
	s.awaitMessage(o, "DeletionHeld", "with BundleDeployment "+top+", RukPak would delete")
	assert.Equal(t, first+image(top)+" "+top+"-system;", written())
	s.must("pawl", "confirm", "operator/"+top)
	s.awaitMessage(o, "DeletionHeld", "with BundleDeployment "+base)
	assert.Equal(t, first, written())
	s.Patch(o, `{"spec": {"crdDeletionPolicy": "Delete"}}`)
	s.awaitGone(o)
	assert.Empty(t, written())
}

func TestRealOperatorIsInstalledAfterItsDependency(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	const topology, cluster = "rabbitmq-messaging-topology-operator", "rabbitmq-cluster-operator"
	content := s.publicCatalog("community-v4.19",
		func(bundle string) string { return strings.Replace(bundle, ".v", ":v", 1) })
	if content == nil {
		t.Skip("PAWL_TEST_CATALOGS is not set")
	}
	for _, bundle := range []string{topology + ".v1.19.3", cluster + ".v2.22.3"} {
		_, err := s.registry.PushBundle(strings.Replace(bundle, ".v", ":v", 1),
			os.DirFS(filepath.Join(os.Getenv("PAWL_TEST_CATALOGS"), "bundles", bundle)))
		require.NoError(t, err)
	}
	s.publish(offer{pkg: "kube-green", version: "0.7.1"}) // It stands in for the real bundle.
	s.catalog("community", `source: {image: {ref: %q}}`, s.pushCatalog("community:latest", content))

	// Their images cannot run here, so the kubelet's stand-in only reports the pods as ready.
	ns := s.annotatedNamespace("rabbitmq", kubelet.Idle, "true")
	o := s.request(topology, `{installNamespace: %s, crdDeletionPolicy: Delete}`, ns.Name)
	green, unmet, unknown := s.request(
		"kube-green",
		`{}`,
	), s.request("alloydb-omni-operator", `{}`), s.request("no-such-package", `{}`)
	s.awaitVersion(o, "1.19.3")
	s.awaitVersion(green, "0.7.1")
	assert.Contains(t, s.await(unmet, "ResolutionFailed"), "cert-manager.io/v1")
	assert.Contains(t, s.await(unknown, "ResolutionFailed"), "no-such-package")
	assert.Equal(t, []string{cluster + " 2.22.3", topology + " 1.19.3"}, bundlesOf(o))
	made := strings.Join(s.objectsOf(topology, cluster), "")
	assert.Equal(t, []int{14, 2},
		[]int{strings.Count(made, "CustomResourceDefinition/"), strings.Count(made, "Deployment/")})

	order := func(verb string) (names []string) {
		for _, w := range s.writesByPawl("") {
			if w.Verb == verb && w.Resource == "deployments" && w.Namespace == ns.Name {
				names = append(names, w.Name)
			}
		}
		return names
	}
	assert.Equal(t, []string{cluster, "messaging-topology-operator"}, order("create"))

	older := s.request("older-cluster", `{packageName: %s, version: "<=2.0.0"}`, cluster)
	message := s.await(older, "ResolutionFailed")
	for _, part := range []string{older.Name, cluster, "<=2.0.0"} {
		assert.Contains(t, message, part)
	}
	s.deleteAndWait(older)

	s.awaitResolved()
	before := s.writesByPawl(topology)
	s.must("pawl", "replay", "operator/"+topology)
	assert.Equal(t, before, s.writesByPawl(topology), "a pass over real manifests finds nothing to write")

	s.deleteAndWait(o)
	assert.Equal(t, []string{"messaging-topology-operator", cluster}, order("delete"))
	s.requireOnlyCRDsLeft(0, topology, cluster)
}
