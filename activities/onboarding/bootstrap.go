package onboarding

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// vaultLinger is how long a new Cluster's note of its bootstrap token waits for the claim on its Vault secret, so that
// one write stores both.
const vaultLinger = time.Second

// issuedToken is the entry of a Cluster's record that keeps its bootstrap token from being issued twice.
type issuedToken struct {
	At time.Time `json:"issued,omitzero"`
	// Rotation is the rotation request for which the token was issued.
	Rotation string `json:"rotation,omitempty"`
}

// SyncClusterBootstrapToken issues the bootstrap token once and for each rotation, and deletes it when it has ended.
func (a *Activities) SyncClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		lifeTime, err := onboarding.TokenLifeTime(s.cluster)
		if err != nil {
			return step.Result{}, err
		}
		issued, stored, result, err := s.issueBootstrapToken(ctx)
		if err != nil {
			return result, err
		}
		reported := s.cluster.Status.BootstrapToken
		if reported != nil && reported.Rotation != issued.Rotation && issued.Rotation != "" {
			reported = nil // The status still describes the previous token.
		}
		token := onboarding.BootstrapTokenAt(time.Now(), reported, issued.At, lifeTime, stored)
		token.Rotation = issued.Rotation
		secret := s.bootstrapSecret()
		if token.TokenValid {
			token.SecretRef = &v1alpha1.NamespacedReference{Name: secret.Name, Namespace: secret.Namespace}
		} else if stored {
			if result, err = s.neverAdopting().Remove(ctx, secret); err != nil {
				return result, err
			}
		}
		status := v1alpha1.ClusterStatus{BootstrapToken: &token}
		result.Status = step.StatusOf(&status, &status.BootstrapToken)
		return result, nil
	})
}

// issueBootstrapToken issues a token if one is due, and reports whether the token's Secret exists.
func (s clusterSubject) issueBootstrapToken(
	ctx context.Context,
) (issued issuedToken, stored bool, result step.Result, err error) {
	ledger := s.bootstrapLedger()
	if err := ledger.Load(ctx, &issued); err != nil {
		return issued, false, result, err
	}
	isFirst := issued.At.IsZero() && s.cluster.Status.BootstrapToken == nil
	isSpent := s.cluster.Annotations[v1alpha1.AnnotationBootstrapToken] == v1alpha1.BootstrapTokenSpent
	secret, result, err := s.findBootstrapSecret(ctx, isFirst && !isSpent)
	if err != nil {
		return issued, false, result, err
	}
	stored = result.Watched != nil
	isFirst = isFirst && !stored
	if isFirst && isSpent {
		isFirst, issued.At = false, s.cluster.CreationTimestamp.UTC()
		if err := ledger.Save(ctx, issued); err != nil {
			return issued, false, result, err
		}
	}
	if isFirst || s.mustRotate(issued) && object.RotationRequest(secret) != s.rotation() {
		if stored {
			if result, err = s.neverAdopting().Remove(ctx, secret); err != nil {
				return issued, false, result, err
			}
		}
		var created step.Result
		secret, created, err = s.createBootstrapSecret(ctx)
		result.Add(created)
		if err != nil {
			return issued, false, result, err
		}
		stored = true
	}
	// The Secret is written before the record, because a record without a Secret means that the token has ended.
	if rotation := object.RotationRequest(secret); stored && (issued.At.IsZero() || issued.Rotation != rotation) {
		issued = issuedToken{At: secret.CreationTimestamp.UTC().Truncate(time.Second), Rotation: rotation}
		err = ledger.Save(ctx, issued)
	}
	return issued, stored, result, err
}

// findBootstrapSecret returns a result without Watched if there is no Secret. For a new Cluster that is due a token,
// the create saves the read: the API server refuses it if the name is taken.
func (s clusterSubject) findBootstrapSecret(ctx context.Context, isDue bool) (*corev1.Secret, step.Result, error) {
	if isDue && s.in.Target.New {
		if secret, result, err := s.createBootstrapSecret(ctx); !step.WasRaced(err) {
			return secret, result, err
		}
	}
	secret := s.bootstrapSecret()
	watched, err := s.neverAdopting().Get(ctx, secret)
	return secret, step.Result{Watched: watched}, err
}

func (s clusterSubject) bootstrapLedger() step.Ledger {
	if s.in.Target.New && s.Vault != nil {
		return s.record().LingeringEntry(entryBootstrap, vaultLinger)
	}
	return s.record().Entry(entryBootstrap)
}

func (s clusterSubject) createBootstrapSecret(ctx context.Context) (*corev1.Secret, step.Result, error) {
	secret := onboarding.NewBootstrapSecret(s.cluster, s.Settings.SystemNamespace)
	object.MarkRotated(secret, s.rotation())
	result, err := s.neverAdopting().Create(ctx, secret)
	secret.CreationTimestamp.Time = time.Now()
	return secret, result, err
}

// mustRotate reports whether a rotation is pending. A token that has ended is reissued only if the request names it.
func (s clusterSubject) mustRotate(issued issuedToken) bool {
	reported, request := s.cluster.Status.BootstrapToken, s.rotation()
	isValid := reported != nil && reported.TokenValid && time.Now().Before(reported.ValidUntil.Time)
	isNamed := strings.HasSuffix(request, v1alpha1.RotateBootstrapToken)
	return request != "" && request != issued.Rotation && (isValid || isNamed)
}

// neverAdopting keeps someone else's Secret from becoming the bootstrap token.
func (s clusterSubject) neverAdopting() kube.Owned { return kube.Owned{Client: s.Kube, Step: s.in} }

func (s clusterSubject) bootstrapSecret() *corev1.Secret {
	return onboarding.BootstrapSecret(s.cluster, s.Settings.SystemNamespace)
}

// RevokeClusterBootstrapToken archives the bootstrap token, and the record's note that a token was issued.
// So a restored Cluster has the token that it had, or none, and a later Cluster of the same name gets a new token.
// It also marks a retained file, since every teardown of a Cluster has this step and no other step waits for it.
func (a *Activities) RevokeClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (result step.Result, err error) {
		if onboarding.IsBootstrapTokenDue(s.cluster, time.Now()) {
			result, err = s.neverAdopting().Remove(ctx, s.bootstrapSecret())
		} else {
			result, err = s.retireCredentials(ctx, s.bootstrapSecret())
		}
		if err == nil {
			err = s.record().Archive().StowCredentialEntry(ctx, entryBootstrap)
		}
		if err == nil {
			err = s.markRetainedFile(ctx)
		}
		return result, err
	})
}

// ExpireClusterBootstrapToken ends the token of a Cluster that is on hold, for which no other step runs.
func (a *Activities) ExpireClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.Systems.Kube.GetObject(ctx, in.Target.Ref)
	c, _ := obj.(*v1alpha1.Cluster)
	if c == nil || !onboarding.IsBootstrapTokenDue(c, time.Now()) {
		return step.Result{}, err
	}
	reported := c.Status.BootstrapToken
	over := v1alpha1.BootstrapToken{ValidUntil: reported.ValidUntil, Rotation: reported.Rotation}
	secret := onboarding.BootstrapSecret(c, a.Systems.Settings.SystemNamespace)
	if _, err := a.Systems.Kube.Get(ctx, kube.SecretRef(secret), secret); err != nil {
		return step.Result{}, err
	}
	var result step.Result
	// A rotation that the hold has cut short may have put a newer token there.
	if object.RotationRequest(secret) == over.Rotation {
		result, err = kube.Owned{Client: a.Systems.Kube, Step: in}.Remove(ctx, secret)
	}
	if err == nil {
		status := v1alpha1.ClusterStatus{BootstrapToken: &over}
		result.Status = step.StatusOf(&status, &status.BootstrapToken)
	}
	return result, err
}
