package synapse

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	maxListeners = 16
	// The metrics get the first free port from this one.
	firstMetricsPort = 9000
	metricsPortName  = "metrics"
	loopback         = "127.0.0.1"
)

func httpListener(port any, resources ...string) yamldoc.Map {
	return yamldoc.Map{
		"port": port, "type": "http", "tls": false,
		"resources": []any{yamldoc.Map{"names": resources, "compress": false}},
	}
}

// fitListeners makes each listener reachable from outside the pod, and finds the one for the Service's main port.
func (c *Config) fitListeners() error {
	if port := c.doc.Get("bind_port"); port.Truthy() {
		return port.Errorf("bind_port would replace all listeners: remove it, and use listeners")
	}
	standard := httpListener(Port, "client", "federation")
	standard["x_forwarded"] = true
	c.doc.Default([]any{standard}, "listeners")
	list := c.doc.Get("listeners")
	if len(list.Items()) > maxListeners {
		return list.Errorf("listeners has more than the limit of %d entries", maxListeners)
	}
	listeners := slices.DeleteFunc(slices.Clone(list.Items()), func(listener *yamldoc.Node) bool {
		return c.doc.Get("no_tls").Truthy() && listener.Get("tls").Truthy() // Synapse ignores it too.
	})
	if port := c.doc.Delete("metrics_port"); port.Truthy() {
		metrics := yamldoc.From(httpListener(port, "metrics"))
		metrics.Set(cmp.Or(c.doc.Get("metrics_bind_host").Text(), loopback), "bind_address")
		listeners = append(listeners, metrics)
	}
	i := slices.IndexFunc(listeners, servesClients)
	if i < 0 {
		return list.Errorf("no listener serves `client` over plain HTTP, which the probes and the bridges need: " +
			"add one with type: http, tls: false and a port")
	}
	taken, err := c.fitPorts(listeners, listeners[i])
	if err != nil {
		return err
	}
	c.fitPublicAddress(listeners, listeners[i])
	if c.spec.Metrics != nil {
		port := firstMetricsPort
		for taken[port] {
			port++
		}
		c.doc.Set(true, "enable_metrics")
		listeners = append(listeners, yamldoc.From(httpListener(port, "metrics")))
		c.morePorts = append(c.morePorts, workload.Port{Name: metricsPortName, Number: int32(port)})
	}
	c.doc.Set(listeners, "listeners")
	return nil
}

// fitPorts fits each listener, and returns the ports that are in use.
func (c *Config) fitPorts(listeners []*yamldoc.Node, main *yamldoc.Node) (map[int]bool, error) {
	manhole, _ := c.doc.Get("manhole").Int()
	mainPort, _ := main.Get("port").Int()
	c.port = int32(mainPort)
	taken := map[int]bool{manhole: true}
	for _, listener := range listeners {
		dropReplication(listener)
		if socket := listener.Get("path"); socket.Truthy() && listener.Get("port").IsNull() {
			socket.SetText(path.Join("/tmp", path.Base(socket.Text())))
			continue
		}
		at := cmp.Or(listener.Get("port"), listener)
		port, _ := at.Int()
		switch kind := listener.Get("type").Text(); {
		case !listener.IsMap() || !slices.Contains([]string{"http", "metrics", "manhole"}, kind):
			return nil, listener.Errorf("a listener's type must be http, metrics or manhole")
		case port < 1 || port > 65535:
			return nil, at.Errorf("port must be a number from 1 to 65535, without quotes")
		case taken[port]:
			return nil, at.Errorf("two listeners have this port, and a pod has one address: give each its own port")
		}
		taken[port] = true
		staysInPod := listener != main && isPrivate(listener)
		// A pod's address is not known beforehand. With none named, Synapse listens on all, of both families.
		listener.Delete("bind_address")
		listener.Delete("bind_addresses")
		switch {
		case staysInPod:
			listener.Set([]string{loopback}, "bind_addresses")
		case listener != main:
			more := workload.Port{Name: "port-" + strconv.Itoa(port), Number: int32(port), InService: int32(port)}
			if port == Port {
				more.InService = c.port // The Service's own port leads to the main listener, so the two swap.
			}
			c.morePorts = append(c.morePorts, more)
		}
	}
	return taken, nil
}

// isPrivate is true of a manhole, which is a shell inside the server, and of a listener that its author bound to
// loopback. One for federation was bound so only to sit behind a proxy.
func isPrivate(listener *yamldoc.Node) bool {
	addresses := listener.Get("bind_addresses").Items()
	if address := listener.Get("bind_address"); address.Truthy() {
		addresses = append(slices.Clone(addresses), address)
	}
	isOpen := func(address *yamldoc.Node) bool {
		return address.Text() != "localhost" && !net.ParseIP(address.Text()).IsLoopback()
	}
	return listener.Get("type").Text() == "manhole" ||
		len(addresses) > 0 && !slices.ContainsFunc(addresses, isOpen) && !serves(listener, "federation")
}

// dropReplication removes the API for workers, which may ask for no credentials and is about to face the cluster.
func dropReplication(listener *yamldoc.Node) {
	for _, resource := range listener.Get("resources").Items() {
		if names := resource.Get("names"); names.IsList() {
			resource.Set(slices.DeleteFunc(slices.Clone(names.Items()), named("replication")), "names")
		}
	}
}

func named(name string) func(*yamldoc.Node) bool {
	return func(node *yamldoc.Node) bool { return node.Text() == name }
}

func serves(listener *yamldoc.Node, name string) bool {
	return slices.ContainsFunc(listener.Get("resources").Items(), func(resource *yamldoc.Node) bool {
		return slices.ContainsFunc(resource.Get("names").Items(), named(name))
	})
}

func servesClients(listener *yamldoc.Node) bool {
	return listener.Get("type").Text() == "http" && !listener.Get("tls").Truthy() && !listener.Get("port").IsNull() &&
		serves(listener, "client")
}

// fitPublicAddress makes the main listener answer all that arrives at spec.public.url.
func (c *Config) fitPublicAddress(listeners []*yamldoc.Node, main *yamldoc.Node) {
	if c.spec.Public == nil {
		return
	}
	address, err := url.Parse(c.spec.Public.URL)
	if err != nil {
		return // The schema admits no such URL.
	}
	c.doc.Set(strings.TrimSuffix(c.spec.Public.URL, "/")+"/", "public_baseurl")
	main.Default(true, "x_forwarded")
	// Synapse's own answer for other servers always names the host of the server name.
	server := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))
	main.Set(yamldoc.Map{"module": wellKnownModule + ".WellKnown", "config": yamldoc.Map{"server": server}},
		"additional_resources", "/.well-known/matrix")
	for _, name := range []string{"federation", "keys", "openid"} {
		isServed := slices.ContainsFunc(listeners, func(other *yamldoc.Node) bool { return serves(other, name) })
		if isServed && !serves(main, name) && !serves(main, "federation") {
			resource := yamldoc.From(yamldoc.Map{"names": []string{name}})
			main.Set(append(main.Get("resources").Items(), resource), "resources")
		}
	}
}
