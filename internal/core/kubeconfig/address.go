package kubeconfig

import (
	"errors"
	"net/netip"
	"net/url"
)

// ErrLinkLocal completes a sentence about a server. A cloud's metadata service has such an address.
var ErrLinkLocal = errors.New("has a link-local address, which Pawl does not connect to")

// awsMetadata is the one address of a metadata service that is not link-local.
var awsMetadata = netip.MustParseAddr("fd00:ec2::254")

// CheckServer checks the URL of an API server, without a lookup. An error completes a sentence about the server.
func CheckServer(server string) error {
	parsed, err := url.Parse(server)
	switch {
	case err != nil || parsed.Scheme != "https" || parsed.Hostname() == "":
		return errors.New("is not a URL that begins with https://")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return errors.New("has a user, a query or a fragment in its URL")
	}
	if address, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		return CheckAddress(address)
	}
	return nil
}

// CheckAddress refuses the addresses that lead to the machine's own surroundings, and to no cluster.
func CheckAddress(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	if address.IsLinkLocalUnicast() || address.IsLinkLocalMulticast() || address == awsMetadata {
		return ErrLinkLocal
	}
	return nil
}
