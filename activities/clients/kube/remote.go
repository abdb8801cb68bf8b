package kube

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// AnswerTimeout is how long a workload cluster has to show that it is there.
	AnswerTimeout = 10 * time.Second

	maxRemotes, maxRemoteKinds = 20_000, 256
	remoteExpiry, kindExpiry   = time.Hour, 10 * time.Minute
	// maxNameLength bounds the UID and the version that a cluster claims.
	maxNameLength = 64
)

// Remote is a workload cluster, with the rights of its kubeconfig. Every call to it ends with its context.
type Remote struct {
	*Actor
	// Ref is where the kubeconfig is.
	Ref    kubeconfig.Ref
	config *rest.Config
	// scope is the cluster as this kubeconfig reaches it. Another may have a CA or a proxy that works.
	scope limiter.Scope
	kinds *cache.LRUExpireCache
}

// remotes lets all who use a kubeconfig share its connection.
var remotes = cache.NewLRUExpireCache(maxRemotes)

// OpenRemote returns the cluster of a kubeconfig, which ref names in messages. It does not connect yet.
func OpenRemote(ref kubeconfig.Ref, file []byte) (*Remote, error) {
	digest := sha256.Sum256(file)
	key := string(ref) + " " + string(digest[:])
	known, ok := remotes.Get(key)
	if !ok {
		r, err := NewRemote(ref, file)
		if err != nil {
			return nil, err
		}
		known, r.scope = r, limiter.Scope{Key: key}
	}
	remotes.Add(key, known, remoteExpiry)
	return known.(*Remote), nil
}

// NewRemote is OpenRemote for a kubeconfig that is only being tried, and so is not kept.
func NewRemote(ref kubeconfig.Ref, file []byte) (*Remote, error) {
	if len(file) == 0 {
		return nil, step.Permanent(kubeconfig.ReasonInvalid, "Secret %s has no kubeconfig under the key %q",
			ref.Secret("").Name, ref.Key())
	}
	parsed, err := kubeconfig.Parse(file)
	if err != nil {
		return nil, step.Permanent(kubeconfig.ReasonInvalid, "the kubeconfig in Secret %s %v", ref.Secret("").Name, err)
	}
	r := &Remote{Ref: ref, kinds: cache.NewLRUExpireCache(maxRemoteKinds)}
	if r.config, err = remoteConfig(parsed); err != nil {
		return nil, err
	}
	if r.Actor, err = newActor(guarded(r.config), ""); err != nil {
		return nil, err
	}
	r.remote = true
	return r, nil
}

// Client returns a client for typed objects. Call Identify first, because its lookups of kinds take no context.
func (r *Remote) Client() (*Client, error) {
	config := rest.CopyConfig(r.config)
	config.Timeout = WriteTimeout
	return New(config)
}

// Identify returns the namespace kube-system, whose UID tells a cluster from any that takes its place.
// While the cluster does not answer, a few of a worker's steps ask it, and the others get the last answer.
func (r *Remote) Identify(ctx context.Context) (*unstructured.Unstructured, error) {
	caller := limiter.CallerOf(ctx)
	if caller != nil && caller.LastFailure(r.scope) != nil {
		defer caller.Lend(ctx)()
		if last, isOpen := caller.Admit(ctx, r.scope).(step.Failure); isOpen {
			return nil, &last
		}
	}
	bounded, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	system, err := r.dynamic.Resource(Namespaces.path).Get(bounded, metav1.NamespaceSystem, metav1.GetOptions{})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil && (system.GetUID() == "" || len(system.GetUID()) > maxNameLength):
		err = errors.New("its answer is not that of Kubernetes")
	}
	if err != nil {
		failure := r.unreachable(err)
		if caller != nil {
			caller.Failed(*failure, 0, r.scope)
		}
		return nil, failure
	}
	if caller != nil {
		caller.Succeeded(r.scope)
	}
	return system, nil
}

// unreachable quotes nothing of an answer, since anything may listen at the address.
func (r *Remote) unreachable(err error) *step.Failure {
	cluster := r.Ref.Cluster()
	failure := step.Transient(kubeconfig.ReasonUnreachable, "%s does not answer (%s)", cluster, step.NetworkCause(err))
	switch status, answered := errors.AsType[*apierrors.StatusError](err); {
	case apierrors.IsUnauthorized(err):
		failure = step.Transient(kubeconfig.ReasonDenied,
			"%s does not accept the credentials of its kubeconfig: join it again, or renew them", cluster)
	case apierrors.IsForbidden(err):
		failure = step.Transient(
			kubeconfig.ReasonDenied,
			"%s does not let the user of its kubeconfig get the namespace "+
				"kube-system, by which Pawl knows a cluster: grant that",
			cluster,
		)
	case answered:
		failure = step.Transient(
			kubeconfig.ReasonUnreachable,
			"%s answers with the status %d",
			cluster,
			status.ErrStatus.Code,
		)
	}
	failure.RetryAfter = limiter.ShortestPostponement
	return failure.AsRefused()
}

// Describe returns the UID of kube-system, and the API server's version, as in "v1.34.3".
func (r *Remote) Describe(ctx context.Context) (uid, version string, _ error) {
	system, err := r.Identify(ctx)
	if err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	var info struct{ GitVersion string }
	if err := r.getJSON(ctx, "/version", &info); err != nil {
		return "", "", r.unreachable(err)
	}
	return string(system.GetUID()), text.Line(info.GitVersion, maxNameLength), nil
}

// Resolve fails for a kind that is not served. With no version, it takes the first that has the kind.
func (r *Remote) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if known, ok := r.kinds.Get(kind); ok {
		return known.(Resource), nil
	}
	resource, err := r.discover(ctx, kind)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return resource, r.classify(err, "look up the kind", object.Ref{Kind: kind.Kind})
	case resource == Resource{}:
		return resource, step.Transient(step.ReasonNotServed, "Kubernetes does not serve the kind %s of %s: "+
			"check its spelling, or install its CRD", kind.Kind, kind.GroupVersion())
	}
	r.kinds.Add(kind, resource, kindExpiry)
	return resource, nil
}

// ForgetKinds makes Resolve ask the API server again.
func (r *Remote) ForgetKinds() { r.kinds.RemoveAll(func(any) bool { return true }) }

func (r *Remote) discover(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	root, versions := path.Join("/apis", kind.Group), []metav1.GroupVersionForDiscovery{{Version: kind.Version}}
	if kind.Group == "" {
		root = "/api"
	}
	if kind.Version == "" && kind.Group == "" {
		versions[0].Version = "v1"
	} else if kind.Version == "" {
		var group metav1.APIGroup
		if err := r.getJSON(ctx, root, &group); err != nil {
			return Resource{}, err
		}
		versions = group.Versions
	}
	isKind := func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") }
	for _, version := range versions {
		var served metav1.APIResourceList
		if err := r.getJSON(ctx, path.Join(root, version.Version), &served); err != nil {
			return Resource{}, err
		}
		if i := slices.IndexFunc(served.APIResources, isKind); i >= 0 {
			resource := ClusterScoped(kind.GroupKind().WithVersion(version.Version), served.APIResources[i].Name)
			resource.Namespaced = served.APIResources[i].Namespaced
			return resource, nil
		}
	}
	return Resource{}, nil
}

func (r *Remote) getJSON(ctx context.Context, location string, into any) error {
	answer, err := r.core.Get().AbsPath(location).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// WatchObject reports the changes to one object from now on.
// Without a name, it does so for all that the query selects.
func (r *Remote) WatchObject(ctx context.Context, q Query, name string) (watch.Interface, error) {
	options := metav1.ListOptions{LabelSelector: q.Selector}
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	changes, err := r.metadata.Resource(q.path).Namespace(q.Namespace).Watch(ctx, options)
	return changes, r.classify(err, "watch", q.ref(q.Namespace, name))
}

// Explain adds the cluster to a failure, whose message would otherwise seem to be about Pawl's own.
func (r *Remote) Explain(err error) error {
	failure, ok := errors.AsType[*step.Failure](err)
	if ok && failure.Class != step.ClassSuperseded && !strings.Contains(failure.Message, r.Ref.Cluster()) {
		failure.Message = "in " + r.Ref.Cluster() + ": " + failure.Message
	}
	return err
}
