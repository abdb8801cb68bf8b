package contract

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

const (
	sharedFile = "dir/list.txt"
	firstLine  = "\uFEFFfirst\r\n"
)

// proposer appends its line to a shared file. Between two calls it remembers only what it has saved.
type proposer struct {
	*scene
	branch, line, replay string
	text                 git.PullText
	record               ledger
	// between runs after the reads of the next call.
	between func()
}

func (s *scene) proposers(lines ...string) (all []*proposer) {
	s.created().push(s.name, sharedFile, firstLine)
	for _, line := range lines {
		text := git.PullText{Title: "Add " + line, Body: "Please"}
		all = append(all, &proposer{scene: s, branch: "pawl/" + line, line: line + "\r\n", text: text})
	}
	return all
}

func (p *proposer) do(act func(context.Context, *git.Proposer) (step.Result, error)) (step.Result, error) {
	ctx, record := git.Polling(p.Context()), &git.Proposal{}
	require.NoError(p, p.record.Load(ctx, record))
	proposal := &git.Proposer{
		ManagedRepo: p.managed(), Path: sharedFile, BranchName: p.branch, Record: record,
		Save: func(ctx context.Context) error { return p.record.Save(ctx, record) },
	}
	var err error
	proposal.Found, err = proposal.ReadFile(ctx, sharedFile)
	require.NoError(p, err)
	if result, err := proposal.Observe(ctx); err != nil || result.Waiting != nil {
		return result, err
	}
	if between := p.between; between != nil {
		p.between = nil
		between()
	}
	return act(ctx, proposal)
}

func (p *proposer) propose() (step.Result, error) {
	return p.do(func(ctx context.Context, proposal *git.Proposer) (step.Result, error) {
		file := git.File{Path: sharedFile, Content: proposal.Found.Content + p.line}
		return proposal.Propose(ctx, git.Offer{File: file, Wanted: p.line, Text: p.text, Replay: p.replay})
	})
}

func (p *proposer) withdraw() (step.Result, error) {
	return p.do(
		func(ctx context.Context, proposal *git.Proposer) (step.Result, error) { return proposal.Withdraw(ctx) },
	)
}

// waits requires a wait for the merge, and returns its message.
func (p *proposer) waits() string {
	p.Helper()
	result, err := p.propose()
	require.NoError(p, err)
	require.NotNil(p, result.Waiting)
	require.Equal(p, step.ReasonAwaitsMerge, result.Waiting.Reason, result.Waiting.Message)
	return result.Waiting.Message
}

// age makes every call that got no answer count as over.
func (p *proposer) age() {
	var record git.Proposal
	require.NoError(p, p.record.Load(p.Context(), &record))
	record.OpenLandsBy, record.PushLandsBy = time.Now(), time.Now()
	require.NoError(p, p.record.Save(p.Context(), record))
}

func (s *scene) states() (states []string) {
	for _, pull := range s.pulls(s.name) {
		states = append(states, pull.State)
	}
	return states
}

func (s *scene) merge(number int64) {
	s.setPull(s.name, number, forge.Merged)
	require.Equal(s, forge.Merged, s.states()[number-1])
}

// opening and pushing are parts of the paths that open a request, and that create a branch.
func (s *scene) opening() string {
	return map[string]string{onGitea: "/pulls", onGitHub: "/pulls", onGitLab: "/merge_requests"}[s.host]
}

func (s *scene) pushing() string {
	return map[string]string{onGitea: "/contents", onGitHub: "/git/refs", onGitLab: "/commits"}[s.host]
}

func (s *scene) writesNothingToTheHost(action func()) {
	s.Helper()
	before := s.proxy.Writes()
	action()
	assert.Equal(s, before, s.proxy.Writes())
}

func TestRequestsAreUpdatedInPlaceAndMergeOneAfterAnother(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		all := s.proposers("a", "b")
		a, b := all[0], all[1]
		assert.Regexp(s, `^https?://\S+/1 waits`, a.waits())
		b.waits()
		s.push(s.name, "other", "x")
		s.protect(s.name)
		s.writesNothingToTheHost(func() { a.waits() })

		b.line, b.text = "b2\r\n", git.PullText{Title: "Add b2", Body: "Now"}
		b.waits()
		s.merge(2)
		a.waits()
		s.merge(1)
		s.changes(a.withdraw())
		s.changes(b.withdraw())

		assert.Equal(s, map[string]string{sharedFile: firstLine + "b2\r\na\r\n", "other": "x"}, s.files(s.name))
		pulls := s.pulls(s.name)
		require.Len(s, pulls, 2)
		assert.Equal(s, []string{"pawl/b", "Add b2"}, []string{pulls[1].Branch, pulls[1].Title})
		assert.Regexp(s, `^Now\n\n<!-- pawl \w+ -->$`, pulls[1].Body)
		assert.Empty(s, s.branches(s.name))
	})
}

func TestALostReplyOpensNoRequestTwice(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := s.proposers("a")[0]
		for _, call := range []string{s.pushing(), s.opening()} {
			s.proxy.Once(http.MethodPost, call, faults.LoseReply)
			s.retries("GitHostUnavailable", errorOf(a.propose()))
		}
		s.setPull(s.name, 1, forge.Closed)
		s.writesNothingToTheHost(func() { s.stalls("Rejected", errorOf(a.propose())) })
		assert.Equal(s, []string{forge.Closed}, s.states())
	})
}

func TestAnOpeningThatMayStillLandIsWaitedFor(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := s.proposers("a")[0]
		s.proxy.Once(http.MethodPost, s.opening(), faults.Answer(http.StatusGatewayTimeout, ""))
		s.retries("GitHostUnavailable", errorOf(a.propose()))
		s.writesNothingToTheHost(func() {
			for _, call := range []func() (step.Result, error){a.propose, a.withdraw} {
				result, err := call()
				require.NoError(s, err)
				assert.Equal(s, "WaitingForCall", result.Waiting.Reason)
			}
		})
		a.age()
		a.waits()
		assert.Equal(s, []string{forge.Open}, s.states())
	})
}

func TestAClosedRequestStaysRejectedUntilAReplayOrANewContent(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := s.proposers("a")[0]
		a.waits()
		s.setPull(s.name, 1, forge.Closed)
		a.replay = "before anyone was told"
		s.push(s.name, sharedFile, firstLine+"theirs\r\n")
		for range 2 {
			assert.Contains(s, s.stalls("Rejected", errorOf(a.propose())), "/1 was closed without a merge")
		}
		s.setPull(s.name, 1, forge.Open)
		assert.Contains(s, a.waits(), "/1 waits")

		s.setPull(s.name, 1, forge.Closed)
		s.stalls("Rejected", errorOf(a.propose()))
		a.replay = "again"
		assert.Contains(s, a.waits(), "/2 waits")
		s.setPull(s.name, 2, forge.Closed)
		a.line = "new\r\n"
		a.waits()
		s.changes(a.withdraw())
		assert.Equal(s, []string{forge.Closed, forge.Closed, forge.Closed}, s.states())
		assert.Empty(s, s.branches(s.name))
	})
}

func TestOtherPeoplesCommitsAndRequestsAreLeftAlone(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		all := s.proposers("a", "b", "c")
		a, b, c := all[0], all[1], all[2]
		a.waits()
		s.pushTo(s.name, a.branch, "theirs", "x")
		a.line = "new\r\n"
		s.writesNothingToTheHost(func() { assert.Contains(s, a.waits(), "Someone else has pushed") })
		result, err := a.withdraw()
		require.NoError(s, err)
		assert.Equal(s, "BranchLeft", result.Warnings[0].Reason)
		s.writesNothingToTheHost(
			func() { assert.Contains(s, s.stalls("Conflict", errorOf(a.propose())), "not Pawl's") },
		)

		s.proxy.Once(http.MethodPost, s.opening(), func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
			s.openPull(s.name, b.branch)
			forward(w)
		})
		assert.Contains(s, s.stalls("Conflict", errorOf(b.propose())), "someone else has opened")
		b.line = "new\r\n"
		s.writesNothingToTheHost(func() {
			s.stalls("Conflict", errorOf(b.propose()))
			s.changes(b.withdraw())
		})

		// What was merged can go, but not what came after the merge.
		c.waits()
		s.merge(3)
		s.pushTo(s.name, c.branch, "later", "x")
		s.changes(c.withdraw())
		assert.Equal(s, []string{forge.Closed, forge.Open, forge.Merged}, s.states())
		assert.ElementsMatch(s, []string{a.branch, b.branch, c.branch}, s.branches(s.name))
	})
}

func TestABranchGoesOnceOtherPeoplesCommitsAreMerged(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := s.proposers("a")[0]
		a.waits()
		s.pushTo(s.name, a.branch, "theirs", "x")
		s.merge(1)
		s.changes(a.withdraw())
		assert.Empty(s, s.branches(s.name))
	})
}

func TestARequestNeverTakesBackACommitSinceTheRead(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := s.proposers("a")[0]
		a.between = func() { s.push(s.name, sharedFile, firstLine+"theirs\r\n") }
		// GitHub builds on the commit that was read, and the other hosts refuse.
		if _, err := a.propose(); s.host != onGitHub {
			s.retries("ConcurrentChange", err)
		}
		a.waits()
		s.merge(1)
		assert.Equal(s, firstLine+"theirs\r\na\r\n", s.files(s.name)[sharedFile])
	})
}

func TestAnInterruptedRebuildOnGiteaLeavesNoBranchAndOverwritesNobody(t *testing.T) {
	on(t, []string{onGitea}, func(s *scene) {
		a := s.proposers("a")[0]
		a.waits()
		a.line = "second\r\n"
		for _, fault := range []faults.Fault{faults.Answer(http.StatusBadGateway, ""), faults.LoseReply} {
			s.proxy.Once(http.MethodPost, "/git-receive-pack", fault)
			s.retries("GitHostUnavailable", errorOf(a.propose()))
		}
		s.writesNothingToTheHost(func() { a.waits() })
		assert.Equal(s, []string{a.branch}, s.branches(s.name))

		a.line = "third\r\n"
		s.proxy.Once(
			http.MethodPost,
			"/git-receive-pack",
			func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				s.pushTo(s.name, a.branch, "theirs", "x")
				forward(w)
			},
		)
		s.retries("ConcurrentChange", errorOf(a.propose()))
		s.merge(1)
		assert.Equal(s, map[string]string{sharedFile: firstLine + "second\r\n", "theirs": "x"}, s.files(s.name))
	})
}

func TestAMergeThatBeatsTheCloseIsNoticed(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := s.proposers("a")[0]
		a.waits()
		a.between = func() { s.merge(1) }
		s.retries("ConcurrentChange", errorOf(a.withdraw()))
	})
}

func TestAMergeThatTheDefaultBranchDoesNotShowYetIsNotProposedAgain(t *testing.T) {
	on(t, []string{onGitHub, onGitLab}, func(s *scene) {
		a := s.proposers("a")[0]
		a.waits()
		s.edit(func(r *forge.Repo) { r.Pull(1).State = forge.Merged })
		s.writesNothingToTheHost(func() {
			result, err := a.propose()
			require.NoError(s, err)
			assert.Contains(s, result.Waiting.Message, "does not show that yet")
		})
	})
}

func TestAnEmptyRepoCannotTakeARequest(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a := &proposer{scene: s.created(), branch: "pawl/a", line: "a"}
		s.writesNothingToTheHost(func() { s.retries("RepoEmpty", errorOf(a.propose())) })
	})
}

func TestABodyGivesGitLabNoCommands(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		a := s.proposers("a")[0]
		for _, body := range []string{"/merge", "For c-prod\n/merge"} {
			a.text.Body = body
			a.waits()
			assert.Equal(s, []string{forge.Open}, s.states())
		}
	})
}

func TestWaitingUsesNoneOfGitHubsQuota(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		a := s.proposers("a")[0]
		a.waits()
		a.waits()
		spent := s.github.Spent()
		a.waits()
		assert.Equal(s, spent, s.github.Spent())
	})
}
