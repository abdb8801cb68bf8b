package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Tests that run alone spend most of their time waiting, so a run of all is shared out to this many stacks.
const shards = 2

// runShards starts this program again for each share of the tests.
func runShards(ctx context.Context) error {
	listed, err := exec.CommandContext(ctx, os.Args[0], "-test.list=^Test").Output()
	if err != nil {
		return fmt.Errorf("list the tests: %w", err)
	}
	var shares [shards][]string
	for i, name := range strings.Fields(string(listed)) {
		shares[i%shards] = append(shares[i%shards], name)
	}
	var group errgroup.Group
	for _, names := range shares {
		group.Go(func() error {
			args := append([]string{"-test.parallel=3", "-test.run=^(" + strings.Join(names, "|") + ")$"}, os.Args[1:]...)
			output, err := exec.CommandContext(ctx, os.Args[0], args...).CombinedOutput()
			fmt.Printf("%s\n", bytes.TrimSpace(output))
			return err
		})
	}
	return group.Wait()
}
