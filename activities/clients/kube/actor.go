package kube

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/step"
)

const (
	metadataPerPage = 2000
	objectsPerPage  = 50
)

var dryRunAll = []string{metav1.DryRunAll}

// Actor reads and writes objects of any kind, with the rights of one user.
type Actor struct {
	user string
	// remote is set in a workload cluster, of which a plan's overlay says nothing.
	remote   bool
	metadata metadata.Interface
	dynamic  dynamic.Interface
	core     rest.Interface
}

// As returns an Actor that impersonates a user. With "" it has Pawl's own rights.
func (c *Client) As(user string) (*Actor, error) { return newActor(c.config, user) }

func newActor(config *rest.Config, user string) (_ *Actor, err error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // The same warning would come for every object that is written.
	if user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: user}
	}
	a := &Actor{user: user}
	if a.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	a.core = core.RESTClient()
	a.dynamic, err = dynamic.NewForConfig(config)
	return a, err
}

// Query selects objects by their labels. An empty Namespace means all namespaces.
type Query struct {
	Resource
	Namespace, Selector string
	// Whole asks for *unstructured.Unstructured in place of only the metadata.
	Whole bool
}

// Visit goes through a list page by page, so that its length costs no memory. It returns the version of the list.
func (a *Actor) Visit(ctx context.Context, q Query, visit func(metav1.Object)) (string, error) {
	if isDryRun(ctx) && !a.remote {
		return a.visitOverlay(ctx, q, visit)
	}
	for options := (metav1.ListOptions{LabelSelector: q.Selector}); ; {
		var page client.ObjectList
		var err error
		if q.Whole {
			options.Limit = objectsPerPage
			page, err = a.dynamic.Resource(q.path).Namespace(q.Namespace).List(ctx, options)
		} else {
			options.Limit = metadataPerPage
			page, err = a.metadata.Resource(q.path).Namespace(q.Namespace).List(ctx, options)
		}
		if err == nil {
			err = meta.EachListItem(page, func(obj runtime.Object) error {
				visit(obj.(metav1.Object))
				return nil
			})
		}
		if err != nil {
			return "", a.classify(err, "list", q.ref(q.Namespace, "*"))
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// Watch reports the changes to a list since that version of it.
func (a *Actor) Watch(ctx context.Context, q Query, version string) (watch.Interface, error) {
	options := metav1.ListOptions{LabelSelector: q.Selector, ResourceVersion: version}
	changes, err := a.metadata.Resource(q.path).Namespace(q.Namespace).Watch(ctx, options)
	return changes, a.classify(err, "watch", q.ref(q.Namespace, "*"))
}

// ReadMetadata returns the metadata of an object, or nil if there is none.
func (a *Actor) ReadMetadata(
	ctx context.Context, r Resource, namespace, name string,
) (*metav1.PartialObjectMetadata, error) {
	if obj, known := a.inOverlay(ctx, r, namespace, name); known {
		return metadataOf(obj)
	}
	live, err := a.metadata.Resource(r.path).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, a.classify(client.IgnoreNotFound(err), "read", r.ref(namespace, name))
	}
	return live, nil
}

// Read returns a whole object, or nil if there is none.
func (a *Actor) Read(ctx context.Context, r Resource, namespace, name string) (*unstructured.Unstructured, error) {
	return a.read(ctx, r, namespace, name, apierrors.IsNotFound)
}

// ReadStrictly is Read that returns nil only if the API server's 404 names that very object.
// The server also answers 404 for a kind that it no longer serves.
func (a *Actor) ReadStrictly(
	ctx context.Context, r Resource, namespace, name string,
) (*unstructured.Unstructured, error) {
	return a.read(ctx, r, namespace, name, func(err error) bool {
		status, answered := errors.AsType[*apierrors.StatusError](err)
		namesIt := answered && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
		return namesIt && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
	})
}

func (a *Actor) read(
	ctx context.Context, r Resource, namespace, name string, isMissing func(error) bool,
) (*unstructured.Unstructured, error) {
	if obj, known := a.inOverlay(ctx, r, namespace, name); known {
		return obj, nil
	}
	live, err := a.dynamic.Resource(r.path).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if isMissing(err) {
		return nil, nil
	}
	return live, a.classify(err, "read", r.ref(namespace, name))
}

// couldCreate returns nil if an object could be created once its name is free. It changes nothing.
func (a *Actor) couldCreate(ctx context.Context, r Resource, obj *unstructured.Unstructured) error {
	namespace := obj.GetNamespace()
	_, err := a.dynamic.Resource(r.path).Namespace(namespace).Create(ctx, obj, metav1.CreateOptions{DryRun: dryRunAll})
	// The old object may fill a quota too.
	if apierrors.IsAlreadyExists(err) || isOverQuota(err) {
		return nil
	}
	return a.classify(err, "write", r.ref(namespace, obj.GetName()))
}

// Delete removes the object with that UID. In a dry run it only returns the API server's objection.
func (a *Actor) Delete(ctx context.Context, r Resource, namespace, name string, uid types.UID) error {
	// With no propagation policy, a Job's pods would be left behind.
	options := metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	if isDryRun(ctx) {
		ctx, options = context.WithValue(ctx, dryDeleteKey{}, true), metav1.DeleteOptions{DryRun: dryRunAll}
	}
	err := a.metadata.Resource(r.path).Namespace(namespace).Delete(ctx, name, options)
	return a.classify(client.IgnoreNotFound(err), "delete", r.ref(namespace, name))
}

// PatchMetadata merges fields into the metadata of an object.
func (a *Actor) PatchMetadata(ctx context.Context, r Resource, namespace, name string, fields map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err == nil {
		options := metav1.PatchOptions{FieldManager: fieldManager}
		_, err = a.metadata.Resource(r.path).Namespace(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	}
	return a.classify(client.IgnoreNotFound(err), "update", r.ref(namespace, name))
}

// Patch edits an object as RFC 6902 describes, under a field manager's name, and returns the result.
func (a *Actor) Patch(
	ctx context.Context, r Resource, namespace, name, manager string, operations []byte,
) (*unstructured.Unstructured, error) {
	options, ref := metav1.PatchOptions{FieldManager: manager}, r.ref(namespace, name)
	if isDryRun(ctx) {
		options.DryRun = dryRunAll
	}
	objects := a.dynamic.Resource(r.path).Namespace(namespace)
	patched, err := objects.Patch(ctx, name, types.JSONPatchType, operations, options)
	if apierrors.IsNotFound(err) {
		return nil, step.Raced("%s was deleted meanwhile", ref)
	}
	return patched, a.classify(err, "write", ref)
}

// inOverlay returns true if the overlay says what the object is. The object is then nil if it does not exist.
func (a *Actor) inOverlay(ctx context.Context, r Resource, namespace, name string) (*unstructured.Unstructured, bool) {
	if a.remote {
		return nil, false
	}
	o := OverlayIn(ctx)
	entry, known := o.find(objectKey{r.Kind.GroupKind(), namespace, name})
	return entry.obj, known || o.CreatesNamespace(namespace)
}

func metadataOf(obj *unstructured.Unstructured) (*metav1.PartialObjectMetadata, error) {
	if obj == nil {
		return nil, nil
	}
	metadata := &metav1.PartialObjectMetadata{}
	return metadata, fill(metadata, obj)
}

// visitOverlay is Visit through an Overlay, whose objects come last.
func (a *Actor) visitOverlay(ctx context.Context, q Query, visit func(metav1.Object)) (version string, err error) {
	o := OverlayIn(ctx)
	if !o.CreatesNamespace(q.Namespace) {
		version, err = a.Visit(WithOverlay(ctx, nil), q, func(live metav1.Object) {
			if !o.replaces(q.Kind.GroupKind(), live) {
				visit(live)
			}
		})
		if err != nil {
			return "", err
		}
	}
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return "", err
	}
	for _, obj := range o.list(q.Kind.GroupKind(), q.Namespace, selector) {
		var listed metav1.Object = obj
		if !q.Whole {
			if listed, err = metadataOf(obj); err != nil {
				return "", err
			}
		}
		visit(listed)
	}
	return version, nil
}
