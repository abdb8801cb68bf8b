// Package step is the contract between the run loop and the activities that do its steps.
// All of it is stored in Temporal's histories: it holds no secret, and its JSON may only grow.
package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Func is a step. It observes first, writes only a difference, and returns what it did.
// A step that fails halfway returns its error together with what it did until then.
type Func func(context.Context, Input) (Result, error)

// Input tells a step which object to work for. A step that needs more embeds it.
type Input struct {
	Target Target `json:"target"`

	// DryRun makes the step return the changes that it would make, and write nothing. The context must then have
	// a kube.Overlay, which takes the step's writes to Kubernetes.
	DryRun bool `json:"dryRun,omitempty"`
}

// Target is one version of an object. A step that finds another version does nothing, unless the pass is pinned.
type Target struct {
	object.Ref
	UID        types.UID `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`

	// ReadAt identifies the read with which the pass began: a resource version, a dot, and a random text.
	ReadAt string `json:"readAt,omitempty"`
	// ListVersion comes from the latest wake. A step may list from the API server's cache once the cache is as new.
	ListVersion string `json:"clustersSeen,omitempty"`
	// Untouched comes from the wake, and is only for the start of a run's first pass.
	Untouched object.Untouched `json:"untouched,omitzero"`
	// New is set on the pass that added the finalizer, before which nothing can have been made for the object.
	New bool `json:"new,omitempty"`
	// Vanished is set for an object that went without a teardown. Its steps get it from its backup.
	Vanished bool `json:"vanished,omitempty"`
	// Serving is set while a deleted object goes on with its usual work, because its teardown cannot start yet.
	Serving bool `json:"serving,omitempty"`
	// Pinned is set once changes have cut several passes short. The steps then go on with what the pass first read.
	Pinned bool `json:"pinned,omitempty"`
	// Settings is the digest of the trigger's settings, from the latest wake.
	Settings string `json:"settings,omitempty"`
}

// ResourceVersion returns the version of the object with which the pass began.
func (t Target) ResourceVersion() string {
	version, _, _ := strings.Cut(t.ReadAt, ".")
	return version
}

// Outlasts reports whether the pass goes on although obj may have a newer spec. No pass outlasts a deletion.
func (t Target) Outlasts(obj metav1.Object) bool {
	return t.Pinned && obj.GetUID() == t.UID && !object.Deleting(obj)
}

// Is reports whether obj is this version of the object.
func (t Target) Is(obj metav1.Object) bool {
	return obj.GetUID() == t.UID && obj.GetGeneration() == t.Generation
}

// Result is what a step did and saw.
type Result struct {
	Changes []Change `json:"changes,omitempty"`

	// Waiting is set when the steps after this one cannot start yet.
	Waiting *Wait `json:"waiting,omitempty"`

	// Status holds the fields of the object's status that the step sets or removes.
	Status Status `json:"status,omitzero"`

	// Conditions are the kind's own, beside those of kstatus. A later condition replaces an earlier one of its type.
	Conditions []Condition `json:"conditions,omitempty"`

	// Watched lists the Kubernetes objects that the step keeps in shape or waits for.
	Watched []v1alpha1.WatchedObject `json:"watched,omitempty"`

	// Held lists what waits for a confirmation, and Warnings what becomes an event.
	Held     []v1alpha1.HeldAction `json:"held,omitempty"`
	Warnings []Warning             `json:"warnings,omitempty"`

	// Notes are sentences for the message of a Ready object, about what the step has left undone on purpose.
	Notes []string `json:"notes,omitempty"`

	// NewInput says that the step has read something new from an outside system. The pass's changes then follow
	// that input, and are not taken for repairs.
	NewInput bool `json:"newInput,omitempty"`

	// RenewAt is when the step must run again, because something that it keeps would expire.
	RenewAt time.Time `json:"renewAt,omitzero"`

	// Policy is the deletion policy of a teardown, for a kind that can inherit it. Under Delete no archive is left.
	Policy v1alpha1.DeletionPolicy `json:"policy,omitempty"`

	// Output is what the workflow needs in order to choose its next steps.
	Output any `json:"output,omitempty"`

	// Retries counts the failed attempts before this one. The activity boundary sets it.
	Retries int `json:"retries,omitempty"`
}

// Condition is a status condition without its generation and time, which are added when the status is written.
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message,omitempty"`
}

// Wait says what a step is waiting for.
type Wait struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`

	// For is how long the wait lasts, where that is known. Otherwise a signal ends it.
	For time.Duration `json:"for,omitempty"`
	// Until is when the wait is over or fails, if that is fixed. Before then the object does not count as stuck.
	Until time.Time `json:"until,omitzero"`
}

// Never is the Until of a wait that may take as long as it likes, so that it is never overdue.
var Never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// EndAt fixes the end of the wait, and asks for a pass at that time.
func (w *Wait) EndAt(end time.Time) { w.For, w.Until = max(time.Until(end), time.Millisecond), end }

// Warning is something that a person should know, and that stops nothing.
type Warning struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Warn adds a Warning, which becomes an event when the pass ends.
func (r *Result) Warn(reason, format string, args ...any) {
	message := text.Line(fmt.Sprintf(format, args...), maxMessage)
	r.Warnings = append(r.Warnings, Warning{Reason: reason, Message: message})
}

// Action is a way in which a step changes something.
type Action string

// The actions. A step that changes nothing returns no Change.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is one thing that a step changed, or would change.
type Change struct {
	Action Action `json:"action"`
	What   string `json:"what"`

	// Detail says more, as in "archived" or "adopted".
	Detail string `json:"detail,omitempty"`

	// Before and After are what a plan shows, with secrets masked. Only a dry run sets them, and no history has them.
	Before, After string `json:"-"`
}

// String describes the change, as in "created repo catalogs/c-prod".
func (c Change) String() string {
	sentence := string(c.Action) + "d " + c.What
	if c.Detail != "" {
		sentence += " (" + c.Detail + ")"
	}
	return sentence
}

// Changed returns the result of a step that made one change.
func Changed(action Action, what, detail string) Result {
	return Result{Changes: []Change{{Action: action, What: what, Detail: detail}}}
}

// Sequence does the parts of a step in order, up to the first that fails or waits, and adds up their results.
func Sequence(parts ...func() (Result, error)) (total Result, _ error) {
	for _, part := range parts {
		result, err := part()
		total.Add(result)
		total.Waiting = result.Waiting
		if err != nil || total.Waiting != nil {
			return total, err
		}
	}
	return total, nil
}

// Add merges a later result into r. Of two entries for one watched object, the later stays.
func (r *Result) Add(later Result) {
	r.Changes, r.NewInput = append(r.Changes, later.Changes...), r.NewInput || later.NewInput
	r.Held, r.Warnings = appendNew(r.Held, later.Held), appendNew(r.Warnings, later.Warnings)
	r.Notes, r.Policy = appendNew(r.Notes, later.Notes), cmp.Or(later.Policy, r.Policy)
	if r.RenewAt.IsZero() || !later.RenewAt.IsZero() && later.RenewAt.Before(r.RenewAt) {
		r.RenewAt = later.RenewAt
	}
	for _, condition := range later.Conditions {
		sameType := func(c Condition) bool { return c.Type == condition.Type }
		r.Conditions = append(slices.DeleteFunc(r.Conditions, sameType), condition)
	}
	r.Status = r.Status.With(later.Status)
	for _, watched := range later.Watched {
		r.watch(watched)
	}
}

// appendNew keeps a list within what a status can show.
func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if len(list) < v1alpha1.MaxHeld && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (r *Result) watch(watched v1alpha1.WatchedObject) {
	for i, earlier := range r.Watched {
		sameObject := object.WatchedRef(earlier) == object.WatchedRef(watched) &&
			earlier.KubeConfig == watched.KubeConfig
		if sameObject && earlier.Fields == watched.Fields && earlier.Selector == watched.Selector {
			r.Watched[i] = watched
			return
		}
	}
	r.Watched = append(r.Watched, watched)
}

// Meter says how far a long step has come. It travels in heartbeats, and so adds nothing to a history.
type Meter struct {
	Done  int    `json:"done"`
	Total int    `json:"total"`
	Unit  string `json:"unit"`
}

type meterKey struct{}

// WithMeter returns the context for a step, and a function that returns what the step last measured, or nil.
func WithMeter(ctx context.Context) (context.Context, func() *Meter) {
	latest := &atomic.Pointer[Meter]{}
	return context.WithValue(ctx, meterKey{}, latest), latest.Load
}

// Measure tells whoever follows the run how far the step has come.
func Measure(ctx context.Context, m Meter) {
	if latest, ok := ctx.Value(meterKey{}).(*atomic.Pointer[Meter]); ok {
		latest.Store(&m)
	}
}
