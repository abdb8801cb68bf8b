package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/trigger"
)

const (
	// oldestKubernetes is the first version with field selectors for CRDs.
	oldestKubernetes = "1.31"
	reinstall        = "run `pawl install`, or `helm upgrade` if the chart installed Pawl"
	// pendingFor is how long an object may wait for its run before the check fails.
	pendingFor = 5 * time.Minute
)

// cluster is an API server that has answered.
type cluster struct {
	client.Reader
	fleet *fleet.Reader
}

// connect returns nil if the API server does not answer.
func (d Doctor) connect(ctx context.Context, r *report) *cluster {
	const check = "API server"
	if r.failed(check, d.KubernetesErr) {
		return nil
	}
	config := rest.CopyConfig(d.Kubernetes)
	config.Timeout = callTimeout
	versions, versionsErr := discovery.NewDiscoveryClientForConfig(config)
	api, apiErr := client.New(config, client.Options{})
	reader, readerErr := fleet.NewReader(d.Kubernetes, d.Settings, pendingFor)
	if r.failed(check, errors.Join(versionsErr, apiErr, readerErr)) {
		return nil
	}
	info, err := versions.ServerVersionWithContext(ctx)
	if apierrors.IsUnauthorized(err) {
		r.add(check, Failed, "the API server at %s does not accept these credentials: "+
			"sign in again, or check KUBECONFIG", config.Host)
		return nil
	} else if r.failed(check, d.ExplainKubernetes(err)) {
		return nil
	}
	found, err := version.ParseGeneric(info.GitVersion)
	if err == nil && found.LessThan(version.MustParseGeneric(oldestKubernetes)) {
		r.add(check, Failed, "%s at %s is too old: upgrade it to %s or later",
			info.GitVersion, config.Host, oldestKubernetes)
	} else {
		r.add(check, OK, "%s at %s", info.GitVersion, config.Host)
	}
	return &cluster{Reader: api, fleet: reader}
}

func (d Doctor) checkKubernetes(ctx context.Context, c *cluster, r *report) {
	if c == nil {
		return
	}
	wanted, err := deploy.Manifests(d.Settings.Groups)
	if r.failed("manifests", err) {
		return
	}
	c.compare(ctx, r, "CRDs", wanted, "CustomResourceDefinition", Failed)
	c.compare(ctx, r, "admission policies", wanted, "ValidatingAdmissionPolicy", Warning)
	d.checkSystemNamespace(ctx, c, r)
	d.checkLease(ctx, c, r)
	stored := &corev1.ConfigMap{}
	if c.Get(ctx, client.ObjectKey{Namespace: d.Settings.SystemNamespace, Name: brake.PauseName}, stored) == nil {
		r.add("runs", Warning, "Pawl is paused, %s. `pawl resume` lets it go on", brake.PauseOf(stored))
		return
	}
	d.checkRuns(ctx, c, r)
}

// compare checks the manifests whose kind has the given prefix.
func (c *cluster) compare(
	ctx context.Context, r *report, check string, manifests []*unstructured.Unstructured, kind string, onDrift Result,
) {
	var count int
	var missing, deleted, different []string
	for _, wanted := range manifests {
		if !strings.HasPrefix(wanted.GetKind(), kind) {
			continue
		}
		count++
		live, name := &unstructured.Unstructured{}, strings.ToLower(wanted.GetKind())+"/"+wanted.GetName()
		live.SetGroupVersionKind(wanted.GroupVersionKind())
		switch err := c.Get(ctx, client.ObjectKeyFromObject(wanted), live); {
		case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
			missing = append(missing, name)
		case r.failed(check, err):
			return
		case object.Deleting(live):
			deleted = append(deleted, name)
		case !hasSpecOf(live, wanted):
			different = append(different, name)
		}
	}
	switch {
	case len(missing) > 0:
		r.add(check, Failed, "missing: %s. If a group is switched off, give the same --groups here. Otherwise %s",
			some(missing), reinstall)
	case len(deleted) > 0:
		r.add(check, Failed, "being deleted: %s. Once that has ended, %s", some(deleted), reinstall)
	case len(different) > 0:
		r.add(check, onDrift, "not as this version of pawl has them: %s. "+
			"Use the version that is installed, or %s", some(different), reinstall)
	default:
		r.add(check, OK, "all %d are up to date", count)
	}
}

// hasSpecOf ignores the API server's defaults, but not a part that someone has added, such as a binding's exemptions.
func hasSpecOf(live, wanted *unstructured.Unstructured) bool {
	has, _ := live.Object["spec"].(map[string]any)
	wants, _ := wanted.Object["spec"].(map[string]any)
	for field := range has {
		if wants[field] == nil && field != "conversion" {
			return false
		}
	}
	return equality.Semantic.DeepDerivative(wants, has)
}

func (d Doctor) checkSystemNamespace(ctx context.Context, c *cluster, r *report) {
	const check = "system namespace"
	name := d.Settings.SystemNamespace
	switch err := c.Get(ctx, client.ObjectKey{Namespace: name, Name: plan.KeySecret}, &corev1.Secret{}); {
	case apierrors.IsNotFound(err):
		r.add(check, Failed, "%s does not exist, or lacks the Secret %s: set --system-namespace, or %s",
			name, plan.KeySecret, reinstall)
	case !r.failed(check, err):
		r.add(check, OK, "%s", name)
	}
}

func (d Doctor) checkLease(ctx context.Context, c *cluster, r *report) {
	const check = "leader"
	var lease coordinationv1.Lease
	err := c.Get(ctx, client.ObjectKey{Namespace: d.Settings.SystemNamespace, Name: trigger.LeaseName}, &lease)
	switch holder, renewed := lease.Spec.HolderIdentity, lease.Spec.RenewTime; {
	case apierrors.IsNotFound(err):
		r.add(check, Skipped, "no trigger has run with --leader-elect")
	case r.failed(check, err):
	case holder == nil || *holder == "" || renewed == nil || time.Since(renewed.Time) > time.Minute:
		r.add(check, Failed, "no trigger renews Lease %s/%s: start one and read its log, "+
			"or delete the Lease if --leader-elect is now off", lease.Namespace, lease.Name)
	default:
		r.add(check, OK, "%s", *holder)
	}
}

// checkRuns detects a missing trigger even without leader election: objects then stay pending.
func (d Doctor) checkRuns(ctx context.Context, c *cluster, r *report) {
	const check = "runs"
	// A worker may list only the kinds that it serves.
	unserved := func(kind object.Kind) bool { return !d.Settings.Serves(kind.Name) }
	kinds := slices.DeleteFunc(slices.Clone(object.Kinds), unserved)
	items, err := c.fleet.Select(ctx, fleet.Selector{Kinds: kinds, States: []status.State{status.StatePending}})
	if r.failed(check, err) {
		return
	}
	var late []string
	for _, item := range items {
		if item.Stuck {
			late = append(late, item.ID())
		}
	}
	if len(late) > 0 {
		r.add(check, Failed, "no run has reported on %s for %.0f minutes: check that a trigger and a worker "+
			"are ready, with those kinds among their --groups", some(late), pendingFor.Minutes())
		return
	}
	r.add(check, OK, "no object has waited %.0f minutes for one", pendingFor.Minutes())
}
