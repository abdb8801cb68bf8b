package operators

import (
	"cmp"
	"fmt"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators/resolve"
)

// Resolution is the record of the answer to a Question. Only the resolution's own workflow writes it.
type Resolution struct {
	// Question is the digest of what it answers.
	Question string `json:"question"`
	// Verdicts has the oldest request first.
	Verdicts []Verdict `json:"verdicts"`
	// Choices is by package.
	Choices map[string]Choice `json:"choices,omitempty"`
}

// Verdict is the answer to one Operator.
type Verdict struct {
	Operator string `json:"operator"`
	Asked    string `json:"asked,omitempty"`
	// Failure says why the request cannot be met.
	Failure string `json:"failure,omitempty"`
	// Packages are in install order. After a failure they are those that stay.
	Packages     []string              `json:"packages,omitempty"`
	Deprecations []resolve.Deprecation `json:"deprecations,omitempty"`
}

// Choice is what should be installed of a package.
type Choice struct {
	resolve.Selection
	Placement Placement `json:"placement"`
	// Stays is set if the placement counts only for a first install.
	Stays bool `json:"stays,omitempty"`
	// From names the bundle that was settled when this one was chosen.
	From string `json:"from,omitempty"`
}

// Answer turns the resolver's result into the record, and gives each package its place.
func (q Question) Answer(result resolve.Result) Resolution {
	r := Resolution{Choices: map[string]Choice{}}
	selected := map[string]resolve.Selection{}
	for _, selection := range result.Bundles {
		selected[selection.Package] = selection
	}
	placedBy := map[string]string{}
	for _, outcome := range result.Outcomes {
		request := q.Requests[slices.IndexFunc(q.Requests, func(r Request) bool { return r.Name == outcome.Request })]
		verdict := Verdict{Operator: request.Name, Asked: request.Asked, Failure: outcome.Message, Deprecations: outcome.Deprecations}
		if other := placedBy[request.Package]; other != "" && outcome.Failure == "" && !r.Choices[request.Package].Placement.meets(request.Placement) {
			verdict.Failure = fmt.Sprintf("Operator %s installs the package %s too, with another installNamespace, watchNamespaces or installer. "+
				"A package is installed once: make the two agree, or delete one.", other, request.Package)
			outcome.Bundles = nil
		}
		for _, bundle := range outcome.Bundles {
			pkg := bundle.Package
			choice, chosen := r.Choices[pkg]
			switch {
			case pkg == request.Package && placedBy[pkg] == "":
				placedBy[pkg], choice = request.Name, Choice{Placement: request.Placement, Stays: outcome.Failure != ""}
			case !chosen:
				// Others may come to depend on it too, so it is not confined to the namespaces that this one watches.
				choice = Choice{Placement: Placement{Namespace: request.Placement.Namespace, Installer: request.Placement.Installer}, Stays: true}
			}
			choice.Selection, choice.From = selected[pkg], q.Settled[pkg]
			r.Choices[pkg], verdict.Packages = choice, append(verdict.Packages, pkg)
		}
		r.Verdicts = append(r.Verdicts, verdict)
	}
	return r
}

// VerdictFor returns the answer to an Operator, if there is one to what it asks now.
func (r Resolution) VerdictFor(o *v1alpha1.Operator) (Verdict, bool) {
	at := slices.IndexFunc(r.Verdicts, func(v Verdict) bool { return v.Operator == o.Name })
	if at < 0 || r.Verdicts[at].Asked != Asked(o) {
		return Verdict{}, false
	}
	return r.Verdicts[at], true
}

// Digest returns one of all that a verdict means for its Operator.
func (r Resolution) Digest(v Verdict) string {
	parts := []any{v}
	for _, pkg := range v.Packages {
		c := r.Choices[pkg]
		parts = append(parts, c.Catalog, c.Name, c.Image, c.DependsOn, c.Note, c.Stays)
		if !c.Stays {
			parts = append(parts, c.Placement)
		}
	}
	return hashOf(parts...)
}

// Changes reports whether the choice is another than what the keeper applies. i is nil if nothing is installed.
func (c Choice) Changes(i *Installation) bool {
	if i == nil || i.Removing {
		return true
	}
	current := i.Current
	return c.Catalog != current.Catalog || c.Name != current.Name || c.Image != current.Image || !c.Stays && !current.Placement.meets(c.Placement)
}

// Outdated reports whether the package has settled on another bundle since this one was chosen,
// so that no upgrade edge may lead here.
func (c Choice) Outdated(i *Installation) bool {
	settled := i.settledName()
	return c.Changes(i) && settled != "" && settled != c.From && settled != c.Name
}

// TakesBack reports whether the choice ends an upgrade that has not become ready.
func (c Choice) TakesBack(i *Installation) bool {
	settled := i.settledName()
	return settled != "" && c.Name == settled && c.Name != i.Current.Name
}

// Release returns the choice in its place. Its namespace is empty if the bundle decides.
func (c Choice) Release(i *Installation) Release {
	release := Release{Selection: c.Selection, Placement: c.Placement}
	release.Note = ""
	if i == nil || i.Removing {
		return release
	}
	if release.Placement.Namespace = cmp.Or(c.Placement.Namespace, i.Current.Placement.Namespace); c.Stays {
		release.Placement = i.Current.Placement
	}
	for _, known := range []*Release{i.Settled, &i.Current} {
		if known != nil && known.Name == c.Name && known.Image == c.Image {
			release.Pinned, release.Stored = known.Pinned, known.Stored
		}
	}
	return release
}
