package faults

import (
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// Latency is a network that makes servers on loopback seem far away. Its zero value adds no delay.
type Latency struct{ roundTrip atomic.Int64 }

// Set changes the time that a round trip takes, also on the connections that are open.
func (l *Latency) Set(roundTrip time.Duration) { l.roundTrip.Store(int64(roundTrip)) }

// To returns an address on loopback that leads to a TCP server through this network, until the test ends.
func (l *Latency) To(tb testing.TB, server string) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(time.Duration(l.roundTrip.Load())) // TCP's handshake.
				far, err := new(net.Dialer).DialContext(tb.Context(), "tcp", server)
				if err != nil {
					_ = near.Close()
					return
				}
				go l.carry(near, far)
				l.carry(far, near)
			}()
		}
	}()
	return listener.Addr().String()
}

// carry delivers each byte half a round trip after it was sent. It goes on reading meanwhile, so that the delays of
// calls that share a connection do not add up.
func (l *Latency) carry(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			inFlight <- packet{slices.Clone(buffer[:n]), time.Now().Add(time.Duration(l.roundTrip.Load()) / 2)}
			if err != nil {
				return
			}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // The other direction notices a broken connection, and closes from.
	}
	_ = to.Close()
}
