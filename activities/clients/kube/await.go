package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	corev1 "k8s.io/api/core/v1"
)

// AwaitKey watches a Secret, from the version that was read, until it has a key. The next Recall then knows the result.
// It gives up after the timeout or any failure, and the next Recall then asks the API server.
func (c *Client) AwaitKey(ctx context.Context, read *corev1.Secret, key string, timeout time.Duration) {
	c.Forget(SecretRef(read))
	watching, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	secrets := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(read.Namespace)
	changes, err := secrets.Watch(watching, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", read.Name).String(),
		ResourceVersion: read.ResourceVersion,
	})
	if err != nil {
		return
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		live, _ := event.Object.(*unstructured.Unstructured)
		if event.Type != watch.Modified || live == nil {
			return
		}
		if value, _, _ := unstructured.NestedString(live.Object, "data", key); value != "" {
			c.remember(ctx, SecretRef(read), sighting{obj: live, at: began})
			return
		}
	}
}
