package operators

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
	// Asked is the digest of the spec, and empty for an Operator that only holds on to what it has.
	Asked string
}

// Source is one Catalog's part in a Question.
type Source struct {
	Name     string
	Priority int32
	// Revision is nil for a catalog that has never loaded, or is gone.
	Revision *Revision
}

// Asked returns a digest of what an Operator asks for. It holds no UID or generation, so a verdict outlives a restore.
func Asked(o *v1alpha1.Operator) string {
	return hashOf(o.Spec.PackageName, o.Spec.Version, o.Spec.Channel, o.Spec.UpgradeConstraintPolicy == v1alpha1.UpgradeConstraintPolicyIgnore, placementOf(o))
}

func placementOf(o *v1alpha1.Operator) Placement {
	p := Placement{Namespace: string(o.Spec.InstallNamespace), Installer: cmp.Or(o.Spec.Installer, v1alpha1.InstallerDirect)}
	for _, namespace := range o.Spec.WatchNamespaces {
		p.Watch = append(p.Watch, string(namespace))
	}
	slices.Sort(p.Watch)
	return p
}

// isAtWork reports whether an Operator is there, and has runs that do something. o may be nil.
func isAtWork(o *v1alpha1.Operator, protectByDefault bool) bool {
	if o == nil || object.Released(o) {
		return false
	}
	hold, _ := object.HoldOn(o, object.Operator.Ref("", o.Name), protectByDefault)
	return hold == ""
}

// Question returns what the resolver has to answer.
func (w World) Question() Question {
	q := Question{Settled: map[string]string{}}
	sources := w.sources()
	installed := map[string]resolve.Bundle{}
	for _, pkg := range slices.Sorted(maps.Keys(w.Installations)) {
		i := w.Installations[pkg]
		// Edges count from what has run, so an upgrade that never gets ready can be taken back, and none is skipped.
		base := i.Current.Bundle
		if i.Settled != nil && sources[base.Catalog].Revision != nil {
			base = i.Settled.Bundle
		}
		if q.Settled[pkg] = i.settledName(); i.Removing {
			continue
		}
		// The resolver moves nothing away from a catalog that it knows of and cannot read.
		if _, known := sources[base.Catalog]; !known {
			sources[base.Catalog] = Source{Name: base.Catalog}
		}
		installed[pkg], q.Installed = base, append(q.Installed, base)
	}
	q.Sources = slices.SortedFunc(maps.Values(sources), func(a, b Source) int { return strings.Compare(a.Name, b.Name) })
	q.Requests = w.requests(installed)
	return q
}

func (w World) sources() map[string]Source {
	sources := map[string]Source{}
	for name, c := range w.Catalogs {
		if !object.Released(c) && !object.TearingDown(c, w.ProtectByDefault) {
			sources[name] = Source{Name: name, Priority: c.Spec.Priority, Revision: w.Revisions[name]}
		}
	}
	return sources
}

func (w World) requests(installed map[string]resolve.Bundle) []Request {
	var requests []Request
	for name, o := range w.Operators {
		if isAtWork(o, w.ProtectByDefault) && !object.Deleting(o) {
			requests = append(requests, Request{Asked: Asked(o), Placement: placementOf(o), Request: resolve.Request{
				Name: name, Package: o.Spec.PackageName, Version: o.Spec.Version, Channel: o.Spec.Channel, Created: o.CreationTimestamp.Time,
				IgnoreUpgradeEdges: o.Spec.UpgradeConstraintPolicy == v1alpha1.UpgradeConstraintPolicyIgnore,
				NeverMet:           !w.Installations[o.Spec.PackageName].UsedBy(name),
			}})
		}
	}
	// One that is on hold, or has vanished without a teardown, asks for exactly what it has.
	for _, pkg := range slices.Sorted(maps.Keys(installed)) {
		i := w.Installations[pkg]
		for _, user := range i.Users {
			listed := slices.ContainsFunc(requests, func(r Request) bool { return r.Name == user.Name })
			if user.Requests && !listed && !isAtWork(w.Operators[user.Name], w.ProtectByDefault) {
				requests = append(requests, Request{Placement: i.Current.Placement, Request: resolve.Request{Name: user.Name, Package: pkg, Version: i.Current.Version}})
			}
		}
	}
	// Those that the last resolution knew keep their order: a restore gives every object a new age.
	rank := map[string]int{}
	for at, verdict := range w.Resolution.Verdicts {
		rank[verdict.Operator] = at - len(w.Resolution.Verdicts)
	}
	slices.SortFunc(requests, func(a, b Request) int {
		return cmp.Or(cmp.Compare(rank[a.Name], rank[b.Name]), a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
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
	}
	for _, bundle := range q.Installed {
		versions = append(versions, bundle.Catalog, bundle.Name, bundle.Image)
	}
	return hashOf(q.Requests, q.Settled, versions)
}

// Problem returns the question as the resolver takes it. Content is by the Catalog's name.
func (q Question) Problem(content map[string]*catalog.Catalog) resolve.Problem {
	problem := resolve.Problem{Installed: q.Installed}
	for _, source := range q.Sources {
		problem.Catalogs = append(problem.Catalogs, resolve.Source{Name: source.Name, Priority: source.Priority, Content: content[source.Name]})
	}
	for _, request := range q.Requests {
		problem.Requests = append(problem.Requests, request.Request)
	}
	return problem
}
