package operators

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/resolve"
	"pawl.dev/pawl/test/seeded"
)

func release(pkg, version string, dependsOn ...string) Release {
	bundle := resolve.Bundle{
		Catalog: "main",
		Bundle:  catalog.Bundle{Package: pkg, Name: pkg + ".v" + version, Version: version, Image: pkg + ":" + version},
	}
	return Release{
		Selection: resolve.Selection{Bundle: bundle, DependsOn: dependsOn},
		Placement: Placement{Namespace: "home", Installer: v1alpha1.InstallerDirect},
	}
}

func installed(r Release, users ...User) *Installation {
	return &Installation{Users: users, Current: r, Settled: &r, Ready: true}
}

func operatorFor(pkg string, created int64, changes ...func(*v1alpha1.Operator)) *v1alpha1.Operator {
	o := &v1alpha1.Operator{
		ObjectMeta: metav1.ObjectMeta{
			Name:              pkg,
			CreationTimestamp: metav1.Unix(created, 0),
			Finalizers:        []string{v1alpha1.Finalizer},
		},
		Spec: v1alpha1.OperatorSpec{PackageName: pkg},
	}
	for _, change := range changes {
		change(o)
	}
	return o
}

func suspended(o *v1alpha1.Operator) { o.Spec.Suspend = true }
func deleted(o *v1alpha1.Operator)   { o.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)} }

func worldOf(operators ...*v1alpha1.Operator) World {
	w := World{
		Records:   NewRecords(),
		Operators: map[string]*v1alpha1.Operator{},
		Catalogs:  map[string]*v1alpha1.Catalog{"main": {}},
	}
	w.Revisions["main"] = &Revision{}
	for _, o := range operators {
		w.Operators[o.Name] = o
	}
	return w
}

func asked(q Question) (requests []string) {
	for _, r := range q.Requests {
		requests = append(requests, r.Name+"@"+r.Version)
	}
	return requests
}

func TestRecordOfAnyPackageReadsBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pkg := rapid.String().Draw(t, "package")
		written := installed(release(pkg, "1.0.0"), User{Name: "a"})
		written.Current.Pinned = strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 0, 1, largestPlain}).Draw(t, "size"))
		record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: PackageRecord(pkg)}}
		require.NoError(t, Encode(written, record))
		require.Empty(t, validation.IsDNS1123Subdomain(record.Name))
		require.Less(t, record.Size(), largestPlain)
		require.Equal(t, written, Decode(record))
	})
}

func TestDamagedRecordIsNotTakenForAnEmptyOne(t *testing.T) {
	for _, content := range []string{"", "{", "{}", `{"users": [{"name": "a"}], "current": {"package": "another"}}`} {
		assert.Nil(t,
			Decode(&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: PackageRecord("a")},
				Data:       map[string]string{plainKey: content},
			}),
			content)
	}
}

func TestRequestsKeepTheirOrderThroughARestore(t *testing.T) {
	w := worldOf(operatorFor("b", 1), operatorFor("a", 2), operatorFor("d", 3), operatorFor("c", 3))
	before := w.Question()
	assert.Equal(t, []string{"b@", "a@", "c@", "d@"}, asked(before))

	restored := worldOf(operatorFor("a", 7), operatorFor("d", 6), operatorFor("b", 9), operatorFor("c", 8))
	restored.Resolution.Verdicts = []Verdict{{Operator: "b"}, {Operator: "a"}, {Operator: "c"}, {Operator: "d"}}
	assert.Equal(t, before.Digest(), restored.Question().Digest())
	restored.Operators["new"] = operatorFor("new", 0)
	assert.Equal(t, []string{"b@", "a@", "c@", "d@", "new@"}, asked(restored.Question()))
}

func TestOperatorThatIsHeldOrHasVanishedAsksForWhatItHas(t *testing.T) {
	w := worldOf(operatorFor("held", 1, suspended), operatorFor("going", 1, deleted),
		operatorFor("unborn", 1, suspended))
	for _, name := range []string{"held", "going", "vanished"} {
		w.Installations[name] = installed(release(name, "1.0.0"), User{Name: name, Requests: true})
	}
	assert.ElementsMatch(t, []string{"held@1.0.0", "vanished@1.0.0"}, asked(w.Question()))
}

func TestEdgesCountFromWhatHasRunUnlessTheCatalogIsGone(t *testing.T) {
	w := worldOf(operatorFor("a", 1))
	w.Installations["a"] = installed(release("a", "1.0.0"), User{Name: "a", Requests: true})
	w.Installations["a"].Current = release("a", "1.1.0")
	assert.Equal(t, "1.0.0", w.Question().Installed[0].Version)

	delete(w.Catalogs, "main")
	q := w.Question()
	assert.Equal(t, "1.1.0", q.Installed[0].Version)
	assert.Equal(t, []Source{{Name: "main"}}, q.Sources)
}

func TestChoiceFromAnOlderStateIsNotFollowed(t *testing.T) {
	choice := Choice{Selection: release("a", "1.0.5").Selection, From: "a.v1.0.0", Stays: true}
	for version, outdated := range map[string]bool{"1.0.0": false, "1.0.5": false, "1.1.0": true} {
		assert.Equal(t, outdated, choice.Outdated(installed(release("a", version))), version)
	}
	assert.False(t, choice.Outdated(nil))
}

func TestWhoTakesAPackageOver(t *testing.T) {
	dependant, requester := operatorFor("app", 1), operatorFor("lib", 1)
	for name, c := range map[string]struct {
		newcomer, keeper    *v1alpha1.Operator
		removing, takesOver bool
	}{
		"not from another dependant":        {newcomer: dependant, keeper: operatorFor("other", 1)},
		"from one that has vanished":        {newcomer: dependant, takesOver: true},
		"from a dependant that is held":     {newcomer: dependant, keeper: operatorFor("other", 1, suspended), takesOver: true},
		"not from a requester that is held": {newcomer: dependant, keeper: operatorFor("lib", 1, suspended)},
		"from a requester that is leaving":  {newcomer: dependant, keeper: operatorFor("lib", 1, deleted), takesOver: true},
		"not in the middle of an uninstall": {newcomer: requester, keeper: operatorFor("other", 1, deleted), removing: true},
		"the requester, from a dependant":   {newcomer: requester, keeper: operatorFor("other", 1), takesOver: true},
	} {
		i := installed(release("lib", "1.0.0"),
			User{Name: "keeper", Requests: c.keeper != nil && c.keeper.Name == "lib"})
		i.Removing = c.removing
		assert.Equal(t, c.takesOver, i.PassesTo(c.newcomer, c.keeper, false), name)
	}
}

func TestWhoInheritsAPackage(t *testing.T) {
	lib := installed(release("lib", "1.0.0"), User{Name: "leaver"})
	selected := &Verdict{Packages: []string{"lib"}}
	unstarted := func(o *v1alpha1.Operator) { o.Finalizers = nil }
	for name, c := range map[string]struct {
		other   *v1alpha1.Operator
		verdict *Verdict
		// usesDependant makes app the user of a package that depends on lib.
		usesDependant, otherInstaller bool
		heirs                         []User
		undecided                     string
	}{
		"one that requests it":              {other: operatorFor("lib", 1), verdict: selected, heirs: []User{{Name: "lib", Requests: true}}},
		"one that has yet to install it":    {other: operatorFor("app", 1), verdict: selected, heirs: []User{{Name: "app"}}},
		"a dependant's user that is held":   {other: operatorFor("app", 1, suspended), usesDependant: true, heirs: []User{{Name: "app"}}},
		"or whose teardown is held":         {other: operatorFor("app", 1, suspended, deleted), usesDependant: true, heirs: []User{{Name: "app"}}},
		"or that has vanished":              {other: operatorFor("none", 1, suspended), usesDependant: true, heirs: []User{{Name: "app"}}},
		"not one that is leaving too":       {other: operatorFor("app", 1, deleted), verdict: selected, usesDependant: true},
		"not one that cannot be met":        {other: operatorFor("lib", 1), verdict: &Verdict{Failure: "no edge"}},
		"not one with another installer":    {other: operatorFor("lib", 1), verdict: selected, otherInstaller: true},
		"perhaps one that has no verdict":   {other: operatorFor("app", 1), undecided: "app"},
		"perhaps one that has no finalizer": {other: operatorFor("app", 1, unstarted), verdict: selected, undecided: "app"},
	} {
		w := worldOf(operatorFor("leaver", 0, deleted), c.other)
		w.Installations["lib"] = lib
		if c.usesDependant {
			w.Installations["middle"] = installed(release("middle", "1.0.0", "lib"), User{Name: "app"})
		}
		if c.verdict != nil {
			w.Resolution.Verdicts = []Verdict{
				{
					Operator: c.other.Name,
					Asked:    Asked(c.other),
					Failure:  c.verdict.Failure,
					Packages: c.verdict.Packages,
				},
			}
		}
		choice := Choice{Placement: lib.Current.Placement}
		if c.otherInstaller {
			choice.Placement.Installer = v1alpha1.InstallerBundleDeployment
		}
		w.Resolution.Choices = map[string]Choice{"lib": choice}
		heirs, undecided := w.NextUsers(lib)
		assert.Equal(t, c.heirs, heirs, name)
		assert.Equal(t, c.undecided, undecided, name)
	}
}

func TestWhoDecidesOnAnUnsafeUpgrade(t *testing.T) {
	careless := func(o *v1alpha1.Operator) { o.Spec.CRDUpgradeSafety = v1alpha1.CRDUpgradeSafetyNone }
	guards := func(bringer, user *v1alpha1.Operator) []string {
		w := worldOf(bringer, user, operatorFor("unrelated", 1))
		w.Installations["lib"] = installed(release("lib", "1.0.0"), User{Name: user.Name})
		return w.GuardsOfCRDs("lib", bringer.Name)
	}
	assert.Equal(t, []string{"lib"}, guards(operatorFor("app", 1, careless), operatorFor("lib", 1)))
	assert.Empty(t, guards(operatorFor("app", 1), operatorFor("lib", 1, careless)))
	assert.Equal(t, []string{"other"}, guards(operatorFor("app", 1, careless), operatorFor("other", 1)))
	assert.Equal(t, []string{"app"}, guards(operatorFor("app", 1), operatorFor("other", 1, careless)))
	assert.Empty(t, guards(operatorFor("app", 1, careless), operatorFor("other", 1, careless)))
}

func TestPackagesGoBeforeTheirDependencies(t *testing.T) {
	r := NewRecords()
	for _, each := range []Release{release("a", "1"), release("m", "1", "z", "a"), release("z", "1", "a", "z")} {
		r.Installations[each.Package] = installed(each, User{Name: "me"})
	}
	r.Installations["theirs"] = installed(release("theirs", "1", "a"), User{Name: "another"})
	assert.Equal(t, []string{"m", "z", "a"}, r.UsedBy("me"))
}

func TestBundleDeploymentForTheOlderRukPak(t *testing.T) {
	r := release("a", "1.0.0")
	_, err := r.BundleDeployment(BundleDeployments[1])
	assert.ErrorContains(t, err, "leave out spec.installNamespace")

	r.Placement.Namespace = "a-system"
	deployment, err := r.BundleDeployment(BundleDeployments[1])
	require.NoError(t, err)
	encoded, err := json.Marshal(deployment.Object)
	require.NoError(t, err)
	assert.JSONEq(t,
		`{"apiVersion": "core.rukpak.io/v1alpha1", "kind": "BundleDeployment", "metadata": {"name": "a"}, "spec": {
		"provisionerClassName": "core-rukpak-io-plain",
		"template": {"spec": {"provisionerClassName": "core-rukpak-io-registry", "source": {"type": "image", "image": {"ref": "a:1.0.0"}}}}}}`,
		string(encoded))
}

func TestRukPakIsNotGivenWatchNamespaces(t *testing.T) {
	r := release("a", "1.0.0")
	r.Placement.Namespace, r.Placement.Watch = "a-system", []string{"team"}
	for _, kind := range BundleDeployments {
		_, err := r.BundleDeployment(kind)
		assert.ErrorContains(t, err, "RukPak ignores spec.watchNamespaces")
	}
}

func TestFirstInstallWaitsForACatalogOfHigherPriority(t *testing.T) {
	for name, c := range map[string]struct {
		other             v1alpha1.CatalogSpec
		loaded, installed bool
		awaits            string
	}{
		"that has never loaded":       {other: v1alpha1.CatalogSpec{Priority: 1}, awaits: "other"},
		"not once it has loaded":      {other: v1alpha1.CatalogSpec{Priority: 1}, loaded: true},
		"not of the same priority":    {},
		"not if it is suspended":      {other: v1alpha1.CatalogSpec{Priority: 1, RunSpec: v1alpha1.RunSpec{Suspend: true}}},
		"not for an installed bundle": {other: v1alpha1.CatalogSpec{Priority: 1}, installed: true},
	} {
		w := worldOf(operatorFor("a", 1))
		w.Catalogs["other"] = &v1alpha1.Catalog{Spec: c.other}
		if c.loaded {
			w.Revisions["other"] = &Revision{}
		}
		if c.installed {
			w.Installations["a"] = installed(release("a", "1.0.0"), User{Name: "a", Requests: true})
		}
		selected := []resolve.Selection{release("a", "1.1.0").Selection}
		answer := w.Question().Answer(resolve.Result{
			Bundles: selected, Outcomes: []resolve.Outcome{{Request: "a", Package: "a", Bundles: selected}},
		})
		assert.Equal(t, c.awaits, answer.Choices["a"].Awaits, name)
	}
}

func TestOperatorThatHasVanishedIsNotSaidToAskForAnything(t *testing.T) {
	content, err := catalog.Load(t.Context(), "main", strings.NewReader(`
{"schema": "olm.package", "name": "a"}
{"schema": "olm.channel", "package": "a", "name": "c", "entries": [{"name": "a.v1.1.0", "replaces": "a.v1.0.0"}]}
{"schema": "olm.bundle", "package": "a", "name": "a.v1.1.0", "image": "a:1.1.0",
 "properties": [{"type": "olm.package", "value": {"packageName": "a", "version": "1.1.0"}}]}`))
	require.NoError(t, err)
	answer := func(o *v1alpha1.Operator) Resolution {
		w := worldOf(o)
		w.Installations["a"] = installed(release("a", "1.0.0"), User{Name: "gone", Requests: true})
		q := w.Question()
		result, err := resolve.Solver{}.Resolve(t.Context(), q.Problem(map[string]*catalog.Catalog{"main": content}))
		require.NoError(t, err)
		return q.Answer(result)
	}
	const gone = "Operator gone went without a teardown"
	assert.Contains(t, answer(operatorFor("a", 1)).Choices["a"].Note, gone+", and holds a 1.0.0")
	elsewhere := func(o *v1alpha1.Operator) { o.Spec.InstallNamespace = "elsewhere" }
	assert.Contains(t, answer(operatorFor("a", 1, elsewhere)).Verdicts[1].Failure, gone+", and has left the package a")
}

func TestWhoConfiguresAPackage(t *testing.T) {
	twin := func(o *v1alpha1.Operator) { o.Name = "a-twin" }
	for name, c := range map[string]struct {
		operators []*v1alpha1.Operator
		want      string
		frozen    bool
	}{
		"the oldest that names it":   {[]*v1alpha1.Operator{operatorFor("lib", 1), operatorFor("lib", 2, twin)}, "lib", false},
		"even while it is held":      {[]*v1alpha1.Operator{operatorFor("lib", 1, suspended), operatorFor("lib", 2, twin)}, "lib", true},
		"its successor":              {[]*v1alpha1.Operator{operatorFor("lib", 1, deleted), operatorFor("lib", 2, twin)}, "a-twin", false},
		"nobody once it is leaving":  {[]*v1alpha1.Operator{operatorFor("lib", 1, deleted), operatorFor("app", 2)}, "", false},
		"nobody knows if it is gone": {[]*v1alpha1.Operator{operatorFor("app", 2)}, "", true},
	} {
		w := worldOf(c.operators...)
		w.Installations["lib"] = installed(
			release("lib", "1.0.0"),
			User{Name: "app"},
			User{Name: "lib", Requests: true},
		)
		w.Resolution.Verdicts = []Verdict{{Operator: "app"}, {Operator: "lib"}}
		o, frozen := w.Configurer("lib")
		assert.Equal(t, []any{c.want, c.frozen}, []any{cmp.Or(o, &v1alpha1.Operator{}).Name, frozen}, name)
	}
}
