package trust

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// Status returns the fields of v1alpha1.BundleContent by their JSON names, with nil for those that are unset.
// It returns none for a prototype that is missing or damaged.
func Status(bundle string, prototype *corev1.Secret, now time.Time) map[string]any {
	m, intact := open(bundle, prototype)
	if !intact {
		return nil
	}
	content := m.Content
	if isDue(content, now) {
		// Only a failed build leaves it in the past, where it would wake the Bundle to no purpose.
		content.NextChange = nil
	}
	return map[string]any{
		"certificates":        unlessZero(content.Certificates),
		"earliestExpiry":      timeField(content.EarliestExpiry),
		"keptCertificates":    unlessZero(content.KeptCertificates),
		"expiredCertificates": unlessZero(content.ExpiredCertificates),
		"nonCACertificates":   unlessZero(content.NonCACertificates),
		"nextChange":          timeField(content.NextChange),
		"defaultCAVersion":    unlessZero(content.DefaultCAVersion),
	}
}

func isDue(content v1alpha1.BundleContent, now time.Time) bool {
	return content.NextChange != nil && !now.Before(content.NextChange.Time)
}

func unlessZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func timeField(when *metav1.Time) any {
	if when == nil {
		return nil
	}
	return when.ToUnstructured()
}
