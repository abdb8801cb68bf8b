package notify

import (
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// listedNotices keeps a summary short enough for Slack, which takes a few thousand characters.
const listedNotices = 10

var headings = map[v1alpha1.NotifierEvent]string{
	v1alpha1.EventStuck: "Stuck", v1alpha1.EventApproval: "Approval needed", v1alpha1.EventHeld: "Held",
}

// Text returns the message for a person. No chat client finds a link or a mention in it.
func (m Message) Text() string {
	lines := m.summary()
	if len(m.Notices) == 1 {
		lines = m.Notices[0].lines()
	}
	if m.Dropped > 0 {
		lines = append(lines, count(m.Dropped/2, "more incident")+" began and ended while nothing could be sent.")
	}
	return inert(strings.Join(lines, "\n"))
}

func (m Message) summary() []string {
	states := map[string]int{}
	for _, n := range m.Notices {
		states[n.State]++
	}
	opened := count(states[StateOpen], "incident") + " opened"
	if states[StateJoined] > 0 {
		opened += fmt.Sprintf(", %d with more to approve", states[StateJoined])
	}
	lines := []string{fmt.Sprintf("%s, and %d resolved", opened, states[StateResolved])}
	for _, n := range m.Notices[:min(len(m.Notices), listedNotices)] {
		lines = append(lines, text.Line(n.headline(), 200))
	}
	if more := len(m.Notices) - listedNotices; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return append(lines, "`pawl status` shows what is stuck now.")
}

func (n Notice) headline() string {
	cause := n.Reason
	if n.Subject != "" {
		cause += " (" + n.Subject + ")"
	}
	if n.State == StateResolved {
		return fmt.Sprintf("Resolved: %s, after %s", cause, duration.HumanDuration(n.Until.Sub(n.Since)))
	}
	noun := "object"
	if n.State == StateJoined {
		noun = "more object"
	}
	return fmt.Sprintf("%s: %s, %s", headings[n.Event], cause, count(n.Count, noun))
}

func (n Notice) lines() []string {
	if n.State == StateResolved {
		return []string{n.headline(), "No selected object has this cause any more."}
	}
	lines := []string{n.headline(), n.Objects[0] + ": " + n.Detail}
	if others := n.Objects[1:]; len(others) > 0 {
		also := "Also " + strings.Join(others, ", ")
		if more := n.Count - len(n.Objects); more > 0 {
			also += fmt.Sprintf(" and %d more", more)
		}
		lines = append(lines, also)
	}
	return lines
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// inert puts brackets around each sign that makes a link or a mention, as in "https[:]//example[.]com" and "[@]room".
// Clients link even bare host names, and Matrix has no way to tell them not to. An invisible character would do too,
// but would break a copied command without a trace.
func inert(s string) string {
	isInvisible := func(r rune) bool { return unicode.Is(unicode.Cf, r) }
	runes := []rune(" " + strings.Join(strings.FieldsFunc(s, isInvisible), "") + " ")
	var out strings.Builder
	for i := 1; i < len(runes)-1; i++ {
		if isActive(runes[i-1], runes[i], runes[i+1]) {
			out.WriteString("[" + string(runes[i]) + "]")
		} else {
			out.WriteRune(runes[i])
		}
	}
	// Some servers that take Slack's format read the text as Markdown.
	return strings.ReplaceAll(out.String(), "](", "] (")
}

func isActive(before, sign, after rune) bool {
	if unicode.IsSpace(after) {
		return false
	}
	switch sign {
	case '@', '#':
		return true
	case '.', '。', '．', '｡': // Host names may have any of these.
		return !unicode.IsSpace(before) && !unicode.IsPunct(after)
	case ':':
		return !unicode.IsSpace(before) && (!unicode.IsDigit(before) || !unicode.IsDigit(after))
	}
	return false
}
