package operators

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators/olm"
)

// An Operator's run waits this long for a verdict, which spares a pass that could only wait.
const verdictPatience = 5 * time.Second

// CatalogKind is the kind Catalog.
var CatalogKind = kind.Kind{
	Kind:   object.Catalog,
	Inputs: kind.WithView(catalogInputs),
	Reads:  []kind.Resource{kind.Secrets, kind.ConfigMaps},
}

// OperatorKind is the kind Operator.
var OperatorKind = kind.Kind{
	Kind:    object.Operator,
	Inputs:  kind.WithView(operatorInputs),
	Owns:    bundleResources(),
	Records: recordSet,
	// Operators share records, and a plan's overlay has no versions by which it could refuse the second of two writes.
	PlannedSerially: true,
}

// bundleResources are the kinds that bundles usually bring. Drift in the rarer ones is left to the resync.
func bundleResources() []kind.Resource {
	webhooks := admissionv1.SchemeGroupVersion
	resources := append([]kind.Resource{
		kind.ClusterRoles, kind.ClusterRoleBindings, kind.CRDs,
		kind.ResourceOf("Role", rbacv1.SchemeGroupVersion, "roles"),
		kind.ResourceOf("ValidatingWebhookConfiguration", webhooks, "validatingwebhookconfigurations"),
		kind.ResourceOf("MutatingWebhookConfiguration", webhooks, "mutatingwebhookconfigurations"),
		kind.ResourceOf("NetworkPolicy", networkingv1.SchemeGroupVersion, "networkpolicies").IfInstalled(),
		kind.ResourceOf(olm.Condition.Kind, olm.Condition.GroupVersion(), olm.ConditionResource).IfInstalled(),
		kind.ResourceOf("PodDisruptionBudget", policyv1.SchemeGroupVersion, "poddisruptionbudgets").IfInstalled(),
	}, kind.Workloads...)
	for _, k := range BundleDeployments {
		resource := kind.ResourceOf(WatchedAs(k), k.GroupVersion(), "bundledeployments")
		resources = append(resources, resource.IfInstalled())
	}
	return resources
}

var recordSet = &kind.RecordSet{
	ManagedAs: ManagedAs,
	Decode:    Decode,
	Users: func(record kind.Record) (users []object.Ref) {
		if name, ok := strings.CutPrefix(record.Name, catalogPrefix); ok {
			return []object.Ref{object.Catalog.Ref("", name)}
		}
		if installed, ok := record.Value.(*Installation); ok {
			for _, user := range installed.Users {
				users = append(users, object.Operator.Ref("", user.Name))
			}
		}
		return users
	},
}

// WorldIn returns all Operators, Catalogs and records.
func WorldIn(view *kind.View) World {
	w := World{
		Records: NewRecords(), ProtectByDefault: view.Settings.ProtectByDefault,
		Operators: byName[*v1alpha1.Operator](view, object.Operator),
		Catalogs:  byName[*v1alpha1.Catalog](view, object.Catalog),
	}
	for _, record := range view.Records(recordSet) {
		w.Add(record.Name, record.Value)
	}
	return w
}

func byName[T metav1.Object](view *kind.View, of object.Kind) map[string]T {
	objects := map[string]T{}
	for _, obj := range view.List(of.Name, "") {
		if typed, ok := obj.(T); ok {
			objects[obj.GetName()] = typed
		}
	}
	return objects
}

// catalogInputs are the Secrets and ConfigMaps that loading reads, and the loss of the record.
func catalogInputs(c *v1alpha1.Catalog, view *kind.View) (in kind.Inputs) {
	if image := c.Spec.Source.Image; image != nil && image.PollIntervalMinutes > 0 {
		in.Resync = new(time.Duration(image.PollIntervalMinutes) * time.Minute)
	} else if c.Spec.PollInterval != nil {
		in.Resync = new(c.Spec.PollInterval.Duration)
	}
	systemNamespace := view.Settings.SystemNamespace
	if source := c.Spec.Source.ConfigMap; source != nil {
		in.Read(view, SourceRef("ConfigMap", source, systemNamespace))
	}
	if source := c.Spec.Source.HTTP; source != nil && source.SecretRef != nil {
		in.Read(view, object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: source.SecretRef.Name})
	}
	for _, secret := range c.Spec.PullSecrets {
		in.Read(view, object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: secret.Name})
	}
	if roots := c.Spec.CABundleRef; roots != nil {
		in.Read(view, object.Ref{Kind: "ConfigMap", Namespace: systemNamespace, Name: roots.Name})
	}
	isItsRecord := func(record kind.Record) bool { return record.Name == CatalogRecord(c.Name) }
	if c.Status.Content != nil && !object.Deleting(c) && !slices.ContainsFunc(view.Records(recordSet), isItsRecord) {
		in.Add("its record is gone", "lost")
	}
	return in
}

// operatorInputs are its verdict, the objects of the packages that it keeps, and the progress of its other packages.
func operatorInputs(o *v1alpha1.Operator, view *kind.View) (in kind.Inputs) {
	if object.Deleting(o) {
		return in
	}
	w := WorldIn(view)
	in.Indirect = resolvedAgain
	verdict, answered := w.Resolution.VerdictFor(o)
	if !answered {
		in.Patience = verdictPatience
	}
	in.Parts = []kind.Part{{Hash: w.Resolution.Digest(verdict), Reason: "its resolution changed"}}
	if other, _ := w.Configurer(o.Spec.PackageName); other != nil && !SameConfig(o, other) {
		in.Add("the config of Operator "+other.Name+" differs", other.Name, "config")
	}
	for _, pkg := range sets.List(sets.New(verdict.Packages...).Insert(w.UsedBy(o.Name)...)) {
		installed, movedOn := w.Installations[pkg], "the package "+pkg+" moved on"
		if slices.Contains(verdict.Packages, pkg) && w.Resolution.Choices[pkg].Outdated(installed) {
			in.Add(movedOn, pkg, "outdated")
		}
		wasInstalled := func(b v1alpha1.SelectedBundle) bool { return b.Package == pkg && b.InstalledVersion != "" }
		switch {
		case installed == nil && slices.ContainsFunc(o.Status.Bundles, wasInstalled):
			in.Add("the record of the package "+pkg+" is gone", pkg, "lost")
		case installed == nil:
		case installed.Keeper() == o.Name:
			in.Watched = append(in.Watched, installed.Watched...)
			if !installed.RenewAt.IsZero() {
				reason := "the webhook certificate of " + pkg + " is due for renewal"
				in.Deadlines = append(in.Deadlines, kind.Deadline{At: installed.RenewAt, Reason: reason})
			}
		default:
			fallsToIt := installed.PassesTo(o, w.Operators[installed.Keeper()], w.ProtectByDefault)
			progress := fmt.Sprint(installed.Ready, installed.Removing, fallsToIt, installed.Settled == nil)
			in.Add(movedOn, pkg, installed.Keeper(), installed.Current.Name, progress)
		}
	}
	return in
}

// resolvedAgain wakes an Operator after a change to any Catalog or Operator. So a plan follows each edge of an upgrade.
func resolvedAgain(changed object.Ref, _, _ metav1.Object) string {
	if changed.Kind != object.Catalog.Name && changed.Kind != object.Operator.Name {
		return ""
	}
	return "it is resolved again after " + changed.String()
}

// SourceRef names the object that a Catalog is read from.
func SourceRef(kind string, source *v1alpha1.SourceReference, systemNamespace string) object.Ref {
	return object.Ref{Kind: kind, Namespace: cmp.Or(string(source.Namespace), systemNamespace), Name: source.Name}
}
