package synapse

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
)

const (
	maxStandings = 128
	// A new revision has failed if its pod is not ready after this long.
	startDeadline = 10 * time.Minute
	// A Deployment may repeat for a moment that the pod before was not admitted.
	admissionDeadline = 20 * time.Second
)

// HasFailed judges the running revision by a pod that is not ready.
func (r *Rollout) HasFailed(progress readiness.Progress, now time.Time) bool {
	if r.Trial == nil && (r.Suspicion == nil || progress.Exits > 0) {
		return progress.Exits > 0
	}
	r.WaitingSince = cmp.Or(r.WaitingSince, now)
	waited := now.Sub(r.WaitingSince)
	return progress.Crashing || waited > startDeadline || progress.Refused && waited > admissionDeadline
}

// Failed notes that the running revision does not come up. It reports whether another should run in its place.
func (r *Rollout) Failed(failure string) bool {
	if r.Trial == nil {
		// What fails without the changes cannot be blamed on them.
		r.Unwell, r.Suspicion = true, nil
		return false
	}
	changes := r.changesIn(r.Trial)
	if r.canComeBackFrom(r.Trial) && len(changes) > 0 {
		r.try(nil)
		r.Suspicion = &Suspicion{Changes: changes, Failure: failure}
		return true
	}
	isNews := !r.Failing
	r.Failing = true
	if len(changes) > 1 {
		r.tryAlone(changes)
	}
	return isNews && len(changes) > 1
}

// Healthy notes that the running revision is up.
func (r *Rollout) Healthy() {
	if r.Trial != nil {
		return
	}
	r.Unwell = false
	if r.Suspicion == nil {
		return
	}
	if changes := r.Suspicion.Changes; len(changes) > 1 {
		r.tryAlone(changes)
	} else {
		if r.Rejected == nil {
			r.Rejected = map[string]string{}
		}
		r.Rejected[changes[0]] = r.Suspicion.Failure
	}
	r.Suspicion, r.Behind = nil, true
}

func (r *Rollout) tryAlone(changes []string) {
	r.Alone = slices.Compact(slices.Sorted(slices.Values(append(r.Alone, changes...))))
}

// Confirmed makes the trial the last good revision, and returns what that means for the bridges.
func (r *Rollout) Confirmed() []step.Change {
	before, after := cmp.Or(r.Good, &Revision{}).Bridges, r.Trial.Bridges
	var report []step.Change
	for _, bridge := range union(before, after).keys() {
		change := step.Change{Action: step.Update, What: "the registration of " + bridge.String()}
		switch {
		case before[bridge] == after[bridge]:
			continue
		case before[bridge] == "":
			change.Action = step.Create
		case after[bridge] == "":
			change.Action = step.Delete
		}
		report = append(report, change)
	}
	changes := r.changesIn(r.Trial)
	r.Alone = slices.DeleteFunc(r.Alone, func(change string) bool { return slices.Contains(changes, change) })
	r.Behind = r.Behind || len(r.Refused) > 0 // What a registration clashed with may just have gone.
	r.Good, r.Trial, r.Unwell, r.Failing, r.WaitingSince = r.Trial, nil, false, false, time.Time{}
	return report
}

func union(sets ...Bridges) Bridges {
	all := Bridges{}
	for _, bridges := range sets {
		maps.Copy(all, bridges)
	}
	return all
}

// Holds reports whether a revision that runs, or may run again, has a registration of the bridge.
func (r *Rollout) Holds(bridge BridgeKey) bool {
	return r.Good != nil && r.Good.Bridges[bridge] != "" || r.Trial != nil && r.Trial.Bridges[bridge] != ""
}

// Standing returns what has become of the registration that a bridge last offered.
func (r *Rollout) Standing(bridge BridgeKey) v1alpha1.BridgeStanding {
	hash := r.Offered[bridge]
	standing := v1alpha1.BridgeStanding{State: v1alpha1.RegistrationRegistering, Registration: hash}
	standing.Kind, standing.Name, _ = strings.Cut(string(bridge), "/")
	switch {
	case hash == "":
		standing.State = v1alpha1.RegistrationUnregistering
	case r.Good != nil && r.Good.Bridges[bridge] == hash:
		standing.State = v1alpha1.RegistrationRegistered
	case r.Refused[hash] != "":
		standing.State, standing.Message = v1alpha1.RegistrationRefused, r.Refused[hash]
	case r.Rejected[hash] != "":
		standing.State, standing.Message = v1alpha1.RegistrationRefused, "Synapse did not start with it, and is back on its last good revision: "+r.Rejected[hash]
	}
	return standing
}

// Standings returns those of all bridges that are offered or held.
func (r *Rollout) Standings() []v1alpha1.BridgeStanding {
	all := union(r.Offered, cmp.Or(r.Good, &Revision{}).Bridges, cmp.Or(r.Trial, &Revision{}).Bridges)
	var standings []v1alpha1.BridgeStanding
	for _, bridge := range all.keys()[:min(len(all), maxStandings)] {
		standings = append(standings, r.Standing(bridge))
	}
	return standings
}
