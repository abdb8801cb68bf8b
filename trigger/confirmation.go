package trigger

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/text"
)

// confirmationOf returns the part of the fingerprint that wakes a held AutomationRun once its Automation is confirmed.
func (c *caches) confirmationOf(obj v1alpha1.Object) []part {
	r, isRun := obj.(*v1alpha1.AutomationRun)
	if !isRun || !object.IsTeardownHeld(r) {
		return nil
	}
	if a, ok := lookUp(c.objects[object.Automation.Name], object.Ref{Name: r.Spec.Automation}).(metav1.Object); !ok || !object.IsTeardownConfirmed(a) {
		return nil
	}
	return []part{{text.Hash(v1alpha1.TeardownConfirmed), "the teardowns of its Automation were confirmed"}}
}

// automationChanged has its runs looked at when it is confirmed.
func (c *caches) automationChanged(before, after metav1.Object) {
	if after == nil || !object.IsTeardownConfirmed(after) || before != nil && object.IsTeardownConfirmed(before) {
		return
	}
	names, _ := c.objects[object.AutomationRun.Name].GetIndexer().IndexKeys(byAutomation, after.GetName()) // The index exists.
	for _, name := range names {
		c.changed(object.AutomationRun.Ref("", name))
	}
}
