package stack

import (
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
)

// Random ports lie below the kernel's ephemeral range, so that no outgoing connection
// takes the port of a program while it restarts.
const (
	lowestRandomPort = 20000
	randomPorts      = 12000
)

// usualPorts are tried first, so that the demo's addresses are the familiar ones.
var usualPorts = map[string]int{Temporal: 7233, temporalUI: 8233, Vault: 8200, Gitea: 3000}

// reservePorts gives each name a free port: the one it had, else its usual one, else any.
func (s *Stack) reservePorts(ctx context.Context, names ...string) error {
	return s.update(func(st *state) {
		for _, name := range names {
			port := st.Ports[name]
			delete(st.Ports, name)
			if port == 0 && !s.temporary {
				port = usualPorts[name]
			}
			for port == 0 || slices.Contains(slices.Collect(maps.Values(st.Ports)), port) || !claim(ctx, port) {
				port = lowestRandomPort + rand.IntN(randomPorts)
			}
			st.Ports[name] = port
		}
	})
}

// claims holds a UDP socket for each TCP port that this process has chosen. A program takes seconds to bind its port,
// and gives it up while it restarts. Without the claim, a stack in another process could choose the port meanwhile.
var claims sync.Map

func claim(ctx context.Context, port int) bool {
	if _, isOurs := claims.Load(port); !isOurs {
		socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return false
		}
		claims.Store(port, socket)
	}
	return isFree(ctx, port)
}

func isFree(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}

func (s *Stack) port(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strconv.Itoa(s.state.Ports[name])
}

func (s *Stack) address(name string) string { return "127.0.0.1:" + s.port(name) }
