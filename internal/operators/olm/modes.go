package olm

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/internal/core/text"
)

// InstallMode is a choice of namespaces that an operator can watch.
type InstallMode string

// The install modes.
const (
	AllNamespaces   InstallMode = "AllNamespaces"
	OwnNamespace    InstallMode = "OwnNamespace"
	SingleNamespace InstallMode = "SingleNamespace"
	MultiNamespace  InstallMode = "MultiNamespace"
)

var modeWords = map[InstallMode]string{
	AllNamespaces:   "all namespaces",
	OwnNamespace:    "its own namespace",
	SingleNamespace: "one other namespace",
	MultiNamespace:  "several namespaces",
}

func (b *Bundle) supports(mode InstallMode) bool { return slices.Contains(b.InstallModes, mode) }

// targets returns the watched namespaces in order. None means all.
func (b *Bundle) targets(o Options) ([]string, error) {
	targets := slices.Compact(slices.Sorted(slices.Values(o.WatchNamespaces)))
	for _, namespace := range append([]string{o.Namespace}, targets...) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not a valid name for a namespace", text.Line(namespace, 100))
		}
	}
	if len(targets) == 0 && !b.supports(AllNamespaces) && b.supports(OwnNamespace) {
		targets = []string{o.Namespace}
	}
	var needed []InstallMode
	own := slices.Contains(targets, o.Namespace)
	switch {
	case len(targets) == 0:
		needed = append(needed, AllNamespaces)
	case len(targets) > 1:
		needed = append(needed, MultiNamespace)
	case !own:
		needed = append(needed, SingleNamespace)
	}
	if own {
		needed = append(needed, OwnNamespace)
	}
	for _, mode := range needed {
		if b.supports(mode) {
			continue
		}
		var offered []string
		for _, supported := range b.InstallModes {
			offered = append(offered, modeWords[supported])
		}
		return nil, fmt.Errorf("%s cannot watch %s, since it lacks the install mode %s. Have it watch %s",
			text.Line(b.Name, 100), modeWords[mode], mode, strings.Join(offered, ", or "))
	}
	return targets, nil
}
