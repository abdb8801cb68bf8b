package plan

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// Unknown is shown for a value that is decided only when the plan is applied.
const Unknown = "(known after apply)"

// Remarks collects a step's notes and placeholders. They travel in the step's context, which keeps them out of
// histories.
type Remarks struct {
	mu           sync.Mutex
	notes        []string
	placeholders []string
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

// MarkPlaceholder declares that a value is made up for the dry run, or derived from such a value. The plan shows
// Unknown wherever the value appears.
func MarkPlaceholder(ctx context.Context, value string) {
	if r, ok := ctx.Value(remarksKey{}).(*Remarks); ok && value != "" {
		r.add(&r.placeholders, value)
	}
}

func (r *Remarks) add(list *[]string, entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(*list, entry) {
		*list = append(*list, entry)
	}
}

// Take returns the remarks, once the step has ended.
func (r *Remarks) Take() (notes, placeholders []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes, r.placeholders
}

// HidePlaceholders replaces each placeholder with Unknown.
func (plan Plan) HidePlaceholders(placeholders []string) {
	var pairs []string
	for _, placeholder := range placeholders {
		pairs = append(pairs, placeholder, Unknown)
	}
	hide := strings.NewReplacer(pairs...).Replace
	plan.eachChange(func(c *Change) { c.What, c.Before, c.After = hide(c.What), hide(c.Before), hide(c.After) })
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
