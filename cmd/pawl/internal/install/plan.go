package install

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/plan"
)

// ensurePlanKey creates the key that seals plans, and never replaces one.
func ensurePlanKey(ctx context.Context, api client.Client, systemNamespace string) (string, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: plan.KeySecret}}
	if err := api.Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		return "unchanged", err
	}
	secret.Data = map[string][]byte{plan.KeyField: []byte(plan.NewKeyText())}
	return "created", client.IgnoreAlreadyExists(api.Create(ctx, secret))
}
