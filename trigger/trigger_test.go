package trigger

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/seeded"
	"pawl.dev/pawl/internal/settings"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestEveryKindHasARow(t *testing.T) {
	for _, kind := range object.Kinds {
		assert.NotPanics(t, func() { interestsOf(kind.Ref("ns", "x"), kind.New(), settings.Default()) }, kind.Name)
	}
}

func TestFingerprintSaysWhatChanged(t *testing.T) {
	type world struct {
		cluster  *v1alpha1.Cluster
		settings settings.Settings
		versions map[string]string
	}
	take := func(change func(*world)) fingerprint {
		w := world{
			cluster: &v1alpha1.Cluster{
				ObjectMeta: metav1.ObjectMeta{Name: "c", UID: "uid", Generation: 1},
				Spec: v1alpha1.ClusterSpec{
					TenantRef:       v1alpha1.TenantReference{Name: "t"},
					ClusterSettings: v1alpha1.ClusterSettings{GitRepoTemplate: &v1alpha1.GitRepoTemplate{APISecretRef: &v1alpha1.NamespacedReference{Name: "git"}}},
				},
			},
			settings: settings.Default(), versions: map[string]string{"tenant/t": "1", "secret/pawl-system/git": "1"},
		}
		change(&w)
		ref := object.Cluster.Ref("", "c")
		return fingerprintOf(w.cluster, ref, interestsOf(ref, w.cluster, w.settings), w.settings, func(input object.Ref, _ v1alpha1.Object) news { return news{version: w.versions[input.ID()]} })
	}
	stored := take(func(*world) {}).String()
	for want, change := range map[string]func(*world){
		"": func(w *world) {
			w.cluster.Labels, w.cluster.ResourceVersion, w.settings.Resync = map[string]string{"a": "b"}, "9", time.Minute
			w.cluster.Status.Facts = map[string]v1alpha1.ReportedText{"a": "b"}
		},
		"the spec changed (generation 2)":               func(w *world) { w.cluster.Generation++ },
		"it is being deleted":                           func(w *world) { w.cluster.Generation++; w.cluster.DeletionTimestamp = new(metav1.Now()) },
		"a replay was requested":                        func(w *world) { object.RequestReplay(w.cluster, "now") },
		"it was cancelled":                              func(w *world) { object.Cancel(w.cluster) },
		"Pawl's settings changed":                       func(w *world) { w.settings.VaultAddress = "https://vault" },
		"Tenant t is gone":                              func(w *world) { delete(w.versions, "tenant/t") },
		"Secret pawl-system/git was created or changed": func(w *world) { w.versions["secret/pawl-system/git"] = "2" },
	} {
		assert.Equal(t, want, take(change).change(stored))
	}
}

func TestBatchEndsWhenChangesStopOrAfterAWhile(t *testing.T) {
	signalsOf := func(changes int) (at []time.Duration) {
		var m memory
		for tick := range 200 {
			d, next := decide(need{reason: reasonMembers, cause: fmt.Sprint(min(tick, changes)), batched: true}, m, start.Add(time.Duration(tick)*time.Second/10))
			if m = next; d.action == signal {
				at = append(at, time.Duration(tick)*time.Second/10)
			}
		}
		return at
	}
	assert.Equal(t, []time.Duration{4 * time.Second}, signalsOf(30))
	assert.Equal(t, []time.Duration{longestBatch}, signalsOf(1000))
}

func TestAccessTokenWakesItsOwnerBeforeItExpires(t *testing.T) {
	c := &v1alpha1.Cluster{}
	c.Status.AccessToken = &v1alpha1.AccessTokenStatus{RenewAt: metav1.NewTime(start)}
	c.Status.BootstrapToken = &v1alpha1.BootstrapToken{TokenValid: true, SecretRef: &v1alpha1.NamespacedReference{}, ValidUntil: metav1.NewTime(start.Add(time.Hour))}
	due := interestsOf(object.Cluster.Ref("", "c"), c, settings.Default()).allDeadlines()
	assert.Equal(t, start, due.next(start.Add(-time.Second)))
	assert.Zero(t, due.passed(start.Add(-time.Second)))
	assert.Equal(t, "the access token is due for renewal", due.passed(start).reason)
	assert.Equal(t, start.Add(time.Hour), due.next(start), "a renewal that fails does not hide the next deadline")
	assert.Equal(t, "the bootstrap token is over", due.passed(start.Add(time.Hour)).reason)
}

func TestResyncSlotsAreFixedAndOnePeriodApart(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		obj := &metav1.ObjectMeta{UID: types.UID(rapid.String().Draw(t, "uid")), CreationTimestamp: metav1.NewTime(start)}
		period := time.Duration(rapid.IntRange(1, 1e6).Draw(t, "period")) * time.Second
		now := start.Add(time.Duration(rapid.Int64Range(0, int64(5*period)).Draw(t, "age")))

		next := nextResync(obj, period, now)
		assert.True(t, next.After(now) && next.After(start.Add(period/2)))
		assert.LessOrEqual(t, next.Sub(now), period+period/2)
		assert.Equal(t, next, nextResync(obj, period, next.Add(-time.Nanosecond)), "a restart does not move it")
		assert.Equal(t, next.Add(period), nextResync(obj, period, next))
	})
	assert.Zero(t, nextResync(&metav1.ObjectMeta{}, 0, start))
}

func TestResyncsAreSpread(t *testing.T) {
	perHour := map[int]int{}
	for i := range 3000 {
		perHour[nextResync(&metav1.ObjectMeta{UID: types.UID(fmt.Sprint(i))}, 3*time.Hour, start).Hour()]++
	}
	for hour := range 3 {
		assert.InDelta(t, 1000, perHour[hour], 100)
	}
}

func TestEachNeedIsSignalledOnceAndThenOnlyChecked(t *testing.T) {
	edit, unfinished := need{reason: "edit", cause: "1"}, need{reason: "unfinished"}
	m := memory{resyncAt: start.Add(time.Hour)}
	for i, look := range []struct {
		at   time.Duration
		need need
		want action
	}{
		{0, need{}, doNothing},
		{0, edit, signal},
		{time.Second, edit, doNothing},
		{2 * time.Second, need{reason: "edit", cause: "2"}, signal},
		{3 * time.Second, unfinished, doNothing},
		{12 * time.Second, unfinished, ensureOpen},
		{31 * time.Second, unfinished, doNothing},
		{32 * time.Second, unfinished, ensureOpen},
		{time.Minute, need{}, doNothing},
		{time.Minute, edit, signal},
		{time.Hour, need{}, nudge},
		{time.Hour, need{}, doNothing},
	} {
		var d decision
		d, m = decide(look.need, m, start.Add(look.at))
		assert.Equal(t, look.want, d.action, "look %d", i)
		if look.need != (need{}) {
			assert.True(t, d.lookAgainAt.After(start.Add(look.at)), "an unsettled object is never forgotten")
		}
	}
}

func TestFightWithAnotherControllerSlowsDown(t *testing.T) {
	var m memory
	signals := 0
	for now := start; now.Before(start.Add(time.Hour)); now = now.Add(100 * time.Millisecond) {
		var d decision
		if d, m = decide(need{reason: "drift", cause: now.String(), drift: true}, m, now); d.action == signal {
			signals++
		}
	}
	assert.InDelta(t, 70, signals, 5)
}
