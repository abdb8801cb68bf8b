package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// GiteaSecret is the Secret in the system namespace that holds the credentials for the stack's Gitea.
const GiteaSecret = "gitea"

// InstallPawl runs `pawl install`, grants the chart's rights, and stores what the examples read.
func (s *Stack) InstallPawl(ctx context.Context) error {
	if _, err := output(s.Command(ctx, "pawl", "install", "--retention=720h")); err != nil {
		return err
	}
	return errors.Join(s.grantRights(ctx), s.StoreExampleInputs(ctx))
}

// StoreExampleInputs stores the credentials for Gitea and the example catalog.
func (s *Stack) StoreExampleInputs(ctx context.Context) error {
	if err := s.storeExampleCatalog(ctx); err != nil {
		return err
	}
	return s.storeGiteaSecret(ctx)
}

func (s *Stack) storeGiteaSecret(ctx context.Context) error {
	return s.Apply(ctx, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: %s, namespace: pawl-system}
stringData: {type: gitea, endpoint: %q, token: %q}
`, GiteaSecret, s.GiteaURL(), s.GiteaToken()))
}

// Apply applies manifests as an administrator.
func (s *Stack) Apply(ctx context.Context, manifests string) error {
	apply := s.Command(ctx, "kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-")
	apply.Stdin = strings.NewReader(manifests)
	_, err := output(apply)
	return err
}

// AwaitExamples returns the arguments with which kubectl, in the project's root, waits for the examples that can be Ready.
func (s *Stack) AwaitExamples() ([]string, error) {
	files, err := fs.Glob(os.DirFS(s.Root()), "examples/*.yaml")
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "-namespaces.yaml") })
	return []string{"wait", "--for=condition=Ready", "--timeout=2m", "-f", strings.Join(files, ",")}, err
}

// PawlProcess describes one process of Pawl. The zero value is `pawl run`.
type PawlProcess struct {
	Command string   // run, trigger, worker or api
	Args    []string // further flags
	Env     []string // settings that override the stack's
	// Instance tells apart several processes with the same command.
	Instance string
	// Binary, if set, is the path of another build than today's.
	Binary string
}

// Name returns the name under which the stack knows the process.
func (p PawlProcess) Name() string {
	return strings.Join(
		slices.DeleteFunc([]string{Pawl, p.Command, p.Instance}, func(part string) bool { return part == "" }), "-")
}

func (p PawlProcess) user() string {
	switch p.Command {
	case "trigger":
		return TriggerUser
	case "worker":
		return WorkerUser
	case "api":
		return APIUser
	}
	return PawlUser
}

// LaunchPawl starts a process of Pawl without waiting for it.
func (s *Stack) LaunchPawl(ctx context.Context, p PawlProcess) error {
	if err := s.reservePorts(ctx, p.Name()); err != nil {
		return err
	}
	args := []string{"run", "--listen=" + s.address(p.Name())}
	if p.Command != "" {
		args[0] = p.Command
	}
	cmd := s.daemon(ctx, cmp.Or(p.Binary, Pawl), append(args, p.Args...)...)
	cmd.Env = append(cmd.Env,
		"KUBECONFIG="+s.Kubeconfig(p.user()), "PAWL_GROUPS="+s.Groups.String(), "PAWL_PUBLIC_URL="+s.PawlURL(p))
	cmd.Env = append(cmd.Env, p.Env...)
	return s.launch(p.Name(), cmd)
}

// StartPawl starts a process of Pawl, and waits until it is ready.
func (s *Stack) StartPawl(ctx context.Context, p PawlProcess) error {
	if err := s.LaunchPawl(ctx, p); err != nil {
		return err
	}
	return s.AwaitPawl(ctx, p)
}

// AwaitPawl waits until a process of Pawl is ready.
func (s *Stack) AwaitPawl(ctx context.Context, p PawlProcess) error {
	return s.await(ctx, p.Name(), answers(s.PawlURL(p)+"/readyz"))
}

// PawlURL returns the address at which a process of Pawl serves its health and metrics.
func (s *Stack) PawlURL(p PawlProcess) string { return "http://" + s.address(p.Name()) }
