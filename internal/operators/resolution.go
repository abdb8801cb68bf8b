package operators

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/resolve"
)

// World is all that the resolution depends on.
type World struct {
	Records
	// Operators and Catalogs are by name.
	Operators        map[string]*v1alpha1.Operator
	Catalogs         map[string]*v1alpha1.Catalog
	ProtectByDefault bool
}

// Question is the resolver's problem, with the names of revisions in place of the catalogs' content.
type Question struct {
	Requests  []Request
	Sources   []Source
	Installed []resolve.Bundle
	// Settled names each package's last bundle that became ready.
	Settled map[string]string
}

// Request is one Operator's part in a Question.
type Request struct {
	resolve.Request
	Placement Placement
	// Asked is the digest of the spec. It is empty for an Operator that only keeps what is installed.
	Asked string
}

// Source is one Catalog's part in a Question.
type Source struct {
	Name     string
	Priority int32
	// Revision is nil for a catalog that has never loaded, or is gone.
	Revision *Revision
	// Awaited is set if the Catalog has no content yet, and is not suspended.
	Awaited bool
}

// Asked returns a digest of what an Operator asks for. It holds no UID or generation, so a verdict outlives a restore.
func Asked(o *v1alpha1.Operator) string {
	ignoresEdges := o.Spec.UpgradeConstraintPolicy == v1alpha1.UpgradeConstraintPolicyIgnore
	return hashOf(o.Spec.PackageName, o.Spec.Version, o.Spec.Channel, ignoresEdges, placementOf(o))
}

func placementOf(o *v1alpha1.Operator) Placement {
	installer := cmp.Or(o.Spec.Installer, v1alpha1.InstallerDirect)
	p := Placement{Namespace: string(o.Spec.InstallNamespace), Installer: installer}
	for _, namespace := range o.Spec.WatchNamespaces {
		p.Watch = append(p.Watch, string(namespace))
	}
	slices.Sort(p.Watch)
	return p
}

// isActive reports whether an Operator exists, is not on hold, and has not finished its teardown. o may be nil.
func isActive(o *v1alpha1.Operator, protectByDefault bool) bool {
	if o == nil || object.Released(o) {
		return false
	}
	hold, _ := object.HoldOn(o, object.Operator.Ref("", o.Name), protectByDefault)
	return hold == ""
}

// Question returns what the resolver has to answer.
func (w World) Question() Question {
	q := Question{Settled: map[string]string{}}
	sources := map[string]Source{}
	for name, c := range w.Catalogs {
		if !object.Released(c) && !object.TearingDown(c, w.ProtectByDefault) {
			revision := w.Revisions[name]
			awaited := revision == nil && !c.Spec.Suspend
			sources[name] = Source{Name: name, Priority: c.Spec.Priority, Revision: revision, Awaited: awaited}
		}
	}
	installed := map[string]resolve.Bundle{}
	for _, pkg := range slices.Sorted(maps.Keys(w.Installations)) {
		i := w.Installations[pkg]
		// Upgrade edges count from the last bundle that became ready. So a failed upgrade can be taken back, and no
		// upgrade is skipped.
		base := i.Current.Bundle
		if i.Settled != nil && sources[base.Catalog].Revision != nil {
			base = i.Settled.Bundle
		}
		q.Settled[pkg] = i.settledName()
		if i.Removing {
			continue
		}
		// List a catalog that is gone as unreadable. The resolver then moves none of its packages to another.
		if _, known := sources[base.Catalog]; !known {
			sources[base.Catalog] = Source{Name: base.Catalog}
		}
		installed[pkg], q.Installed = base, append(q.Installed, base)
	}
	q.Sources = slices.SortedFunc(maps.Values(sources), func(a, b Source) int { return cmp.Compare(a.Name, b.Name) })
	q.Requests = w.requests(installed)
	return q
}

func (w World) requests(installed map[string]resolve.Bundle) []Request {
	var requests []Request
	for name, o := range w.Operators {
		if isActive(o, w.ProtectByDefault) && !object.Deleting(o) {
			requests = append(requests, Request{Asked: Asked(o), Placement: placementOf(o), Request: resolve.Request{
				Name: name, Package: o.Spec.PackageName, Version: o.Spec.Version, Channel: o.Spec.Channel,
				Created:            o.CreationTimestamp.Time,
				IgnoreUpgradeEdges: o.Spec.UpgradeConstraintPolicy == v1alpha1.UpgradeConstraintPolicyIgnore,
				NeverMet:           !w.Installations[o.Spec.PackageName].UsedBy(name),
			}})
		}
	}
	// An Operator that is on hold, or has vanished without a teardown, asks for exactly what it has.
	for _, pkg := range slices.Sorted(maps.Keys(installed)) {
		i := w.Installations[pkg]
		for _, user := range i.Users {
			listed := slices.ContainsFunc(requests, func(r Request) bool { return r.Name == user.Name })
			if user.Requests && !listed && !isActive(w.Operators[user.Name], w.ProtectByDefault) {
				pinned := resolve.Request{Name: user.Name, Package: pkg, Version: i.Current.Version}
				pinned.Vanished = w.Operators[user.Name] == nil
				requests = append(requests, Request{Placement: i.Current.Placement, Request: pinned})
			}
		}
	}
	// The Operators that the last resolution knew keep their order, since a restore gives every object a new age.
	rank := map[string]int{}
	for at, verdict := range w.Resolution.Verdicts {
		rank[verdict.Operator] = at - len(w.Resolution.Verdicts)
	}
	slices.SortFunc(requests, func(a, b Request) int {
		return cmp.Or(rank[a.Name]-rank[b.Name], a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	for at := range requests {
		requests[at].Created = time.Unix(int64(at), 0).UTC()
	}
	return requests
}

// Digest tells one question from another. It is empty if nothing is asked.
func (q Question) Digest() string {
	if len(q.Requests) == 0 {
		return ""
	}
	var versions []any
	for _, source := range q.Sources {
		revision := cmp.Or(source.Revision, &Revision{})
		versions = append(versions, source.Name, source.Priority, revision.Revision, revision.LoadedAt.Unix())
		if source.Awaited {
			versions = append(versions, "awaited")
		}
	}
	for _, bundle := range q.Installed {
		versions = append(versions, bundle.Catalog, bundle.Name, bundle.Image)
	}
	return hashOf(q.Requests, q.Settled, versions)
}

// Problem returns the question as the resolver takes it. Content is by the Catalog's name.
func (q Question) Problem(content map[string]*catalog.Catalog) resolve.Problem {
	problem := resolve.Problem{Installed: q.Installed}
	for _, s := range q.Sources {
		source := resolve.Source{Name: s.Name, Priority: s.Priority, Content: content[s.Name]}
		problem.Catalogs = append(problem.Catalogs, source)
	}
	for _, request := range q.Requests {
		problem.Requests = append(problem.Requests, request.Request)
	}
	return problem
}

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
	// Packages are in install order. After a failure, they are the packages that stay installed.
	Packages     []string              `json:"packages,omitempty"`
	Deprecations []resolve.Deprecation `json:"deprecations,omitempty"`
}

// Choice is what should be installed of a package.
type Choice struct {
	resolve.Selection
	Placement Placement `json:"placement"`
	// Stays is set if an installed package keeps its placement, so that Placement counts only for a first install.
	Stays bool `json:"stays,omitempty"`
	// From names the bundle that was settled when this choice was made.
	From string `json:"from,omitempty"`
	// Awaits names a Catalog that must load before the package is first installed.
	Awaits string `json:"awaits,omitempty"`
}

// Answer turns the resolver's result into the record, and gives each package its placement.
func (q Question) Answer(result resolve.Result) Resolution {
	r := Resolution{Choices: map[string]Choice{}}
	selected := map[string]resolve.Selection{}
	for _, selection := range result.Bundles {
		selected[selection.Package] = selection
	}
	placedBy := map[string]Request{}
	for _, outcome := range result.Outcomes {
		request := q.Requests[slices.IndexFunc(q.Requests, func(r Request) bool { return r.Name == outcome.Request })]
		verdict := Verdict{Operator: request.Name, Asked: request.Asked,
			Failure: outcome.Message, Deprecations: outcome.Deprecations}
		other, placed := placedBy[request.Package]
		if placed && outcome.Failure == "" && !r.Choices[request.Package].Placement.meets(request.Placement) {
			verdict.Failure, outcome.Bundles = other.placedOtherwise(), nil
		}
		for _, bundle := range outcome.Bundles {
			pkg := bundle.Package
			choice, chosen := r.Choices[pkg]
			switch {
			case pkg == request.Package && !placed:
				placedBy[pkg], choice = request, Choice{Placement: request.Placement, Stays: outcome.Failure != ""}
			case !chosen:
				// A dependency watches all namespaces, since other Operators may come to need it too.
				choice = Choice{Placement: request.Placement, Stays: true}
				choice.Placement.Watch = nil
			}
			choice.Selection, choice.From, choice.Awaits = selected[pkg], q.Settled[pkg], q.awaitedFor(bundle.Bundle)
			r.Choices[pkg], verdict.Packages = choice, append(verdict.Packages, pkg)
		}
		r.Verdicts = append(r.Verdicts, verdict)
	}
	return r
}

// placedOtherwise tells a newer request for the package why it fails.
func (r Request) placedOtherwise() string {
	const otherwise = "with another installNamespace, watchNamespaces or installer. A package is installed once: "
	if r.Vanished {
		return fmt.Sprintf("Operator %s went without a teardown, and has left the package %s %s"+
			"agree with that, or apply Operator %[1]s again and delete it.", r.Name, r.Package, otherwise)
	}
	return fmt.Sprintf("Operator %s installs the package %s too, %smake the two agree, or delete one.",
		r.Name, r.Package, otherwise)
}

// awaitedFor returns the Catalog that could still take the place of a bundle's own, or "". A package stays with the
// Catalog that it is first installed from, so that choice must not depend on which Catalog loads first.
func (q Question) awaitedFor(bundle resolve.Bundle) string {
	if slices.ContainsFunc(q.Installed, func(b resolve.Bundle) bool { return b.Package == bundle.Package }) {
		return ""
	}
	own := q.Sources[slices.IndexFunc(q.Sources, func(s Source) bool { return s.Name == bundle.Catalog })]
	for _, source := range q.Sources {
		if source.Awaited && source.Priority > own.Priority {
			return source.Name
		}
	}
	return ""
}

// VerdictFor returns the answer to an Operator, if there is one to what it asks now.
func (r Resolution) VerdictFor(o *v1alpha1.Operator) (Verdict, bool) {
	at := slices.IndexFunc(r.Verdicts, func(v Verdict) bool { return v.Operator == o.Name })
	if at < 0 || r.Verdicts[at].Asked != Asked(o) {
		return Verdict{}, false
	}
	return r.Verdicts[at], true
}

// Digest returns a hash of all that a verdict means for its Operator.
func (r Resolution) Digest(v Verdict) string {
	parts := []any{v}
	for _, pkg := range v.Packages {
		c := r.Choices[pkg]
		parts = append(parts, c.Catalog, c.Name, c.Image, c.DependsOn, c.Note, c.Stays)
		if !c.Stays {
			parts = append(parts, c.Placement)
		}
		if c.Awaits != "" {
			parts = append(parts, c.Awaits)
		}
	}
	return hashOf(parts...)
}

// Changes reports whether the choice differs from what the keeper applies. i is nil if nothing is installed.
func (c Choice) Changes(i *Installation) bool {
	if i == nil || i.Removing {
		return true
	}
	current := i.Current
	return c.Catalog != current.Catalog || c.Name != current.Name || c.Image != current.Image ||
		!c.Stays && !current.Placement.meets(c.Placement)
}

// Outdated reports whether the package has settled on another bundle since the choice was made. There may be no upgrade
// edge from that bundle to the choice.
func (c Choice) Outdated(i *Installation) bool {
	settled := i.settledName()
	return c.Changes(i) && settled != "" && settled != c.From && settled != c.Name
}

// TakesBack reports whether the choice ends an upgrade that has not become ready.
func (c Choice) TakesBack(i *Installation) bool {
	settled := i.settledName()
	return settled != "" && c.Name == settled && c.Name != i.Current.Name
}

// Release returns the choice with its placement. The namespace is empty if the bundle decides.
func (c Choice) Release(i *Installation) Release {
	release := Release{Selection: c.Selection, Placement: c.Placement}
	release.Note = ""
	if i == nil || i.Removing {
		return release
	}
	release.Placement.Namespace = cmp.Or(c.Placement.Namespace, i.Current.Placement.Namespace)
	if c.Stays {
		release.Placement = i.Current.Placement
	}
	for _, known := range []*Release{i.Settled, &i.Current} {
		if known != nil && known.Name == c.Name && known.Image == c.Image {
			release.Pinned, release.Stored = known.Pinned, known.Stored
		}
	}
	return release
}
