package notify

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
)

const (
	// MaxIncidents is how many causes a Notifier follows one by one. The rest share one more incident.
	MaxIncidents = 50

	longestGrace = 30 * time.Second
)

// overflow stands for the causes beyond MaxIncidents.
var overflow = Cause{Event: v1alpha1.EventStuck, Reason: "TooManyCauses"}

// Group is the troubles that share a cause, the oldest first.
type Group struct {
	Cause
	Troubles []Trouble
}

func (g Group) since() time.Time { return g.Troubles[0].Since }

// grace is how long a new cause goes unnoticed. Ordinary runs wait for moments, and must cost a Notifier no run.
func (p Policy) grace() time.Duration { return min(p.after/10, longestGrace) }

// Group returns the causes to follow, given the IDs of the incidents so far. The trigger and the worker both call it,
// and so agree. Next is when time alone adds a cause, or zero.
func (p Policy) Group(troubles []Trouble, followed []string, now time.Time) (groups []Group, next time.Time) {
	byCause := map[Cause][]Trouble{}
	for _, t := range slices.SortedFunc(slices.Values(troubles), byAge) {
		if t.Since.After(now) {
			next = earlier(next, t.Since)
		} else {
			byCause[t.Cause] = append(byCause[t.Cause], t)
		}
	}
	room := MaxIncidents - len(followed)
	if slices.Contains(followed, overflow.ID()) {
		room++
	}
	var rest []Trouble
	oldestFirst := func(a, b []Trouble) int { return byAge(a[0], b[0]) }
	for _, shared := range slices.SortedFunc(maps.Values(byCause), oldestFirst) {
		g := Group{Cause: shared[0].Cause, Troubles: shared}
		switch noticedAt := g.since().Add(p.grace()); {
		case slices.Contains(followed, g.ID()):
			groups = append(groups, g)
		case noticedAt.After(now):
			next = earlier(next, noticedAt)
		case room > 0:
			groups, room = append(groups, g), room-1
		default:
			rest = append(rest, shared...)
		}
	}
	if len(rest) > 0 {
		groups = append(groups, Group{Cause: overflow, Troubles: rest})
	}
	return groups, next
}

func byAge(a, b Trouble) int {
	return cmp.Or(
		a.Since.Compare(b.Since), strings.Compare(a.Object.Kind, b.Object.Kind),
		strings.Compare(a.Object.Namespace, b.Object.Namespace), strings.Compare(a.Object.Name, b.Object.Name),
		strings.Compare(a.Reason, b.Reason),
	)
}

// earlier takes the zero time to mean never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
