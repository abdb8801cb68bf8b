// Command ipam-worker is a team's own Temporal worker, for the Automation in ipam.yaml. It imports nothing of Pawl's.
// It hands out networks, and keeps them in the file that its argument names.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
)

// request is the part of Pawl's argument that this worker needs.
type request struct {
	// ID is the same in every call for one network, which makes both activities safe to repeat.
	ID    string `json:"id"`
	Input lease  `json:"input"`
}

type lease struct {
	Owner  string         `json:"owner"`
	VPNKey map[string]any `json:"vpnKey"`
	CIDR   string         `json:"cidr"`
}

type ipam struct {
	mu   sync.Mutex
	file string
}

// AllocateNetwork returns the step's outputs.
func (p *ipam) AllocateNetwork(_ context.Context, r request) (map[string]string, error) {
	err := p.edit(func(leases map[string]lease) error {
		taken := map[string]bool{}
		for _, other := range leases {
			taken[other.CIDR] = true
		}
		r.Input.CIDR = leases[r.ID].CIDR
		for i := 0; i < 256 && r.Input.CIDR == ""; i++ {
			if cidr := fmt.Sprintf("10.%d.0.0/16", i); !taken[cidr] {
				r.Input.CIDR = cidr
			}
		}
		if r.Input.CIDR == "" {
			return temporal.NewNonRetryableApplicationError("all networks are taken", "Exhausted", nil)
		}
		leases[r.ID] = r.Input
		return nil
	})
	return map[string]string{"cidr": r.Input.CIDR}, err
}

// ReleaseNetwork also succeeds for a network that was never allocated.
func (p *ipam) ReleaseNetwork(_ context.Context, r request) error {
	return p.edit(func(leases map[string]lease) error {
		delete(leases, r.ID)
		return nil
	})
}

func (p *ipam) edit(change func(map[string]lease) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	leases := map[string]lease{}
	stored, err := os.ReadFile(p.file)
	if err == nil {
		err = json.Unmarshal(stored, &leases)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := change(leases); err != nil {
		return err
	}
	if stored, err = json.MarshalIndent(leases, "", "  "); err != nil {
		return err
	}
	if err := os.WriteFile(p.file+".new", stored, 0o600); err != nil {
		return err
	}
	return os.Rename(p.file+".new", p.file)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: ipam-worker FILE")
	}
	temporalClient, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		log.Fatal(err)
	}
	w := worker.New(temporalClient, "ipam", worker.Options{})
	w.RegisterActivity(&ipam{file: os.Args[1]})
	if err := w.Run(worker.InterruptCh()); err != nil {
		log.Fatal(err)
	}
}
