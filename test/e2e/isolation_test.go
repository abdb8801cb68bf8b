package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestGitHostThatIsDownIsProbedOnceForAll(t *testing.T) {
	const count = 30
	s := parallel(t)
	host := s.GitLab()
	proxy := faults.NewProxy(t, strings.TrimSuffix(host.URL, "/git"))
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusServiceUnavailable, `{"message": "being upgraded"}`))
	secret := s.Credentials("down",
		map[string]string{"type": "gitlab", "endpoint": proxy.URL + "/git", "token": host.Token})
	var repos []v1alpha1.Object
	for i := range count {
		repo := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq(fmt.Sprintf("down%02d-", i))}}
		s.DecodeSpec(repo, fmt.Sprintf(
			`{apiSecretRef: {name: %s}, path: acme, repoName: %s, deletionPolicy: Retain}`, secret, repo.Name))
		s.Create(repo)
		repos = append(repos, repo)
	}
	for _, repo := range repos {
		assert.Contains(t, s.await(repo, "GitHostUnavailable"), "answers 503 (being upgraded)")
	}
	s.awaitReady(s.Cluster("healthy"))
	requests, events := len(proxy.Requests()), 0
	for _, repo := range repos {
		recorded, err := historyOf(s.Ctx, object.GitRepo.Ref("", repo.GetName()).ID(), "")
		require.NoError(t, err)
		events += len(recorded.GetEvents())
	}
	t.Logf("%d requests and %d history events", requests, events)
	assert.Less(t, requests, 2*count, "with no breaker, the first pass alone makes three for each repo")
	assert.Less(t, events, 45*count)

	proxy.Heal()
	s.awaitReady(repos...)
	var reasons []string
	for _, repo := range repos {
		reasons = append(reasons, s.signalsTo(object.GitRepo.Ref("", repo.GetName()).ID())...)
		s.Delete(repo)
	}
	assert.Contains(t, reasons, "what it had to wait for answers again")
	for _, repo := range repos {
		s.awaitGone(repo)
	}
}

func TestWebhookThatHangsTakesNoSlotAndIsNamed(t *testing.T) {
	const count = 18 // More than a worker has slots for workflow tasks.
	w := newWorkshop(parallel(t))
	webhook, gate := faults.HoldWrites(t, w.home,
		&metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.home}})
	hook := &webhook.Webhooks[0]
	hook.FailurePolicy = new(registrationv1.Fail)
	hook.ObjectSelector = &metav1.LabelSelector{
		MatchLabels: map[string]string{v1alpha1.LabelManaged: object.ManagedAsApplied},
	}
	w.Create(webhook)
	defer w.Delete(webhook)
	var runs []v1alpha1.Object
	for i := range count {
		_, run := w.subject(fmt.Sprint("s", i), "text")
		runs = append(runs, run)
	}
	w.automate(noteStep)

	other := w.Draft("other", noRepo)
	w.eventually(func(t *assert.CollectT) {
		require.GreaterOrEqual(t, w.metrics(stack.PawlProcess{})[`pawl_steps_running{queue="pawl"}`], float64(count))
		require.GreaterOrEqual(t, gate.Requests(), count)
	})
	w.Create(other)
	w.awaitReady(other)

	for _, run := range runs {
		assert.Contains(t, w.await(run, "WebhookUnavailable"),
			`the admission webhook "hold.example.test" does not answer in time`)
	}
	assert.Less(t, gate.Requests(), 2*count, "no run has made three attempts")
	gate.Open()
	w.awaitReady(runs...)
}
