package synapse

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
)

const (
	wellKnownClient = "/.well-known/matrix/client"
	wellKnownServer = "/.well-known/matrix/server"
	httpsPort       = "443"
)

// Delegation returns the files through which the server name leads to the public address. There are none if the two
// are the same, as Synapse then answers itself.
func Delegation(serverName string, public v1alpha1.SynapsePublic) []v1alpha1.WellKnownFile {
	address := publicAddress(public)
	host, namedPort, _ := strings.Cut(strings.ToLower(serverName), ":")
	port := cmp.Or(address.Port(), httpsPort)
	if address.Hostname() == host && port == httpsPort {
		return nil
	}
	files := []v1alpha1.WellKnownFile{{
		URL:    "https://" + host + wellKnownClient,
		Body:   fmt.Sprintf(`{"m.homeserver": {"base_url": %q}}`, address.String()),
		Header: "Access-Control-Allow-Origin: *",
	}}
	// Other homeservers need TLS. They ask for no file if the server name has a port, or is an IP address.
	if _, err := netip.ParseAddr(host); err != nil && namedPort == "" && address.Scheme == "https" {
		files = append(files, v1alpha1.WellKnownFile{
			URL:  "https://" + host + wellKnownServer,
			Body: fmt.Sprintf(`{"m.server": %q}`, net.JoinHostPort(address.Hostname(), port)),
		})
	}
	return files
}
