package bench

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// call is something that Pawl has asked of a server, with the time at which the server got it.
type call struct {
	at           time.Time
	server, what string
}

// timeline lists in order the calls since a moment.
func timeline(since time.Time, calls []call) string {
	slices.SortStableFunc(calls, func(a, b call) int { return a.at.Compare(b.at) })
	var lines []string
	for _, c := range calls {
		if !c.at.Before(since) {
			lines = append(lines, fmt.Sprintf("%3d %5d ms  %-10s  %s",
				len(lines)+1, c.at.Sub(since).Milliseconds(), c.server, c.what))
		}
	}
	return strings.Join(lines, "\n")
}

func kubernetesCalls(requests []stack.Request) (calls []call) {
	for _, r := range requests {
		calls = append(calls, call{r.Received, "Kubernetes", describe(r)})
	}
	return calls
}

func describe(r stack.Request) string {
	words := []string{r.Verb, r.Resource, path.Join(r.Namespace, r.Name), fmt.Sprint(r.Code)}
	if r.DryRun {
		words = append(words, "(dry run)")
	}
	if r.As != "" {
		words = append(words, "(impersonated)")
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

func proxiedCalls(server string, proxy *faults.Proxy) (calls []call) {
	for _, c := range proxy.Calls() {
		calls = append(calls, call{c.At, server, c.Request})
	}
	return calls
}

// temporalCalls returns the events of a history, but for those of local activities, which the server never sees run.
func temporalCalls(history []*historypb.HistoryEvent) (calls []call) {
	for _, event := range history {
		if event.GetEventType() != enumspb.EVENT_TYPE_MARKER_RECORDED {
			activity := event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
			what := strings.TrimSpace(event.GetEventType().String() + " " + activity)
			calls = append(calls, call{event.GetEventTime().AsTime(), "Temporal", what})
		}
	}
	return calls
}
