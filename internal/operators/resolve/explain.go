package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators/catalog"
)

const (
	maxMessage = 999
	// maxQuote is for a range, a rule or a message from outside.
	maxQuote = 200
)

func (req *requestState) refuse(failure Failure, message string) {
	req.failure, req.message = failure, text.Line(message, maxMessage)
}

func (s *session) explainConflict(req *requestState, dead *conflict, ignoreEdges bool) (Failure, string) {
	message := explainer{s, req, !ignoreEdges}.clash(dead.cause)
	rivals := filter(dead.roots, func(r *root) bool { return r != req.ask })
	if len(rivals) == 0 {
		if len(req.ask.ignoringEdges) > 1 {
			message += " No other version of " + req.Package + " that it may take works either."
		}
		return Unsatisfiable, message + s.unreadable()
	}
	slices.SortFunc(rivals, func(a, b *root) int { return cmp.Compare(a.request.age, b.request.age) })
	var names []string
	for _, r := range rivals {
		names = append(names, r.request.Name)
	}
	who, verdict := "Operator "+names[0], "which came first"
	if len(names) > 1 {
		who = "the Operators " + list(names, 4)
	}
	if slices.ContainsFunc(rivals, (*root).holds) {
		verdict = "and what is installed stays"
	}
	return Conflict, fmt.Sprintf("%s No choice of versions suits both Operator %s and %s, %s.",
		message, req.Name, who, verdict)
}

// explainAbsence is for a request that no bundle matches.
func (s *session) explainAbsence(req *requestState) string {
	if len(req.pkg.nodes) == 0 {
		message := fmt.Sprintf("No catalog has the package %.80q.", req.Package)
		isSimilar := func(name string) bool { return strings.Contains(name, strings.ToLower(req.Package)) }
		if similar := filter(s.allPackages(), isSimilar); len(similar) > 0 {
			message += " Similar names: " + list(similar, 3) + "."
		}
		return message + s.unreadable()
	}
	inChannel := filter(req.pkg.nodes, req.inChannel)
	if len(inChannel) == 0 {
		channels := channelsOf(slices.Concat(req.pkg.nodes, req.pkg.nodes[0].copies))
		return fmt.Sprintf("The package %s has no channel %.80q. It has %s.%s",
			req.Package, req.Channel, list(channels, 8), s.unreadable())
	}
	message := fmt.Sprintf("No bundle matches %s. The catalogs have only %s.", req.wanted(), span(inChannel))
	hasPrerelease := slices.ContainsFunc(inChannel, func(n *node) bool { return len(n.Semver.Pre) > 0 })
	if hasPrerelease && !strings.Contains(req.Version, "-") {
		message += ` A range takes in pre-releases only if it names one, as ">=1.0.0-0" does.`
	}
	return message + s.unreadable()
}

// channelsOf returns the channels that have any of the nodes, sorted.
func channelsOf(nodes []*node) []string {
	channels := sets.New[string]()
	for _, n := range nodes {
		for _, entry := range n.Entries {
			channels.Insert(entry.Channel)
		}
	}
	return sets.List(channels)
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

func explainEdges(req *requestState) string {
	old := req.pkg.installed
	message := fmt.Sprintf("Operator %s asks for %s, but no upgrade edge leads there from the installed %s.",
		req.Name, req.wanted(), old.Version)
	next := newest(filter(req.pkg.nodes, func(n *node) bool { return n != old && n.mayFollow(req.Channel) }))
	if next != nil && next.Compare(newest(req.ask.ignoringEdges).Listing) < 0 {
		return message + " Allow " + next.Version + " as the next step, or set upgradeConstraintPolicy to Ignore."
	}
	return message + " To go there all the same, set upgradeConstraintPolicy to Ignore."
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

// explainer puts clashes into sentences.
type explainer struct {
	*session
	// subject is the request whose demand comes first.
	subject *requestState
	// edges is set if upgrade edges from installed versions are part of the cause.
	edges bool
}

func (e explainer) clash(c *clash) string {
	if c.rival == nil {
		return e.unmet(c.goal)
	}
	mine, theirs := &choice{node: c.node, goal: c.goal}, c.rival
	if theirs.goal.root.request == e.subject && mine.goal.root.request != e.subject {
		mine, theirs = theirs, mine
	}
	if mine.node.pkg == theirs.node.pkg {
		return fmt.Sprintf("%s, but %s. Only one version of %s can be installed.",
			e.demand(mine.goal), e.demand(theirs.goal), c.node.Package)
	}
	var shared []string
	for _, gvk := range mine.node.Provides {
		if slices.Contains(theirs.node.Provides, gvk) {
			shared = append(shared, gvk.String())
		}
	}
	return fmt.Sprintf("%s, and %s. But %s and %s both provide %s, and an API can have only one provider.",
		e.demand(mine.goal), e.demand(theirs.goal), mine.node, theirs.node, list(shared, 3))
}

// demand says who wants what.
func (e explainer) demand(g goal) string {
	req := g.root.request
	switch old := req.pkg.installed; {
	case g.need != nil && g.need.keeps:
		return fmt.Sprintf("Operator %s relies on the installed %s for %s",
			req.Name, g.need.packages[0], describe(g.need.constraint))
	case g.need != nil:
		return fmt.Sprintf("Operator %s needs %s (for %s)", req.Name, describe(g.need.constraint), g.parent.node)
	case req.Vanished:
		return fmt.Sprintf("Operator %s went without a teardown, and holds %s until it is applied again",
			req.Name, req.wanted())
	case g.root.holds() && req.Version+req.Channel == "":
		return fmt.Sprintf("Operator %s has %s installed", req.Name, old)
	case g.root.holds() || (e.edges && old != nil):
		return fmt.Sprintf("Operator %s asks for %s, with %s installed", req.Name, req.wanted(), old.Version)
	}
	return fmt.Sprintf("Operator %s asks for %s", req.Name, req.wanted())
}

func (req *requestState) wanted() string {
	wanted := strings.TrimSpace(req.Package + " " + text.Line(req.Version, maxQuote))
	if req.Channel != "" {
		wanted += " in the channel " + req.Channel
	}
	return wanted
}

// unmet explains a need that nothing can meet.
func (e explainer) unmet(g goal) string {
	why := "which no catalog provides"
	switch named := g.need.constraint.Package; {
	case g.need.fault != nil:
		why = "but " + text.Line(g.need.fault.Error(), maxQuote)
	case len(g.need.candidates) > 0:
		old := g.need.candidates[0].pkg.installed
		why = fmt.Sprintf("but no upgrade edge leads there from the installed %s", old)
		if user := e.best[old.pkg]; user != nil && user.goal.root.request != g.root.request {
			why += ", which Operator " + user.goal.root.request.Name + " uses"
		}
	case named != nil && e.packageNamed(named.PackageName).newest != nil:
		why = "but the catalogs have only " + span(e.packageNamed(named.PackageName).nodes)
	}
	return e.demand(g) + ", " + why + "." + failureMessage(g.need.constraint)
}

func failureMessage(c catalog.Constraint) string {
	if c.FailureMessage == "" {
		return ""
	}
	return fmt.Sprintf(" The bundle says: %q.", text.Line(c.FailureMessage, maxQuote))
}

// describe words a constraint.
func describe(c catalog.Constraint) string {
	var operands []string
	for _, operand := range c.Operands() {
		words := describe(operand)
		if len(operand.Operands()) > 1 {
			words = "(" + words + ")"
		}
		operands = append(operands, words)
	}
	var words string
	switch {
	case c.Package != nil:
		words = c.Package.PackageName + " " + c.Package.VersionRange
	case c.GVK != nil:
		words = "the API " + c.GVK.String()
	case c.CEL != nil:
		words = "a bundle that passes the rule `" + c.CEL.Rule + "`"
	case c.All != nil:
		words = strings.Join(operands, " and ") + " in one bundle"
	case c.Not != nil:
		words = "something other than " + strings.Join(operands, " or ")
	default:
		words = cmp.Or(strings.Join(operands, " or "), "one of an empty list")
	}
	return text.Line(words, maxQuote)
}
