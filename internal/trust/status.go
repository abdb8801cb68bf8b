package trust

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Status returns the fields of v1alpha1.BundleContent. Those that are unset are removed.
// It returns none for a prototype that is missing or damaged.
func Status(bundle string, prototype *corev1.Secret, now time.Time) step.Status {
	m, intact := open(bundle, prototype)
	if !intact {
		return step.Status{}
	}
	content := m.Content
	if isDue(content, now) {
		// Only a failed build leaves it in the past, where it would wake the Bundle to no purpose.
		content.NextChange = nil
	}
	s := v1alpha1.BundleStatus{BundleContent: content}
	return step.StatusOf(&s, &s.BundleContent).WithoutZeros()
}

func isDue(content v1alpha1.BundleContent, now time.Time) bool {
	return content.NextChange != nil && !now.Before(content.NextChange.Time)
}
