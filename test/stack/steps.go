package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/plan"
)

// UpForSteps starts only the servers that steps call: Kubernetes without a kubelet, Vault and Gitea.
// It installs what InstallPawl puts in Kubernetes, but for the example catalog, and needs no pawl binary.
func (s *Stack) UpForSteps(ctx context.Context) error {
	starts, starting := errgroup.WithContext(ctx)
	starts.Go(func() error { return s.startVault(starting) })
	starts.Go(func() error { return s.StartGitea(starting) })
	starts.Go(func() error {
		if err := s.startControlPlane(starting); err != nil {
			return err
		}
		return s.installManifests(starting)
	})
	if err := starts.Wait(); err != nil {
		return err
	}
	return s.storeGiteaSecret(ctx)
}

const systemManifests = `
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pawl-system"}}
{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": %q, "namespace": "pawl-system"}, "stringData": {%q: %q}}
`

func (s *Stack) installManifests(ctx context.Context) error {
	objects, err := deploy.Manifests(s.Groups)
	var manifests strings.Builder
	fmt.Fprintf(&manifests, systemManifests, plan.KeySecret, plan.KeyField, plan.NewKeyText())
	for _, obj := range objects {
		err = errors.Join(err, json.NewEncoder(&manifests).Encode(obj))
	}
	if err != nil {
		return err
	}
	if err := errors.Join(s.Apply(ctx, manifests.String()), s.grantRights(ctx)); err != nil {
		return err
	}
	_, err = output(s.Command(ctx, "kubectl", "wait", "crds", "--all", "--for=condition=Established", "--timeout=2m"))
	return err
}
