package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2/clientcredentials"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/test/fakes/keycloak"
)

var keycloakArchive = flag.String("keycloak", "",
	"run the Keycloak example against the real one in this archive, and not against the fake")

const realm = `{
  "realm": %[1]q, "enabled": true,
  "clients": [{"clientId": %[2]q, "secret": %[3]q, "serviceAccountsEnabled": true}],
  "users": [{"username": "service-account-%[2]s", "enabled": true, "serviceAccountClientId": %[2]q, "clientRoles": {"realm-management": ["manage-clients"]}}]
}`

func TestExampleKeycloakClient(t *testing.T) {
	s := parallel(t)
	var url, clientSecret string
	expireTokens := func() {}
	if *keycloakArchive != "" {
		url, clientSecret = s.startKeycloak()
	} else {
		fake := keycloak.New(t)
		url, clientSecret, expireTokens = fake.URL, fake.ClientSecret, fake.ExpireTokens
	}
	signIn := clientcredentials.Config{
		TokenURL:     url + "/realms/" + keycloak.Realm + "/protocol/openid-connect/token",
		ClientID:     keycloak.ClientID,
		ClientSecret: clientSecret,
	}
	s.eventually(func(t *assert.CollectT) {
		_, err := signIn.Token(s.Ctx)
		require.NoError(t, err)
	})
	s.keepsKeycloakClient(url, clientSecret, expireTokens, func(clientID string) map[string]any {
		request, err := http.NewRequestWithContext(s.Ctx, http.MethodGet,
			url+"/admin/realms/"+keycloak.Realm+"/clients?clientId="+clientID, nil)
		require.NoError(t, err)
		response, err := signIn.Client(s.Ctx).Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		var clients []map[string]any
		require.NoError(t, json.NewDecoder(response.Body).Decode(&clients))
		return append(clients, nil)[0]
	})
}

// startKeycloak runs one on loopback, with a realm whose clients Pawl may manage.
func (s *scene) startKeycloak() (url, clientSecret string) {
	home, clientSecret := s.TempDir(), keyring.Token()
	output, err := exec.CommandContext(s.Ctx, "tar", "-xzf", *keycloakArchive, "--strip-components=1", "-C", home).
		CombinedOutput()
	require.NoError(s, err, "%s", output)
	require.NoError(s, os.MkdirAll(filepath.Join(home, "data", "import"), 0o700))
	require.NoError(s,
		os.WriteFile(filepath.Join(home, "data", "import", keycloak.Realm+"-realm.json"),
			fmt.Appendf(nil, realm, keycloak.Realm, keycloak.ClientID, clientSecret), 0o600))

	free, err := new(net.ListenConfig).Listen(s.Ctx, "tcp", "127.0.0.1:0")
	require.NoError(s, err)
	require.NoError(s, free.Close())
	server := exec.CommandContext(s.Ctx, filepath.Join(home, "bin", "kc.sh"), "start-dev", "--import-realm",
		"--http-host=127.0.0.1", fmt.Sprint("--http-port=", free.Addr().(*net.TCPAddr).Port))
	server.Stdout, server.Stderr = s.Output(), s.Output()
	require.NoError(s, server.Start())
	s.Cleanup(func() {
		assert.NoError(s, server.Process.Kill())
		_ = server.Wait()
	})
	return "http://" + free.Addr().String(), clientSecret
}
