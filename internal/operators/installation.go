package operators

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators/resolve"
)

// Installation is the record of one package in the cluster. It is written before the objects that it lists.
type Installation struct {
	// Users are the Operators that need the package, and the last to leave uninstalls it. The first is the keeper: only
	// the keeper's run writes the package's objects.
	Users []User `json:"users"`

	// Current is what the keeper applies, and Settled the last release that became ready.
	Current Release  `json:"current"`
	Settled *Release `json:"settled,omitempty"`
	// Ready says whether Current was ready at the keeper's last check.
	Ready bool `json:"ready,omitempty"`
	// Removing is set once an uninstall has begun.
	Removing bool `json:"removing,omitempty"`
	// KeepCRDs is set once a user that retains CRDs has left, and for a dependency whose CRDs existed before it.
	KeepCRDs bool `json:"keepCRDs,omitempty"`

	// Objects is the inventory: every object that may have been created, in order.
	Objects []Entry `json:"objects,omitempty"`
	// Watched takes the place of status.watched, which is too short for a real bundle.
	Watched []v1alpha1.WatchedObject `json:"watched,omitempty"`
	// RenewAt is when the webhooks' certificate is due.
	RenewAt time.Time `json:"renewAt,omitzero"`
}

// User is an Operator that needs a package.
type User struct {
	Name string `json:"name"`
	// Requests is set if it names the package, and does not just depend on it.
	Requests bool `json:"requests,omitempty"`
}

// Placement says where and how a package is installed.
type Placement struct {
	// Namespace is empty in a request that leaves it open.
	Namespace string             `json:"namespace,omitempty"`
	Watch     []string           `json:"watch,omitempty"`
	Installer v1alpha1.Installer `json:"installer"`
}

// meets reports whether p is a placement that a request allows.
func (p Placement) meets(requested Placement) bool {
	return (requested.Namespace == "" || requested.Namespace == p.Namespace) &&
		slices.Equal(p.Watch, requested.Watch) && p.Installer == requested.Installer
}

// Release is a bundle with its placement. It is enough to keep the operator running with no catalog or registry.
type Release struct {
	resolve.Selection
	Placement Placement `json:"placement"`
	// Pinned is the image by digest, and Stored its manifests. RukPak pulls by itself, and needs neither.
	Pinned string `json:"pinned,omitempty"`
	Stored Stored `json:"stored,omitzero"`
}

// Entry is an entry of a package's inventory. It names one object.
type Entry struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// CRD is the kind CustomResourceDefinition.
var CRD = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// EntryOf returns the inventory entry for an object.
func EntryOf(obj *unstructured.Unstructured) Entry {
	return Entry{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(),
		Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Object returns an object that has only its kind, namespace and name.
func (m Entry) Object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(m.APIVersion)
	obj.SetKind(m.Kind)
	obj.SetNamespace(m.Namespace)
	obj.SetName(m.Name)
	return obj
}

// GroupKind returns the object's kind.
func (m Entry) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(m.APIVersion, m.Kind).GroupKind()
}

// Is reports whether two entries name one object, in whichever version of its API.
func (m Entry) Is(other Entry) bool {
	return m.Name == other.Name && m.Namespace == other.Namespace && m.GroupKind() == other.GroupKind()
}

// IsCRD reports whether the object holds users' data.
func (m Entry) IsCRD() bool { return m.GroupKind() == CRD.GroupKind() }

// OwnerPrefix begins the ID of every Owner.
const OwnerPrefix = "package/"

// Owner returns what a package's objects are marked with. It is no Operator, since a package outlives its users.
func Owner(pkg string) object.Ref { return object.Ref{Kind: "Package", Name: Label(pkg)} }

// PackageOf returns the installed package that an object belongs to, or "".
func (r Records) PackageOf(live *unstructured.Unstructured) string {
	for pkg := range r.Installations {
		if Owner(pkg).ID() == object.OwnerOf(live) {
			return pkg
		}
	}
	return ""
}

// Keeper returns the name of the Operator whose run writes the objects, or "" for a package that is not installed.
func (i *Installation) Keeper() string {
	if i == nil || len(i.Users) == 0 {
		return ""
	}
	return i.Users[0].Name
}

// UsedBy reports whether an Operator is among the users.
func (i *Installation) UsedBy(name string) bool {
	return i != nil && slices.ContainsFunc(i.Users, func(u User) bool { return u.Name == name })
}

// PassesTo reports whether an Operator should take over from the keeper, which is nil if it has vanished. A keeper that
// requests the package stays keeper while on hold, so that suspending it leaves the package alone.
func (i *Installation) PassesTo(o, keeper *v1alpha1.Operator, protectByDefault bool) bool {
	switch atWork := isActive(keeper, protectByDefault); {
	case keeper == nil || object.Released(keeper):
		return true
	case i.Removing:
		return !atWork
	case atWork && object.Deleting(keeper):
		return true
	default:
		return !i.Users[0].Requests && (!atWork || o.Spec.PackageName == i.Current.Package)
	}
}

// Join adds a user that is not there yet. With keep it also becomes the keeper.
func (i *Installation) Join(user User, keep bool) {
	if keep {
		i.Leave(user.Name)
		i.Users = slices.Insert(i.Users, 0, user)
	} else if !i.UsedBy(user.Name) {
		i.Users = append(slices.Clone(i.Users), user)
	}
}

// Leave removes a user.
func (i *Installation) Leave(name string) {
	i.Users = slices.DeleteFunc(slices.Clone(i.Users), func(u User) bool { return u.Name == name })
}

// Track adds objects to the inventory, before they are created.
func (i *Installation) Track(objects []*unstructured.Unstructured) {
	i.Objects = slices.Clone(i.Objects)
	for _, obj := range objects {
		made := EntryOf(obj)
		if at := slices.IndexFunc(i.Objects, made.Is); at >= 0 {
			i.Objects[at] = made
		} else {
			i.Objects = append(i.Objects, made)
		}
	}
}

// settledName returns "" if no release has become ready.
func (i *Installation) settledName() string {
	if i == nil || i.Settled == nil {
		return ""
	}
	return i.Settled.Name
}

// UsedBy returns the packages that an Operator uses, each before those that it depends on.
func (r Records) UsedBy(name string) []string {
	used := func(packages []string) []string {
		unused := func(pkg string) bool { return !r.Installations[pkg].UsedBy(name) }
		return slices.DeleteFunc(slices.Clone(packages), unused)
	}
	dependencies := func(pkg string) []string { return used(r.Installations[pkg].Current.DependsOn) }
	order := resolve.DependenciesFirst(used(slices.Sorted(maps.Keys(r.Installations))), dependencies)
	slices.Reverse(order)
	return order
}

// UsagesEntry is the key of the Usages in an Operator's own record.
const UsagesEntry = "packages"

// Usages say by package what an Operator uses. The engine backs up and archives an object's own record. It cannot do
// that for a package's record, which belongs to no one object.
type Usages map[string]Usage

// Usage is enough of an Installation to rebuild it.
type Usage struct {
	Current  Release  `json:"current,omitzero"`
	Settled  *Release `json:"settled,omitempty"`
	KeepCRDs bool     `json:"keepCRDs,omitempty"`
	// Left is set once the Operator has let the package go.
	Left bool `json:"left,omitempty"`
	// Asked is the digest of the spec with which a recreated Operator takes the package back, if it may.
	Asked string `json:"asked,omitempty"`
}

// Missing returns the packages whose records must be rebuilt for an Operator. Either the record was lost, or an earlier
// Operator with the same name and request uninstalled the package.
func (u Usages) Missing(o *v1alpha1.Operator, records Records) (missing []string) {
	for _, pkg := range slices.Sorted(maps.Keys(u)) {
		usage := u[pkg]
		returns := usage.Asked == Asked(o) && usage.Settled != nil && !object.Deleting(o)
		if records.Installations[pkg] == nil && (!usage.Left || returns) {
			missing = append(missing, pkg)
		}
	}
	return missing
}

// Updated returns the usages as the packages' records have them now. A usage whose record is missing stays.
func (u Usages) Updated(o *v1alpha1.Operator, records Records) Usages {
	next := Usages{}
	for _, pkg := range u.Missing(o, records) {
		next[pkg] = u[pkg]
	}
	for _, pkg := range records.UsedBy(o.Name) {
		i := records.Installations[pkg]
		next[pkg] = Usage{Current: i.Current, Settled: i.Settled, KeepCRDs: i.KeepCRDs}
	}
	return next
}
