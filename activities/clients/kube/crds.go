package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
)

// SetStoredVersions writes status.storedVersions of a CRD that was just read, and refreshes it.
func (c *Client) SetStoredVersions(ctx context.Context, crd *unstructured.Unstructured, versions []string) error {
	if err := unstructured.SetNestedStringSlice(crd.Object, versions, "status", "storedVersions"); err != nil {
		return err
	}
	if overlay := OverlayIn(ctx); overlay != nil {
		// The API server still has the old versions, so it cannot try the plan's later writes of the CRD.
		overlay.Put(crd, true)
		return nil
	}
	return classify(c.api.Status().Update(ctx, crd), "update the status of", object.RefOf(crd))
}
