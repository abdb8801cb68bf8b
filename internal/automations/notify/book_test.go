package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/seeded"
)

// world plays the trigger and the run of a Notifier, on a clock of its own.
type world struct {
	t        require.TestingT
	policy   Policy
	now, due time.Time
	survey   Survey
	// record is the stored Book. Each run decodes it, as after a restart.
	record   []byte
	reported []v1alpha1.Incident
	down     bool
	runs     int
	sent     []Message
}

func newWorld(t require.TestingT) *world {
	return &world{t: t, policy: policy(t, "{}"), now: start, record: []byte("{}")}
}

func (w *world) fail(reason string, names ...string) {
	for _, name := range names {
		w.survey.Troubles = append(w.survey.Troubles, Trouble{
			Cause: Cause{
				Event:  v1alpha1.EventStuck,
				Reason: reason,
			},
			Object: object.Cluster.Ref("", name),
			Since:  w.now,
			Detail: strings.Repeat("<", maxDetail),
		})
	}
}

func (w *world) heal() { w.survey = Survey{} }

func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(10 * time.Second) {
		differs, _ := w.policy.Discrepancy(w.survey.Troubles, w.reported, w.now)
		if differs != "" || !w.due.IsZero() && !w.now.Before(w.due) {
			w.run()
		}
	}
}

func (w *world) run() {
	var book Book
	require.NoError(w.t, json.Unmarshal(w.record, &book))
	w.due = book.Update(w.policy, w.survey, w.now)
	for len(book.Outbox.Notices) > 0 && !w.down {
		m, notBefore := book.Outbox.Next("self", w.now)
		if !notBefore.IsZero() {
			w.due = earlier(w.due, notBefore)
			break
		}
		w.sent = append(w.sent, m)
		book.Outbox.Delivered(m, "", w.now)
	}
	w.record, _ = json.Marshal(book)
	w.reported, w.runs = book.Report(), w.runs+1

	differs, _ := w.policy.Discrepancy(w.survey.Troubles, w.reported, w.now)
	require.Empty(w.t, differs, "the trigger agrees with a run")
	require.True(w.t, w.due.IsZero() || w.due.After(w.now))
	require.LessOrEqual(w.t, len(w.reported), MaxIncidents+1)
	require.Less(w.t, len(w.record), 500<<10)
}

func (w *world) headlines() (lines []string) {
	for _, m := range w.sent {
		first, _, _ := strings.Cut(m.Text(), "\n")
		lines = append(lines, first)
	}
	return lines
}

func TestOneMessageOnceItHasLastedAndOneOnRecovery(t *testing.T) {
	w := newWorld(t)
	w.fail("Down", "a", "b")
	w.pass(5 * time.Minute)
	assert.Empty(t, w.sent)
	w.pass(time.Minute)
	assert.Equal(t, []string{"Stuck: Down, 2 objects"}, w.headlines())

	runs := w.runs
	w.fail("Down", "c")
	w.pass(time.Hour)
	assert.Equal(t, runs, w.runs, "an object that joins starts no run")

	for range 10 {
		w.heal()
		w.pass(4 * time.Minute)
		w.fail("Down", "d")
		w.pass(10 * time.Second)
	}
	w.heal()
	w.survey.Undecided = sets.New(object.Cluster.Ref("", "d"))
	w.pass(time.Hour)
	assert.Len(t, w.sent, 1, "neither flapping nor a slow pass is a recovery")

	w.heal()
	w.pass(6 * time.Minute)
	require.Len(t, w.sent, 2)
	assert.Contains(t, w.headlines()[1], "Resolved: Down")
	assert.Equal(t, w.sent[0].Notices[0].Incident, w.sent[1].Notices[0].Incident)

	w.fail("Down", "a")
	w.pass(6 * time.Minute)
	assert.Len(t, sets.New(w.sent[0].ID(), w.sent[1].ID(), w.sent[2].ID()), 3, "Matrix would drop a repeated ID")
}

func TestWhatDoesNotLastIsNotReported(t *testing.T) {
	w := newWorld(t)
	w.fail("Brief", "a")
	w.pass(20 * time.Second)
	w.heal()
	w.pass(time.Hour)
	assert.Zero(t, w.runs, "an ordinary wait costs no run")

	for i := range 30 { // Some object always waits, but none for long.
		w.heal()
		w.fail("Busy", fmt.Sprint(i))
		w.pass(2 * time.Minute)
	}
	w.heal()
	w.fail("New", "old")
	w.survey.Troubles[0].Since = start
	w.pass(4 * time.Minute)
	w.heal()
	w.fail("WaitsUntil", "a")
	w.survey.Troubles[0].Since = w.now.Add(time.Hour)
	w.pass(time.Hour)
	assert.Empty(t, w.sent)
	assert.Empty(t, w.reported)
	w.pass(6 * time.Minute)
	assert.Equal(t, []string{"Stuck: WaitsUntil, 1 object"}, w.headlines())
}

func TestObjectThatAlternatesBetweenTwoFailuresIsReported(t *testing.T) {
	w := newWorld(t)
	w.fail("A", "a")
	for i := range 30 {
		w.survey.Troubles[0].Reason = []string{"A", "B"}[i%2]
		w.pass(time.Minute)
	}
	assert.ElementsMatch(t, []string{"Stuck: A, 1 object", "Stuck: B, 1 object"}, w.headlines())
}

func TestFloodIsOneMessage(t *testing.T) {
	w := newWorld(t)
	for i := range 500 {
		w.fail(fmt.Sprint("Reason", i), fmt.Sprint(i))
	}
	w.pass(10 * time.Minute)
	w.heal()
	w.pass(10 * time.Minute)
	assert.Equal(
		t,
		[]string{"51 incidents opened, and 0 resolved", "0 incidents opened, and 51 resolved"},
		w.headlines(),
	)
	assert.Equal(t, overflow, w.sent[0].Notices[MaxIncidents].Cause)
	assert.Equal(t, 450, w.sent[0].Notices[MaxIncidents].Count)
}

func TestTrickleMeetsTheRateLimitAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	for i := range 30 {
		w.fail(fmt.Sprint("Reason", i), fmt.Sprint(i))
		w.pass(10 * time.Second)
	}
	w.pass(RateWindow)
	assert.Len(t, w.sent, MaxMessages)
	w.pass(RateWindow)
	require.Len(t, w.sent, MaxMessages+1)
	assert.Len(t, w.sent[MaxMessages].Notices, 20)
}

func TestLongOutageOfTheChatKeepsTheOutboxBounded(t *testing.T) {
	w := newWorld(t)
	w.down = true
	w.fail("Lasting", "a")
	for i := range 60 {
		w.fail(fmt.Sprint("Reason", i), "b")
		w.pass(6 * time.Minute)
		w.survey.Troubles = w.survey.Troubles[:1]
	}
	w.pass(6 * time.Minute)
	w.down = false
	w.run()
	require.Len(t, w.sent, 1)
	assert.Equal(t, "Lasting", w.sent[0].Notices[0].Reason)
	assert.Equal(t, 121, len(w.sent[0].Notices)+w.sent[0].Dropped)
	assert.Contains(t, w.sent[0].Text(), "10 more incidents began and ended")
}

func TestMessageThatMayHaveArrivedStaysTheSame(t *testing.T) {
	var o Outbox
	for i := range 7 {
		o.add(Notice{Incident: fmt.Sprint(i)})
	}
	first, _ := o.Next("self", start)
	o.InFlight = len(first.Notices)
	o.add(Notice{Incident: "later"})
	again, _ := o.Next("self", start)
	assert.Equal(t, first.ID(), again.ID())
	o.Delivered(again, "", start)
	assert.Equal(t, []Notice{{Incident: "later"}}, o.Notices)
}

func TestEveryIncidentIsToldOnceAndResolvedOnce(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			if rapid.IntRange(0, 3).Draw(t, "heals") == 0 {
				w.heal()
			}
			w.down = rapid.Bool().Draw(t, "down")
			w.fail(rapid.SampledFrom([]string{"A", "B", "C"}).Draw(t, "reason"), "a")
			w.pass(time.Duration(rapid.IntRange(1, 50).Draw(t, "ticks")) * 10 * time.Second)
		}
		w.heal()
		w.down = false
		w.run()
		w.pass(2 * RateWindow)
		states := map[string][]string{}
		for _, m := range w.sent {
			for _, n := range m.Notices {
				states[n.Incident] = append(states[n.Incident], n.State)
			}
		}
		for _, told := range states {
			require.Equal(t, []string{StateOpen, StateResolved}, told)
		}
		require.Empty(t, w.reported)
	})
}
