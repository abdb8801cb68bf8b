package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

const (
	maxMessage = 999
	// maxQuote is for a range, a rule or a message from outside.
	maxQuote = 200
)

func (w *wish) refuse(failure Failure, message string) {
	w.failure, w.message = failure, text.Line(message, maxMessage)
}

func (s *session) explainConflict(w *wish, dead *conflict, ignoreEdges bool) (Failure, string) {
	message := wording{s, w, !ignoreEdges}.clash(dead.cause)
	rivals := filter(dead.roots, func(r *root) bool { return r != w.ask })
	if len(rivals) == 0 {
		if len(w.ask.regardless) > 1 {
			message += " No other version of " + w.Package + " that it may take works either."
		}
		return Unsatisfiable, message + s.unreadable()
	}
	slices.SortFunc(rivals, func(a, b *root) int { return cmp.Compare(a.wish.age, b.wish.age) })
	var names []string
	for _, r := range rivals {
		names = append(names, r.wish.Name)
	}
	who, verdict := "Operator "+names[0], "which came first"
	if len(names) > 1 {
		who = "the Operators " + list(names, 4)
	}
	if slices.ContainsFunc(rivals, (*root).holds) {
		verdict = "and what is installed stays"
	}
	return Conflict, fmt.Sprintf("%s No choice of versions suits both Operator %s and %s, %s.", message, w.Name, who, verdict)
}

// explainAbsence is for a request that no bundle matches.
func (s *session) explainAbsence(w *wish) string {
	if len(w.family.nodes) == 0 {
		message := fmt.Sprintf("No catalog has the package %.80q.", w.Package)
		similar := filter(s.allPackages(), func(name string) bool { return strings.Contains(name, strings.ToLower(w.Package)) })
		if len(similar) > 0 {
			message += " Similar names: " + list(similar, 3) + "."
		}
		return message + s.unreadable()
	}
	inChannel := filter(w.family.nodes, w.inChannel)
	if len(inChannel) == 0 {
		var channels []string
		for _, n := range slices.Concat(w.family.nodes, w.family.nodes[0].copies) {
			for _, entry := range n.Entries {
				channels = append(channels, entry.Channel)
			}
		}
		slices.Sort(channels)
		return fmt.Sprintf("The package %s has no channel %.80q. It has %s.%s", w.Package, w.Channel, list(slices.Compact(channels), 8), s.unreadable())
	}
	message := fmt.Sprintf("No bundle matches %s. The catalogs have only %s.", w.wanted(), span(inChannel))
	if slices.ContainsFunc(inChannel, func(n *node) bool { return len(n.Semver.Pre) > 0 }) && !strings.Contains(w.Version, "-") {
		message += ` A range takes in pre-releases only if it names one, as ">=1.0.0-0" does.`
	}
	return message + s.unreadable()
}

// unreadable names the catalogs that might have what is missing.
func (u *universe) unreadable() string {
	var names []string
	for _, source := range u.sources {
		if source.Content == nil {
			names = append(names, source.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " Catalogs that cannot be read: " + list(names, 3) + "."
}

func explainEdges(w *wish) string {
	old := w.family.installed
	message := fmt.Sprintf("Operator %s asks for %s, but no upgrade edge leads there from the installed %s.", w.Name, w.wanted(), old.Version)
	next := newest(filter(w.family.nodes, func(n *node) bool { return n != old && n.mayFollow(w.Channel) }))
	if next != nil && next.Compare(newest(w.ask.regardless).Listing) < 0 {
		return message + " Allow " + next.Version + " as the next step, or set upgradeConstraintPolicy to Ignore."
	}
	return message + " To go there all the same, set upgradeConstraintPolicy to Ignore."
}

func explainLimit(w *wish, steps int) string {
	return fmt.Sprintf("The search for bundles for Operator %s was given up after %d steps, so there may be an answer or none. "+
		"Narrow the version or the channel of %s, or add Operators that pin its dependencies.", w.Name, steps, w.Package)
}

// span words the versions of some nodes.
func span(nodes []*node) string {
	lowest, highest := slices.MinFunc(nodes, func(a, b *node) int { return a.Compare(b.Listing) }), newest(nodes)
	if lowest.Version == highest.Version {
		return "version " + lowest.Version
	}
	return "versions from " + lowest.Version + " to " + highest.Version
}

// list is text.Some with "and" before the last name.
func list(names []string, most int) string {
	if len(names) < 2 || len(names) > most {
		return text.Some(names, most)
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}
