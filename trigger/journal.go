package trigger

import (
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/kinds"
)

// The edits of this many inputs are kept, for this long, for the objects that read them.
const journalledInputs, inputsLastFor = 1000, time.Hour

// journal holds edits until a signal has taken them into a run's history. Losing it costs only that detail.
type journal struct {
	mu sync.Mutex
	// last has each of Pawl's objects as it was last seen. The cache itself may be some versions behind.
	last map[types.UID]lastSighting
	// untold has the edits of a workflow's own object that no signal has carried yet.
	untold map[object.Ref][]untoldEdits
	// inputs holds a []notedEdit for each object.Ref.
	inputs *cache.LRUExpireCache
}

// untoldEdits are complete once the cache has their resource version.
type untoldEdits struct {
	version string
	edits   []run.Edit
}

type notedEdit struct {
	run.Edit
	version string
	notedAt time.Time
}

func newJournal() *journal {
	return &journal{
		last: map[types.UID]lastSighting{}, untold: map[object.Ref][]untoldEdits{},
		inputs: cache.NewLRUExpireCache(journalledInputs),
	}
}

// decodeAndNote is decode for the kinds that share a resource. It notes the edit before the cache has the object, so
// that no signal is ahead of the journal.
func (t *Trigger) decodeAndNote(sharing []kind.Kind, obj metav1.Object) metav1.Object {
	raw := obj.(*unstructured.Unstructured)
	s := sighting{ref: sharing[0].RefTo(raw).Parent(), stored: raw, managers: managersOf(raw), now: time.Now()}
	s.obj = decode(raw)
	if _, undecoded := s.obj.(*Object); undecoded {
		return s.obj
	}
	var edits []run.Edit
	if before := t.journal.swap(s); before.obj == nil {
		edits = s.unansweredEdits()
	} else {
		edits = s.editsSince(before)
	}
	if len(edits) == 0 {
		return s.obj
	}
	for _, k := range sharing {
		if k.Inputs != nil {
			t.journal.addUntold(k.RefTo(raw), untoldEdits{raw.GetResourceVersion(), edits})
		}
	}
	// A burst of new objects must not push out the edits of their inputs.
	if edits[0].Action != run.Created || len(t.graph.Dependants(s.ref)) > 0 {
		t.journal.addInput(raw.GetResourceVersion(), edits)
	}
	return s.obj
}

// noteInput notes who has written to an object of another kind, if one of Pawl's objects depends on it.
func (t *Trigger) noteInput(ref object.Ref, before, after metav1.Object) {
	if ref == ownRef(ref) && len(t.graph.Dependants(ref)) > 0 {
		t.journal.addInput(Latest(before, after).GetResourceVersion(), EditOf(ref, before, after))
	}
}

// ownRef takes the group off one of Pawl's own kinds, as status.watched has it.
func ownRef(ref object.Ref) object.Ref {
	ref.Kind = strings.TrimSuffix(ref.Kind, "."+v1alpha1.GroupVersion.Group)
	return ref
}

func (j *journal) swap(s sighting) lastSighting {
	next := lastSighting{s.obj, s.managers.lastWrite()}
	j.mu.Lock()
	defer j.mu.Unlock()
	before := j.last[s.obj.GetUID()]
	j.last[s.obj.GetUID()] = next
	return before
}

// forgetReplaced drops an object that has gone, or whose name another has taken.
func (j *journal) forgetReplaced(before, after metav1.Object) {
	if before != nil && (after == nil || after.GetUID() != before.GetUID()) {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.last, before.GetUID())
	}
}

func (j *journal) addUntold(ref object.Ref, next untoldEdits) {
	j.mu.Lock()
	defer j.mu.Unlock()
	all := j.untold[ref]
	all = append(all, next)
	if len(all) > run.MaxEdits {
		all[1].edits = joined(all[:2])
		all = slices.Clone(all[1:])
	}
	j.untold[ref] = all
}

func joined(all []untoldEdits) (edits []run.Edit) {
	for _, u := range all {
		for _, edit := range u.edits {
			edits = run.AppendEdit(edits, edit)
		}
	}
	return edits
}

// countUntold returns how many entries a version of the object covers. The caller holds the lock.
func (j *journal) countUntold(ref object.Ref, version string) (count int) {
	for _, u := range j.untold[ref] {
		if order, _ := resourceversion.CompareResourceVersion(u.version, version); order <= 0 {
			count++
		}
	}
	return count
}

func (j *journal) untoldUpTo(ref object.Ref, version string) []run.Edit {
	j.mu.Lock()
	defer j.mu.Unlock()
	return joined(j.untold[ref][:j.countUntold(ref, version)])
}

// drop forgets the untold edits up to a version, or with "" all of them.
func (j *journal) drop(ref object.Ref, version string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if rest := j.untold[ref][j.countUntold(ref, version):]; len(rest) > 0 && version != "" {
		j.untold[ref] = rest
	} else {
		delete(j.untold, ref)
	}
}

func (j *journal) editsOf(input object.Ref) []notedEdit {
	known, _ := j.inputs.Get(input)
	edits, _ := known.([]notedEdit)
	return edits
}

func (j *journal) addInput(version string, edits []run.Edit) {
	if len(edits) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	all := slices.Clone(j.editsOf(edits[0].Object))
	if slices.ContainsFunc(all, func(e notedEdit) bool { return e.version == version }) {
		return // Two caches may have the object.
	}
	for _, edit := range edits {
		all = append(all, notedEdit{edit, version, time.Now()})
	}
	j.inputs.Add(edits[0].Object, all[max(0, len(all)-run.MaxEdits):], inputsLastFor)
}

// edits returns what a signal tells: the object's own edits, and those of the inputs that its need may be about.
func (r *Request) edits() []run.Edit {
	if r.Object == nil {
		return nil
	}
	j := r.trigger.journal
	own := j.untoldUpTo(r.Ref, r.Object.GetResourceVersion())
	var ofInputs []notedEdit
	add := func(input object.Ref, since time.Time) {
		for _, e := range j.editsOf(input) {
			if e.notedAt.After(since) && input != r.Ref.Parent() {
				ofInputs = append(ofInputs, e)
			}
		}
	}
	for _, input := range r.changedInputs() {
		add(input, time.Unix(0, r.state.toldAt))
	}
	// An edit of a controller reaches its objects as an edit by Pawl, and may take a whole rollout to do so.
	isChange := func(e run.Edit) bool { return e.Action == run.Changed && e.Generation > 0 }
	if controller := kinds.Named(r.Ref.Kind).Controller; controller != nil && slices.ContainsFunc(own, isChange) {
		add(controller(r.Object), r.Object.GetCreationTimestamp().Time)
	}
	slices.SortStableFunc(ofInputs, func(a, b notedEdit) int { return a.notedAt.Compare(b.notedAt) })
	var edits []run.Edit
	for _, e := range ofInputs[max(0, len(ofInputs)-run.MaxEdits):] {
		edits = append(edits, e.Edit)
	}
	return append(edits, own...)
}

// changedInputs returns the objects that may be behind a need. A part of the fingerprint names its object, except
// where it is worked out from Pawl's own.
func (r *Request) changedInputs() (inputs []object.Ref) {
	if damaged := r.need.Damage.Object; damaged != (object.Ref{}) {
		return []object.Ref{ownRef(damaged)}
	}
	stored := r.Ref.StatusOf(r.Object).Fingerprint
	changed := slices.DeleteFunc(slices.Clone(r.Inputs.Parts), func(part kind.Part) bool {
		return stored == "" || part.Batched || strings.Contains(stored, part.Hash)
	})
	for input := range r.View.Reads() {
		isOwn := kinds.Named(input.Kind).Name != ""
		if slices.ContainsFunc(changed, func(part kind.Part) bool {
			return isOwn || strings.HasPrefix(part.Reason, input.String()+" ")
		}) {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// markTold notes that the edits so far are in a history, or have needed no run.
func (r *Request) markTold() {
	if r.Object != nil {
		r.state.toldAt = r.Now.UnixNano()
		r.trigger.journal.drop(r.Ref, r.Object.GetResourceVersion())
	}
}
