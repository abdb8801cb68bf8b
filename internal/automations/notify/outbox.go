package notify

import (
	"slices"
	"strconv"
	"time"

	"pawl.dev/pawl/internal/core/text"
)

const (
	// maxNotices has room for the beginning and the end of every incident.
	maxNotices = 2 * (MaxIncidents + 1)
	// More notices than this at once go in one message.
	maxSeparate = 5

	// MaxMessages is how many messages a Notifier sends within RateWindow.
	MaxMessages = 10
	// RateWindow goes with MaxMessages.
	RateWindow = 10 * time.Minute
)

// The states of an incident that a notice tells of.
const (
	StateOpen     = "open"
	StateJoined   = "joined"
	StateResolved = "resolved"
)

// Notice says that an incident has begun, has more requests, or is over. It is stored, and a webhook gets it as it is.
type Notice struct {
	// Incident is the same in all notices of an incident.
	Incident string `json:"id"`
	State    string `json:"state"`
	// Number counts an incident's notices of the state joined. Their objects are only those with a new request.
	Number int `json:"number,omitempty"`
	Cause
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
	Count   int       `json:"count"`
	Objects []string  `json:"objects"`
	// Detail is the message of the first object.
	Detail string `json:"detail,omitempty"`
}

// Outbox has the notices that are yet to be delivered, the oldest first.
type Outbox struct {
	Notices []Notice `json:"notices,omitempty"`
	// InFlight is how many of them are in a message that may have arrived. Until it is known to, it stays the same.
	InFlight int `json:"inFlight,omitempty"`
	// Dropped counts the notices that had no room. The next message says so.
	Dropped int `json:"dropped,omitempty"`
	// Sent is when the latest messages were delivered.
	Sent []time.Time `json:"sent,omitempty"`
	// Destination is a hash of where the last message went.
	Destination string `json:"destination,omitempty"`
}

// add makes room in a full outbox by dropping the notices of an incident that is over.
func (o *Outbox) add(n Notice) {
	o.Notices = append(o.Notices, n)
	if len(o.Notices) <= o.InFlight+maxNotices {
		return
	}
	waiting := o.Notices[o.InFlight:]
	// Take an incident of which the reader has heard nothing. Few others can be waiting, as few can be open at once.
	for i, end := range waiting {
		isOfIt := func(other Notice) bool { return other.Incident == end.Incident }
		if first := slices.IndexFunc(waiting[:i], isOfIt); first >= 0 && waiting[first].State == StateOpen {
			o.Notices = append(o.Notices[:o.InFlight], slices.DeleteFunc(waiting, isOfIt)...)
			o.Dropped += 2
			return
		}
	}
}

func (o *Outbox) has(incident string) bool {
	return slices.ContainsFunc(o.Notices, func(n Notice) bool { return n.Incident == incident })
}

// Message is one request to a chat or a webhook.
type Message struct {
	Notifier string
	Notices  []Notice
	Dropped  int
	// Repeated is set if an earlier attempt may have arrived.
	Repeated bool
}

// ID derives from the incidents, so every attempt at a message has the same.
func (m Message) ID() string {
	var ids []string
	for _, n := range m.Notices {
		id := n.Incident + "-" + n.State
		if n.Number > 0 {
			id += "-" + strconv.Itoa(n.Number)
		}
		ids = append(ids, id)
	}
	if len(ids) == 1 {
		return "pawl-" + ids[0]
	}
	return "pawl-" + text.Hash(ids...)
}

// Next returns the message to send, or else when the rate limit allows one. The outbox must have a notice.
func (o *Outbox) Next(notifier string, now time.Time) (_ Message, notBefore time.Time) {
	count := o.InFlight
	if count == 0 {
		recent := o.sentSince(now.Add(-RateWindow))
		if len(recent) >= MaxMessages {
			return Message{}, recent[0].Add(RateWindow)
		}
		count = len(o.Notices)
		if count <= min(maxSeparate, MaxMessages-len(recent)) {
			count = 1
		}
	}
	return Message{
		Notifier: notifier,
		Notices:  o.Notices[:count],
		Dropped:  o.Dropped,
		Repeated: o.InFlight > 0,
	}, time.Time{}
}

// Delivered takes a message from Next out of the outbox.
func (o *Outbox) Delivered(m Message, destination string, now time.Time) {
	o.Notices, o.InFlight, o.Destination = o.Notices[len(m.Notices):], 0, destination
	if !m.Repeated { // A server that has the message already ignores the newer count.
		o.Dropped = 0
	}
	o.Sent = append(o.sentSince(now.Add(-RateWindow)), now.UTC().Truncate(time.Second))
}

func (o *Outbox) sentSince(start time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(o.Sent), func(at time.Time) bool { return !at.After(start) })
}
