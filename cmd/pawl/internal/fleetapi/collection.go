package fleetapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const (
	objectsPerPage = 500

	statusPoll, statusPatience = 100 * time.Millisecond, 4 * time.Second
)

// document is an object as the protocol shows it.
type document[D any] interface {
	// keys returns its id, tenant and display name.
	keys() (id, tenant, displayName string)
	// store writes into obj what differs from the document that was shown. So what is only inherited stays so.
	store(obj *unstructured.Unstructured, shown D) error
}

// collection serves the routes of one kind.
type collection[D document[D]] struct {
	kind object.Kind
	// prefix begins the name of an object that is created without an id.
	prefix string
	show   func(*unstructured.Unstructured) (D, error)
	// patch, if set, may answer a PATCH in a way of its own. Otherwise it returns the zero reply.
	patch func(*Server, *call) (reply, error)
}

func (k collection[D]) route(s *Server) {
	add := func(pattern string, handle func(*call, dynamic.ResourceInterface) (reply, error)) {
		s.signedIn(pattern, func(c *call) (reply, error) { return handle(c, s.asCaller.Resource(k.kind.Resource())) })
	}
	all := "/" + k.kind.Plural
	add("GET "+all, k.list)
	add("POST "+all, k.post)
	add("GET "+all+"/{id}", k.get)
	add("PUT "+all+"/{id}", k.put)
	add("DELETE "+all+"/{id}", k.delete)
	add("PATCH "+all+"/{id}", func(c *call, objects dynamic.ResourceInterface) (reply, error) {
		if k.patch != nil {
			if answer, err := k.patch(s, c); answer.code != 0 || err != nil {
				return answer, err
			}
		}
		return k.merge(c, objects)
	})
}

func (c *call) id() (string, error) {
	id := c.PathValue("id")
	if len(validation.IsDNS1123Subdomain(id)) > 0 {
		return "", refuse(
			http.StatusNotFound,
			"%.100q cannot be an id: ids hold lower-case letters, digits, '-' and '.'",
			id,
		)
	}
	return id, nil
}

func (k collection[D]) answer(code int, obj *unstructured.Unstructured, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	shown, err := k.show(obj)
	return reply{code, shown}, err
}

func (k collection[D]) get(c *call, objects dynamic.ResourceInterface) (reply, error) {
	id, err := c.id()
	if err != nil {
		return reply{}, err
	}
	obj, err := objects.Get(c.Context(), id, metav1.GetOptions{})
	return k.answer(http.StatusOK, obj, err)
}

func (k collection[D]) list(c *call, objects dynamic.ResourceInterface) (reply, error) {
	query := c.URL.Query()
	column := slices.Index([]string{"id", "tenant", "displayName"}, cmp.Or(query.Get("sort_by"), "id"))
	if column < 0 {
		return reply{}, refuse(http.StatusBadRequest, "sort_by must be id, tenant or displayName")
	}
	options := metav1.ListOptions{Limit: objectsPerPage}
	if tenant := query.Get("tenant"); tenant != "" && k.kind.Name == object.Cluster.Name {
		options.FieldSelector = fields.OneTermEqualSelector("spec.tenantRef.name", tenant).String()
	}
	all := []D{}
	for more := true; more; more = options.Continue != "" {
		page, err := objects.List(c.Context(), options)
		if err != nil {
			return reply{}, err
		}
		for i := range page.Items {
			shown, err := k.show(&page.Items[i])
			if err != nil {
				return reply{}, err
			}
			all = append(all, shown)
		}
		options.Continue = page.GetContinue()
	}
	sortKey := func(d D) string {
		id, tenant, displayName := d.keys()
		return []string{id, tenant, displayName}[column]
	}
	slices.SortStableFunc(all, func(a, b D) int { return cmp.Compare(sortKey(a), sortKey(b)) })
	return reply{http.StatusOK, all}, nil
}

func (k collection[D]) post(c *call, objects dynamic.ResourceInterface) (reply, error) {
	var wanted D
	if err := decode(c.body, &wanted); err != nil {
		return reply{}, err
	}
	id, _, _ := wanted.keys()
	return k.create(c.Context(), objects, id, wanted)
}

func (k collection[D]) create(
	ctx context.Context,
	objects dynamic.ResourceInterface,
	id string,
	wanted D,
) (reply, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(k.kind.Name))
	obj.SetName(id)
	if id == "" {
		obj.SetGenerateName(k.prefix)
	}
	var none D
	if err := wanted.store(obj, none); err != nil {
		return reply{}, err
	}
	reported := obj.Object["status"] != nil
	obj, err := objects.Create(ctx, obj, metav1.CreateOptions{})
	if err == nil && reported { // A create drops the status.
		obj, err = k.update(ctx, objects, obj.GetName(), func(D) (D, error) { return wanted, nil })
	}
	return k.answer(http.StatusCreated, obj, err)
}

// put leaves alone the fields of the spec that the protocol lacks.
func (k collection[D]) put(c *call, objects dynamic.ResourceInterface) (reply, error) {
	var wanted D
	id, err := c.id()
	if err = cmp.Or(err, decode(c.body, &wanted)); err != nil {
		return reply{}, err
	}
	if err := checkID(wanted, id); err != nil {
		return reply{}, err
	}
	obj, err := k.update(c.Context(), objects, id, func(D) (D, error) { return wanted, nil })
	if apierrors.IsNotFound(err) {
		return k.create(c.Context(), objects, id, wanted)
	}
	return k.answer(http.StatusOK, obj, err)
}

// merge follows RFC 7396, on the document.
func (k collection[D]) merge(c *call, objects dynamic.ResourceInterface) (reply, error) {
	id, err := c.id()
	if err = cmp.Or(err, decode(c.body, new(D))); err != nil {
		return reply{}, err
	}
	obj, err := k.update(c.Context(), objects, id, func(shown D) (wanted D, _ error) {
		merged, err := json.Marshal(shown)
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, c.body)
		}
		if err != nil {
			return wanted, refuse(http.StatusBadRequest, "the body is no merge patch: %v", err)
		}
		if err := decode(merged, &wanted); err != nil {
			return wanted, err
		}
		return wanted, checkID(wanted, id)
	})
	return k.answer(http.StatusOK, obj, err)
}

func checkID[D document[D]](wanted D, id string) error {
	if named, _, _ := wanted.keys(); named != "" && named != id {
		return refuse(http.StatusBadRequest, "the id in the body is not %s, and an id cannot change", id)
	}
	return nil
}

func (k collection[D]) update(
	ctx context.Context, objects dynamic.ResourceInterface, id string, change func(shown D) (D, error),
) (*unstructured.Unstructured, error) {
	var generation int64
	stored, err := edit(ctx, objects, id, func(obj *unstructured.Unstructured) error {
		generation = obj.GetGeneration()
		shown, err := k.show(obj)
		if err != nil {
			return err
		}
		wanted, err := change(shown)
		if err != nil {
			return err
		}
		return wanted.store(obj, shown)
	})
	if err == nil && stored.GetGeneration() != generation {
		stored = awaitStatus(ctx, objects, stored)
	}
	return stored, err
}

// awaitStatus gives a run a moment to report on an edit. Until then, a removed value looks like an inherited one.
func awaitStatus(
	ctx context.Context, objects dynamic.ResourceInterface, obj *unstructured.Unstructured,
) *unstructured.Unstructured {
	hasReported := func(ctx context.Context) (bool, error) {
		now, err := objects.Get(ctx, obj.GetName(), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		obj = now
		observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
		return observed == obj.GetGeneration(), nil
	}
	_ = wait.PollUntilContextTimeout(ctx, statusPoll, statusPatience, false, hasReported) // The edit is stored anyway.
	return obj
}

// edit reads an object, and writes its spec and its status only if change has made a difference to them.
func edit(
	ctx context.Context, objects dynamic.ResourceInterface, id string, change func(*unstructured.Unstructured) error,
) (stored *unstructured.Unstructured, _ error) {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if stored, err = objects.Get(ctx, id, metav1.GetOptions{}); err != nil {
			return err
		}
		next := stored.DeepCopy()
		if err := change(next); err != nil {
			return err
		}
		differs := func(field string) bool { return !reflect.DeepEqual(stored.Object[field], next.Object[field]) }
		newStatus := differs("status")
		if differs("spec") || differs("metadata") {
			if stored, err = objects.Update(ctx, next, metav1.UpdateOptions{}); err != nil {
				return err
			}
			next.SetResourceVersion(stored.GetResourceVersion())
		}
		if newStatus {
			stored, err = objects.UpdateStatus(ctx, next, metav1.UpdateOptions{})
		}
		return err
	})
	return stored, err
}

func (collection[D]) delete(c *call, objects dynamic.ResourceInterface) (reply, error) {
	id, err := c.id()
	if err == nil {
		err = objects.Delete(c.Context(), id, metav1.DeleteOptions{})
	}
	return reply{code: http.StatusNoContent}, err
}
