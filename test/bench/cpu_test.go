package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/stack"
)

var processes = []string{
	stack.Pawl, "pawl-api", stack.Temporal, stack.APIServer, stack.Etcd, stack.ControllerManager, stack.Vault,
}

// cpu is the processor time of each process. It is all zero where there is no /proc.
type cpu map[string]time.Duration

func (e *environment) cpuSince(earlier cpu) cpu {
	const tick = 10 * time.Millisecond
	used := cpu{}
	for _, name := range processes {
		pid, _ := e.PID(name)
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil || !e.Running(name) {
			continue
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
		user, _ := strconv.Atoi(fields[12])
		system, _ := strconv.Atoi(fields[13])
		used[name] = time.Duration(user+system)*tick - earlier[name]
	}
	return used
}

func (c cpu) String() string {
	var parts []string
	for _, name := range processes {
		parts = append(parts, fmt.Sprintf("%s %.2f", strings.TrimPrefix(name, "kube-"), c[name].Seconds()))
	}
	return strings.Join(parts, ", ")
}

// awaitIdle keeps what one round leaves the servers to do from being charged to the next.
func (e *environment) awaitIdle(b *testing.B) {
	const window = 500 * time.Millisecond
	last, began := e.cpuSince(nil), time.Now()
	require.Eventually(b, func() bool {
		var busy time.Duration
		for _, used := range e.cpuSince(last) {
			busy += used
		}
		last = e.cpuSince(nil)
		return busy < window/5 && time.Since(began) > window
	}, time.Minute, window)
}
