package notify

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxDetail, maxSubject = 500, 120

// Cause is what objects in trouble can share. It has nothing that is particular to one of them.
type Cause struct {
	Event   v1alpha1.NotifierEvent `json:"event"`
	Reason  string                 `json:"reason"`
	Subject string                 `json:"subject,omitempty"`
}

// ID is how a status names the cause.
func (c Cause) ID() string { return text.Hash(string(c.Event), c.Reason, c.Subject) }

// Trouble is one cause, as one object has it.
type Trouble struct {
	Cause
	Object object.Ref
	// Since is when the object stopped being Ready. For a wait with a known end it is that end.
	Since time.Time
	// Detail is the object's own message.
	Detail string
	// Automation and For are set for an AutomationRun. For lacks its kind unless that is one of Pawl's.
	Automation string
	For        object.Ref
	// Requests has a hash of each plan or pull request that waits for an answer.
	Requests []string
}

var (
	// echoes are the reasons with which an Automation repeats the state of its runs.
	echoes = []string{
		"RunsFailing", "RunsHeld", "WaitingForRuns", "RollingOut", "RolloutPaused", run.ReasonKeepsChanging,
	}
	// stoppedOnPurpose are the reasons of a run that someone has told to do nothing.
	stoppedOnPurpose = []string{automations.ReasonAutomationSuspended, automations.ReasonUnmanaged}
	holds            = []string{step.ReasonDeletionHeld, string(object.TeardownHeld), string(object.Protected)}
)

// TroublesOf returns why an object is stalled or blocked, or nothing. It can have several troubles, because an approval
// or a hold may wait beside a step that fails.
func TroublesOf(obj v1alpha1.Object, ref object.Ref) (troubles []Trouble) {
	state := status.StateOf(obj, ref)
	if state != status.StateStalled && state != status.StateBlocked || object.Released(obj) {
		return nil
	}
	reported := *obj.GetRunStatus()
	ready := status.Ready(reported)
	own := Trouble{Object: ref, Since: ready.LastTransitionTime.Time}
	automationRun, isRun := obj.(*v1alpha1.AutomationRun)
	if isRun {
		own.Automation, own.For = automationRun.Spec.Automation, matchedRef(automationRun.Spec.Object)
	}
	add := func(event v1alpha1.NotifierEvent, reason, detail string, requests ...string) {
		if !slices.ContainsFunc(troubles, func(t Trouble) bool { return t.Reason == reason }) {
			troubles = append(troubles, own.with(event, reason, detail, requests))
		}
	}
	if isRun {
		if question, plans := questionOf(automationRun); plans != nil {
			add(v1alpha1.EventApproval, automations.ReasonAwaitsApproval, question, plans...)
		}
	}
	if isRun && automations.AwaitsMerge(automationRun) {
		add(v1alpha1.EventApproval, ready.Reason, ready.Message, pullsIn(ready.Message)...)
	}
	for _, held := range reported.Held {
		advice := ". To go ahead: `pawl confirm " + ref.Arguments() + "`"
		add(v1alpha1.EventHeld, held.Reason, text.Line(held.Message, maxDetail-len(ref.Kind)-100)+advice)
	}
	own.Since = status.BlockedSince(reported)
	switch {
	case slices.Contains(holds, ready.Reason):
		add(v1alpha1.EventHeld, ready.Reason, ready.Message)
	case ref.Kind == object.Automation.Name && slices.Contains(echoes, ready.Reason):
	case slices.Contains(stoppedOnPurpose, ready.Reason), own.Since.Equal(step.Never):
	default:
		add(v1alpha1.EventStuck, ready.Reason, ready.Message)
	}
	return troubles
}

// IsUndecided reports whether an object was not Ready, and is being worked on. It may be about to fail again.
func IsUndecided(obj v1alpha1.Object, ref object.Ref) bool {
	state := status.StateOf(obj, ref)
	return (state == status.StatePending || state == status.StateProgressing) && !object.Released(obj) &&
		status.Ready(*obj.GetRunStatus()).Status != metav1.ConditionTrue
}

func matchedRef(matched v1alpha1.MatchedObject) object.Ref {
	ref := automations.RefOf(matched)
	if matched.Group != v1alpha1.GroupVersion.Group {
		ref.Kind = "" // Another project may have a kind Cluster too.
	}
	return ref
}

func (t Trouble) with(event v1alpha1.NotifierEvent, reason, detail string, requests []string) Trouble {
	t.Event, t.Reason, t.Detail = event, text.Line(reason, maxSubject), text.Line(detail, maxDetail)
	t.Subject = text.Line(t.subjectIn(detail), maxSubject)
	for _, request := range requests {
		t.Requests = append(t.Requests, text.Hash(t.Object.ID(), request))
	}
	return t
}

var (
	origin      = regexp.MustCompile(`\bhttps?://(\[[0-9a-fA-F:]+\]|[\w.-]*\w)(:\d+)?`)
	namedObject = regexp.MustCompile(`\b(?:(?:Secret|ConfigMap|Synapse) [a-z0-9-]+/|(?:Tenant|Catalog) )[a-z0-9.-]*\w`)
)

// subjectIn tells two causes with one reason apart. It picks from the message only what objects can share, because the
// rest varies with the object, the step and the attempt.
func (t Trouble) subjectIn(message string) string {
	whose := t.Object.Kind
	if t.Automation != "" {
		whose = object.Automation.Ref("", t.Automation).String()
	}
	if t.Event != v1alpha1.EventStuck {
		return whose
	}
	if strings.HasPrefix(t.Reason, "Vault") || t.Reason == "KubernetesUnavailable" {
		return "" // Pawl has only one of each.
	}
	// Later sentences give advice, or belong to other steps than the reason does.
	first, _, _ := strings.Cut(message, ". ")
	if host := origin.FindString(first); host != "" || t.Automation != "" {
		return cmp.Or(host, whose)
	}
	for _, named := range namedObject.FindAllString(first, 10) {
		if !t.isNamedIn(named) {
			return named
		}
	}
	return whose
}

var separators = strings.NewReplacer(" ", "-", "/", "-", ".", "-")

// isNamedIn reports whether another object is named after the one in trouble, or is in its namespace.
func (t Trouble) isNamedIn(other string) bool {
	return strings.Contains(separators.Replace(other+" "), separators.Replace(" "+t.Object.Name+" ")) ||
		strings.Contains(other, " "+t.Object.Namespace+"/")
}
