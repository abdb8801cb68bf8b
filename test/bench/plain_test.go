package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/onboarding"
)

// plainOnboarding is the floor: the least work that puts a working token in Vault. The clients are administrators, whom
// RBAC does not slow. They speak protobuf, read nothing, and learn of their tokens from one watch that is open already.
type plainOnboarding struct {
	*environment
	tenant string
	tokens map[string]chan string
}

// newPlainOnboarding can onboard each of the names once, until ctx ends.
func (e *environment) newPlainOnboarding(
	ctx context.Context, b *testing.B, tenant string, names []string,
) *plainOnboarding {
	p := &plainOnboarding{environment: e, tenant: tenant, tokens: map[string]chan string{}}
	for _, name := range names {
		p.tokens[name] = make(chan string, 1)
	}
	var earlier corev1.SecretList
	require.NoError(b, e.kube.List(ctx, &earlier, client.InNamespace(namespace), client.Limit(1)))
	changes, err := e.kube.Watch(ctx, &corev1.SecretList{}, client.InNamespace(namespace),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: earlier.ResourceVersion}})
	require.NoError(b, err)
	go func() {
		for change := range changes.ResultChan() {
			if secret, ok := change.Object.(*corev1.Secret); ok && len(secret.Data["token"]) > 0 {
				select {
				case p.tokens[secret.Name] <- string(secret.Data["token"]):
				default:
				}
			}
		}
	}()
	return p
}

// onboard writes the role and its binding while Kubernetes fills in the token.
func (p *plainOnboarding) onboard(ctx context.Context, name string) error {
	account := accountOf(name)
	err := errors.Join(p.kube.Create(ctx, account.ServiceAccount()), p.kube.Create(ctx, account.TokenSecret()),
		p.kube.Create(ctx, account.Role([]string{name})), p.kube.Create(ctx, account.RoleBinding()))
	if err != nil {
		return err
	}
	select {
	case token := <-p.tokens[name]:
		_, err = p.vault.KVv2("kv").Put(ctx, tokenPath(p.tenant, name), map[string]any{"token": token})
		return err
	case <-time.After(time.Minute):
		return fmt.Errorf("%s has got no token", name)
	}
}

func accountOf(name string) onboarding.Account {
	return onboarding.Account{Owner: object.Cluster.Ref("", name), Namespace: namespace}
}

func tokenPath(tenant, cluster string) string {
	return tenant + "/" + cluster + "/" + onboarding.VaultTokenSecret
}
