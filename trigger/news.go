package trigger

import (
	"fmt"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/bridge"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/workload"
)

// news is as much of an input as matters to the steps that read it.
type news struct {
	// version is "" for an input that does not exist.
	version string
	// words may say more than that it changed. They follow its name in the reason of a signal.
	words string
}

// newsFrom returns what one of Pawl's objects means to another. This is how the two halves of the handshake signal each other.
func newsFrom(input, reader v1alpha1.Object, s settings.Settings) news {
	n := news{version: string(input.GetUID())}
	switch input := input.(type) {
	case v1alpha1.Appservice:
		registration := input.GetAppserviceStatus().Registration
		n.version += fmt.Sprint(registration, object.Deleting(input))
		switch {
		case object.Deleting(input) && registration == "":
			n.words = "has withdrawn its registration"
		case object.Deleting(input):
			n.words = "is being deleted"
		case registration != "":
			n.words = "has prepared its registration"
		}
	case *v1alpha1.Synapse:
		if reader, ok := reader.(v1alpha1.Appservice); ok {
			return newsForBridge(input, bridge.Of(reader), s)
		}
	}
	return n
}

// newsOfPart returns what the run of a whole object repeats from the run that does a part of its work.
func newsOfPart(reported v1alpha1.RunStatus) news {
	ready := status.Ready(reported)
	if ready.Reason == run.ReasonWorking {
		ready.Reason, ready.Message = "", "" // The run of the whole says that by itself.
	}
	if ready.Reason == "" {
		return news{version: "at work", words: "is at work"}
	}
	return news{version: fmt.Sprint(reported.ObservedGeneration, reported.LastHandledReplay, ready.Reason, ready.Message), words: "reported " + ready.Reason}
}

func newsForBridge(input *v1alpha1.Synapse, b bridge.Bridge, s settings.Settings) news {
	var standing v1alpha1.BridgeStanding
	for _, listed := range input.Status.Bridges {
		if listed.Kind == b.Ref.Kind && listed.Name == b.Ref.Name {
			standing = listed
		}
	}
	n := news{words: map[v1alpha1.RegistrationState]string{
		"":                                 "does not hold the registration",
		v1alpha1.RegistrationRegistering:   "is loading the registration",
		v1alpha1.RegistrationRegistered:    "has confirmed the token",
		v1alpha1.RegistrationRefused:       "has refused the registration",
		v1alpha1.RegistrationUnregistering: "is dropping the registration",
	}[standing.State]}
	// A bridge that waits says what holds its Synapse up. One that is registered has no need to know.
	if trouble := bridge.TroubleOf(input); trouble != "" && standing.State != v1alpha1.RegistrationRegistered {
		n.words += ", and shows " + trouble
	}
	n.version = fmt.Sprint(input.UID, standing, n.words, workload.PlatformOf(input, s), bridge.IsGoing(input, s.ProtectByDefault))
	if b.Ownerless && bridge.AllowsSignUp(input) {
		n.version += " lets people sign up"
	}
	return n
}
