package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/test/registry"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/test/upstream"
)

func (s shop) pushCatalog(name string, content []byte) string {
	image, err := s.registry.PushCatalog(name, fstest.MapFS{"operators/all.json": {Data: content}})
	require.NoError(s, err)
	return image
}

func TestCatalogIsReadFromEachSourceAndPolledInSilence(t *testing.T) {
	crd := upstream.Path(t, "olm/operators.coreos.com_catalogsources.yaml")
	const password, token = "registry-password-1", "catalog-token-1"
	s := withRegistry(parallel(t), registry.Options{Username: "puller", Password: password, TLS: true})
	env.secrets.Add(password, token)
	pkg := s.Uniq("private")
	offers := []offer{{pkg: pkg, version: "1.0.0"}}
	content := s.publish(offers...)
	image := s.pushCatalog("catalog:latest", content)
	login, roots := secret(s.Uniq("login")), s.Uniq("roots")
	login.Data = map[string][]byte{
		corev1.DockerConfigJsonKey: s.registry.DockerConfigJSON(),
		"token":                    []byte(token + "\n"),
	}
	s.Create(login)
	s.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: roots},
		Data:       map[string]string{"ca.crt": string(s.registry.CABundle())},
	})
	server := s.serveCatalog(content)
	server.with(func() { server.authorization = "Bearer " + token })
	s.must("kubectl", "apply", "--server-side", "--force-conflicts", "-f", crd)
	s.eventually(func(t *assert.CollectT) {
		source := fmt.Sprintf(
			`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: olm, namespace: %s}, spec: {sourceType: grpc, image: %q, secrets: [%s]}}`,
			namespace,
			image,
			login.Name,
		)
		require.Zero(t, s.command("---\n"+source, "kubectl", "apply", "-f", "-").code)
	})

	fromImage := s.catalog("image",
		`{source: {type: Image, image: {ref: %q}}, priority: 5, pollInterval: 1s, caBundleRef: {name: %s}}`, image,
		roots)
	fromOLM := s.catalog("olm", `{source: {catalogSource: {name: olm}}, caBundleRef: {name: %s}}`, roots)
	fromURL := s.catalog("url", `{source: {http: {url: "%s/api/v1/all", secretRef: {name: %s}}}, pollInterval: 1s}`,
		server.URL, login.Name)
	fromConfigMap := s.stock(offers...)
	s.await(fromImage, "RegistryDenied")
	assert.Equal(t, "False Unavailable: No content is stored", conditionOf(fromImage, "Serving"))
	s.Patch(fromImage, `{"spec": {"pullSecrets": [{"name": %q}]}}`, login.Name)
	s.awaitReady(fromImage, fromOLM, fromURL)
	for _, c := range []*v1alpha1.Catalog{fromImage, fromOLM, fromURL} {
		assert.Equal(t, fromConfigMap.Status.Content.Revision, c.Status.Content.Revision)
	}
	assert.Contains(t, fromOLM.Status.Content.Image, "@sha256:")

	// Only the Catalog with the highest priority has the Secret that it takes to pull the bundle.
	o := s.request(pkg, `{}`)
	s.awaitVersion(o, "1.0.0")
	assert.Equal(t, fromImage.Name, o.Status.Bundles[0].Catalog)

	observe := func() []any {
		writes := slices.DeleteFunc(s.writesByPawl(""), func(w stack.Write) bool {
			return !strings.Contains(w.Name+".", fromImage.Name+".") && !strings.Contains(w.Name+".", fromURL.Name+".")
		})
		var downloads int
		server.with(func() { downloads = server.downloads })
		return []any{writes, downloads, s.parsesOf(fromImage), s.parsesOf(fromURL)}
	}
	polls := func() (count int) {
		server.with(func() { count = server.requests })
		return count
	}
	before, polled, pulled := observe(), polls(), len(s.registry.Requests())
	assert.Equal(t, []any{1, 1, 1}, before[1:])
	s.eventually(
		func(t *assert.CollectT) { require.True(t, polls() > polled+1 && len(s.registry.Requests()) > pulled+3) })
	assert.Equal(t, before, observe())

	s.pushCatalog("catalog:latest", s.publish(append(offers, offer{pkg: pkg, version: "1.1.0", replaces: "1.0.0"})...))
	s.awaitVersion(o, "1.1.0")

	// What is broken is named, and the last good content stays.
	broken := slices.Concat(content, []byte("{\n  \"schema\": oops\n}\n"))
	line := "line " + strconv.Itoa(bytes.Count(content, []byte("\n"))+2)
	s.pushCatalog("catalog:latest", broken)
	server.with(func() { server.content = broken })
	assert.Contains(t, s.await(fromImage, "InvalidCatalog"), "operators/all.json: "+line)
	assert.Contains(t, s.await(fromURL, "InvalidCatalog"), "/api/v1/all: "+line)
	assert.Contains(t, conditionOf(fromImage, "Stale"), "True SourceFailed")
	assert.EqualValues(t, 2, fromImage.Status.Content.Bundles)

	huge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(catalog.MaxBytes+1))
	}))
	t.Cleanup(huge.Close)
	s.Patch(fromURL, `{"spec": {"source": {"http": {"url": "%s/all?key=%s"}}}}`, huge.URL, "key-in-the-query")
	assert.NotContains(t, s.awaitMessage(fromURL, "InvalidCatalog", "serves more than 256 MiB"), "key-in-the-query")

	// A piece that is deleted comes back.
	s.must("kubectl", "delete", "-n", namespace, piecesOf(s.scene, fromConfigMap)[0])
	s.eventually(func(t *assert.CollectT) { require.Len(t, piecesOf(s.scene, fromConfigMap), 1) })
}

func piecesOf(s *scene, c *v1alpha1.Catalog) []string {
	return slices.DeleteFunc(strings.Fields(s.must("kubectl", "get", "secrets", "-n", namespace, "-o=name")),
		func(name string) bool {
			return !strings.HasPrefix(name, "secret/pawl-content.catalog."+c.Name+".")
		})
}

func TestBadVersionThatTheSchemaAdmitsFailsToResolve(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	o := s.request(s.Uniq("typo"), `version: "1.2.3.4"`)
	assert.Contains(t, s.await(o, "ResolutionFailed"), "1.2.3.4")
}
