package steps

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/brake"
)

func TestABootstrapTokenExpiresDuringAPause(t *testing.T) {
	s := alone(t) // The pause is for every Cluster.
	valid, over := s.Member("a", `{}`), s.Member("b", `{}`)
	s.awaitReady(valid, over)
	over.Status.BootstrapToken.ValidUntil = metav1.NewTime(time.Now().Add(-time.Second))
	require.NoError(t, env.kube.Status().Update(s.Ctx, over))
	pause := brake.Pause{}.ConfigMap(namespace)
	s.Create(pause)
	defer s.Delete(pause)

	ctx, stop := context.WithCancel(s.Ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { s.activities.Onboarding.Systems.ExpireTokensWhilePaused(ctx) })
	s.eventually(func(t *assert.CollectT) { require.False(t, s.Exists(secret(over.Name+"-bootstrap-token"))) })
	assert.True(t, s.Exists(secret(valid.Name+"-bootstrap-token")))

	s.awaitReady(over)
	assert.False(t, over.Status.BootstrapToken.TokenValid)
	assert.False(t, s.Exists(secret(over.Name+"-bootstrap-token")), "no second token is issued")
}
