// Package onboarding has the trigger follow whether each cluster answers, and adds what people graph about their
// fleet to its metrics.
package onboarding

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

// Extend returns the feature's extension.
func Extend(t *trigger.Trigger) trigger.Extension {
	return trigger.Extension{
		Prepare: func(_ context.Context, r *trigger.Request) error {
			watchConnection(r) // The watch must go on while another need comes first.
			return nil
		},
		Drift: func(_ context.Context, r *trigger.Request) (trigger.Need, error) { return connectionChange(r), nil },
		Gauges: []*prometheus.Desc{
			tenantInfo, clusterInfo, clusterFact, lastCompile, compiled, reachable, lastReport,
		},
		Collect: func(send trigger.Gauge) { collect(t.View(), send) },
	}
}

// watchConnection returns nil for any object but a Cluster with a kubeconfig. A sighting is its UID and version.
func watchConnection(r *trigger.Request) *trigger.Sighting {
	c, isCluster := r.Object.(*v1alpha1.Cluster)
	if !isCluster || r.Held || object.Deleting(c) {
		return nil
	}
	return r.WatchRemote(trigger.RemoteWatch{
		KubeConfig: kubeconfig.Of(c.Name), Kind: kube.Namespaces.Kind, Name: metav1.NamespaceSystem,
		After: reported(c), Polls: true,
		Observe: func(ctx context.Context, cluster *kube.Remote) (string, error) {
			uid, version, err := cluster.Describe(ctx)
			return uid + " " + version, err
		},
	})
}

// reported returns the sighting that the status agrees with, as text.
func reported(c *v1alpha1.Cluster) string {
	switch connection := c.Status.Connection; {
	case connection == nil:
		return ""
	case connection.Reachable:
		return fmt.Sprint(trigger.Sighting{Value: connection.UID + " " + connection.Version})
	}
	return fmt.Sprint(trigger.Sighting{Failed: true})
}

// connectionChange returns a need if status.connection is out of date.
func connectionChange(r *trigger.Request) trigger.Need {
	seen := watchConnection(r)
	if seen == nil {
		return trigger.Need{}
	}
	was, is := reported(r.Object.(*v1alpha1.Cluster)), fmt.Sprint(*seen)
	switch {
	case was == is:
		return trigger.Need{}
	case seen.Failed:
		return trigger.Need{Reason: "its cluster does not answer", Cause: was + is, Input: true}
	}
	return trigger.Need{Reason: "its cluster answers, or has changed", Cause: was + is, Input: true}
}
