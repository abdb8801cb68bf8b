package notify

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/text"
)

// One fix ends an outage for all its objects, but each approval needs an answer of its own. So an open incident tells
// of the requests that join it.

const (
	// keptRequests is how many requests an incident remembers one by one.
	keptRequests = 500
	// shortestGap lies between two notices of an incident's requests, however short spec.after is.
	shortestGap = time.Minute
)

// questionOf returns a run's plans that have no answer, and the words for the latest. The status also keeps rejected
// and expired requests.
func questionOf(r *v1alpha1.AutomationRun) (question string, plans []string) {
	var latest v1alpha1.ApprovalRequest
	for _, name := range slices.Sorted(maps.Keys(r.Status.Approvals)) {
		waits := func(s v1alpha1.AutomationStepStatus) bool {
			return s.Name == name && s.State == string(run.StepWaiting)
		}
		if !slices.ContainsFunc(r.Status.Steps, waits) {
			continue
		}
		request := r.Status.Approvals[name]
		if plans == nil || request.Since.After(latest.Since.Time) {
			latest = request
		}
		plans = append(plans, request.Plan)
	}
	if plans == nil && status.Ready(r.Status.RunStatus).Reason == automations.ReasonAwaitsApproval {
		plans = []string{""}
	}
	question = "`pawl approve automationrun/" + r.Name + "` shows the plan, and asks: " + latest.Message
	return strings.TrimSuffix(question, ": "), plans
}

var link = regexp.MustCompile(`\bhttps?://\S+`)

// pullsIn returns the URLs in the message of a run that waits for a merge, or one empty URL.
func pullsIn(message string) []string {
	if urls := link.FindAllString(message, 30); urls != nil {
		return urls
	}
	return []string{""}
}

// requestsDigest changes when a request joins or leaves a group. It is "" for a group without requests.
func (g Group) requestsDigest() string {
	var all []string
	for _, t := range g.Troubles {
		all = append(all, t.Requests...)
	}
	if all == nil {
		return ""
	}
	slices.Sort(all)
	return text.Hash(all...)
}

// Told is what an incident's notices have said of its requests. Its JSON may only grow.
type Told struct {
	// Requests are the latest of those that waited at the last notice. The others are of objects that have been in
	// trouble since Through, or for longer.
	Requests []string  `json:"requests,omitempty"`
	Through  time.Time `json:"through,omitzero"`
	// At is the time of the last notice, and Joins counts the notices after the first.
	At    time.Time `json:"at,omitzero"`
	Joins int       `json:"joins,omitempty"`
	// UntoldSince is since when further requests have been waiting.
	UntoldSince time.Time `json:"untoldSince,omitzero"`
}

// note comes with each notice that covers the group's requests.
func (told *Told) note(g Group, now time.Time) {
	*told = Told{At: now, Joins: told.Joins}
	for _, t := range slices.Backward(g.Troubles) {
		if len(told.Requests)+len(t.Requests) > keptRequests {
			told.Through = t.Since
			return
		}
		told.Requests = append(told.Requests, t.Requests...)
	}
}

// untold returns the troubles that have a request of which no notice has told, the oldest first.
func (told *Told) untold(g Group) []Trouble {
	known := sets.New(told.Requests...)
	return slices.DeleteFunc(slices.Clone(g.Troubles), func(t Trouble) bool {
		return known.HasAll(t.Requests...) || !t.Since.After(told.Through)
	})
}

// noteRequests puts one notice in the outbox for all the requests that have joined an open incident. It returns when
// that is due, if it is still to come.
func (b *Book) noteRequests(p Policy, incident *Incident, g Group, now time.Time) time.Time {
	told := &incident.Told
	untold := told.untold(g)
	if len(untold) == 0 {
		told.UntoldSince = time.Time{}
		return time.Time{}
	}
	told.UntoldSince = earlier(told.UntoldSince, now)
	waits := []time.Time{told.UntoldSince.Add(p.after), untold[0].Since.Add(p.after), told.At.Add(shortestGap)}
	if dueAt := slices.MaxFunc(waits, time.Time.Compare); now.Before(dueAt) {
		return dueAt
	}
	joined := *incident
	joined.noteObjects(untold)
	n := joined.notice(p, untold[0].Detail)
	if b.Outbox.has(n.Incident) { // While nothing can be sent, the requests gather here and not in the outbox.
		return now.Add(max(p.after, shortestGap))
	}
	told.Joins++
	told.note(g, now)
	n.State, n.Number = StateJoined, told.Joins
	b.Outbox.add(n)
	return time.Time{}
}
