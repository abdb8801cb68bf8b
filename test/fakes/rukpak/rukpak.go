// Package rukpak is a fake of RukPak, which is archived and cannot run here. It keeps its state in the BundleDeployments:
// it holds each with a finalizer and reports on each generation, but pulls and installs nothing. It needs
// RukPak's own CRD.
package rukpak

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "core.rukpak.io/delete-cached-bundle"

// Fake reports every BundleDeployment as installed, unless its image was broken.
type Fake struct {
	API    client.Client
	broken sync.Map
}

// Break makes the install of an image fail with the message. An empty one mends it.
func (f *Fake) Break(image, message string) { f.broken.Store(image, message) }

// Run works until ctx ends.
func (f *Fake) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var list unstructured.UnstructuredList
		list.SetAPIVersion("core.rukpak.io/v1alpha2")
		list.SetKind("BundleDeploymentList")
		err := f.API.List(ctx, &list)
		for _, deployment := range list.Items {
			if failure := f.sync(ctx, &deployment); failure != nil {
				err = failure
			}
		}
		if err != nil {
			slog.Debug("The fake of RukPak will try again", "error", err)
		}
	}, 200*time.Millisecond)
}

func (f *Fake) sync(ctx context.Context, deployment *unstructured.Unstructured) error {
	if deployment.GetDeletionTimestamp() != nil {
		controllerutil.RemoveFinalizer(deployment, finalizer)
		return f.API.Update(ctx, deployment)
	}
	if controllerutil.AddFinalizer(deployment, finalizer) {
		return f.API.Update(ctx, deployment)
	}
	image, _, _ := unstructured.NestedString(deployment.Object, "spec", "source", "image", "ref")
	installed := map[string]any{
		"type": "Installed", "status": "True", "reason": "InstallationSucceeded", "message": "It is installed",
		"lastTransitionTime": deployment.GetCreationTimestamp().UTC().Format(time.RFC3339),
	}
	if message, _ := f.broken.Load(image); message != nil && message != "" {
		installed["status"], installed["reason"], installed["message"] = "False", "InstallFailed", message
	}
	status := map[string]any{"observedGeneration": deployment.GetGeneration(), "conditions": []any{installed}}
	if fmt.Sprint(deployment.Object["status"]) == fmt.Sprint(status) {
		return nil
	}
	deployment.Object["status"] = status
	return f.API.Status().Update(ctx, deployment)
}
