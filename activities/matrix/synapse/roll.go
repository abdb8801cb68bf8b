package synapse

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// RollSynapse renders the config, validates the registrations, and restarts Synapse once for all that has changed.
func (a *Activities) RollSynapse(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		base, files, err := s.render(ctx)
		if err != nil {
			return step.Result{}, err
		}
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		// A trial that Kubernetes refuses would never start, and so never end.
		if running := rollout.Running(); running != nil && !equality.Semantic.DeepEqual(running.Base.Pod, base.Pod) {
			trial := synapse.Deployment(s.names, synapse.Revision{Base: base})
			if err := s.workload.Owned.Validate(ctx, trial); err != nil {
				return step.Result{}, err
			}
		}
		rollout.Want(base)
		return s.roll(ctx, rollout, base, files)
	})
}

// RollSynapseBridges is RollSynapse with the running config, for when the spec's config cannot be used.
func (a *Activities) RollSynapseBridges(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withRunning(ctx, in, func(s server, rollout *recordedRollout) (step.Result, error) {
		running := rollout.Running()
		volume, err := s.volume(ctx)
		if err != nil {
			return step.Result{}, err
		}
		files, found, err := s.filesOf(ctx, running)
		if err != nil {
			return step.Result{}, err
		}
		if !found || volume == nil || object.Deleting(volume) {
			return step.Result{}, step.Permanent("DataLost",
				"Synapse is not restarted, because its volume or the files of its revision are gone or going")
		}
		var deployment appsv1.Deployment
		if found, err = s.Kube.Get(ctx, s.names.Ref("Deployment"), &deployment); err != nil {
			return step.Result{}, err
		}
		if found && *deployment.Spec.Replicas == 0 {
			// A user scales to 0 to begin a move between databases.
			return step.Result{}, step.Permanent("Stopped",
				"the Deployment was scaled to 0, and stays so until the spec can be used")
		}
		return s.roll(ctx, rollout, running.Base, files)
	})
}

func (s server) render(ctx context.Context) (synapse.Base, synapse.Files, error) {
	config, volume, err := s.config(ctx)
	if err == nil {
		err = s.connect(ctx, config)
	}
	if err == nil && volume != nil {
		movedTo := synapse.DatabaseSpec(s.Synapse).DataMovedTo
		err = config.CheckDatabase(volume.Annotations[v1alpha1.AnnotationDatabase], movedTo)
	}
	if err != nil {
		return synapse.Base{}, synapse.Files{}, err
	}
	keys, err := s.workload.Kept.Keys(ctx, s.names.KeysSecret())
	if err != nil {
		return synapse.Base{}, synapse.Files{}, err
	}
	stored := maps.Clone(keys)
	if config.FillKeys(keys, s.in.Target) != nil || !maps.Equal(keys, stored) && !s.in.DryRun {
		// The keys or the file have changed since the step that stores the keys.
		return synapse.Base{}, synapse.Files{}, step.Superseded()
	}
	image, err := s.workload.PinnedImage(ctx, synapse.DefaultImage)
	base, files := config.Render(keys, s.platform, image)
	return base, files, err
}

// roll writes the revision, the record and the Deployment, in that order, so that a crash never leaves the record
// naming a revision that does not exist.
func (s server) roll(
	ctx context.Context, rollout *recordedRollout, base synapse.Base, files synapse.Files,
) (step.Result, error) {
	goodFiles, found, err := s.filesOf(ctx, rollout.Good)
	if err != nil {
		return step.Result{}, err
	}
	desired := synapse.Desired{Base: base}
	if desired.Offers, desired.MoreToCome, err = s.offers(ctx); err != nil {
		return step.Result{}, err
	}
	restoring, err := s.awaitsRestore(ctx, rollout.Good, desired.Offers)
	if err != nil {
		return step.Result{}, err
	}
	desired.MoreToCome = desired.MoreToCome || restoring
	rollout.RetryRejected(object.ReplayRequest(s.Synapse))
	if desired.Admission, err = rollout.Admit(base, files, goodFiles, desired.Offers); err != nil {
		return step.Result{}, err
	}
	wanted := &synapse.Revision{Base: base, Bridges: desired.Admission.Bridges}
	if !found && wanted.Hash() != rollout.Good.Hash() {
		rollout.ForgetGood()
	}
	now, served := time.Now(), synapse.Service(s.names, rollout.Running())
	rollout.Plan(desired, now)
	if s.in.DryRun {
		desired.MoreToCome = false
		rollout.Plan(desired, now.Add(time.Hour))
	}

	running := rollout.Running()
	if running == nil {
		result, err := s.save(ctx, rollout)
		result.Waiting = batchWait(rollout.Batch, now)
		return result, err
	}
	bases := map[string]synapse.Files{}
	if found {
		bases[rollout.Good.Base.Hash] = goodFiles
	}
	bases[base.Hash] = files
	return step.Sequence(
		func() (step.Result, error) {
			configMap, secret, complete := running.Objects(s.names, bases[running.Base.Hash], desired.Admission)
			if !complete {
				return step.Result{}, nil // The revision was written before, and is about to be replaced.
			}
			result, err := s.workload.Owned.Apply(ctx, secret, configMap)
			if err == nil && s.in.DryRun && len(result.Changes) > 0 {
				compareErr := s.compareRevisions(ctx, result.Changes, rollout.Good, running)
				err = cmp.Or(compareErr, s.markUnknownName(ctx, running))
			}
			return result, err
		},
		func() (step.Result, error) { return s.syncDataMarker(ctx) },
		func() (step.Result, error) { return s.workload.StopFormer(ctx) },
		func() (step.Result, error) { return s.save(ctx, rollout) },
		func() (step.Result, error) { return s.workload.Owned.Apply(ctx, synapse.Deployment(s.names, *running)) },
		func() (step.Result, error) {
			if service := synapse.Service(s.names, running); !slices.Equal(service.Spec.Ports, served.Spec.Ports) {
				return s.workload.Owned.Apply(ctx, service)
			}
			return step.Result{}, nil
		},
	)
}

// filesOf returns the files of a revision, and whether they are all there.
func (s server) filesOf(ctx context.Context, revision *synapse.Revision) (synapse.Files, bool, error) {
	if revision == nil {
		return synapse.Files{}, false, nil
	}
	configMap := &corev1.ConfigMap{ObjectMeta: revision.Meta(s.names)}
	secret := &corev1.Secret{ObjectMeta: revision.Meta(s.names)}
	_, configErr := s.workload.Owned.Get(ctx, configMap)
	_, secretErr := s.workload.Owned.Get(ctx, secret)
	found := configMap.Data != nil && secret.Data != nil
	return synapse.Files{Public: configMap.Data, Secret: secret.Data}, found, cmp.Or(configErr, secretErr)
}

// bridges returns the bridges that name the Synapse, the oldest first.
func (s server) bridges(ctx context.Context) (bridges []v1alpha1.Appservice, _ error) {
	for _, kind := range object.BridgeKinds {
		objects, err := s.Kube.ListObjects(ctx, kind, s.Namespace)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if b := obj.(v1alpha1.Appservice); bridge.Of(b).Serves() == s.in.Target.Ref && !object.Released(b) {
				bridges = append(bridges, b)
			}
		}
	}
	slices.SortStableFunc(bridges, func(a, b v1alpha1.Appservice) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	return bridges, nil
}

// offers returns the registrations that the bridges have prepared, and whether any bridge is still preparing one.
func (s server) offers(ctx context.Context) (offers []synapse.Offer, moreToCome bool, err error) {
	bridges, err := s.bridges(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, obj := range bridges {
		b := bridge.Of(obj)
		moreToCome = moreToCome || obj.GetRunStatus().ObservedGeneration != obj.GetGeneration()
		secret := b.OfferSecret(nil)
		found, err := s.Kube.Get(ctx, kube.SecretRef(secret), secret)
		switch file := secret.Data[bridge.RegistrationFile]; {
		case err != nil:
			return nil, false, err
		case found && object.OwnerOf(secret) == b.Ref.ID():
			offers = append(offers, synapse.Offer{Bridge: b.Key(), Hash: bridge.HashOf(file), File: file})
		case !object.Deleting(obj):
			offers = append(offers, synapse.Offer{Bridge: b.Key()})
		}
	}
	return offers, moreToCome, nil
}

func batchWait(batch *synapse.Batch, now time.Time) *step.Wait {
	const minWait = 500 * time.Millisecond
	const message = "changes are collected for a moment, so that they cost one restart"
	return &step.Wait{Reason: "Batching", Message: message, For: max(batch.Left(now), minWait)}
}

// compareRevisions makes a plan show a new revision's files as a diff from the last good revision's.
func (s server) compareRevisions(ctx context.Context, changes []step.Change, good, next *synapse.Revision) error {
	if good == nil || good.Hash() == next.Hash() {
		return nil
	}
	for _, kind := range []string{"ConfigMap", "Secret"} {
		var versions [2]unstructured.Unstructured
		var ref object.Ref
		for i, revision := range []*synapse.Revision{good, next} {
			ref = object.Ref{Kind: kind, Namespace: s.Namespace, Name: revision.Meta(s.names).Name}
			versions[i].SetAPIVersion("v1")
			versions[i].SetKind(kind)
			if found, err := s.Kube.Get(ctx, ref, &versions[i]); !found {
				return err
			}
			versions[i].SetAnnotations(nil)
		}
		for i, change := range changes {
			if change.What == ref.String() {
				// The ConfigMap of the revision that runs may hold any setting of a user's file.
				changes[i].Before, changes[i].After = plan.Inputs(versions[0].Object, versions[1].Object)
			}
		}
	}
	return nil
}

// markUnknownName marks a revision's name as a placeholder if it is a hash of keys that are yet to be generated.
func (s server) markUnknownName(ctx context.Context, next *synapse.Revision) error {
	bridges, err := s.bridges(ctx)
	secrets := []*corev1.Secret{s.names.KeysSecret()}
	for _, obj := range bridges {
		if !object.Deleting(obj) {
			secrets = append(secrets, bridge.Of(obj).Names.KeysSecret())
		}
	}
	isPlanned := func(keys *corev1.Secret) bool { return kube.OverlayIn(ctx).Touches("", kube.SecretRef(keys)) }
	if slices.ContainsFunc(secrets, isPlanned) {
		plan.MarkPlaceholder(ctx, next.Hash())
	}
	return err
}
