package replication

import (
	"cmp"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
)

// Wanted is what one namespace should have.
type Wanted struct {
	// Copies are in the order in which to write them.
	Copies   []*Content
	Problems []error

	// unknown holds the items that give no copy just now.
	unknown []item
}

// For returns what the namespace should have: nothing, if it is out of reach.
func (p *Plan) For(ns Namespace) Wanted {
	var w Wanted
	if !p.Reach.Includes(ns) {
		return w
	}
	first, scope := map[Key]item{}, &expr.Scope{Room: maxItemBytes}
	if p.hasTemplates {
		scope.Variables = p.variables(ns)
	}
	for _, it := range p.items {
		if it.sourceNamespace == ns.Name {
			// The source may itself be one of the owner's copies.
			w.unknown = append(w.unknown, it)
			continue
		}
		if !it.applies(p, ns) {
			continue
		}
		if it.template != nil {
			var err error
			if it.content, err = p.render(it, scope); err != nil {
				w.Problems = append(w.Problems, invalidItem(it.field+", in namespace "+ns.Name, err))
			}
		}
		if it.content == nil {
			w.unknown = append(w.unknown, it)
			continue
		}
		switch earlier, taken := first[it.content.Key]; {
		case !taken:
			first[it.content.Key], w.Copies = it, append(w.Copies, it.content)
		case earlier.content.hash != it.content.hash:
			// Neither wins, or the order of the items would matter.
			w.Copies = slices.DeleteFunc(w.Copies, func(c *Content) bool { return c == earlier.content })
			w.unknown = append(w.unknown, item{kind: it.kind, name: it.content.Name})
			w.Problems = append(w.Problems, step.Permanent("InvalidItem", "%s and %s both give %s: name them apart",
				earlier.field, it.field, it.content.In(ns.Name)))
		}
	}
	slices.SortFunc(w.Copies, func(a, b *Content) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Kind.String(), b.Kind.String()), cmp.Compare(a.Name, b.Name))
	})
	return w
}

// What limits a namespace comes before what lets people in, and what pods need before what starts them.
var writeOrder = []string{"ResourceQuota", "LimitRange", "NetworkPolicy", "ServiceAccount", "Secret",
	"ConfigMap", "PersistentVolumeClaim", "Role", "RoleBinding"}

func rank(c *Content) int {
	if i := slices.Index(writeOrder, c.Kind.Kind); i >= 0 {
		return i
	}
	return len(writeOrder)
}

func (p *Plan) render(it item, scope *expr.Scope) (*Content, error) {
	filled, err := it.template(scope)
	if err != nil {
		return nil, it.redact(err)
	}
	content, err := newContent(filled.(map[string]any), p.Ref.Name, "")
	if err == nil {
		content.Recreate = p.recreate || content.IsBinding()
	}
	return content, err
}

// variables returns what a template may read. A TenantResource gets no more than its selectors could find out, since
// its account may be unable to read the Tenant or the namespace.
func (p *Plan) variables(ns Namespace) map[string]any {
	tenant := *ns.Tenant
	if p.Account != "" {
		tenant, ns.Annotations = Metadata{Name: tenant.Name}, nil
	}
	return map[string]any{"tenant": tenant.variable(), "ns": ns.variable()}
}

// Find returns the content of a copy, or nil.
func (w Wanted) Find(key Key) *Content {
	if i := slices.IndexFunc(w.Copies, func(c *Content) bool { return c.Key == key }); i >= 0 {
		return w.Copies[i]
	}
	return nil
}

// Keeps reports whether a copy must not be pruned. A broken item never keeps a role that the spec has revoked.
func (w Wanted) Keeps(key Key) bool {
	mayStandFor := func(it item) bool { return it.mayStandFor(key) }
	return w.Find(key) != nil || !key.IsGrant() && slices.ContainsFunc(w.unknown, mayStandFor)
}

func (it item) mayStandFor(key Key) bool {
	sameKind := it.kind.Empty() || strings.EqualFold(it.kind.Kind, key.Kind.Kind)
	if it.name == "" {
		return sameKind
	}
	return it.name == key.Name && (sameKind || it.misspelt && !key.IsBinding())
}

// MayReplace reports whether a copy could be the successor of another, under a new name or as a new kind.
func (c *Content) MayReplace(old Key) bool {
	return !old.IsGrant() && (c.Kind == old.Kind || c.Name == old.Name)
}
