package manifest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/text"
)

const triesAtOnce = 8

// Request returns what to ask a worker about some objects, and the rest of the plan: the objects that the worker need
// not see. Only a server that cannot be reached is an error.
func (s *Server) Request(
	ctx context.Context, objects []*unstructured.Unstructured, deleting bool,
) (request plan.Request, rest plan.Plan, err error) {
	subjects, failures := make([]plan.Subject, len(objects)), make([]error, len(objects))
	named := map[object.Ref]bool{}
	for i, obj := range objects {
		failures[i] = s.Place(obj)
		if failures[i] == nil && named[object.RefOf(obj)] {
			failures[i] = errors.New("it is in the files twice, and the plan is for the first: keep one")
		} else if isOutage(failures[i]) {
			return request, rest, failures[i]
		}
		named[object.RefOf(obj)] = true
	}
	// Namespaces come first, so that it is known which are new.
	created := map[string]bool{}
	for _, namespaces := range []bool{true, false} {
		// The loop outlasts ctx, because an object that it skipped would count as accepted.
		workqueue.ParallelizeUntil(context.WithoutCancel(ctx), triesAtOnce, len(objects), func(i int) {
			switch obj := objects[i]; {
			case failures[i] != nil || isNamespace(obj) != namespaces:
			case deleting:
				subjects[i], failures[i] = s.Get(ctx, obj, deleting)
			default:
				subjects[i], failures[i] = s.Apply(ctx, obj, created[obj.GetNamespace()])
			}
		})
		for i, obj := range objects {
			if isNamespace(obj) && failures[i] == nil && subjects[i].Live == nil {
				created[obj.GetName()] = true
			}
		}
	}
	if i := slices.IndexFunc(failures, isOutage); i >= 0 {
		return request, rest, failures[i]
	}
	for i, obj := range objects {
		if failures[i] == nil {
			request.Subjects = append(request.Subjects, subjects[i])
		} else {
			leaveOut(&rest, obj, failures[i])
		}
	}
	return request, rest, nil
}

func leaveOut(rest *plan.Plan, obj *unstructured.Unstructured, err error) {
	section, kind := plan.Section{Object: object.RefOf(obj)}, obj.GroupVersionKind()
	isPawls := kind.Group == v1alpha1.GroupVersion.Group
	switch {
	case errors.Is(err, ErrNotFound):
		section.Notes = []string{"it does not exist, so there is nothing to delete"}
	case !isPawls && !plan.IsInput(section.Object):
		rest.Skipped = append(rest.Skipped, section.Object)
		rest.Notes = append(rest.Notes, fmt.Sprintf("no step of the plan sees %s: %s", section.Object, Cause(obj, err)))
		return
	case isPawls && meta.IsNoMatchError(err):
		section.Error = Cause(obj, err) + ": correct it, or run `pawl install`"
	default:
		section.Error = Cause(obj, err)
	}
	rest.Sections = append(rest.Sections, section)
}

// repeatedValue matches where the API server quotes what it refuses. Any spec may hold a secret there.
var repeatedValue = regexp.MustCompile(`(Invalid value): (?:"(?:[^"\\]|\\.)*"|\{.*?\}|\[.*?\])(: )|, got &value\..*`)

// Cause says why the API server has refused an object, without its values.
func Cause(obj *unstructured.Unstructured, err error) string {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case meta.IsNoMatchError(err):
		return fmt.Sprintf("Kubernetes does not serve the kind %s of %s", obj.GetKind(), obj.GetAPIVersion())
	case answered && obj.GetKind() == "Secret" && !apierrors.IsNotFound(err):
		return kube.CauseWithoutValues(status)
	}
	cause := repeatedValue.ReplaceAllString(err.Error(), "$1$2")
	// For a patch, the whole object stands before these words.
	if i := strings.LastIndex(cause, "strict decoding error: "); i >= 0 {
		cause = cause[i:]
	}
	return text.Line(cause, 1000)
}

func isNamespace(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind() == kube.Namespaces.Kind
}

func isOutage(err error) bool {
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered || apierrors.IsUnauthorized(err) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
