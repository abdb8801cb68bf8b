package fleetapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

const joinClaim = "join/"

// joining is a join whose bootstrap token is valid.
type joining struct {
	onboarding.JoinRequest
	grant
	bootstrapToken string
}

// checkJoin finds what would stop a join, before `pawl join` has made anything. It spends nothing.
func (s *Server) checkJoin(c *call) (reply, error) {
	j, err := readJoin(c)
	if err != nil {
		return reply{}, err
	}
	// The answer to an earlier run may have been lost.
	if done, _ := s.tokens.clusterOf(joinDigest(j.bootstrapToken, j.ClusterUID)); done != "" {
		if g, err := s.readGrant(c.Context(), done, j.bootstrapToken); err == nil {
			s.markSpent(c.Context(), g, "a join")
		}
		return reply{http.StatusOK, onboarding.JoinReply{Cluster: done, Joined: true}}, nil
	}
	j.Token = ""
	if err := s.admitJoin(c.Context(), &j); err != nil {
		return reply{}, err
	}
	return reply{http.StatusOK, onboarding.JoinReply{Cluster: j.cluster.Name}}, nil
}

// join redeems a bootstrap token by storing a kubeconfig that has been seen to work.
func (s *Server) join(c *call) (reply, error) {
	ctx := c.Context()
	j, err := readJoin(c)
	if err == nil && j.Token == "" {
		err = refuse(http.StatusBadRequest, "the body needs the token of the account")
	}
	if err == nil {
		err = s.admitJoin(ctx, &j)
	}
	if err == nil {
		err = s.claim(ctx, j.grant, joinClaim+digestOf(j.bootstrapToken, j.Token, j.ClusterUID))
	}
	if err == nil {
		err = kube.RetryRaces(func() error { return s.storeKubeConfig(ctx, j) })
	}
	if err != nil {
		return reply{}, err
	}
	s.markSpent(ctx, j.grant, "a join")
	return reply{http.StatusOK, onboarding.JoinReply{Cluster: j.cluster.Name, Joined: true}}, nil
}

func readJoin(c *call) (j joining, err error) {
	if j.bootstrapToken, err = c.bearer(); err != nil {
		return j, err
	}
	if err := decode(c.body, &j.JoinRequest); err != nil {
		return j, err
	}
	if j.ClusterUID == "" {
		return j, refuse(http.StatusBadRequest, "the body needs the clusterUID, which is that of kube-system")
	}
	return j, nil
}

// admitJoin fills in the grant. It connects to no address before it has seen a valid bootstrap token.
func (s *Server) admitJoin(ctx context.Context, j *joining) (err error) {
	if j.grant, err = s.findGrant(ctx, j.bootstrapToken); err != nil {
		return err
	}
	if by := j.redeemedBy(); by != "" && !strings.HasPrefix(by, joinClaim) {
		return errEndedToken
	}
	var own corev1.Namespace
	if _, err := s.own.Get(ctx, object.Ref{Kind: "Namespace", Name: metav1.NamespaceSystem}, &own); err != nil {
		return err
	}
	if j.ClusterUID == string(own.UID) {
		return refuse(http.StatusBadRequest,
			"that is the cluster which Pawl itself runs in: use the kubeconfig of the cluster that is to join")
	}
	if _, err := s.kubeConfigSecret(ctx, *j); err != nil {
		return err
	}
	if !s.limits.allowConnection(j.bootstrapToken) {
		return errTooManyJoins
	}
	return j.connect(ctx)
}

// connect shows that the address leads to the cluster that the request names. With no token, a refusal is enough.
func (j joining) connect(ctx context.Context) error {
	file, err := j.Write(j.cluster.Name, cmp.Or(j.Token, "none"))
	if err == nil {
		_, err = kubeconfig.Parse(file)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the join's kubeconfig %v", err)
	}
	remote, err := kube.NewRemote(kubeconfig.Of(j.cluster.Name), file)
	if err != nil {
		return err
	}
	const advice = "With --address, name the address at which Pawl reaches its API server"
	switch system, err := remote.Identify(ctx); {
	case j.Token == "" && step.HasReason(err, kubeconfig.ReasonDenied):
		return nil
	case err != nil:
		return refuse(http.StatusUnprocessableEntity, "at %s, %v. %s", j.Server, err, advice)
	case string(system.GetUID()) != j.ClusterUID:
		return refuse(http.StatusUnprocessableEntity, "%s leads Pawl to another cluster. %s", j.Server, advice)
	}
	return nil
}

// kubeConfigSecret returns the Secret of an earlier join, or else a new one. It refuses to replace any other.
func (s *Server) kubeConfigSecret(ctx context.Context, j joining) (*corev1.Secret, error) {
	secret := onboarding.KubeConfigSecret(j.cluster, s.SystemNamespace)
	ref := kube.SecretRef(secret)
	found, err := s.own.Get(ctx, ref, secret)
	if found && !onboarding.IsJoined(j.cluster, secret) {
		return nil, refuse(http.StatusConflict, "%s exists, and no join of this Cluster made it. "+
			"If it holds the cluster's kubeconfig, Pawl uses that and needs no join. Otherwise delete it", ref)
	}
	return secret, err
}

func (s *Server) storeKubeConfig(ctx context.Context, j joining) error {
	secret, err := s.kubeConfigSecret(ctx, j)
	digest := joinDigest(j.bootstrapToken, j.ClusterUID)
	if err != nil || secret.Annotations[onboarding.AnnotationJoin] == digest {
		return err
	}
	object.Mark(secret, object.Cluster.RefTo(j.cluster), object.ManagedAsObject)
	secret.Annotations[onboarding.AnnotationJoin] = digest
	if err := onboarding.SetJoinToken(secret, j.cluster, j.Endpoint, j.Token); err != nil {
		return err
	}
	if secret.UID == "" {
		return s.own.Create(ctx, kube.SecretRef(secret), secret)
	}
	return s.own.Update(ctx, kube.SecretRef(secret), secret)
}
