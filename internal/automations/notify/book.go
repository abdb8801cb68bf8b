package notify

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// An incident remembers keptObjects of its objects, and a notice names namedObjects of those.
const keptObjects, namedObjects = 20, 5

// Book is all that a Notifier remembers. It is one entry of the record, so an incident and its notice are stored in
// one write. Its JSON may only grow.
type Book struct {
	Incidents []Incident `json:"incidents,omitempty"`
	Outbox    Outbox     `json:"outbox,omitzero"`
}

// Incident follows one cause.
type Incident struct {
	Cause
	// Since is when the cause was first seen, and Gone since when it has been missing.
	Since time.Time `json:"since"`
	Gone  time.Time `json:"gone,omitzero"`
	// Open is set once the notice of its beginning is in the outbox.
	Open bool `json:"open,omitempty"`
	// Count is how many objects had the cause when it was last seen. Objects are the first few.
	Count   int          `json:"count"`
	Objects []object.Ref `json:"objects"`
	// Requests is the digest of the requests that waited then.
	Requests string `json:"requests,omitempty"`
	Told     Told   `json:"told,omitzero"`
}

// Survey is the state of the fleet, as one Notifier sees it.
type Survey struct {
	// Troubles are those that the Notifier selects.
	Troubles []Trouble
	// Undecided are the objects for which IsUndecided holds.
	Undecided sets.Set[object.Ref]
}

// Update brings the incidents up to date, and puts a notice in the outbox for each that opens, gains requests
// or is over. It returns when it must be called again although no cause comes or goes, or zero.
func (b *Book) Update(p Policy, survey Survey, now time.Time) (next time.Time) {
	var followed []string
	for _, incident := range b.Incidents {
		followed = append(followed, incident.ID())
	}
	groups, _ := p.Group(survey.Troubles, followed, now)
	now = now.UTC().Truncate(time.Second) // A status holds whole seconds.
	present := map[Cause]Group{}
	for _, g := range groups {
		present[g.Cause] = g
		if !slices.Contains(followed, g.ID()) {
			b.Incidents = append(b.Incidents, Incident{Cause: g.Cause, Since: now})
		}
	}
	var kept []Incident
	for _, incident := range b.Incidents {
		g, isPresent := present[incident.Cause]
		if isPresent {
			next = earlier(next, b.notePresence(p, &incident, g, now))
			kept = append(kept, incident)
			continue
		}
		if incident.Gone.IsZero() || survey.Undecided.HasAny(incident.Objects...) {
			incident.Gone, incident.Told.UntoldSince = now, time.Time{}
		}
		if overAt := incident.Gone.Add(p.after); now.Before(overAt) {
			next, kept = earlier(next, overAt), append(kept, incident)
		} else if incident.Open {
			b.Outbox.add(incident.notice(p, ""))
		}
	}
	b.Incidents = kept
	return next
}

// notePresence returns when the incident's next notice is due, if one is still to come.
func (b *Book) notePresence(p Policy, incident *Incident, g Group, now time.Time) time.Time {
	incident.Gone, incident.Requests = time.Time{}, g.requestsDigest()
	incident.noteObjects(g.Troubles)
	if incident.Open {
		return b.noteRequests(p, incident, g, now)
	}
	// Both must have lasted. An old object can meet a new cause, and in a busy fleet some object is always waiting.
	for _, since := range []time.Time{incident.Since, g.since()} {
		if opensAt := since.Add(p.after); now.Before(opensAt) {
			return opensAt
		}
	}
	incident.Open = true
	incident.Told.note(g, now)
	b.Outbox.add(incident.notice(p, g.Troubles[0].Detail))
	return time.Time{}
}

func (i *Incident) noteObjects(troubles []Trouble) {
	i.Count, i.Objects = len(troubles), nil
	for _, t := range troubles[:min(len(troubles), keptObjects)] {
		i.Objects = append(i.Objects, t.Object)
	}
}

func (i *Incident) notice(p Policy, detail string) Notice {
	n := Notice{
		Incident: text.Hash(p.name, i.ID()) + "-" + i.Since.Format("20060102T150405"), State: StateOpen,
		Cause: i.Cause, Since: i.Since, Until: i.Gone, Count: i.Count, Detail: detail,
	}
	if !i.Gone.IsZero() {
		n.State = StateResolved
	}
	for _, ref := range i.Objects[:min(len(i.Objects), namedObjects)] {
		n.Objects = append(n.Objects, text.Line(ref.ID(), maxSubject+30))
	}
	return n
}

// Report returns the incidents as the status shows them.
func (b *Book) Report() (incidents []v1alpha1.Incident) {
	for _, i := range b.Incidents {
		shown := v1alpha1.Incident{
			Cause: i.ID(), Event: i.Event, Reason: i.Reason, Subject: i.Subject, Since: metav1.NewTime(i.Since),
			Open: i.Open,
		}
		if i.Gone.IsZero() {
			shown.Objects, shown.Requests = int32(i.Count), i.Requests
		}
		incidents = append(incidents, shown)
	}
	return incidents
}

// Discrepancy names how the causes differ from those that a status reports, or is "" if they are the same.
// Objects that join or leave a cause make no difference, unless they have requests. Next is as for Group.
func (p Policy) Discrepancy(
	troubles []Trouble,
	reported []v1alpha1.Incident,
	now time.Time,
) (_ string, next time.Time) {
	var followed []string
	was, is := sets.New[string](), sets.New[string]()
	for _, incident := range reported {
		followed = append(followed, incident.Cause)
		if incident.Objects > 0 {
			was.Insert(incident.Cause + incident.Requests)
		}
	}
	groups, next := p.Group(troubles, followed, now)
	for _, g := range groups {
		is.Insert(g.ID() + g.requestsDigest())
	}
	if is.Equal(was) {
		return "", next
	}
	return text.HashJSON([][]string{sets.List(was), sets.List(is)}), next
}
