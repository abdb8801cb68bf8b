package bridge

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/workload"
)

// onceRegistered runs do only if the Synapse has confirmed exactly the registration that do is given.
// Every step after the handshake goes through here, because the user's files may change between two steps.
func (a *Activities) onceRegistered(
	ctx context.Context, in step.Input, do func(instance, bridge.Rendered) (step.Result, error),
) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		s, rollout, err := b.homeserver(ctx)
		if err != nil {
			return step.Result{}, err
		}
		var homeserver bridge.Homeserver
		if s != nil && rollout.Good != nil {
			homeserver.ServerName = rollout.Good.Base.ServerName
			homeserver.Platform = workload.PlatformOf(s, a.Settings)
		}
		rendered, err := b.render(ctx, homeserver)
		switch {
		case err != nil:
			return step.Result{}, err
		case s == nil || object.Released(s):
			return waitFor(nil, b.SynapseRef().String()+
				" does not exist: create it, or, if spec.synapse is wrong, delete this bridge and apply it again"), nil
		}
		standing := rollout.Standing(b.Key())
		switch {
		case standing.Registration != bridge.HashOf(rendered.Offer), standing.State == v1alpha1.RegistrationRegistering:
			message := "the registration is prepared, and " + b.SynapseRef().String() + " has not loaded it yet"
			return waitFor(s, message), nil
		case standing.State == v1alpha1.RegistrationRefused:
			return step.Result{}, step.Permanent("RegistrationRefused", "%s", standing.Message)
		}
		return do(b, rendered)
	})
}

// AwaitBridgeRegistration waits until Synapse has restarted with the registration, and has accepted its token.
func (a *Activities) AwaitBridgeRegistration(ctx context.Context, in step.Input) (step.Result, error) {
	return a.onceRegistered(ctx, in, func(_ instance, rendered bridge.Rendered) (step.Result, error) {
		status := v1alpha1.AppserviceStatus{BotUserID: rendered.BotUserID}
		return step.Result{Status: step.StatusOf(&status, &status.BotUserID)}, nil
	})
}

// CheckBridgeOwner keeps a Heisenbridge with no owner from running where a stranger could sign up and claim it.
// A bridge that already has an owner keeps running, since nobody else can claim it.
func (a *Activities) CheckBridgeOwner(ctx context.Context, in step.Input) (step.Result, error) {
	return a.onceRegistered(ctx, in, func(b instance, rendered bridge.Rendered) (result step.Result, _ error) {
		s, _, err := b.homeserver(ctx)
		switch {
		case s == nil || err != nil:
			return result, err
		case s.Status.HomeserverConfiguration == nil && !in.DryRun:
			return waitFor(s, b.SynapseRef().String()+" has not said yet whether people can sign up"), nil
		case !bridge.AllowsSignUp(s):
			return result, nil
		}
		if !in.DryRun {
			var owned bool
			owned, err = a.Matrix.HasOwner(ctx, b.HomeserverURL(), rendered.BotUserID, rendered.Registration.ASToken)
			if err == nil && !owned {
				result, err = b.workload.Stop(ctx)
			}
		}
		return result, cmp.Or[error](err, step.Permanent("OwnerRequired", "people can sign up on %s, and a "+
			"Heisenbridge with no owner belongs to the first user who talks to it: set spec.owner", b.SynapseRef()))
	})
}

// StartBridge creates the config, the ServiceAccount and the Deployment.
func (a *Activities) StartBridge(ctx context.Context, in step.Input) (step.Result, error) {
	return a.onceRegistered(ctx, in, func(b instance, rendered bridge.Rendered) (step.Result, error) {
		if kube.OverlayIn(ctx).Touches("", kube.SecretRef(b.Names.KeysSecret())) {
			plan.MarkPlaceholder(ctx, rendered.Process.Revision) // It is a hash of keys that are yet to be generated.
		}
		return step.Sequence(
			func() (step.Result, error) { return b.workload.ApplyAccount(ctx, rendered.Process.Platform) },
			func() (step.Result, error) { return b.updateService(ctx) },
			func() (step.Result, error) {
				// The pod mounts the whole Secret, so a file that is no longer wanted has to go.
				return b.workload.Owned.ApplyWith(ctx, kube.Policy{ExactData: true}, b.ConfigSecret(rendered.Files))
			},
			func() (step.Result, error) { return b.workload.StopFormer(ctx) },
			func() (step.Result, error) { return b.workload.Owned.Apply(ctx, b.Names.Deployment(rendered.Process)) },
		)
	})
}

// updateService never creates the Service. OfferBridge does, and a plan should list that change only once.
func (b instance) updateService(ctx context.Context) (step.Result, error) {
	if watched, err := b.workload.Owned.Get(ctx, b.Service()); watched == nil {
		return step.Result{}, err
	}
	return b.workload.Owned.Apply(ctx, b.Service())
}

// AwaitBridge waits for the pod. A failing bridge stays registered: that only costs Synapse a queue, while
// unregistering costs a restart.
func (a *Activities) AwaitBridge(ctx context.Context, in step.Input) (step.Result, error) {
	return a.onceRegistered(ctx, in, func(b instance, rendered bridge.Rendered) (step.Result, error) {
		pod, err := b.workload.Rollout(ctx, rendered.Process.Revision)
		result := step.Result{Watched: pod.Watched}
		if err == nil && !pod.Ready {
			secrets, err := b.secretsOf(ctx, rendered)
			if err != nil {
				return result, err
			}
			result.Waiting = &step.Wait{Reason: "WaitingForPod", Message: pod.Describe(secrets)}
			if pod.Crashing || pod.Refused {
				result.Waiting.Reason = "BridgeFailing"
			}
		}
		if err != nil || !pod.Ready || b.DefaultImage == "" {
			return result, err
		}
		image := rendered.Process.Image
		pinned, err := b.workload.PinImage(ctx, image)
		result.Add(pinned)
		result.Conditions = []step.Condition{workload.UpgradeAvailable(b.Spec.Image, image, b.DefaultImage)}
		return result, err
	})
}

// secretsOf returns the values to redact from the bridge's log, including those that its environment has from Secrets.
func (b instance) secretsOf(ctx context.Context, rendered bridge.Rendered) ([]string, error) {
	secrets := rendered.Secrets
	for _, variable := range rendered.Process.Env {
		if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
			continue
		}
		var secret corev1.Secret
		from := variable.ValueFrom.SecretKeyRef
		ref := object.Ref{Kind: "Secret", Namespace: b.Ref.Namespace, Name: from.Name}
		if _, err := b.Kube.Get(ctx, ref, &secret); err != nil {
			return nil, err
		}
		secrets = append(secrets, text.Value(secret.Data[from.Key]))
	}
	return secrets, nil
}

// PingBridge has Synapse call the bridge.
func (a *Activities) PingBridge(ctx context.Context, in step.Input) (step.Result, error) {
	return a.onceRegistered(ctx, in, func(b instance, rendered bridge.Rendered) (step.Result, error) {
		if in.DryRun {
			return step.Result{}, nil
		}
		id, token := rendered.Registration.ID, rendered.Registration.ASToken
		return step.Result{}, a.Matrix.Ping(ctx, b.HomeserverURL(), id, token, b.PingUnsupported)
	})
}
