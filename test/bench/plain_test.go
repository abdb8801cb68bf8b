package bench

import (
	"context"
	"errors"
	"time"

	vault "github.com/hashicorp/vault/api"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/onboarding"
)

// onboardPlainly makes the writes that Pawl makes for a Cluster, and waits for the same token.
// It reads nothing else, and takes the cheapest request for each write.
func (e *environment) onboardPlainly(ctx context.Context, name string) error {
	c := newCluster(name)
	account := onboarding.Account{Owner: object.Cluster.Ref("", name), Namespace: namespace}
	token := account.TokenSecret()
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string]string{"bootstrap-token": "issued"},
	}
	err := errors.Join(e.kube.Create(ctx, c),
		e.kube.Patch(ctx, c, mergePatch(`{"metadata": {"finalizers": ["pawl.dev/teardown"]}}`)),
		e.kube.Create(ctx, account.ServiceAccount()), e.kube.Create(ctx, token),
		e.kube.Create(ctx, onboarding.NewBootstrapSecret(c, namespace)), e.kube.Create(ctx, record),
		e.kube.Create(ctx, account.Role([]string{name})), e.kube.Create(ctx, account.RoleBinding()),
		e.kube.Patch(ctx, record, mergePatch(`{"data": {"vault": "claimed"}}`)),
		wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true,
			func(ctx context.Context) (bool, error) {
				err := e.kube.Get(ctx, client.ObjectKeyFromObject(token), token)
				return len(token.Data["token"]) > 0, err
			}))
	if err != nil {
		return err
	}
	if _, err := e.vault.KVv2("kv").
		Put(ctx, tenant+"/"+name+"/steward", map[string]any{"token": string(token.Data["token"])}, vault.WithCheckAndSet(0)); err != nil {
		return err
	}
	c.Status.ObservedGeneration = c.Generation
	c.Status.BootstrapToken = &v1alpha1.BootstrapToken{ValidUntil: metav1.Now(), TokenValid: true}
	c.Status.Conditions = []metav1.Condition{
		{
			Type:               v1alpha1.ConditionReady,
			Status:             metav1.ConditionTrue,
			Reason:             "Succeeded",
			LastTransitionTime: metav1.Now(),
		},
	}
	return errors.Join(e.kube.Status().Update(ctx, c),
		e.kube.Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
			InvolvedObject: corev1.ObjectReference{Kind: "Cluster", Name: name, UID: c.UID},
			Type:           corev1.EventTypeNormal, Reason: "Succeeded",
		}))
}

func (e *environment) forget(ctx context.Context, name string) error {
	c := newCluster(name)
	return errors.Join(e.kube.Patch(ctx, c, mergePatch(`{"metadata": {"finalizers": null}}`)), e.kube.Delete(ctx, c))
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
