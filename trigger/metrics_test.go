package trigger

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/operators/olm"
)

func TestLagIsThatOfTheOldestChangeNotDealtWith(t *testing.T) {
	var b backlog
	now, old, recent := time.Now(), object.Cluster.Ref("", "old"), object.Cluster.Ref("", "recent")
	b.add(object.Cluster.Ref("", "not-due-yet"), now.Add(time.Second))
	assert.Zero(t, b.lag(now))
	b.add(old, now.Add(-time.Minute))
	b.add(old, now)
	b.add(recent, now.Add(-time.Second))
	assert.Equal(t, time.Minute, b.lag(now))
	b.remove(old)
	assert.Equal(t, time.Second, b.lag(now))
	b.add(old, now.Add(time.Hour))
	b.add(old, now.Add(-time.Minute))
	assert.Equal(t, time.Minute, b.lag(now), "a change does not wait for what was due later")
}

func TestObjectIsPendingSinceTheFirstScrapeThatSawItsChange(t *testing.T) {
	var w waits
	cluster, start := &v1alpha1.Cluster{}, time.Now()
	scrape := func(state status.State, after time.Duration) time.Time {
		w.nextScrape()
		return w.since(cluster, state, start.Add(after))
	}
	assert.Equal(t, start, scrape(status.StatePending, 0))
	assert.Equal(t, start, scrape(status.StatePending, time.Minute))
	cluster.Generation++
	assert.Equal(t, start.Add(2*time.Minute), scrape(status.StatePending, 2*time.Minute))
	assert.Zero(t, scrape(status.StateReady, 3*time.Minute))
	assert.Equal(t, start.Add(4*time.Minute), scrape(status.StatePending, 4*time.Minute))
}

func TestExpiryIsThatOfTheServingCertificate(t *testing.T) {
	now := time.Now()
	issued, err := olm.Renew(nil, []string{"hook.example.svc"}, now)
	require.NoError(t, err)
	secret := func(certificate []byte) *unstructured.Unstructured {
		return &unstructured.Unstructured{
			Object: map[string]any{"data": map[string]any{"tls.crt": base64.StdEncoding.EncodeToString(certificate)}},
		}
	}
	assert.Equal(t, now.Add(360*24*time.Hour).Unix(), expiryOf(secret(issued.Data["tls.crt"])))
	assert.Zero(t, expiryOf(secret(issued.Data["tls.key"])))
}
