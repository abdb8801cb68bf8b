package onboarding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/step"
)

// RemoveRepoSecrets moves the generated deploy keys to the archive, and deletes the access token, which is revoked.
func (a *Activities) RemoveRepoSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.stowKeys(ctx) },
			func() (step.Result, error) { return s.keepSecrets(ctx, entryToken, nil) },
		)
	})
}

func (s Subject) stowKeys(ctx context.Context) (step.Result, error) {
	made, err := s.loadNames(ctx, entryGenerated)
	if err != nil {
		return step.Result{}, err
	}
	var secrets []*corev1.Secret
	// A key's Secret is listed only once it is made, so the pass may have ended in between.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(made.list, s.keySecrets())))) {
		secrets = append(secrets, s.secret(name))
	}
	result, err := s.RetireCredentials(ctx, secrets...)
	if err == nil {
		// The list returns together with the keys, also with those that have left the spec.
		err = s.Record().Archive().StowCredentialEntry(ctx, entryGenerated)
	}
	return result, err
}

func (s Subject) secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Settings.SystemNamespace, Name: name}}
}

// keepSecrets deletes those that an entry of the record lists, but for the ones to keep.
func (s Subject) keepSecrets(ctx context.Context, entry string, keep []string) (step.Result, error) {
	var total step.Result
	made, err := s.loadNames(ctx, entry)
	for _, name := range made.list {
		if err == nil && !slices.Contains(keep, name) {
			var removed step.Result
			removed, err = s.Owned().Remove(ctx, s.secret(name))
			total.Add(removed)
		}
	}
	if err == nil {
		err = made.set(ctx, slices.DeleteFunc(slices.Clone(made.list), func(name string) bool { return !slices.Contains(keep, name) }))
	}
	return total, err
}
