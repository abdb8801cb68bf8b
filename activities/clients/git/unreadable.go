package git

import (
	"context"
	"maps"
	"time"

	"pawl.dev/pawl/internal/core/object"
)

// A secret cannot be read back. The record has a digest of what Pawl wrote, and the host's time of that write.

// wasOverwritten reports whether the host's time shows a write that was not Pawl's.
func (s *variableSync) wasOverwritten(present HostedVariable) bool {
	written, noted := s.held.Written[present.slot()]
	return noted && !written.Equal(present.Updated)
}

// refresh writes a secret again if nothing shows that the host still has Pawl's value, or if a replay asks for that.
// It reports no change, since none is known.
func (s *variableSync) refresh(ctx context.Context, variable Variable) {
	_, noted := s.held.Written[variable.slot()]
	proven := noted && s.held.Replay == object.ReplayRequest(s.object())
	if proven || !s.present[variable.slot()].Unreadable || s.dry() || s.repo.Archived || s.halt != nil {
		return
	}
	if s.halt = ctx.Err(); s.halt == nil {
		s.fail(s.set(ctx, variable))
	}
}

// noteTimes reads when the host took the secrets that were just written.
func (s *variableSync) noteTimes(ctx context.Context) {
	maps.DeleteFunc(s.held.Written, func(slot string, _ time.Time) bool { return s.held.Names[slot] == "" })
	if s.halt != nil || len(s.written) == 0 || !s.traits.SecretTimes {
		return
	}
	variables, err := s.Host.Variables(ctx, s.repo)
	s.fail(err)
	for _, variable := range variables {
		if s.written[variable.slot()] && !variable.Updated.IsZero() {
			s.held.Written[variable.slot()] = variable.Updated.UTC()
		}
	}
	s.held.Replay = object.ReplayRequest(s.object())
}
