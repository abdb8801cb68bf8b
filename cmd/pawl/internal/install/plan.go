package install

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/plan"
)

// PlanKey creates the key that seals plans, and never replaces one.
func PlanKey(ctx context.Context, config *rest.Config, systemNamespace string, tell Tell) error {
	api, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	outcome, err := ensurePlanKey(ctx, api, systemNamespace)
	if err != nil {
		return fmt.Errorf("create secret/%s: %w", plan.KeySecret, err)
	}
	tell("secret/"+plan.KeySecret, outcome)
	return nil
}

func ensurePlanKey(ctx context.Context, api client.Client, systemNamespace string) (string, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: plan.KeySecret}}
	if err := api.Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		return "unchanged", err
	}
	secret.Data = map[string][]byte{plan.KeyField: []byte(plan.NewKeyText())}
	return "created", client.IgnoreAlreadyExists(api.Create(ctx, secret))
}
