package run

import (
	"slices"
	"time"
)

// Progress is the checklist of a run. An open run answers QueryProgress with it,
// and a closed one holds it as its result or as the details of its error.
type Progress struct {
	// Reason says why the run started, or was last woken.
	Reason string `json:"reason,omitempty"`
	// Replay is the request for a replay that the latest pass answers.
	Replay string `json:"replay,omitempty"`
	Passes int    `json:"passes,omitempty"`
	Steps  []Step `json:"steps,omitempty"`
	// Changes lists the first few changes that the run made.
	Changes []string `json:"changes,omitempty"`
	// Outcome is how the last whole pass ended.
	Outcome Outcome `json:"outcome,omitzero"`
	// NextPass is when a run that is backing off tries again.
	NextPass time.Time `json:"nextPass,omitzero"`
}

// StepState says how far a step has come.
type StepState string

// The states of a step.
const (
	StepRunning     StepState = "Running"
	StepDone        StepState = "Done"
	StepSkipped     StepState = "Skipped"
	StepWaiting     StepState = "Waiting"
	StepRetrying    StepState = "Retrying"
	StepFailed      StepState = "Failed"
	StepInterrupted StepState = "Interrupted"
)

// Step is one line of the checklist.
type Step struct {
	Summary  string        `json:"summary"`
	State    StepState     `json:"state"`
	Pass     int           `json:"pass"`
	Started  time.Time     `json:"started,omitzero"`
	Duration time.Duration `json:"duration,omitempty"`
	// Attempts counts the tries that it took to get the step done, across passes.
	Attempts  int      `json:"attempts,omitempty"`
	LastError string   `json:"lastError,omitempty"`
	Changes   []string `json:"changes,omitempty"`
	// ActivityID finds the retries of a regular activity that is under way.
	ActivityID string `json:"activityID,omitempty"`
	// Note says what the step waits for, or why it was skipped.
	Note string `json:"note,omitempty"`
}

// Details returns the step's changes, note and last error, a line each.
func (s Step) Details() []string {
	details := slices.Clone(s.Changes)
	if s.Note != "" {
		details = append(details, s.Note)
	}
	if s.LastError != "" {
		details = append(details, "last error: "+s.LastError)
	}
	return details
}

// State is what a pass means for its object.
type State string

// The states of an object.
const (
	// Working is reported in the middle of a pass that has slow steps left.
	Working   State = "Working"
	Ready     State = "Ready"
	Waiting   State = "Waiting"
	Retrying  State = "Retrying"
	Stalled   State = "Stalled"
	Suspended State = "Suspended"
	Cancelled State = "Cancelled"
	Gone      State = "Gone"
)

// The reasons that do not come from a failure.
const (
	// ReasonWorking goes with the state Working. A step also waits with it for a run that does part of the object's
	// work, and then does not count as blocked.
	ReasonWorking   = "Progressing"
	ReasonSucceeded = "Succeeded"
	ReasonDeleted   = "Deleted"
	// ReasonKeepsChanging and ReasonRepairRepeats come from the trigger, which sees one run follow another.
	ReasonKeepsChanging = "KeepsChanging"
	ReasonRepairRepeats = "RepairRepeats"
)

// Unfinished reports whether the run goes on in this state.
func (s State) Unfinished() bool { return s == Working || s == Waiting || s == Retrying }

// Outcome is how a pass ended.
type Outcome struct {
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Until is set if all that blocks the object are waits with a known end. It is the first of those ends.
	Until time.Time `json:"until,omitzero"`
}
