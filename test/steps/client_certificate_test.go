package steps

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/test/certs"
)

// certificateDoor leads to the stack's API server, which itself knows only tokens. As Kubernetes does, it asks for a
// certificate in the handshake, and answers 401 to a client without the right one.
func certificateDoor(t *testing.T, admitted certs.Certificate) *httptest.Server {
	config, err := env.RESTConfig()
	require.NoError(t, err)
	target, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	door := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		if shown := r.TLS.PeerCertificates; len(shown) == 0 || !bytes.Equal(shown[0].Raw, admitted.DER) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	door.EnableHTTP2, door.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert}
	door.StartTLS()
	t.Cleanup(door.Close)
	return door
}

func TestWorkloadClusterIsReachedWithAClientCertificate(t *testing.T) {
	a := newAutomated(parallel(t))
	expiry := time.Now().AddDate(1, 0, 0)
	stale, renewed := certs.Leaf("pawl", expiry), certs.Leaf("pawl", expiry)
	env.secrets.Add(stale.KeyPEM, renewed.KeyPEM)
	door, c := certificateDoor(t, renewed), a.Cluster("c", noRepo)
	a.awaitReady(c)
	stored := secret(kubeconfig.Of(c.Name).Secret(namespace).Name)
	a.Create(stored)
	signInWith := func(certificate, key string) {
		file, err := clientcmd.Write(clientcmdapi.Config{
			Clusters: map[string]*clientcmdapi.Cluster{"c": {
				Server: door.URL, CertificateAuthorityData: []byte(certs.Block("CERTIFICATE", door.Certificate().Raw)),
			}},
			AuthInfos: map[string]*clientcmdapi.AuthInfo{
				"c": {ClientCertificateData: []byte(certificate), ClientKeyData: []byte(key)},
			},
			Contexts: map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}},
		})
		require.NoError(t, err)
		a.Patch(stored, `{"stringData": {%q: %q}}`, kubeconfig.DefaultKey, file)
	}
	a.automate(`{name: hello, kubeConfig: {secretRef: {name: ` + stored.Name + `}},
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: hello, namespace: TENANT}}}`)
	hello := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: "hello"}}

	signInWith(renewed.PEM, stale.KeyPEM)
	a.awaitMessage(a.run, kubeconfig.ReasonInvalid, "a key for another certificate")
	signInWith(stale.PEM, stale.KeyPEM)
	a.awaitMessage(a.run, kubeconfig.ReasonDenied, "does not accept the credentials")
	a.awaitReady(c)
	assert.False(t, c.Status.Connection.Reachable)
	assert.False(t, a.Exists(hello))

	t.Log("a renewed certificate is not sent over the old one's connection")
	signInWith(renewed.PEM, renewed.KeyPEM)
	a.awaitReady(a.run, c)
	assert.True(t, c.Status.Connection.Reachable)
	assert.True(t, a.Exists(hello))
	a.Delete(a.subject)
	a.deleteAndWait(a.run)
	assert.False(t, a.Exists(hello))
}
