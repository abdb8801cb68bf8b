package synapse

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
)

// GuardSynapseData keeps the keys, the volume and the database from going before the Synapse does.
func (a *Activities) GuardSynapseData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) { return s.data.Guard(ctx) })
}

// CheckSynapseConfig reads homeserver.yaml, before any step makes something from it.
func (a *Activities) CheckSynapseConfig(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		config, _, err := s.config(ctx)
		if err != nil {
			return step.Result{}, err
		}
		status := v1alpha1.SynapseStatus{HomeserverConfiguration: &config.Summary}
		return step.Result{Status: step.StatusOf(&status, &status.HomeserverConfiguration)}, nil
	})
}

// config returns what the spec asks for, and the volume, which is nil until it is made.
// The volume says whose data it holds, because it outlives both the object and its record.
func (s server) config(ctx context.Context) (*synapse.Config, *corev1.PersistentVolumeClaim, error) {
	inputs := synapse.InputsOf(s.Synapse)
	configMap, err := s.workload.ReadInput(ctx, inputs.ConfigMap)
	if err != nil {
		return nil, nil, err
	}
	secret, err := s.workload.ReadInput(ctx, inputs.Secret)
	if err != nil {
		return nil, nil, err
	}
	settingsFrom := make([]workload.Files, len(inputs.SettingsFrom))
	for i, input := range inputs.SettingsFrom {
		if settingsFrom[i], err = s.workload.ReadInput(ctx, input); err != nil {
			return nil, nil, err
		}
	}
	config, err := synapse.Read(s.Synapse, configMap, secret, settingsFrom...)
	if err != nil {
		return nil, nil, err
	}
	volume, err := s.volume(ctx)
	if volume == nil {
		return config, nil, err
	}
	pinned := volume.Annotations[v1alpha1.AnnotationServerName]
	if pinned != "" && pinned != config.Summary.ServerName {
		return nil, nil, step.Permanent("ServerNameChanged", "the server name is %s, but the data in %s belongs to "+
			"%s, which is part of every user ID and event: change it back, or create a Synapse of another name. "+
			"If it never ran under that name, remove the volume's annotation %s",
			config.Summary.ServerName, s.names.Ref("PersistentVolumeClaim"), pinned, v1alpha1.AnnotationServerName)
	}
	return config, volume, nil
}

func (s server) volume(ctx context.Context) (*corev1.PersistentVolumeClaim, error) {
	volume := &corev1.PersistentVolumeClaim{}
	if found, err := s.Kube.Get(ctx, s.names.Ref("PersistentVolumeClaim"), volume); !found {
		return nil, err
	}
	return volume, nil
}

// EnsureSynapseKeys generates the signing key and the other secrets, and takes in those that homeserver.yaml gives.
func (a *Activities) EnsureSynapseKeys(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		config, volume, err := s.config(ctx)
		if err != nil {
			return step.Result{}, err
		}
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		// The keys are created first, so our volume proves that there were keys. An adopted volume may bring its own.
		ours := volume != nil && object.OwnerOf(volume) == in.Target.ID()
		conflicts := volume != nil && !ours && !s.workload.Kept.Adopt
		if lost := volume == nil && s.Spec.Homeserver.KeysOnVolume; conflicts || lost {
			return s.workload.Kept.Keep(ctx, s.names.Volume(nil), true) // It reports the conflict or the loss.
		}
		hadKeys := ours || rollout.Running() != nil || volume != nil && !config.GivesSigningKey()
		fill := func(keys keyring.Keys) error { return config.FillKeys(keys, kube.SecretRef(s.names.KeysSecret())) }
		result, err := s.workload.KeepKeys(ctx, synapse.DefaultImage, hadKeys, fill)
		if step.HasReason(err, "DataLost") {
			fix := "Or create it with the key " + synapse.KeySigning + ", and set spec.creationPolicy to Adopt"
			if running := rollout.Running(); running != nil && running.Base.OnVolume == nil {
				fix += ". Secret " + running.Meta(s.names).Name + " holds a copy of that key"
			}
			err = step.WithWayOut(err, fix)
		}
		return result, err
	})
}

// EnsureSynapseVolume creates the PersistentVolumeClaim.
func (a *Activities) EnsureSynapseVolume(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		config, _, err := s.config(ctx)
		if err != nil {
			return step.Result{}, err
		}
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		volume := s.names.Volume(s.Spec.Storage)
		volume.Annotations = map[string]string{v1alpha1.AnnotationServerName: config.Summary.ServerName}
		return s.workload.KeepVolume(ctx, volume, s.Spec.Storage, rollout.Good != nil)
	})
}

// EnsureSynapseService creates the Service and the ServiceAccount.
func (a *Activities) EnsureSynapseService(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		service := synapse.Service(s.names, rollout.Running())
		return step.Sequence(
			func() (step.Result, error) { return s.workload.Owned.Apply(ctx, service) },
			func() (step.Result, error) { return s.workload.ApplyAccount(ctx, s.platform) },
			func() (step.Result, error) {
				status := v1alpha1.SynapseStatus{URL: s.names.URL(synapse.Port)}
				return step.Result{Status: step.StatusOf(&status, &status.URL)}, nil
			},
		)
	})
}
