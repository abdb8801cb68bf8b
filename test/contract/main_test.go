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
	if err := stack.WithTemporary("contract", func(s *stack.Stack) error { return runWithGitea(s, m) }); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runWithGitea(s *stack.Stack, m *testing.M) error {
	local = s
	if err := local.StartGitea(context.Background()); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("a test failed")
	}
	return nil
}
