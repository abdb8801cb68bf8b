package automations

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/internal/automations"
)

// The keys of a run's state. Their JSON is stored, so it may only grow.
const (
	keyHead     = "run"
	prefixMemo  = "step."
	prefixThing = automations.MadePrefix
	// prefixRetained is for a thing that was left behind, and that a step may take back.
	prefixRetained = "retained."
)

// head is what the state says of the whole run.
type head struct {
	// Key makes digests useless to those who can read only the status.
	Key string `json:"key"`
	// Run and CRD are the UIDs of the run and of the object's CRD when the object was last seen.
	// With others, as after a restore, an object that is missing may only not be back yet.
	Run types.UID `json:"run"`
	CRD types.UID `json:"crd,omitempty"`
	// Tenant is that of a matched Cluster.
	Tenant string `json:"tenant,omitempty"`
	// Guard says what protected the object when it was last seen, which counts even after its deletion.
	Guard string `json:"guard,omitempty"`
}

// memo is what a step leaves for the steps after it, and for its own next pass.
type memo struct {
	// Type is that of the step. A step that an edit gives another starts afresh.
	Type automations.Type `json:"type,omitempty"`
	// Outputs holds those that other steps read.
	Outputs map[string]any `json:"outputs,omitempty"`
	// Store says where an activity finds the step's secrets.
	Store map[string]any `json:"store,omitempty"`
	// Thing is the key of what it keeps.
	Thing string `json:"thing,omitempty"`

	// Since is when its wait began, and Replay the request for a replay that was then the latest.
	Since  time.Time `json:"since,omitzero"`
	Replay string    `json:"replay,omitempty"`

	// Asked is a digest of the plan whose approval is asked for. Approved is one of the steps that By let go ahead.
	Asked    string `json:"asked,omitempty"`
	Approved string `json:"approved,omitempty"`
	By       string `json:"by,omitempty"`
	// AskedWith is a digest of the findings that went into the plan, and Found are those that By approved.
	AskedWith string   `json:"askedWith,omitempty"`
	Found     findings `json:"found,omitzero"`
}

// thing is something that a step has made, or is about to. It holds all that its undo needs, as by then the step and the object may be gone.
type thing struct {
	// key follows from what the thing is, not from its step, so a step can be renamed.
	key string

	Step string           `json:"step"`
	Type automations.Type `json:"type"`
	What string           `json:"what"`
	// Rank is the place of its step in the order of all.
	Rank    int  `json:"rank"`
	Retain  bool `json:"retain,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
	// Deletes is set if the step says onDelete: Delete in so many words.
	Deletes bool `json:"deletes,omitempty"`
	// Needs are the keys of the things that must stay while this one does.
	Needs []string `json:"needs,omitempty"`
	// Holds are the outside ids of a file or an HTTP resource, which no other run may then keep.
	Holds []string `json:"holds,omitempty"`
	// Lost is set while what its undo needs is missing, because the state was rebuilt.
	Lost bool `json:"lost,omitempty"`
	// For names the revision and the reading of the object for which it was last wanted.
	For string `json:"for"`

	// LandsBy is when a write that was announced, and whose outcome is unknown, can be taken to be over.
	LandsBy time.Time `json:"landsBy,omitzero"`
	// Digest is that of what was last written.
	Digest string `json:"digest,omitempty"`

	Object    *objectPlace `json:"object,omitempty"`
	VaultPath string       `json:"vaultPath,omitempty"`
	Git       *gitPlace    `json:"git,omitempty"`
	HTTP      *httpThing   `json:"http,omitempty"`
	Call      *callThing   `json:"call,omitempty"`
}

func (s *state) head() (h head) {
	s.get(keyHead, &h)
	return h
}

func (s *state) memo(name string) (m memo) {
	s.get(prefixMemo+name, &m)
	return m
}

// thing reports whether there is one. Either way the result has the key.
func (s *state) thing(key string) (thing, bool) {
	t := thing{key: key}
	exists := s.get(prefixThing+key, &t)
	return t, exists
}

// things returns all, in the order of their undo.
func (s *state) things() (things []thing) {
	for name := range s.Object.Data {
		if key, isThing := strings.CutPrefix(name, prefixThing); isThing {
			t, _ := s.thing(key)
			things = append(things, t)
		}
	}
	slices.SortFunc(things, func(a, b thing) int { return cmp.Or(cmp.Compare(b.Rank, a.Rank), strings.Compare(a.key, b.key)) })
	return things
}

// findThing returns the first that a test picks, or else the one with a key, which need not exist.
func (s *state) findThing(key string, picks func(thing) bool) (thing, bool) {
	things := s.things()
	if i := slices.IndexFunc(things, picks); i >= 0 {
		return things[i], true
	}
	return s.thing(key)
}
