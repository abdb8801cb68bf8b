package notify

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

const needed = "Approval needed: WaitingForApproval (Automation auto), "

// show replaces the troubles of a run by those of one that waits. The run has not been Ready since it was first shown.
func (w *world) show(name, reason, message string, plans ...string) {
	since := w.now
	if i := slices.IndexFunc(w.survey.Troubles, func(t Trouble) bool { return t.Object.Name == name }); i >= 0 {
		since = w.survey.Troubles[i].Since
	}
	w.answer(name)
	outcome := run.Outcome{State: run.Waiting, Reason: reason, Message: message, Until: step.Never}
	r := reporting(object.AutomationRun, name, outcome).(*v1alpha1.AutomationRun)
	r.Status.RunStatus = status.Apply(v1alpha1.RunStatus{}, status.Report{Outcome: outcome}, since)
	r.Status.Approvals = map[string]v1alpha1.ApprovalRequest{}
	for i, plan := range plans {
		asked := metav1.NewTime(since.Add(time.Duration(i) * time.Second))
		r.Status.Approvals[plan] = v1alpha1.ApprovalRequest{Plan: plan, Message: "about " + plan, Since: asked}
		r.Status.Steps = append(r.Status.Steps, v1alpha1.AutomationStepStatus{Name: plan, State: "Waiting"})
	}
	w.survey.Troubles = append(w.survey.Troubles, TroublesOf(r, object.AutomationRun.RefTo(r))...)
}

func (w *world) ask(name string, plans ...string) { w.show(name, "WaitingForApproval", "", plans...) }

func (w *world) answer(name string) {
	w.survey.Troubles = slices.DeleteFunc(w.survey.Troubles, func(t Trouble) bool { return t.Object.Name == name })
}

func (w *world) lastText() string { return w.sent[len(w.sent)-1].Text() }

func TestEachApprovalThatLastsIsToldOnce(t *testing.T) {
	w := newWorld(t)
	w.ask("a", "p")
	w.pass(time.Hour)
	w.ask("b", "p")
	w.pass(4 * time.Minute)
	assert.Len(t, w.sent, 1)
	w.pass(time.Hour)
	require.Equal(t, []string{needed + "1 object", needed + "1 more object"}, w.headlines())
	assert.Contains(t, w.lastText(), "`pawl approve automationrun/b`")

	w.ask("brief", "p")
	w.pass(time.Minute)
	w.answer("brief")
	w.answer("a") // As during a pass.
	w.pass(time.Minute)
	w.ask("a", "p")
	w.pass(time.Hour)
	assert.Len(t, w.sent, 2, "neither a request that is answered at once, nor one that comes back")

	w.answer("b")
	w.ask("c", "p")
	w.pass(time.Hour)
	assert.Contains(t, w.lastText(), "automationrun/c", "one takes the place of another")
	w.ask("c", "p", "q")
	w.pass(time.Hour)
	assert.Contains(t, w.lastText(), "about q", "a second step of the same run")
	w.heal()
	w.pass(2 * time.Minute)
	w.ask("d", "p")
	w.pass(time.Hour)
	assert.Contains(t, w.lastText(), "automationrun/d", "the incident was not resolved yet")

	w.heal()
	w.pass(time.Hour)
	require.Len(t, w.sent, 6)
	assert.Contains(t, w.lastText(), "Resolved")
	ids := sets.New[string]()
	for _, m := range w.sent {
		ids.Insert(m.ID())
		assert.Equal(t, w.sent[0].Notices[0].Incident, m.Notices[0].Incident)
	}
	assert.Len(t, ids, 6, "Matrix would drop a repeated ID")
}

func TestEachPullRequestIsToldOnce(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		run          string
		number, sent int
	}{{"a", 1, 1}, {"b", 2, 2}, {"a", 1, 2}, {"a", 3, 3}} {
		w.show(c.run, step.ReasonAwaitsMerge, fmt.Sprintf("entry: https://git/pulls/%d waits", c.number))
		w.pass(time.Hour)
		assert.Len(t, w.sent, c.sent, c)
	}
	assert.Contains(t, w.lastText(), "pulls/3")
}

func TestApprovalsThatBeginTogetherShareAMessage(t *testing.T) {
	for spec, count := range map[string]int{"{}": 200, "after: 1s": 200, "after: 2m": 2 * keptRequests} {
		w := newWorld(t)
		w.policy = policy(t, spec)
		w.ask("first", "p")
		w.pass(10 * time.Minute)
		for i := range count {
			w.ask(fmt.Sprint(i), "p")
			if (i+1)%(count/5) == 0 {
				w.pass(10 * time.Second)
			}
		}
		w.pass(10 * time.Minute)
		w.answer(fmt.Sprint(count - 1))
		w.ask("last", "p")
		w.pass(20 * time.Minute)
		told := 0
		for _, m := range w.sent {
			told += m.Notices[0].Count
		}
		assert.Equal(t, count+2, told, spec)
		assert.LessOrEqual(t, len(w.sent), 4, spec)
		assert.Contains(t, w.lastText(), "1 more object\nautomationrun/last", spec)
	}
}

func TestApprovalsGatherWhileNothingCanBeSent(t *testing.T) {
	w := newWorld(t)
	w.down = true
	for i := range 20 {
		w.ask(fmt.Sprint(i), "p")
		w.pass(10 * time.Minute)
	}
	w.down = false
	w.pass(time.Hour)
	assert.Equal(t, []string{needed + "1 object", needed + "19 more objects"}, w.headlines())
}

func TestFullOutboxKeepsTheEndOfAnIncidentThatWasTold(t *testing.T) {
	var o Outbox
	o.add(Notice{Incident: "told", State: StateJoined})
	o.add(Notice{Incident: "told", State: StateResolved})
	for i := range maxNotices {
		o.add(Notice{Incident: fmt.Sprint(i), State: StateOpen})
		o.add(Notice{Incident: fmt.Sprint(i), State: StateResolved})
	}
	assert.Len(t, o.Notices, maxNotices)
	assert.Equal(t, Notice{Incident: "told", State: StateResolved}, o.Notices[1])
}
