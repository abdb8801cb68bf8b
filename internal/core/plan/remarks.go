package plan

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// Unknown stands in the place of what is only decided when the plan is applied.
const Unknown = "(known after apply)"

// Remarks collects what a step has to say beside its changes. They travel in its context, as no history has a place for them.
type Remarks struct {
	mu       sync.Mutex
	notes    []string
	standIns []string
}

type remarksKey struct{}

// WithRemarks returns the context for the dry run of one step.
func WithRemarks(ctx context.Context) (context.Context, *Remarks) {
	r := &Remarks{}
	return context.WithValue(ctx, remarksKey{}, r), r
}

// Note tells the reader of a plan what cannot be known beforehand. Outside a plan it does nothing.
func Note(ctx context.Context, note string) {
	if r, ok := ctx.Value(remarksKey{}).(*Remarks); ok {
		r.add(&r.notes, note)
	}
}

// StandIn declares that a value is made up, or follows from one that is. The plan shows Unknown wherever it has the value.
func StandIn(ctx context.Context, value string) {
	if r, ok := ctx.Value(remarksKey{}).(*Remarks); ok && value != "" {
		r.add(&r.standIns, value)
	}
}

func (r *Remarks) add(list *[]string, entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(*list, entry) {
		*list = append(*list, entry)
	}
}

// Take returns all that the step has remarked, once it has ended.
func (r *Remarks) Take() (notes, standIns []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes, r.standIns
}

// Blank puts Unknown in the place of each stand-in.
func (plan Plan) Blank(standIns []string) {
	var pairs []string
	for _, standIn := range standIns {
		pairs = append(pairs, standIn, Unknown)
	}
	blank := strings.NewReplacer(pairs...).Replace
	plan.eachChange(func(c *Change) { c.What, c.Before, c.After = blank(c.What), blank(c.Before), blank(c.After) })
}

func (plan Plan) eachChange(edit func(*Change)) {
	for _, section := range plan.Sections {
		for _, s := range section.Steps {
			for i := range s.Changes {
				edit(&s.Changes[i])
			}
		}
	}
}
