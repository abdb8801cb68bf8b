package trigger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/operator"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/text"
)

const (
	// For this long an Operator's run is put off until it has a verdict, which spares a pass that could only wait.
	verdictPatience = 5 * time.Second
	// For this long the resolution waits for a new Catalog, so that what is applied together is resolved together.
	catalogPatience = 30 * time.Second
)

func catalogInterests(c *v1alpha1.Catalog, s settings.Settings) interests {
	return interests{inputs: operator.CatalogInputs(c, s.SystemNamespace), resync: operator.PollInterval(c)}
}

// withBundleKinds adds the kinds that only the bundles of operators bring. The rarer extras are left to the resync.
func withBundleKinds(kinds map[string]madeKind) map[string]madeKind {
	kinds["Role"] = madeKind{resource: rbacv1.SchemeGroupVersion.WithResource("roles")}
	kinds[operator.CRD.Kind] = madeKind{resource: crds}
	kinds["ValidatingWebhookConfiguration"] = madeKind{resource: admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")}
	kinds["MutatingWebhookConfiguration"] = madeKind{resource: admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")}
	kinds["NetworkPolicy"] = madeKind{resource: schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"}, optional: true}
	kinds["PodDisruptionBudget"] = madeKind{resource: schema.GroupVersionResource{Group: "policy", Version: "v1", Resource: "poddisruptionbudgets"}, optional: true}
	for _, kind := range operator.BundleDeployments {
		kinds[operator.WatchedAs(kind)] = madeKind{resource: kind.GroupVersion().WithResource("bundledeployments"), optional: true}
	}
	return kinds
}

// operatorRecord is the record of a Catalog, a package or the resolution.
type operatorRecord struct {
	*stub
	decoded any
}

func (c *caches) watchOperatorRecords() error {
	c.operatorRecords = c.whole(watched{resource: configMaps, namespace: c.settings.SystemNamespace, selector: managedAs(operator.ManagedAs)})
	decode := func(obj any) (any, error) {
		raw, ok := obj.(*unstructured.Unstructured)
		if !ok {
			return obj, nil
		}
		var record corev1.ConfigMap
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &record)
		return &operatorRecord{stub: stubOf(raw, ""), decoded: operator.Decode(&record)}, err
	}
	return handle(c.operatorRecords, decode, func(before, after metav1.Object, listed bool) {
		c.operatorsChanged()
		if gone, ok := before.(*operatorRecord); ok && after == nil {
			if _, isCatalogs := gone.decoded.(*operator.Revision); isCatalogs {
				c.ownerChanged(gone.owner)
			}
		}
		// Users that are gone are looked at too, which reports them.
		if record, ok := after.(*operatorRecord); ok && listed {
			if i, ok := record.decoded.(*operator.Installation); ok {
				for _, user := range i.Users {
					c.changed(object.Operator.Ref("", user.Name))
				}
			}
		}
	})
}

// operatorsChanged has all Operators looked at, since each may depend on any other. A look reads only the caches.
func (c *caches) operatorsChanged() {
	c.changed(object.TheResolution)
	for _, name := range c.objects[object.Operator.Name].GetStore().ListKeys() {
		c.changed(object.Operator.Ref("", name))
	}
}

func (c *caches) world() operator.World {
	w := operator.World{
		Records: operator.NewRecords(), ProtectByDefault: c.settings.ProtectByDefault,
		Operators: cachedByName[*v1alpha1.Operator](c, object.Operator), Catalogs: cachedByName[*v1alpha1.Catalog](c, object.Catalog),
	}
	for _, cached := range c.operatorRecords.GetStore().List() {
		record := cached.(*operatorRecord)
		w.Add(record.Name, record.decoded)
	}
	return w
}

func cachedByName[T metav1.Object](c *caches, kind object.Kind) map[string]T {
	objects := map[string]T{}
	for _, cached := range c.objects[kind.Name].GetStore().List() {
		if obj, ok := cached.(T); ok {
			objects[obj.GetName()] = obj
		}
	}
	return objects
}

// operatorRecordOf returns a record that lists a Catalog or an Operator, or nil.
func (c *caches) operatorRecordOf(ref object.Ref) *stub {
	for _, cached := range c.operatorRecords.GetStore().List() {
		record := cached.(*operatorRecord)
		if i, _ := record.decoded.(*operator.Installation); record.owner == ref.ID() || ref.Kind == object.Operator.Name && i.UsedBy(ref.Name) {
			return record.stub
		}
	}
	return nil
}

// operatorOrphans counts the records of Catalogs that are gone, and of packages with a user that is.
func (c *caches) operatorOrphans() (count float64) {
	w := c.world()
	for name := range w.Revisions {
		if w.Catalogs[name] == nil {
			count++
		}
	}
	for _, i := range w.Installations {
		if slices.ContainsFunc(i.Users, func(u operator.User) bool { return w.Operators[u.Name] == nil }) {
			count++
		}
	}
	return count
}

// operatorInterests are its verdict, the objects of the packages that it keeps, and the progress of those that others keep.
func (c *caches) operatorInterests(o *v1alpha1.Operator, state *tracked, now time.Time) (i interests) {
	if object.Deleting(o) {
		return i
	}
	w := c.world()
	verdict, answered := w.Resolution.VerdictFor(o)
	if answered {
		state.askedAt = time.Time{}
	} else {
		state.askedAt = cmp.Or(state.askedAt, now)
		i.notBefore = state.askedAt.Add(verdictPatience)
	}
	i.parts = append(i.parts, part{w.Resolution.Digest(verdict), "its resolution changed"})
	for _, pkg := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(verdict.Packages, w.UsedBy(o.Name))))) {
		installed := w.Installations[pkg]
		if slices.Contains(verdict.Packages, pkg) && w.Resolution.Choices[pkg].Outdated(installed) {
			i.parts = append(i.parts, part{text.Hash(pkg, "outdated"), "the package " + pkg + " moved on"})
		}
		wasInstalled := func(b v1alpha1.SelectedBundle) bool { return b.Package == pkg && b.InstalledVersion != "" }
		if installed == nil && slices.ContainsFunc(o.Status.Bundles, wasInstalled) {
			i.parts = append(i.parts, part{text.Hash(pkg, "lost"), "the record of the package " + pkg + " is gone"})
		}
		if installed.Keeper() == o.Name {
			i.watched = append(i.watched, installed.Watched...)
			if !installed.RenewAt.IsZero() {
				i.deadlines = append(i.deadlines, deadline{installed.RenewAt, "the webhook certificate of " + pkg + " is due for renewal"})
			}
		} else if installed != nil {
			fallsToIt := installed.FallsTo(o, w.Operators[installed.Keeper()], w.ProtectByDefault)
			progress := fmt.Sprint(installed.Ready, installed.Removing, fallsToIt, installed.Settled == nil)
			i.parts = append(i.parts, part{text.Hash(pkg, installed.Keeper(), installed.Current.Name, progress), "the package " + pkg + " moved on"})
		}
	}
	return i
}

// lostCatalogRecord returns a part of the fingerprint while a Catalog reports content that no record names.
func (c *caches) lostCatalogRecord(catalog *v1alpha1.Catalog) []part {
	name := operator.CatalogRecord(catalog.Name)
	ref := object.Ref{Kind: "ConfigMap", Namespace: c.settings.SystemNamespace, Name: name}
	if catalog.Status.Content == nil || object.Deleting(catalog) || lookUp(c.operatorRecords, ref) != nil {
		return nil
	}
	return []part{{text.Hash("lost"), "its record is gone"}}
}

// lookAtResolution wakes the resolution while its record answers another question than the caches ask.
func (t *Trigger) lookAtResolution(ctx context.Context, state *tracked, now time.Time) (time.Time, error) {
	w := t.caches.world()
	for name, c := range w.Catalogs {
		if until := c.CreationTimestamp.Add(catalogPatience); w.Revisions[name] == nil && c.Status.Fingerprint == "" && now.Before(until) {
			return until, nil
		}
	}
	var n need
	if asked := w.Question().Digest(); asked != w.Resolution.Question {
		n = need{reason: "the Operators, the Catalogs or what is installed changed", cause: asked + "/" + w.Resolution.Question, batched: true}
	}
	d, remembered := decide(n, state.memory, now)
	err := t.carryOut(ctx, d, object.TheResolution, func(signal, reason string) error {
		return t.wake(ctx, object.TheResolution, "", signal, run.Wake{Reason: reason})
	})
	if err == nil {
		state.memory = remembered
	}
	return d.lookAgainAt, err
}
