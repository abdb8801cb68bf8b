package kubeconfig_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/seeded"
)

const token = "the-secret-token"

var authority = certs.CA("cluster", time.Now().AddDate(1, 0, 0))

// written returns a valid kubeconfig, after a change.
func written(
	t require.TestingT,
	change func(*clientcmdapi.Config, *clientcmdapi.Cluster, *clientcmdapi.AuthInfo),
) []byte {
	file, err := kubeconfig.Endpoint{
		Server: "https://api.example.com:6443",
		CA:     []byte(authority.PEM),
	}.Write(
		"c",
		token,
	)
	require.NoError(t, err)
	config, err := clientcmd.Load(file)
	require.NoError(t, err)
	change(config, config.Clusters["c"], config.AuthInfos["c"])
	file, err = clientcmd.Write(*config)
	require.NoError(t, err)
	return file
}

func unchanged(*clientcmdapi.Config, *clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		endpoint := kubeconfig.Endpoint{
			Server: rapid.StringMatching(`https://[a-z]{1,9}\.example(:[1-9][0-9]{3})?(/[a-z]{1,9})?`).
				Draw(t, "server"),
			ServerName: rapid.StringMatching(`[a-z0-9.]{0,9}`).Draw(t, "server name"),
			CA:         []byte(authority.PEM),
		}
		token := rapid.StringMatching(`[!-~]{1,40}`).Draw(t, "token")
		file, err := endpoint.Write(rapid.StringMatching(`[a-z0-9][a-z0-9.-]{0,9}`).Draw(t, "name"), token)
		require.NoError(t, err)
		config, err := kubeconfig.Parse(file)
		require.NoError(t, err)
		require.Equal(t, []any{endpoint, token}, []any{kubeconfig.EndpointOf(config), config.BearerToken})
	})
}

func TestNoDamagedFileRunsACommandReadsAFileOrShowsItsToken(t *testing.T) {
	insertions := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"    exec: {command: x}\n",
		"    tokenFile: x\n",
		"    auth-provider: {name: x}\n",
		"    client-key: x\n",
		"    client-certificate: x\n",
		"    certificate-authority: x\n",
		"    Exec: {command: x}\n",
		"    <<: {tokenFile: x}\n",
	}))
	valid := string(written(t, unchanged))
	seeded.Check(t, func(t *rapid.T) {
		lines := strings.SplitAfter(valid, "\n")
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			at := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			if rapid.Bool().Draw(t, "replaced") {
				lines[at] = ""
			}
			lines[at] += insertions.Draw(t, "text")
		}
		config, err := kubeconfig.Parse([]byte(strings.Join(lines, "")))
		if err != nil {
			require.NotContains(t, err.Error(), token)
			return
		}
		require.Nil(t, config.ExecProvider)
		require.Nil(t, config.AuthProvider)
		require.Empty(t, config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile)
	})
}

func TestRefusalNamesItsCause(t *testing.T) {
	type (
		config  = clientcmdapi.Config
		cluster = clientcmdapi.Cluster
		user    = clientcmdapi.AuthInfo
	)
	for says, change := range map[string]func(*config, *cluster, *user){
		"uses exec,":                  func(_ *config, _ *cluster, u *user) { u.Exec = &clientcmdapi.ExecConfig{} },
		"uses auth-provider,":         func(_ *config, _ *cluster, u *user) { u.AuthProvider = &clientcmdapi.AuthProviderConfig{} },
		"uses tokenFile,":             func(_ *config, _ *cluster, u *user) { u.TokenFile = "token" },
		"uses client-key,":            func(_ *config, _ *cluster, u *user) { u.ClientKey = "key" },
		"uses client-certificate,":    func(_ *config, _ *cluster, u *user) { u.ClientCertificate = "certificate" },
		"uses certificate-authority,": func(_ *config, c *cluster, _ *user) { c.CertificateAuthority = "ca" },
		"begins with https://":        func(_ *config, c *cluster, _ *user) { c.Server = "http://api.example.com" },
		"has a user":                  func(_ *config, c *cluster, _ *user) { c.Server = "https://me:" + token + "@api.example.com" },
		"proxy-url":                   func(_ *config, c *cluster, _ *user) { c.ProxyURL = "file:///proxy" },
		"is not PEM":                  func(_ *config, c *cluster, _ *user) { c.CertificateAuthorityData = []byte(token) },
		"both a CA and":               func(_ *config, c *cluster, _ *user) { c.InsecureSkipTLSVerify = true },
		"neither a token":             func(_ *config, _ *cluster, u *user) { u.Token = "" },
		"line break":                  func(_ *config, _ *cluster, u *user) { u.Token += "\nHeader: value" },
		"over the limit of 64 KiB":    func(_ *config, _ *cluster, u *user) { u.Token = strings.Repeat("x", 64<<10) },
		"lacks the context":           func(c *config, _ *cluster, _ *user) { c.CurrentContext = "other" },
		"lacks the cluster":           func(c *config, _ *cluster, _ *user) { c.Clusters = nil },
	} {
		_, err := kubeconfig.Parse(written(t, change))
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), token)
	}
}

func TestOnlyTheCurrentContextCounts(t *testing.T) {
	config, err := kubeconfig.Parse(
		written(t, func(c *clientcmdapi.Config, _ *clientcmdapi.Cluster, u *clientcmdapi.AuthInfo) {
			c.CurrentContext, c.AuthInfos["other"] = "", &clientcmdapi.AuthInfo{TokenFile: "token"}
			u.Token, u.ClientCertificateData, u.ClientKeyData = "", []byte(authority.PEM), []byte(authority.KeyPEM)
		}),
	)
	require.NoError(t, err)
	assert.Equal(t, []byte(authority.KeyPEM), config.KeyData)
}

func TestFileAsPeopleSaveItReadsTheSame(t *testing.T) {
	clean := string(written(t, unchanged))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	var configs []*rest.Config
	for _, file := range []string{
		clean, wide, "\ufeff" + clean, "---\n" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", " \n"),
	} {
		config, err := kubeconfig.Parse([]byte(file))
		require.NoError(t, err)
		configs = append(configs, config)
		assert.Equal(t, configs[0], config)
	}
}

// Nothing here makes a connection.
func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for _, host := range []string{"169.254.0.1", "[fe80::1]", "[fe80::1%25eth0]", "[::ffff:169.254.0.1]", "[ff02::1]", "[fd00:ec2::254]"} {
		require.ErrorIs(t, kubeconfig.CheckServer("https://"+host+":6443"), kubeconfig.ErrLinkLocal, host)
	}
	for _, host := range []string{"10.0.0.1", "169.253.255.255", "[fd00::1]", "api.example.com"} {
		require.NoError(t, kubeconfig.CheckServer("https://"+host+":6443"), host)
	}
	seeded.Check(t, func(t *rapid.T) {
		address := netip.AddrFrom4([4]byte{169, 254, rapid.Byte().Draw(t, "third"), rapid.Byte().Draw(t, "fourth")})
		require.Error(t, kubeconfig.CheckAddress(address))
		require.Error(t, kubeconfig.CheckAddress(netip.AddrFrom16(address.As16())))
	})
}
