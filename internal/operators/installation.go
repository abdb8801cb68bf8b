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
	// Users are the Operators that need it, and the last to leave uninstalls it. The first is its keeper:
	// only that one's run writes its objects.
	Users []User `json:"users"`

	// Current is what the keeper applies, and Settled the last release that became ready.
	Current Release  `json:"current"`
	Settled *Release `json:"settled,omitempty"`
	// Ready says whether Current was ready when the keeper last looked.
	Ready bool `json:"ready,omitempty"`
	// Removing is set once an uninstall has begun.
	Removing bool `json:"removing,omitempty"`
	// KeepCRDs is set once a user has left that wanted them retained, and for a dependency whose CRDs were there before it.
	KeepCRDs bool `json:"keepCRDs,omitempty"`

	// Objects lists all that may have been made, in order.
	Objects []Made `json:"objects,omitempty"`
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
	// Namespace is empty in a wish that leaves it open.
	Namespace string             `json:"namespace,omitempty"`
	Watch     []string           `json:"watch,omitempty"`
	Installer v1alpha1.Installer `json:"installer"`
}

// meets reports whether a placement is what another wishes for.
func (p Placement) meets(wish Placement) bool {
	return (wish.Namespace == "" || wish.Namespace == p.Namespace) && slices.Equal(p.Watch, wish.Watch) && p.Installer == wish.Installer
}

// Release is a bundle in its place. It holds all that it takes to keep that running without the catalog or the registry.
type Release struct {
	resolve.Selection
	Placement Placement `json:"placement"`
	// Pinned is the image by digest, and Stored its manifests. RukPak pulls by itself, and needs neither.
	Pinned string `json:"pinned,omitempty"`
	Stored Stored `json:"stored,omitzero"`
}

// Made names an object of a package.
type Made struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// CRD is the kind of that name.
var CRD = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// MadeOf returns the name of an object.
func MadeOf(obj *unstructured.Unstructured) Made {
	return Made{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Object returns one that has nothing but the name.
func (m Made) Object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(m.APIVersion)
	obj.SetKind(m.Kind)
	obj.SetNamespace(m.Namespace)
	obj.SetName(m.Name)
	return obj
}

// GroupKind returns the object's kind.
func (m Made) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(m.APIVersion, m.Kind).GroupKind()
}

// Is reports whether two names are for one object, in whichever version of its API.
func (m Made) Is(other Made) bool {
	return m.Name == other.Name && m.Namespace == other.Namespace && m.GroupKind() == other.GroupKind()
}

// IsCRD reports whether the object holds users' data.
func (m Made) IsCRD() bool { return m.GroupKind() == CRD.GroupKind() }

// OwnerPrefix begins the ID of every Owner.
const OwnerPrefix = "package/"

// Owner returns what a package's objects are marked with. It is no Operator, since those come and go while the package stays.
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

// FallsTo reports whether an Operator should take over from the keeper, which is nil if it has vanished.
// Whoever requests a package keeps it, even while on hold, so that suspending that Operator leaves its package alone.
func (i *Installation) FallsTo(o, keeper *v1alpha1.Operator, protectByDefault bool) bool {
	switch atWork := isAtWork(keeper, protectByDefault); {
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

// Note adds objects that are about to be made.
func (i *Installation) Note(objects []*unstructured.Unstructured) {
	i.Objects = slices.Clone(i.Objects)
	for _, obj := range objects {
		made := MadeOf(obj)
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
	var order []string
	seen := map[string]bool{}
	var visit func(string)
	visit = func(pkg string) {
		if i := r.Installations[pkg]; !seen[pkg] && i.UsedBy(name) {
			seen[pkg] = true
			for _, dependency := range i.Current.DependsOn {
				visit(dependency)
			}
			order = append(order, pkg)
		}
	}
	for _, pkg := range slices.Sorted(maps.Keys(r.Installations)) {
		visit(pkg)
	}
	slices.Reverse(order)
	return order
}
