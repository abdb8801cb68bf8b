package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/cmd/pawl/internal/vaultpath"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// rotateSecret asks the owner of a Vault secret for a rotation. It succeeds only if the owner's record then shows one.
func (g *globals) rotateSecret(ctx context.Context, o rotateOptions) error {
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	namespace := o.settings.SystemNamespace
	all, err := vaultpath.List(ctx, client, namespace)
	if err == nil && len(all) == 0 {
		err = checkSystemNamespace(ctx, client, namespace)
	}
	if err != nil {
		return err
	}
	secret, err := secretToRotate(all, o.secret)
	if err != nil {
		return err
	}
	fmt.Fprintf(g.stderr, "Rotating Vault secret %s of %s\n", secret, secret.Owner)
	var request secrets.Request
	o.untilAsked = true
	runErr := g.requestRun(ctx, secret.Owner, func(owner metav1.Object) {
		request = addRequest(owner, all, secret, o.adopted)
	}, o.followOptions)
	if runErr != nil && exitCodeOf(runErr) != exitNo {
		return runErr
	}
	target := step.Target{Ref: secret.Owner}
	entries, err := kube.Record{Client: client, Namespace: namespace, Step: step.Input{Target: target}}.Entries(ctx)
	if err != nil {
		return err
	}
	after := rotationOf(secrets.InRecord(entries), secret)
	if !after.Request.Before(request.At) {
		return g.reportRotation(secret, after, runErr)
	}
	if runErr != nil {
		return fmt.Errorf("%w, so %s is not rotated yet. The request stands", runErr, secret)
	}
	// The request would otherwise take effect by surprise, whenever the secret returns to the spec.
	if _, err := annotate(ctx, client, target, func(owner metav1.Object) {
		requests := secrets.RequestsOn(owner)
		maps.DeleteFunc(requests, func(path string, r secrets.Request) bool {
			return path == secret.Path && r.At.Equal(request.At)
		})
		requests.Annotate(owner)
	}); err != nil {
		return err
	}
	return fail(exitNo, "%s is not rotated, because %s no longer generates it, or its step has `once`",
		secret, secret.Owner)
}

func secretToRotate(all []vaultpath.Secret, written string) (vaultpath.Secret, error) {
	found := vaultpath.Find(all, written)
	if len(found) == 0 {
		return vaultpath.Secret{}, fail(exitNotFound, "%s", vaultpath.Missing(all, written))
	}
	switch secret := found[0]; {
	case len(found) > 1:
		return secret, fail(exitUsage, "that path fits both %s of %s and %s of %s: write it with its mount",
			secret, secret.Owner, found[1], found[1].Owner)
	case secret.IsToken:
		return secret, fail(exitUsage, "%s holds the token of %s: run `pawl rotate %s`",
			secret, secret.Owner, secret.Owner.Arguments())
	case !secret.Generates:
		return secret, fail(exitUsage, "%s of %s has only values that are copied from elsewhere: change them there",
			secret, secret.Owner)
	default:
		return secret, nil
	}
}

// addRequest also drops the requests that have been answered, so that the annotation stays small.
func addRequest(owner metav1.Object, all []vaultpath.Secret, secret vaultpath.Secret, adopted bool) secrets.Request {
	requests := secrets.RequestsOn(owner)
	// A request counts only if it is later than those before it, which may have come from a clock that is ahead.
	at := slices.MaxFunc([]time.Time{
		time.Now().UTC(), secret.Rotation.Request.Add(time.Nanosecond), requests[secret.Path].At.Add(time.Nanosecond),
	}, time.Time.Compare)
	for _, other := range all {
		if other.Owner == secret.Owner && !requests[other.Path].At.After(other.Rotation.Request) {
			delete(requests, other.Path)
		}
	}
	requests[secret.Path] = secrets.Request{At: at, Adopted: adopted}
	requests.Annotate(owner)
	object.RequestRun(owner, newRequest())
	return requests[secret.Path]
}

func rotationOf(listed []secrets.Recorded, secret vaultpath.Secret) secrets.Rotation {
	for _, recorded := range listed {
		if recorded.Path == secret.Path {
			return recorded.Rotation
		}
	}
	return secrets.Rotation{}
}

// reportRotation says what an answered request has done. runErr is set if the owner is not Ready.
func (g *globals) reportRotation(secret vaultpath.Secret, after secrets.Rotation, runErr error) error {
	rotated := after.Count > secret.Rotation.Count
	if len(after.Adopted) > 0 {
		left := fmt.Sprintf("Pawl did not generate the adopted %s of %s, and replaces such values only with --adopted",
			strings.Join(after.Adopted, ", "), secret)
		if !rotated {
			return fail(exitNo, "nothing is rotated: %s", left)
		}
		fmt.Fprintln(g.stderr, left)
	}
	if rotated && runErr != nil {
		return fmt.Errorf("%s is rotated, but %w", secret, runErr)
	}
	return runErr
}
