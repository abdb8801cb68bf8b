package automations

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// maxState leaves room below the limit of a Secret.
const maxState = 900 << 10

// writeBackoff allows many attempts, because all steps of a run may write at once.
var writeBackoff = wait.Backoff{Steps: 40, Duration: 10 * time.Millisecond, Factor: 1.05, Jitter: 3}

// state is the part of a run's record that may hold secrets: the outputs of its steps, and all that their undo needs.
// It is a Secret in the system namespace, with JSON under each key. A dry run keeps its changes in memory.
type state struct {
	kube.Store[*corev1.Secret]
	// record is the other part, a ConfigMap.
	record kube.Record
	staged map[string]kube.Edit
	// batch is set while writes are held back.
	batch *batch
}

func (y *Systems) loadState(ctx context.Context, in step.Input) (*state, error) {
	ref := automations.StateRef(y.Settings.SystemNamespace, in.Target.Name)
	s := &state{
		Store:  *kube.NewStore[*corev1.Secret](y.Kube, ref, in.Target.Ref, object.ManagedAsRecord),
		record: kube.Record{Client: y.Kube, Namespace: ref.Namespace, Step: in},
		staged: map[string]kube.Edit{},
	}
	s.Backoff, s.InMemory, s.Recent = writeBackoff, in.DryRun, true
	if err := s.Load(ctx); err != nil {
		return nil, err
	}
	for key, value := range s.Object.Data {
		if !json.Valid(value) {
			return nil, step.RecordDamaged(key, ref, in.Target.Ref)
		}
	}
	return s, nil
}

// get reports whether there is such an entry.
func (s *state) get(key string, entry any) bool {
	return utiljson.Unmarshal(s.Object.Data[key], entry) == nil
}

// put writes only a difference, and with nil removes the entry.
func (s *state) put(ctx context.Context, key string, entry any) error {
	if err := s.stage(key, entry); err != nil {
		return err
	}
	return s.commit(ctx, key == keyHeader)
}

// commit writes what is staged. Only the header may create the state.
func (s *state) commit(ctx context.Context, mayCreate bool) error {
	edits := slices.DeleteFunc(slices.Collect(maps.Values(s.staged)), s.holds)
	clear(s.staged)
	if len(edits) == 0 {
		return nil
	}
	if s.batch != nil {
		s.batch.hold(s, edits)
		return nil
	}
	// What was done must be noted, even if the step is being interrupted.
	ctx, cancel := step.Uninterruptible(ctx, 15*time.Second)
	defer cancel()
	check := func(before, next *corev1.Secret) error {
		if before.UID == "" && !mayCreate && !s.InMemory {
			return step.Superseded() // The run was undone meanwhile.
		}
		return checkSize(before, next)
	}
	err := s.Put(ctx, check, edits...)
	if step.HasReason(err, kube.ReasonOverlapping) && len(slices.DeleteFunc(slices.Clone(edits), s.holds)) == 0 {
		return nil // The other writer wanted the same.
	}
	return err
}

// stage leaves an entry for the next put, which writes both at once.
func (s *state) stage(key string, value any) (err error) {
	if made, isEntry := value.(entry); isEntry && made.Item != "" && made.HTTP != nil {
		if value, err = s.shareSpec(made); err != nil {
			return err
		}
	}
	var encoded []byte
	if value != nil {
		encoded, err = json.Marshal(value)
	}
	if err == nil {
		s.staged[key] = kube.Edit{Key: key, Old: s.Lookup(key), Value: string(encoded)}
	}
	return err
}

func (s *state) stageRemoval(key string) { s.staged[key] = kube.Edit{Key: key, Old: s.Lookup(key)} }

func (s *state) holds(edit kube.Edit) bool { return s.Lookup(edit.Key) == edit.Value }

func checkSize(before, next *corev1.Secret) error {
	sizeOf := func(secret *corev1.Secret) (size int) {
		for _, value := range secret.Data {
			size += len(value)
		}
		return size
	}
	if size := sizeOf(next); size > maxState && size > sizeOf(before) {
		return step.Permanent(automations.ReasonTooLarge, "what the steps pass on and note for their undo is over "+
			"the limit of %d KiB: refer to fields, not to whole objects, or loop over fewer items", maxState>>10)
	}
	return nil
}

// The keys of a run's state. Their JSON is stored, so it may only grow.
const (
	keyHeader   = "run"
	prefixStep  = "step."
	prefixEntry = automations.MadePrefix
	// prefixRetained is for the entry of a resource that was left behind, and that a step may take back.
	prefixRetained = "retained."
	// These two have a step's automations.WatchList and its heldShrinkage.
	prefixWatched = "watched."
	prefixHeld    = "held."
	// prefixSpec is for an http step that the entries of a loop share.
	prefixSpec = "spec."
)

// header is what the state says of the whole run.
type header struct {
	// Key makes digests useless to those who can read only the status.
	Key string `json:"key"`
	// Run and CRD are the UIDs of the run and of the object's CRD when the object was last seen.
	// If they differ now, as after a restore, a missing object may simply not be back yet.
	Run types.UID `json:"run"`
	CRD types.UID `json:"crd,omitempty"`
	// Tenant is that of a matched Cluster.
	Tenant string `json:"tenant,omitempty"`
	// Guard says what protected the object when it was last seen, which counts even after its deletion.
	Guard string `json:"guard,omitempty"`
	// Clock is set once the Automation has had a schedule.
	Clock automations.Clock `json:"clock,omitzero"`
}

// stepState is what a step leaves for the steps after it, and for its own next pass.
type stepState struct {
	// Type is the step's type. If an edit changes it, the step starts afresh.
	Type automations.Type `json:"type,omitempty"`
	// Outputs holds only the outputs that other steps read.
	Outputs map[string]any `json:"outputs,omitempty"`
	// Store says where an activity finds the step's secrets.
	Store map[string]any `json:"store,omitempty"`
	// Entry is the key of the step's inventory entry.
	Entry string `json:"thing,omitempty"`
	// Wants is the key of an entry that the step could not claim, because another step had.
	Wants string `json:"wants,omitempty"`
	// Items are those of a loop, without the skipped ones.
	Items []itemState `json:"items,omitempty"`

	// Began and Once are digests of the values of `once` for which the step last started, and was last done.
	Began string `json:"began,omitempty"`
	Once  string `json:"once,omitempty"`

	// Since is when the step's wait began. Replay is the latest replay request at that time.
	Since  time.Time `json:"since,omitzero"`
	Replay string    `json:"replay,omitempty"`

	// Asked is a digest of the plan that awaits approval. Approved is a digest of the steps that By approved.
	Asked    string `json:"asked,omitempty"`
	Approved string `json:"approved,omitempty"`
	By       string `json:"by,omitempty"`
	// AskedWith is a digest of the findings that went into the plan, and Found are the findings that By approved.
	AskedWith string   `json:"askedWith,omitempty"`
	Found     findings `json:"found,omitzero"`
}

// entries returns the keys of the inventory entries that the step keeps.
func (s stepState) entries() []string {
	keys := []string{s.Entry}
	for _, it := range s.Items {
		keys = append(keys, it.Entry)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// allOutputs returns the step's outputs, or those of each item, with their secrets.
func (s stepState) allOutputs() any {
	if s.Items == nil {
		return s.Outputs
	}
	var list []any
	for _, it := range s.Items {
		list = append(list, it.Outputs)
	}
	return list
}

// entry is a line of the inventory: a resource that a step has made, or is about to make.
// It holds all that the undo needs, because by then the step and the matched object may be gone.
type entry struct {
	// key identifies the resource and not its step, so a step can be renamed.
	key string

	Step string           `json:"step"`
	Type automations.Type `json:"type"`
	What string           `json:"what"`
	// Item is the ID of the item for which a loop made it. Once is the value of `once` for which it was done.
	Item string `json:"item,omitempty"`
	Once string `json:"once,omitempty"`
	// Action is that of a step with `once` or a send, which tells a renamed step from a new one.
	Action string `json:"action,omitempty"`
	// Started is for the Job of a step with `once`.
	Started jobStart `json:"started,omitzero"`
	// RetainedAt is set while it is not in the inventory.
	RetainedAt time.Time `json:"retainedAt,omitzero"`
	// Rank is the place of its step in the order of all.
	Rank    int  `json:"rank"`
	Retain  bool `json:"retain,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
	// Deletes is set if the step says onDelete: Delete in so many words.
	Deletes bool `json:"deletes,omitempty"`
	// Needs are the keys of the entries that must outlast this entry. All of a loop's go by the loop's prefixStep.
	Needs []string `json:"needs,omitempty"`
	// Holds are the outside ids of a file or an HTTP resource, which no other run may then keep.
	Holds []string `json:"holds,omitempty"`
	// Within are the outside ids of the file and the entries around an entry. Runs share those, but none may keep one.
	Within []string `json:"within,omitempty"`
	// Lost is set while what its undo needs is missing, because the state was rebuilt.
	Lost bool `json:"lost,omitempty"`
	// Refused is set while an object is missing because the API server has refused to create it.
	Refused bool `json:"refused,omitempty"`
	// For names the revision, and the digest of the matched object, for which the resource was last wanted.
	For string `json:"for"`

	// LandsBy is when a write that was announced, and whose outcome is unknown, can be taken to be over.
	LandsBy time.Time `json:"landsBy,omitzero"`
	// Digest is a digest of what was last written.
	Digest string `json:"digest,omitempty"`

	// KubeConfig is a copy for an undo that follows the deletion of the matched Cluster, whose Secret goes first.
	KubeConfig []byte `json:"kubeConfig,omitempty"`

	Object    *objectPlace `json:"object,omitempty"`
	VaultPath string       `json:"vaultPath,omitempty"`
	Git       *gitPlace    `json:"git,omitempty"`
	HTTP      *httpEntry   `json:"http,omitempty"`
	Send      *sendEntry   `json:"send,omitempty"`
	Call      *callEntry   `json:"call,omitempty"`

	Review review `json:"review,omitzero"`
}

// cluster returns nil for anything but an object in a workload cluster.
func (e entry) cluster() *workloadCluster {
	if e.Object == nil {
		return nil
	}
	return e.Object.Cluster
}

func (s *state) header() (h header) {
	s.get(keyHeader, &h)
	return h
}

func (s *state) stepState(name string) (m stepState) {
	s.get(prefixStep+name, &m)
	return m
}

func (s *state) stepNames() (names []string) {
	for _, key := range slices.Sorted(maps.Keys(s.Object.Data)) {
		if name, isStep := strings.CutPrefix(key, prefixStep); isStep {
			names = append(names, name)
		}
	}
	return names
}

// entryUnder reports whether there is an entry for a key. Either way the result has that key.
func (s *state) entryUnder(prefix, key string) (entry, bool) {
	e := entry{key: key}
	exists := s.get(prefix+key, &e)
	if e.HTTP != nil && e.HTTP.Spec != "" {
		s.get(prefixSpec+e.HTTP.Spec, &e.HTTP.Step)
	}
	return e, exists
}

func (s *state) entriesUnder(prefix string) (entries []entry) {
	for _, name := range slices.Sorted(maps.Keys(s.Object.Data)) {
		if key, found := strings.CutPrefix(name, prefix); found {
			e, _ := s.entryUnder(prefix, key)
			entries = append(entries, e)
		}
	}
	return entries
}

// entry looks in the inventory.
func (s *state) entry(key string) (entry, bool) { return s.entryUnder(prefixEntry, key) }

// inventory returns all entries, in the order of their undo.
func (s *state) inventory() []entry {
	entries := s.entriesUnder(prefixEntry)
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.Rank-a.Rank, strings.Compare(a.key, b.key)) })
	return entries
}

// findEntry returns an entry that picks accepts, or else the entry for key, which need not exist.
func (s *state) findEntry(key string, picks func(entry) bool) (entry, bool) {
	if made, exists := s.entry(key); exists && picks(made) {
		return made, true
	}
	entries := s.inventory()
	if i := slices.IndexFunc(entries, picks); i >= 0 {
		return entries[i], true
	}
	return s.entry(key)
}
