package faults

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// The clock is simulated, so the times are exact.
func TestLatencyDelaysEachMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network Latency
		network.Set(100 * time.Millisecond)
		sender, from := net.Pipe()
		to, receiver := net.Pipe()
		go network.carry(from, to)

		sent := time.Now()
		for _, message := range []string{"one", "two", "three"} {
			_, err := io.WriteString(sender, message)
			require.NoError(t, err)
		}
		require.NoError(t, sender.Close())
		received, err := io.ReadAll(receiver)
		require.NoError(t, err)
		require.Equal(t, "onetwothree", string(received))
		require.Equal(t, 50*time.Millisecond, time.Since(sent))
	})
}
