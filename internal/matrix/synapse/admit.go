package synapse

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/appservice"
)

// maxBridges keeps a revision within the size of a Secret.
const maxBridges = 32

// Offer is a bridge that wants to be registered.
type Offer struct {
	Bridge BridgeKey
	// Hash and File are empty while the bridge has no registration to offer. Its earlier registration then stays.
	Hash string
	File []byte
}

// Admission is a set of registrations that Synapse can load together.
type Admission struct {
	Bridges Bridges
	// Refused maps the hash of a refused registration to the reason.
	Refused map[string]string

	// byHash holds every registration that was admitted, or was there before.
	byHash map[string]appservice.Registration
	// own holds the user's own registrations, by their description.
	own map[string]appservice.Registration
}

// Admit checks each offer, in order, against the user's own registrations and the registered bridges. In a conflict the
// registered bridge wins. A bridge whose new registration is refused keeps its earlier one.
func (r *Rollout) Admit(base Base, baseFiles, goodFiles Files, offers []Offer) (Admission, error) {
	a := Admission{Bridges: Bridges{}, Refused: map[string]string{}}
	a.byHash, a.own = map[string]appservice.Registration{}, map[string]appservice.Registration{}
	for _, file := range base.Own {
		if own, err := appservice.Parse(baseFiles.Secret[path.Base(file)], base.ServerName); err == nil {
			a.own["the registration "+strings.TrimPrefix(path.Base(file), suppliedPrefix)+" in homeserver.yaml"] = own
		}
	}
	for _, offer := range offers {
		registered, err := appservice.Parse(goodFiles.Registration(offer.Bridge), base.ServerName)
		if err != nil {
			continue
		}
		if why := a.conflict(offer.Bridge, registered); why != "" {
			return a, step.Permanent("InvalidConfig", "%s is registered, and %s: remove one of them", offer.Bridge, why)
		}
		a.add(offer.Bridge, r.Good.Bridges[offer.Bridge], registered)
	}
	for _, offer := range offers {
		if offer.Hash == "" || offer.Hash == a.Bridges[offer.Bridge] || r.Rejected[offer.Hash] != "" {
			continue
		}
		registration, err := appservice.Parse(offer.File, base.ServerName)
		switch why := a.conflict(offer.Bridge, registration); {
		case err != nil:
			a.Refused[offer.Hash] = err.Error()
		case why != "":
			a.Refused[offer.Hash] = why + ": give it an id, a bot and users of its own"
		case len(a.Bridges) >= maxBridges && a.Bridges[offer.Bridge] == "":
			a.Refused[offer.Hash] = fmt.Sprintf("the Synapse has reached the limit of %d bridges", maxBridges)
		default:
			a.add(offer.Bridge, offer.Hash, registration)
		}
	}
	return a, nil
}

func (a Admission) add(bridge BridgeKey, hash string, registration appservice.Registration) {
	a.Bridges[bridge], a.byHash[hash] = hash, registration
}

func (a Admission) conflict(bridge BridgeKey, registration appservice.Registration) string {
	others := maps.Clone(a.own)
	for other, hash := range a.Bridges {
		if other != bridge {
			others[other.String()] = a.byHash[hash]
		}
	}
	for _, other := range slices.Sorted(maps.Keys(others)) {
		if why := registration.Conflict(others[other]); why != "" {
			return why + " " + other
		}
	}
	return ""
}
