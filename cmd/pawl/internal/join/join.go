// Package join brings a workload cluster in: it makes an account there, and hands that to Pawl's API.
package join

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/joined"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// Join is one run of `pawl join`. The token is spent last, and every step before that is safe to repeat.
type Join struct {
	API *API
	// Cluster has the user's own rights in the workload cluster.
	Cluster     *kube.Client
	Endpoint    kubeconfig.Endpoint
	ClusterRole string
	DryRun      bool
	// Report is told of each change in the workload cluster.
	Report func(step.Change)
}

// Outcome is how a join has ended.
type Outcome struct {
	Cluster string
	// Earlier is set if an earlier run has done it all.
	Earlier bool
}

// Run checks, makes the account, and spends the token.
func (j Join) Run(ctx context.Context) (Outcome, error) {
	var system corev1.Namespace
	if _, err := j.Cluster.Get(ctx, object.Ref{Kind: "Namespace", Name: metav1.NamespaceSystem}, &system); err != nil {
		return Outcome{}, err
	}
	request := onboarding.JoinRequest{Endpoint: j.Endpoint, ClusterUID: string(system.UID)}
	checked, err := j.API.post(ctx, "join/check", request)
	outcome := Outcome{Cluster: checked.Cluster, Earlier: checked.Joined}
	if err != nil || checked.Joined {
		return outcome, err
	}
	owner := object.Cluster.Ref("", checked.Cluster)
	if err := j.checkRights(ctx); err != nil {
		return outcome, err
	}
	if err := j.checkCluster(ctx, owner); err != nil {
		return outcome, err
	}
	// The dry run also finds what admission would refuse, and a role that the user may not grant.
	if err := j.makeAccount(kube.WithOverlay(ctx, kube.NewOverlay()), owner, true); err != nil || j.DryRun {
		return outcome, err
	}
	if err := j.makeAccount(ctx, owner, false); err != nil {
		return outcome, err
	}
	if request.Token, err = joined.IssueToken(ctx, j.Cluster, j.API.Token); err != nil {
		return outcome, err
	}
	_, err = j.API.post(ctx, "join", request)
	return outcome, err
}

func (j Join) checkRights(ctx context.Context) error {
	actor, err := j.Cluster.As("")
	if err != nil {
		return err
	}
	var missing []string
	for _, needed := range []struct{ resource, namespace string }{
		{"namespaces", ""},
		{"clusterroles." + rbacv1.GroupName, ""},
		{"clusterrolebindings." + rbacv1.GroupName, ""},
		{"serviceaccounts", onboarding.JoinNamespace},
		{"secrets", onboarding.JoinNamespace},
		{"roles." + rbacv1.GroupName, onboarding.JoinNamespace},
		{"rolebindings." + rbacv1.GroupName, onboarding.JoinNamespace},
	} {
		named := schema.ParseGroupResource(needed.resource)
		resource := kube.ClusterScoped(schema.GroupVersionKind{Group: named.Group}, named.Resource)
		for _, verb := range []string{"get", "create"} {
			if allowed, err := actor.May(ctx, verb, resource, needed.namespace, ""); err != nil {
				return err
			} else if !allowed {
				missing = append(missing, verb+" "+named.Resource)
			}
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf(
			"you may not %s in this cluster: use an administrator's kubeconfig",
			strings.Join(missing, ", "),
		)
	}
	return nil
}

// checkCluster catches the kubeconfig of the wrong cluster, and a misspelt role.
func (j Join) checkCluster(ctx context.Context, owner object.Ref) error {
	var namespace corev1.Namespace
	found, err := j.Cluster.Get(ctx, object.Ref{Kind: "Namespace", Name: onboarding.JoinNamespace}, &namespace)
	if err != nil {
		return err
	}
	if found && object.Deleting(&namespace) {
		return fmt.Errorf("the namespace %s is still being deleted: run this again once it is gone", namespace.Name)
	}
	if earlier := object.OwnerOf(&namespace); found && earlier != "" && earlier != owner.ID() {
		return fmt.Errorf("this cluster has joined as %s, and the token is for %s: check your kubeconfig's context. "+
			"To join it under the new name, first run `%s`", earlier, owner.ID(), Leave)
	}
	found, err = j.Cluster.Get(ctx, object.Ref{Kind: "ClusterRole", Name: j.ClusterRole}, &rbacv1.ClusterRole{})
	if !found && err == nil {
		return errors.New("this cluster has no ClusterRole " + j.ClusterRole + ": create it, or check --cluster-role")
	}
	return err
}

// Leave is the command that removes all that a join has made in a cluster.
const Leave = "kubectl delete namespace/pawl-join clusterrole/pawl:join:identify " +
	"clusterrolebinding/pawl:join clusterrolebinding/pawl:join:identify"

func (j Join) makeAccount(ctx context.Context, owner object.Ref, dryRun bool) error {
	owned := kube.Owned{
		Client: j.Cluster, Step: step.Input{Target: step.Target{Ref: owner}, DryRun: dryRun}, NeverAdopts: true,
	}
	result, err := owned.Apply(ctx, onboarding.JoinObjects(j.ClusterRole)...)
	if dryRun == j.DryRun {
		for _, change := range result.Changes {
			j.Report(change)
		}
	}
	return err
}
