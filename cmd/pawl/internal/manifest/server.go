package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/plan"
)

// ErrNotFound is returned for an object that must exist, and does not.
var ErrNotFound = errors.New("it does not exist")

// Server asks the API server under the user's own rights, and changes nothing.
type Server struct {
	api client.Client
	// Namespace is for the objects that name none.
	Namespace string
	// FieldManager is who applies. If it is empty, the live object tells.
	FieldManager string
}

// NewServer does not connect yet.
func NewServer(config *rest.Config) (*Server, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	api, err := client.New(config, client.Options{DryRun: new(true), FieldValidation: metav1.FieldValidationStrict})
	return &Server{api: api}, err
}

// Name returns the object that the arguments KIND and NAME stand for, with nothing else in it.
func (s *Server) Name(word, name string) (*unstructured.Unstructured, error) {
	full, short := schema.ParseResourceArg(strings.ToLower(word))
	kind, err := s.api.RESTMapper().KindFor(short.WithVersion(""))
	if err != nil && full != nil {
		kind, err = s.api.RESTMapper().KindFor(*full)
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetName(name)
	return obj, err
}

// Place gives an object the namespace that kubectl would give it.
func (s *Server) Place(obj *unstructured.Unstructured) error {
	namespaced, err := s.api.IsObjectNamespaced(obj)
	if meta.IsNoMatchError(err) {
		kind := obj.GroupVersionKind()
		return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	if namespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), s.Namespace))
	} else if err == nil {
		obj.SetNamespace("")
	}
	return err
}

// Get returns the live object. With deleting, it fails unless the user may delete the object.
func (s *Server) Get(ctx context.Context, obj *unstructured.Unstructured, deleting bool) (plan.Subject, error) {
	live, err := s.live(ctx, obj)
	if live == nil {
		return plan.Subject{}, cmp.Or(err, ErrNotFound)
	}
	if deleting {
		err = s.api.Delete(ctx, trimmed(live))
	}
	return plan.Subject{Object: trimmed(live), Live: trimmed(live), Deleting: deleting}, err
}

// Apply returns an object as it would be stored. With inNewNamespace, its namespace is created along with it.
func (s *Server) Apply(ctx context.Context, obj *unstructured.Unstructured, inNewNamespace bool) (plan.Subject, error) {
	tried := obj.DeepCopy()
	if inNewNamespace {
		err := s.createElsewhere(ctx, tried)
		return plan.Subject{Object: trimmed(tried)}, err
	}
	live, err := s.live(ctx, obj)
	if err != nil {
		return plan.Subject{}, err
	}
	tried.SetManagedFields(nil)
	switch {
	case live == nil:
		tried.SetResourceVersion("")
		err = s.api.Create(ctx, tried)
	case s.FieldManager == "" && live.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "":
		err = s.applyAsKubectl(ctx, tried, live)
	default:
		owner := client.FieldOwner(cmp.Or(s.FieldManager, applierOf(live)))
		err = s.api.Apply(ctx, client.ApplyConfigurationFromUnstructured(tried), owner, client.ForceOwnership)
	}
	return plan.Subject{Object: trimmed(tried), Live: trimmed(live)}, err
}

// applyAsKubectl removes the fields that have left the file. A server-side apply would keep those fields, because they
// have another manager.
func (s *Server) applyAsKubectl(ctx context.Context, obj, live *unstructured.Unstructured) error {
	wanted, wantedErr := obj.MarshalJSON()
	current, currentErr := live.MarshalJSON()
	lastApplied := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied, wanted, current)
	if errors.Join(wantedErr, currentErr, err) != nil {
		return fmt.Errorf("its annotation %s cannot be merged with the file: remove it, or pass --field-manager",
			corev1.LastAppliedConfigAnnotation)
	}
	return s.api.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch))
}

// applierOf names the tool that applies an object, such as Flux, if there is just one.
func applierOf(live *unstructured.Unstructured) string {
	appliers := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != ""
	})
	if len(appliers) == 1 {
		return appliers[0].Manager
	}
	return "kubectl"
}

// createElsewhere borrows a namespace that exists, because the API server checks nothing in one that does not.
func (s *Server) createElsewhere(ctx context.Context, tried *unstructured.Unstructured) (err error) {
	defer tried.SetNamespace(tried.GetNamespace())
	tried.SetResourceVersion("")
	for _, namespace := range []string{s.Namespace, metav1.NamespaceDefault, metav1.NamespacePublic} {
		tried.SetNamespace(namespace)
		err = s.api.Create(ctx, tried)
		if !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			break
		}
	}
	return err
}

func (s *Server) live(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(obj.GroupVersionKind())
	if err := s.api.Get(ctx, client.ObjectKeyFromObject(obj), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// trimmed returns a copy without the metadata that only repeats the object.
func trimmed(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	if obj != nil {
		obj.SetManagedFields(nil)
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	}
	return obj
}
