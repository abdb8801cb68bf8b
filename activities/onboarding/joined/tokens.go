// Package joined issues and revokes the tokens of the account that `pawl join` makes in a workload cluster.
package joined

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// Kubernetes usually fills a token Secret within milliseconds.
const tokenPoll, tokenPatience = 100 * time.Millisecond, 20 * time.Second

// IssueToken returns the account's token for an occasion, and makes it unless an earlier attempt has.
func IssueToken(ctx context.Context, cluster *kube.Client, occasion ...string) (string, error) {
	secret := onboarding.JoinTokenSecret(occasion...)
	ref := kube.SecretRef(secret)
	if err := cluster.Create(ctx, ref, secret); err != nil && !step.WasRaced(err) {
		return "", err
	}
	// A read has the outer context, so that the end of the patience does not look like an outage.
	isFilled := func(context.Context) (bool, error) {
		_, err := cluster.Get(ctx, ref, secret)
		return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0, err
	}
	err := wait.PollUntilContextTimeout(ctx, tokenPoll, tokenPatience, true, isFilled)
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = step.Transient("WaitingForToken",
			"Kubernetes has not put a token in %s: check that kube-controller-manager runs", ref)
	}
	return string(secret.Data[corev1.ServiceAccountTokenKey]), err
}

// RevokeOthers deletes every token Secret of the account but that of one token.
func RevokeOthers(ctx context.Context, cluster *kube.Client, token string) (revoked []object.Ref, _ error) {
	var secrets corev1.SecretList
	all := object.Ref{Kind: "Secret", Namespace: onboarding.JoinNamespace, Name: "*"}
	if err := cluster.ListInto(ctx, &secrets, "list", all, client.InNamespace(all.Namespace)); err != nil {
		return nil, err
	}
	for _, secret := range secrets.Items {
		isAccounts := secret.Type == corev1.SecretTypeServiceAccountToken &&
			secret.Annotations[corev1.ServiceAccountNameKey] == onboarding.JoinAccount
		if !isAccounts || string(secret.Data[corev1.ServiceAccountTokenKey]) == token {
			continue
		}
		if err := cluster.DeleteObject(ctx, kube.SecretRef(&secret), &secret); err != nil {
			return revoked, err
		}
		revoked = append(revoked, kube.SecretRef(&secret))
	}
	return revoked, nil
}
