package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
)

// planRequest has the API server check and complete the objects, under the user's own rights.
func (g *globals) planRequest(ctx context.Context, objects []*unstructured.Unstructured, args []string, o planOptions) (request plan.Request, leftOut plan.Plan, err error) {
	config, err := g.restConfig()
	if err != nil {
		return request, leftOut, err
	}
	server, err := manifest.NewServer(config)
	if err != nil {
		return request, leftOut, err
	}
	namespace, chosen, _ := g.clientConfig().Namespace() // The kubeconfig has been read.
	server.Namespace, server.FieldManager = cmp.Or(namespace, "default"), o.fieldManager
	if len(args) > 0 {
		subject, err := lookUpSubject(ctx, server, strings.Join(args, "/"), o.deleting)
		if _, coded := errors.AsType[exitCodeError](err); !coded {
			err = explainKubernetes(config, err)
		}
		return plan.Request{Subjects: []plan.Subject{subject}}, leftOut, err
	}
	for _, obj := range objects {
		if chosen && obj.GetNamespace() != "" && obj.GetNamespace() != namespace {
			return request, leftOut, fail(exitUsage, "%s is not in the namespace %s: leave out --namespace", object.RefOf(obj), namespace)
		}
	}
	request, leftOut, err = server.Request(ctx, objects, o.deleting)
	return request, leftOut, explainKubernetes(config, err)
}

// lookUpSubject takes any kind that the API server serves. Pawl's own come first.
func lookUpSubject(ctx context.Context, server *manifest.Server, argument string, deleting bool) (plan.Subject, error) {
	word, name, _ := strings.Cut(argument, "/")
	kind, unknownKind := object.FindKind(word)
	if _, err := object.ParseRef(argument, server.Namespace); err != nil && (unknownKind == nil || name == "") {
		return plan.Subject{}, exitCodeError{error: err, code: exitUsage}
	}
	if len(rest.IsValidPathSegmentName(name)) > 0 {
		return plan.Subject{}, fail(exitUsage, "%q cannot be a name: write KIND/NAME, with -n for a namespace", name)
	}
	if unknownKind == nil && kind.New != nil {
		word = kind.Plural + "." + v1alpha1.GroupVersion.Group
	}
	obj, err := server.Name(word, name)
	switch {
	case meta.IsNoMatchError(err) && unknownKind == nil:
		return plan.Subject{}, exitCodeError{error: kube.NotServed(kind.Name), code: exitError}
	case meta.IsNoMatchError(err):
		return plan.Subject{}, exitCodeError{error: unknownKind, code: exitUsage}
	case meta.IsAmbiguousError(err):
		return plan.Subject{}, exitCodeError{error: err, code: exitUsage}
	case err == nil:
		err = server.Place(obj)
	}
	if err != nil {
		return plan.Subject{}, err
	}
	look := server.Look
	if deleting {
		look = server.Delete
	}
	subject, err := look(ctx, obj)
	if errors.Is(err, manifest.ErrNotFound) {
		err = notFound(object.RefOf(obj))
	}
	return subject, err
}
