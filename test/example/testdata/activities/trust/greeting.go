package trust

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/trust"
)

// WriteGreeting makes the Greeting's ConfigMap greet the name in its source.
func (a *Activities) WriteGreeting(ctx context.Context, in step.Input) (step.Result, error) {
	greeting, err := kube.ReadAs[*v1alpha1.Greeting](ctx, a.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	ref, source := trust.GreetingSource(greeting), &corev1.ConfigMap{}
	found, err := a.Kube.Get(ctx, ref, source)
	if err != nil {
		return step.Result{}, err
	}
	if !found {
		return step.Result{}, step.Permanent("NotFound", "%s does not exist: create it, or correct spec.from", ref)
	}
	output := greetingOutput(in)
	output.Data = map[string]string{"greeting": "Hello, " + source.Data["name"]}
	return kube.Owned{Client: a.Kube, Step: in}.Apply(ctx, output)
}

// RemoveGreeting deletes the Greeting's ConfigMap.
func (a *Activities) RemoveGreeting(ctx context.Context, in step.Input) (step.Result, error) {
	if _, err := a.Reader.Read(ctx, in.Target); err != nil {
		return step.Result{}, err
	}
	return kube.Owned{Client: a.Kube, Step: in}.Remove(ctx, greetingOutput(in))
}

func greetingOutput(in step.Input) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: in.Target.Namespace, Name: in.Target.Name}}
}
