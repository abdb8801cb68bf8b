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

const entryBootstrap = "bootstrap-token"

// issuedToken is the entry of a Cluster's record that keeps its bootstrap token from being issued twice.
type issuedToken struct {
	At time.Time `json:"issued,omitzero"`
	// Rotation is the request for which it was issued.
	Rotation string `json:"rotation,omitempty"`
}

// SyncClusterBootstrapToken issues the bootstrap token once and for each rotation, and deletes its value when it is over.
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
			reported = nil // It tells of the token before this one.
		}
		token, secret := onboarding.BootstrapTokenAt(time.Now(), reported, issued.At, lifeTime, stored), s.bootstrapSecret()
		token.Rotation = issued.Rotation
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

// issueBootstrapToken also reports whether the token's Secret is there.
func (s clusterSubject) issueBootstrapToken(ctx context.Context) (issued issuedToken, stored bool, result step.Result, err error) {
	ledger, secret := s.Record().Entry(entryBootstrap), s.bootstrapSecret()
	if err := ledger.Load(ctx, &issued); err != nil {
		return issued, false, result, err
	}
	if result.Watched, err = s.neverAdopting().Get(ctx, secret); err != nil {
		return issued, false, result, err
	}
	stored = result.Watched != nil
	isFirst := !stored && issued.At.IsZero() && s.cluster.Status.BootstrapToken == nil
	if isFirst && s.cluster.Annotations[v1alpha1.AnnotationBootstrapToken] == v1alpha1.BootstrapTokenSpent {
		isFirst, issued.At = false, s.cluster.CreationTimestamp.UTC()
		if err := ledger.Save(ctx, issued); err != nil {
			return issued, false, result, err
		}
	}
	if isFirst || s.mustRotate(issued) && object.RotationRequest(secret) != s.Rotation() {
		if stored {
			if result, err = s.neverAdopting().Remove(ctx, secret); err != nil {
				return issued, false, result, err
			}
		}
		secret = onboarding.NewBootstrapSecret(s.cluster, secret.Namespace)
		object.MarkRotated(secret, s.Rotation())
		created, err := s.neverAdopting().Create(ctx, secret)
		if result.Add(created); err != nil {
			return issued, false, result, err
		}
		stored, secret.CreationTimestamp.Time = true, time.Now()
	}
	// The Secret comes first: a record without one means a token that is over.
	if rotation := object.RotationRequest(secret); stored && (issued.At.IsZero() || issued.Rotation != rotation) {
		issued = issuedToken{At: secret.CreationTimestamp.UTC().Truncate(time.Second), Rotation: rotation}
		err = ledger.Save(ctx, issued)
	}
	return issued, stored, result, err
}

// mustRotate revives a token that is over only if that was asked for.
func (s clusterSubject) mustRotate(issued issuedToken) bool {
	reported, request := s.cluster.Status.BootstrapToken, s.Rotation()
	isValid := reported != nil && reported.TokenValid && time.Now().Before(reported.ValidUntil.Time)
	return request != "" && request != issued.Rotation && (isValid || strings.HasSuffix(request, v1alpha1.RotateBootstrapToken))
}

// neverAdopting keeps a stranger's Secret from becoming the bootstrap token.
func (s clusterSubject) neverAdopting() kube.Owned { return kube.Owned{Client: s.Kube, Step: s.In} }

func (s clusterSubject) bootstrapSecret() *corev1.Secret {
	return onboarding.BootstrapSecret(s.cluster, s.Settings.SystemNamespace)
}
