// Package contract holds every git host to the same behaviour: the real Gitea, and the fakes
// of GitLab and GitHub. The tests go through git.ManagedRepo and the real client libraries.
package contract

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"pawl.dev/pawl/test/stack"
)

var local *stack.Stack

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runWithGitea(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runWithGitea(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "pawl-contract-")
	if err != nil {
		return err
	}
	if local, err = stack.Temporary(dir); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, local.Down()); err == nil {
			err = os.RemoveAll(dir)
		} else {
			err = fmt.Errorf("%w\nThe logs are in %s/logs", err, dir)
		}
	}()
	if err := local.StartGitea(context.Background()); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("a test failed")
	}
	return nil
}
