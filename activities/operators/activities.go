// Package operators holds the steps of an Operator, and of the resolution that answers all of them.
package operators

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/operators/catalog"
	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/resolve"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	kube     *kube.Client
	reader   kube.Reader
	settings settings.Settings
	catalogs *catalog.Cache
	resolver resolve.Resolver
	// bundles caches each *pulledBundle by its package and pinned image.
	bundles *cache.LRUExpireCache
}

// New returns the activities, which resolve with the catalogs in the cache.
func New(client *kube.Client, reader kube.Reader, catalogs *catalog.Cache, s settings.Settings) *Activities {
	return &Activities{
		kube: client, reader: reader, settings: s, catalogs: catalogs,
		resolver: resolve.Solver{}, bundles: cache.NewLRUExpireCache(cachedBundles),
	}
}

func (a *Activities) recordsFor(in step.Input) storage.Records {
	return storage.Records{Client: a.kube, Namespace: a.settings.SystemNamespace, DryRun: in.DryRun}
}

// view is an Operator, with the records of all Catalogs and packages and of the resolution.
type view struct {
	operators.Records
	object *v1alpha1.Operator
	// verdict is zero until the resolution has answered the spec.
	verdict  operators.Verdict
	answered bool
}

func (a *Activities) observe(ctx context.Context, in step.Input) (v view, err error) {
	if v.object, err = kube.ReadAs[*v1alpha1.Operator](ctx, a.reader, in.Target); err != nil {
		return v, err
	}
	v.Records, err = a.recordsFor(in).All(ctx)
	v.verdict, v.answered = v.Resolution.VerdictFor(v.object)
	return v, err
}

func (v view) met() bool { return v.answered && v.verdict.Failure == "" }

// wanted returns the packages to install. A request that cannot be met, as after a typo, must not revert an
// upgrade that is under way.
func (v view) wanted() []string {
	takenBack := func(pkg string) bool { return v.Resolution.Choices[pkg].TakesBack(v.Installations[pkg]) }
	if !v.met() && slices.ContainsFunc(v.verdict.Packages, takenBack) {
		return nil
	}
	return v.verdict.Packages
}

// Outline is what the workflow needs in order to choose its steps.
type Outline struct {
	// Wanted are the selected packages, in install order.
	Wanted []Package `json:"wanted,omitempty"`
	// Others are the remaining packages that the Operator uses, in the order in which they can be released.
	Others []Package `json:"others,omitempty"`
	// Met is set if Wanted meets the request. Until then, no package is released.
	Met bool `json:"met,omitempty"`
	// Missing are the packages whose records must be restored before the other fields can be trusted.
	Missing []string `json:"missing,omitempty"`
}

// Package is one line of an Outline.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Changes is set if another bundle is installed, or none is, or the placement differs.
	Changes bool `json:"changes,omitempty"`
	// Kept is the version that this Operator's run repairs when it drifts, if any.
	Kept string `json:"kept,omitempty"`
	// Shared is set if other Operators use it too.
	Shared bool `json:"shared,omitempty"`
}

// OutlineOperator returns an Outline as its output.
func (a *Activities) OutlineOperator(ctx context.Context, in step.Input) (step.Result, error) {
	v, err := a.observe(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	usages, _, err := a.readUsages(ctx, in)
	return step.Result{Output: v.outline(usages)}, err
}

// OutlineOperatorTeardown returns an Outline in which nothing is wanted.
func (a *Activities) OutlineOperatorTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	v, err := a.observe(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	v.verdict = operators.Verdict{}
	// A record that cannot be read must not be mistaken for a missing record.
	if err := a.newJob(in, v, v.object.Spec.PackageName).open(ctx); err != nil {
		return step.Result{}, err
	}
	usages, _, err := a.readUsages(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	result, err := v.holdWithoutRecords(in, usages)
	result.Output = v.outline(usages)
	return result, err
}

func (v view) outline(usages operators.Usages) Outline {
	describe := func(pkg, version string) Package {
		p, i := Package{Name: pkg, Version: version}, v.Installations[pkg]
		if i.Keeper() == v.object.Name && !i.Removing {
			p.Kept = i.Current.Version
		}
		p.Shared = i != nil && len(i.Users) > 1
		return p
	}
	o, wanted := Outline{Met: v.met(), Missing: usages.Missing(v.object, v.Records)}, v.wanted()
	for _, pkg := range wanted {
		choice := v.Resolution.Choices[pkg]
		p := describe(pkg, choice.Version)
		p.Changes = choice.Changes(v.Installations[pkg])
		o.Wanted = append(o.Wanted, p)
	}
	for _, pkg := range v.UsedBy(v.object.Name) {
		if !slices.Contains(wanted, pkg) {
			o.Others = append(o.Others, describe(pkg, v.Installations[pkg].Current.Version))
		}
	}
	return o
}
