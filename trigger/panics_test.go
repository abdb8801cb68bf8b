package trigger_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/core/group"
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
