package trigger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/kinds"
	"pawl.dev/pawl/test/seeded"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// mapStore holds a few objects by their IDs.
type mapStore struct {
	kind.Store
	objects map[string]metav1.Object
}

func (s mapStore) Get(ref object.Ref) metav1.Object { return s.objects[ref.ID()] }

func TestEveryKindIsListedWithItsInputs(t *testing.T) {
	for _, k := range object.Kinds {
		assert.NotNil(t, kinds.Named(k.Name).Inputs, k.Name)
	}
}

func TestFingerprintSaysWhatChanged(t *testing.T) {
	type world struct {
		cluster  *v1alpha1.Cluster
		settings settings.Settings
		objects  map[string]metav1.Object
	}
	take := func(change func(*world)) fingerprint {
		w := world{
			cluster: &v1alpha1.Cluster{
				ObjectMeta: metav1.ObjectMeta{Name: "c", UID: "uid", Generation: 1},
				Spec: v1alpha1.ClusterSpec{
					TenantRef: v1alpha1.TenantReference{Name: "t"},
					ClusterSettings: v1alpha1.ClusterSettings{
						GitRepoTemplate: &v1alpha1.GitRepoTemplate{
							APISecretRef: &v1alpha1.NamespacedReference{Name: "git"},
						},
					},
				},
			},
			settings: settings.Default(), objects: map[string]metav1.Object{
				"tenant/t":               &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{UID: "1"}},
				"secret/pawl-system/git": &metav1.ObjectMeta{ResourceVersion: "1"},
			},
		}
		change(&w)
		ref := object.Cluster.Ref("", "c")
		inputs := kinds.Named(ref.Kind).Inputs(w.cluster, kind.NewView(mapStore{objects: w.objects}, w.settings))
		return fingerprintOf(w.cluster, ref, inputs, w.settings)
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
		"Tenant t is gone":                              func(w *world) { delete(w.objects, "tenant/t") },
		"Secret pawl-system/git was created or changed": func(w *world) { w.objects["secret/pawl-system/git"].SetResourceVersion("2") },
	} {
		changed, _ := take(change).change(stored)
		assert.Equal(t, want, changed.Reason)
	}
}

func TestBatchEndsWhenChangesStopOrAfterAWhile(t *testing.T) {
	signalsOf := func(changes int) (at []time.Duration) {
		var m signalState
		for tick := range 200 {
			d, next := decide(Need{Reason: "more", Cause: fmt.Sprint(min(tick, changes)), Batched: true}, m,
				start.Add(time.Duration(tick)*time.Second/10))
			m = next
			if d.action == signal {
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
	c.Status.BootstrapToken = &v1alpha1.BootstrapToken{
		TokenValid: true,
		SecretRef:  &v1alpha1.NamespacedReference{},
		ValidUntil: metav1.NewTime(start.Add(time.Hour)),
	}
	k := kinds.Named(object.Cluster.Name)
	due := slices.Concat(k.Inputs(c, kind.NewView(mapStore{}, settings.Default())).Deadlines, k.Expiries(c))
	assert.Equal(t, start, nextDeadline(due, start.Add(-time.Second)))
	assert.Zero(t, passedDeadline(due, start.Add(-time.Second)))
	assert.Equal(t, "the access token is due for renewal", passedDeadline(due, start).Reason)
	assert.Equal(t, start.Add(time.Hour), nextDeadline(due, start),
		"a renewal that fails does not hide the next deadline")
	assert.Equal(t, "the bootstrap token is over", passedDeadline(due, start.Add(time.Hour)).Reason)
}

func TestResyncSlotsAreFixedAndOnePeriodApart(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		obj := &metav1.ObjectMeta{
			UID:               types.UID(rapid.String().Draw(t, "uid")),
			CreationTimestamp: metav1.NewTime(start),
		}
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
	edit, unfinished := Need{Reason: "edit", Cause: "1"}, Need{Reason: "unfinished"}
	m := signalState{resyncAt: start.Add(time.Hour)}
	for i, look := range []struct {
		at   time.Duration
		need Need
		want action
	}{
		{0, Need{}, doNothing},
		{0, edit, signal},
		{time.Second, edit, doNothing},
		{2 * time.Second, Need{Reason: "edit", Cause: "2"}, signal},
		{3 * time.Second, unfinished, doNothing},
		{12 * time.Second, unfinished, ensureOpen},
		{31 * time.Second, unfinished, doNothing},
		{32 * time.Second, unfinished, ensureOpen},
		{time.Minute, Need{}, doNothing},
		{time.Minute, edit, signal},
		{time.Hour, Need{}, nudge},
		{time.Hour, Need{}, doNothing},
	} {
		var d decision
		d, m = decide(look.need, m, start.Add(look.at))
		assert.Equal(t, look.want, d.action, "look %d", i)
		if look.need != (Need{}) {
			assert.True(t, d.requeueAt.After(start.Add(look.at)), "an unsettled object is never forgotten")
		}
	}
}

func TestFightWithAnotherControllerSlowsDown(t *testing.T) {
	var m signalState
	signals := 0
	for now := start; now.Before(start.Add(time.Hour)); now = now.Add(100 * time.Millisecond) {
		var d decision
		d, m = decide(Need{Reason: "drift", Cause: now.String(), Drift: true}, m, now)
		if d.isNew {
			signals++
		}
	}
	assert.InDelta(t, 70, signals, 5)
}
