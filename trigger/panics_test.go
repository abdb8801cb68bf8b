package trigger_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/trigger"
)

func TestObjectThatPanicsOrCannotBeDecodedHoldsUpNoOther(t *testing.T) {
	f := startFleet(t, group.All(), func(*trigger.Trigger) trigger.Extension {
		return trigger.Extension{Prepare: func(_ context.Context, r *trigger.Request) error {
			if r.Ref.ID() == "cluster/prod" {
				panic("a bug")
			}
			return nil
		}}
	})
	f.awaitEveryObject()
	f.api.Put(`apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata: {name: odd, namespace: acme-a}
spec: {resources: {limits: {memory: "1e-999999999", cpu: "1e1.5"}}}`)
	f.eventually(func(t *assert.CollectT) {
		f.mu.Lock()
		defer f.mu.Unlock()
		assert.Contains(t, f.signals, "synapse/acme-a/odd")
		for id, s := range f.signals {
			assert.Equal(t, id == "cluster/prod", s.Panicked, id)
		}
	})
}

func TestPanicInACacheCostsOnlyItsObject(t *testing.T) {
	for _, callback := range []string{"Reduce", "Changed", "Index"} {
		t.Run(callback, func(t *testing.T) {
			failIn := func(place string, obj metav1.Object) {
				if place == callback && obj.GetName() == "odd" {
					panic("a bug")
				}
			}
			var informer *trigger.Informer
			var seen sync.Map
			f := startFleet(t, group.All(), func(tr *trigger.Trigger) trigger.Extension {
				informer = tr.Informers.Ensure(trigger.Watch{
					ID: "test", Resource: kind.ConfigMaps.GroupVersionResource, Namespace: "panics",
					Reduce: func(obj metav1.Object) metav1.Object {
						failIn("Reduce", obj)
						return trigger.KeepName(obj)
					},
					Changed: func(_, after metav1.Object, _ bool) {
						failIn("Changed", after)
						seen.Store(after.GetName(), nil)
					},
					Indexers: cache.Indexers{"test": func(cached any) ([]string, error) {
						failIn("Index", cached.(metav1.Object))
						return nil, nil
					}},
				})
				return trigger.Extension{}
			})
			f.awaitEveryObject()
			for _, name := range []string{"odd", "usual"} {
				f.api.Put("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: panics, name: " + name + "}}")
			}
			f.eventually(func(t *assert.CollectT) {
				_, wasSeen := seen.Load("usual")
				assert.True(t, wasSeen)
				assert.Len(t, informer.All(), 2)
			})
		})
	}
}
