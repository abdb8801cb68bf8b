package operators

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// Configurer returns the Operator whose spec.config a package has, whichever Operator applies it: the oldest that names
// the package. It is nil for a mere dependency. No record holds a config, since its variables may be secrets.
//
// frozen is set if that Operator is on hold, or has vanished and has no successor. The pods then stay as they are.
func (w World) Configurer(pkg string) (_ *v1alpha1.Operator, frozen bool) {
	var names []string
	for _, verdict := range w.Resolution.Verdicts {
		names = append(names, verdict.Operator)
	}
	i := w.Installations[pkg]
	for _, name := range append(names, slices.Sorted(maps.Keys(w.Operators))...) {
		o := w.Operators[name]
		if o == nil || o.Spec.PackageName != pkg {
			continue
		}
		if active := isActive(o, w.ProtectByDefault); !active && i.UsedBy(name) && !object.Released(o) {
			return o, true
		} else if !active || object.Deleting(o) {
			continue
		}
		// A request that was never met has no say.
		verdict, answered := w.Resolution.VerdictFor(o)
		if !answered || i.UsedBy(name) || slices.Contains(verdict.Packages, pkg) {
			return o, false
		}
	}
	return nil, i != nil && slices.ContainsFunc(i.Users, func(user User) bool {
		return user.Requests && w.Operators[user.Name] == nil
	})
}

// SameConfig reports whether two Operators would run an operator alike.
func SameConfig(a, b *v1alpha1.Operator) bool {
	none := &v1alpha1.OperatorConfig{}
	return reflect.DeepEqual(cmp.Or(a.Spec.Config, none), cmp.Or(b.Spec.Config, none))
}
