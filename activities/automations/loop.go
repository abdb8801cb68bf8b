package automations

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// itemsPerBatch is how many items share a write of the state.
const itemsPerBatch = 100

// itemState is what a loop keeps of one item. It is stored, so its JSON may only grow.
type itemState struct {
	// ID is a digest of the item. The inventory goes by what the item makes, so a new ID alone makes nothing again.
	ID string `json:"id"`
	// Unnamed is set if the item is a map or a list, whose ID changes with any of its fields.
	Unnamed bool `json:"unnamed,omitempty"`
	stepState
}

// loop is one execution of a step with forEach.
type loop struct {
	*task
	// claimed has, by the key of each inventory entry, the item that keeps it.
	claimed map[string]*item
	// destinations has the workload clusters that earlier items have reached.
	destinations map[kubeconfig.Ref]destination
	size         int
	tally        tally
}

// item is one element of a loop's list.
type item struct {
	*loop
	itemState
	value    any
	position int
	// store says where an activity finds the item's secrets.
	store   map[string]any
	skipped bool
	// isClaimed is set in its second turn.
	isClaimed bool
}

// forEach does the step for each item. One that fails or waits holds up no other.
func (t *task) forEach(ctx context.Context) (step.Result, error) {
	l := &loop{task: t, claimed: map[string]*item{}, destinations: map[kubeconfig.Ref]destination{}}
	items, isUnknown, err := l.items()
	if err != nil {
		return step.Result{}, err
	}
	l.size, l.tally = len(items), t.newTally()
	for batch := range slices.Chunk(items, itemsPerBatch) {
		if err = l.doBatch(ctx, batch); err != nil {
			break
		}
		step.Measure(ctx, step.Meter{Done: batch[len(batch)-1].position + 1, Total: len(items), Unit: "items"})
	}
	l.keep(items, isUnknown)
	return l.tally.sum("step "+t.step.Name, err)
}

// items returns the list without repeats, each item with its saved state. isUnknown is for a dry run.
func (l *loop) items() (items []*item, isUnknown bool, _ error) {
	listed, err := l.listed()
	if err != nil {
		return nil, false, err
	}
	saved, seen := map[string]stepState{}, map[string]bool{}
	for _, earlier := range l.saved.Items {
		saved[earlier.ID] = earlier.stepState
	}
	for position, it := range listed {
		if it.Unnamed && l.step.NeedsNamedItems() {
			return nil, false, step.Permanent(automations.ReasonExpression, "%s: each item must be a text or a "+
				"number here, since only that tells what the step has done for it. List names, as with "+
				"LIST.map(x, x.name)", l.step.Place("forEach"))
		}
		if !seen[it.ID] {
			it.loop, it.position, it.stepState, seen[it.ID] = l, position, saved[it.ID], true
			items, isUnknown = append(items, it), isUnknown || l.step.Follows() == "" && l.isUnknown(it.value)
		}
	}
	return items, isUnknown, nil
}

func (l *loop) listed() (items []*item, _ error) {
	if source := l.step.Follows(); source != "" {
		for _, of := range l.state.stepState(source).Items {
			if of.Outputs != nil {
				named := itemState{ID: of.ID, Unnamed: of.Unnamed}
				items = append(items, &item{itemState: named, value: of.Outputs, store: of.Store})
			} else if l.in.DryRun {
				return nil, errUnknown
			}
		}
		return items, nil
	}
	values, err := l.step.Items(l.variables)
	reads := append(l.step.ItemReads(), l.program.OutputReads(l.step.Name).Below(automations.OutItem)...)
	for _, value := range values {
		it := &item{value: value, itemState: itemState{ID: text.HashJSON(value)}}
		switch value.(type) {
		case map[string]any, []any:
			it.ID, it.Unnamed = text.HashJSON(reads.Pick(value)), true
		}
		items = append(items, it)
	}
	return items, err
}

// doBatch notes the claims of all items in one write, where that is possible. The items that need theirs to be stored
// before they go on then have a second turn.
func (l *loop) doBatch(ctx context.Context, items []*item) error {
	for len(items) > 0 {
		var again []*item
		err := l.inBatch(ctx, l.step.Type, func() {
			for _, it := range items {
				if l.tally.stopped(ctx) != nil {
					return
				}
				result, err := it.do(ctx)
				if step.HasReason(err, reasonUnclaimed) && !it.isClaimed {
					again, it.isClaimed = append(again, it), true
				} else {
					l.tally.add(it.String(), result, err)
				}
			}
		})
		if err = cmp.Or(err, l.tally.stopped(ctx)); err != nil {
			return err
		}
		items = again
	}
	return nil
}

func (it *item) do(ctx context.Context) (step.Result, error) {
	t := *it.task
	t.item, t.saved, t.variables = it, it.stepState, maps.Clone(t.variables)
	t.variables[automations.VarItem] = it.value
	t.outputs = map[string]any{automations.OutSkipped: false, automations.OutItem: it.origin()}
	result, err := t.perform(ctx)
	t.keepOutputs(t.isDone(result, err))
	it.stepState, it.skipped = t.saved, t.isSkipped()
	return result, t.sanitize(err)
}

// keep replaces the saved items. While a dry run cannot know the list, the earlier items must not look unwanted.
func (l *loop) keep(items []*item, isUnknown bool) {
	earlier := l.saved.Items
	l.saved = stepState{}
	for _, it := range items {
		if !it.skipped {
			l.saved.Items = append(l.saved.Items, it.itemState)
		}
	}
	if isUnknown {
		for _, it := range earlier {
			l.saved.Items = append(l.saved.Items, itemState{ID: it.ID, stepState: stepState{Entry: it.Entry}})
		}
	}
}

// origin returns the item, or in a loop that follows another the item of that loop. It holds no secret.
func (it *item) origin() any {
	if it.step.Follows() != "" {
		return asMap(it.value)[automations.OutItem]
	}
	return it.value
}

// String names the item in a message. A map may hold anything, so it goes by its position.
func (it *item) String() string {
	value := it.origin()
	if it.Unnamed || value == nil {
		return fmt.Sprintf("item %d", it.position+1)
	}
	return fmt.Sprintf("item %.60q", fmt.Sprint(value))
}

// claim fails if another item of the list keeps the same resource.
func (it *item) claim(made entry) error {
	if other := it.claimed[made.key]; other != nil && other != it {
		return step.Permanent("Conflict", "%s keeps %s too: give each item its own, by using `item` in the name",
			other, made.What)
	}
	it.claimed[made.key] = it
	return nil
}

// itemID returns "" outside a loop.
func (t *task) itemID() string {
	if t.item == nil {
		return ""
	}
	return t.item.ID
}
