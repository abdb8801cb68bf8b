package fleetapi

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

const newToken = "`pawl rotate cluster/NAME --bootstrap-token` issues a new one"

var (
	errUnknownToken = refuse(http.StatusUnauthorized, "the bootstrap token is wrong, spent or expired: "+newToken)
	errEndedToken   = refuse(http.StatusUnauthorized, "the bootstrap token is spent or expired: "+newToken)
)

// grant is a bootstrap token that was valid when it was read, with its Cluster.
type grant struct {
	cluster *v1alpha1.Cluster
	secret  *corev1.Secret
}

// redeemedBy names the request that has won the token, or is "".
func (g grant) redeemedBy() string { return g.secret.Annotations[onboarding.AnnotationRedeemedBy] }

// findGrant costs no call to Kubernetes for a wrong token. Wrong tokens never use up the calls of a right one.
func (s *Server) findGrant(ctx context.Context, token string) (grant, error) {
	name, err := s.tokens.clusterOf(tokenDigest(token))
	switch {
	case err != nil:
		return grant{}, err
	case name == "" && s.limits.wrongTokens.Allow():
		return grant{}, errUnknownToken
	case name == "":
		return grant{}, errGuessing
	case !s.limits.allow(token):
		return grant{}, errTooFast
	}
	return s.readGrant(ctx, name, token)
}

func (s *Server) readGrant(ctx context.Context, name, token string) (g grant, err error) {
	g.cluster, err = kube.Read(ctx, s.own, object.Cluster.Ref("", name), &v1alpha1.Cluster{})
	if err == nil && g.cluster != nil {
		ref := kube.SecretRef(onboarding.BootstrapSecret(g.cluster, s.SystemNamespace))
		g.secret, err = kube.Read(ctx, s.own, ref, &corev1.Secret{})
	}
	if err != nil {
		return g, err
	}
	if g.secret == nil || object.Deleting(g.cluster) || object.Deleting(g.secret) ||
		subtle.ConstantTimeCompare(g.secret.Data[onboarding.TokenKey], []byte(token)) != 1 {
		return g, errEndedToken
	}
	switch reported := g.cluster.Status.BootstrapToken; {
	case reported == nil || reported.Rotation != object.RotationRequest(g.secret):
		return g, refuse(http.StatusServiceUnavailable,
			"the token is not spent, but Pawl is still issuing it: try again once Cluster %s is Ready", name)
	case !reported.TokenValid || !time.Now().Before(reported.ValidUntil.Time):
		return g, errEndedToken
	}
	return g, nil
}

// claim decides among the requests that race for a token, on any number of servers. It comes before the request has
// any effect. The same claimant may come again, to finish what a failure has cut short.
func (s *Server) claim(ctx context.Context, g grant, claimant string) error {
	token := string(g.secret.Data[onboarding.TokenKey])
	return kube.RetryRaces(func() error {
		g, err := s.readGrant(ctx, g.cluster.Name, token)
		switch {
		case err != nil || g.redeemedBy() == claimant:
			return err
		case g.redeemedBy() != "":
			return errEndedToken
		}
		metav1.SetMetaDataAnnotation(&g.secret.ObjectMeta, onboarding.AnnotationRedeemedBy, claimant)
		return s.own.Update(ctx, kube.SecretRef(g.secret), g.secret)
	})
}

// markSpent tells the Cluster's run to delete the token. The claim has ended the token already, so a failure is logged.
func (s *Server) markSpent(ctx context.Context, g grant, how string) {
	ctx, cancel := step.Uninterruptible(ctx, kube.WriteTimeout)
	defer cancel()
	ref := object.Cluster.RefTo(g.cluster)
	slog.InfoContext(ctx, "A bootstrap token was redeemed", "object", ref.ID(), "for", how)
	err := kube.RetryRaces(func() error {
		c, err := kube.Read(ctx, s.own, ref, &v1alpha1.Cluster{})
		// A rotation may have issued another token meanwhile.
		if c == nil || c.Status.BootstrapToken == nil ||
			c.Status.BootstrapToken.Rotation != object.RotationRequest(g.secret) {
			return err
		}
		return s.own.PatchStatusOf(ctx, ref, c, map[string]any{"bootstrapToken": map[string]any{"tokenValid": false}})
	})
	if err != nil {
		slog.WarnContext(ctx, "Cannot mark a bootstrap token as spent", "object", ref.ID(), "error", err)
	}
}
