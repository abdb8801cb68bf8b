package bridge

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/matrix/workload"
)

// Homeserver is what a bridge takes from its Synapse. The zero value will do while only the offer is needed.
type Homeserver struct {
	ServerName string
	Platform   workload.Platform
}

// TroubleOf returns the reason of a Synapse that will not get to its bridges without help, or "". It takes nil.
func TroubleOf(s *v1alpha1.Synapse) string {
	if s == nil {
		return ""
	}
	ready := status.Ready(s.Status.RunStatus)
	switch ready.Reason {
	case "", "Succeeded", "Progressing", "Batching", "WaitingForPod", "RollingBack":
		return ""
	}
	return ready.Reason
}

// IsGoing reports whether the teardown of a Synapse is under way, so that it needs no restart to forget a bridge.
func IsGoing(s *v1alpha1.Synapse, protectByDefault bool) bool {
	return object.Released(s) || object.TearingDown(s, protectByDefault)
}

// AllowsSignUp reports whether people whom no administrator has added can get an account on a Synapse.
func AllowsSignUp(s *v1alpha1.Synapse) bool {
	seen, values := s.Status.HomeserverConfiguration, s.Spec.Homeserver.Values
	return values != nil && values.EnableRegistration || seen != nil && (seen.RegistrationEnabled || seen.OtherSignUp)
}
