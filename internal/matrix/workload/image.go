package workload

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// UpgradeAvailable returns the condition that says whether a workload runs an older image than Pawl's default.
// Named is spec.image: whoever sets that has chosen a version.
func UpgradeAvailable(named, running, byDefault string) step.Condition {
	condition := step.Condition{Type: v1alpha1.ConditionUpgradeAvailable, Status: metav1.ConditionFalse}
	is, newest := versionOf(running), versionOf(byDefault)
	switch {
	case named != "":
		condition.Reason = "ImageInSpec"
	case is != nil && newest != nil && is.LessThan(newest):
		condition.Status, condition.Reason = metav1.ConditionTrue, "NewerDefault"
		condition.Message = "It keeps the image " + running + ". To upgrade, back up its data and set spec.image to " +
			byDefault + ", which is the default now"
	default:
		condition.Reason, condition.Message = "NoNewerDefault", "It keeps the image "+running
	}
	return condition
}

// versionOf returns nil for an image whose tag is no version.
func versionOf(image string) *version.Version {
	tagged, _, _ := strings.Cut(image, "@")
	parsed, _ := version.ParseGeneric(tagged[strings.LastIndex(tagged, ":")+1:])
	return parsed
}
