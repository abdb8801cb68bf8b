package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// Nothing signals a merge. A request is read often after a change, when more merges are likely, and then less.
	shortestPoll, longestPoll = 10 * time.Second, 2 * time.Minute
	// mergeLag is how long a host may show a request as merged, and the default branch as it was before.
	mergeLag = 30 * time.Second
	// searchMargin allows for a host whose clock is behind, in a search for requests by their time.
	searchMargin = 24 * time.Hour
)

// Proposal is the record of the branch and the pull request for one file or entry. Its JSON may only grow.
type Proposal struct {
	// Repo is the repo's outside id. What was noted for another repo gives no right in this one.
	Repo   string `json:"repo,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Head is the last commit that Pawl pushed. The branch is Pawl's only while it points there.
	Head string `json:"head,omitempty"`
	// Base is the file's blob that Head changes, and Built a digest of all that went into Head.
	Base  string `json:"base,omitempty"`
	Built string `json:"built,omitempty"`
	// Unanswered has the marks of the pushes that may have landed, and PushLandsBy is when the last is over.
	Unanswered  []string  `json:"unanswered,omitempty"`
	PushLandsBy time.Time `json:"pushLandsBy,omitzero"`
	// PushedAt is when the branch last changed.
	PushedAt time.Time `json:"pushedAt,omitzero"`
	// Spent is another commit at which the branch may be replaced: one that was merged, or that Pawl could not delete.
	Spent string `json:"spent,omitempty"`

	// Deleted counts the earlier branches that are gone.
	Deleted int `json:"deleted,omitempty"`
	// URL is that of the last request, even after its end.
	URL string `json:"url,omitempty"`
	Opened
}

// Opened is the part of a Proposal that ends with its request.
type Opened struct {
	// Mark is in the request's body, and is noted before the request is opened. OpenLandsBy is when that call is over.
	Mark        string    `json:"mark,omitempty"`
	OpenLandsBy time.Time `json:"openLandsBy,omitzero"`
	Number      int64     `json:"number,omitempty"`
	// Wanted and Removes are those of the request's Offer, and Text is a digest of its text.
	Wanted  string `json:"wanted,omitempty"`
	Removes bool   `json:"removes,omitempty"`
	Text    string `json:"text,omitempty"`
	// RejectedUnder is a digest of the latest replay request when the request was first found closed.
	RejectedUnder string `json:"rejectedUnder,omitempty"`
	// MergedAt is when the request was first found merged.
	MergedAt time.Time `json:"mergedAt,omitzero"`
}

// Offer is a change to propose.
type Offer struct {
	// File is the whole file, as it follows from the default branch's.
	File File
	// Wanted identifies the change, whatever else is in the file. A rejection holds while it stays the same.
	Wanted string
	// Removes is set for an undo. No request turns from a change into a removal, or back, since it may be approved.
	Removes bool
	Text    PullText
	// Replay is the owner's latest replay request.
	Replay string
}

// Proposer keeps one branch and its pull request. Call Observe first.
type Proposer struct {
	ManagedRepo
	// Path is that of the file, and Found is what the default branch has there.
	Path  string
	Found FoundFile
	// BranchName is the name for the first branch.
	BranchName string
	Record     *Proposal
	// Save stores Record. It must fail if another attempt has stored it meanwhile.
	Save func(context.Context) error

	pull *Pull
}

// Merged reports whether Observe has found the request merged.
func (p *Proposer) Merged() bool { return p.pull.Is(PullMerged) }

// Observe reads the request, if there is one. Unless the result waits, Found then includes any merge that it has seen.
func (p *Proposer) Observe(ctx context.Context) (_ step.Result, err error) {
	repo, r := p.Found.Repo, p.Record
	if r.Branch != "" && r.Repo != repo.outsideID() {
		*r = Proposal{}
	}
	if p.pull, err = p.findPull(ctx); err != nil || !p.Merged() {
		return step.Result{}, err
	}
	if p.Found, err = p.ReadFile(ctx, p.Path); err != nil || p.Found.Repo == nil {
		return step.Result{}, cmp.Or(err, moved(repo))
	}
	r.MergedAt = cmp.Or(r.MergedAt, time.Now().UTC())
	if shownBy := r.MergedAt.Add(mergeLag); p.blob() == r.Base && time.Now().Before(shownBy) && !p.Step.DryRun {
		result := step.AwaitLanding("", shownBy)
		result.Waiting.Message = r.URL + " is merged, but the default branch does not show that yet"
		return result, p.Save(ctx)
	}
	return step.Result{}, nil
}

func (p *Proposer) blob() string { return p.Found.tree.Entries[p.Path].SHA }

// findPull goes by the mark while the number is unknown, because the reply to the opening was lost.
func (p *Proposer) findPull(ctx context.Context) (*Pull, error) {
	repo, r := p.Found.Repo, p.Record
	if r.Number != 0 {
		return p.Host.Pull(ctx, repo, r.Number)
	} else if r.Mark == "" {
		return nil, nil
	}
	pulls, err := p.Host.Pulls(ctx, repo, r.Branch, r.OpenLandsBy.Add(-searchMargin))
	for _, pull := range pulls {
		if pull.Branch == r.Branch && strings.Contains(pull.Body, r.Mark) {
			r.Number, r.URL = pull.Number, pull.URL
			return pull, nil
		}
	}
	return nil, err
}

// Propose makes sure that one open request has the offer, on top of the file as it is now. It waits, or fails.
func (p *Proposer) Propose(ctx context.Context, offer Offer) (step.Result, error) {
	r := p.Record
	if err := p.checkRejection(ctx, offer); err != nil {
		return step.Result{}, err
	}
	return step.Sequence(
		func() (step.Result, error) {
			if p.pull.Is(PullOpen) && r.Removes == offer.Removes {
				return step.Result{}, nil
			}
			// The branch stays: Gitea closes the requests of a deleted branch with a delay, even a new one.
			return p.endPull(ctx)
		},
		func() (step.Result, error) {
			if p.pull == nil {
				return p.open(ctx, offer)
			}
			return p.update(ctx, offer)
		},
	)
}

// checkRejection does not count a replay from before the rejection was reported, which cannot have been an answer.
func (p *Proposer) checkRejection(ctx context.Context, offer Offer) error {
	r, replay := p.Record, text.Hash(offer.Replay)
	if !p.pull.Is(PullClosed) || r.Wanted != offer.Wanted || cmp.Or(r.RejectedUnder, replay) != replay {
		r.RejectedUnder = ""
		return nil
	}
	r.RejectedUnder = replay
	return cmp.Or[error](p.Save(ctx), step.Permanent("Rejected", "%s was closed without a merge. "+
		"`pawl replay %s` proposes it again, as does a new content", r.URL, p.Step.Target.Arguments()))
}

func (p *Proposer) open(ctx context.Context, offer Offer) (step.Result, error) {
	repo, r := p.Found.Repo, p.Record
	if err := p.requireCommits(ctx); err != nil {
		return step.Result{}, err
	}
	r.Repo, r.Branch = repo.outsideID(), cmp.Or(r.Branch, p.nextBranch())
	if taken, err := p.isTaken(ctx); taken || err != nil {
		return step.Result{}, cmp.Or(err, PullExists(repo, r.Branch))
	}
	if _, foreign, err := p.build(ctx, offer); err != nil {
		return step.Result{}, err
	} else if foreign {
		return step.Result{}, step.Permanent("Conflict", "the branch %s of repo %s has a commit that is not Pawl's: "+
			"delete the branch, and run `pawl replay %s`", r.Branch, repo.Location, p.Step.Target.Arguments())
	}
	r.Mark, r.OpenLandsBy = "<!-- pawl "+rand.Text()+" -->", step.LandsBy(WriteTimeout)
	r.Wanted, r.Removes, r.Text = offer.Wanted, offer.Removes, text.HashJSON(offer.Text)
	if err := p.Save(ctx); err != nil {
		return step.Result{}, err
	}
	pull, err := p.Host.OpenPull(ctx, repo, r.Branch, p.marked(offer.Text))
	if step.WasRefused(err) {
		r.Opened = Opened{}
		return step.Result{}, cmp.Or(p.Save(ctx), err)
	} else if err != nil {
		return step.Result{}, err
	}
	p.pull, r.Number, r.URL = pull, pull.Number, pull.URL
	return p.awaitMerge(step.Changed(step.Create, p.what(), "")), p.Save(ctx)
}

func (p *Proposer) requireCommits(ctx context.Context) error {
	repo := p.Found.Repo
	if len(p.Found.tree.Entries) > 0 {
		return nil
	}
	base, err := p.Host.Branch(ctx, repo, cmp.Or(repo.DefaultBranch, "main"))
	if base != nil || err != nil {
		return err
	}
	return step.Transient("RepoEmpty", "repo %s is empty, so a pull request has no branch to go into: "+
		"push a first commit", repo.Location)
}

func (p *Proposer) update(ctx context.Context, offer Offer) (result step.Result, _ error) {
	r := p.Record
	var pushed, foreign bool
	if r.Built != p.digest(offer) || r.Head != p.pull.Head || len(r.Unanswered) > 0 {
		var err error
		if pushed, foreign, err = p.build(ctx, offer); err != nil {
			return result, err
		}
	}
	if foreign {
		result = p.awaitMerge(result)
		result.Waiting.Message += ". Someone else has pushed to its branch, so Pawl no longer updates it. " +
			"To start afresh, close it, delete the branch and replay"
		return result, p.Save(ctx)
	}
	r.Wanted = offer.Wanted
	if pushed {
		result = step.Changed(step.Update, p.what(), "")
	}
	if digest := text.HashJSON(offer.Text); digest != r.Text {
		if err := p.Host.EditPull(ctx, p.Found.Repo, r.Number, p.marked(offer.Text)); err != nil {
			return result, err
		}
		result, r.Text = step.Changed(step.Update, p.what(), ""), digest
	}
	return p.awaitMerge(result), p.Save(ctx)
}

// Withdraw closes the request if it is open, and deletes the branch if it is Pawl's.
func (p *Proposer) Withdraw(ctx context.Context) (step.Result, error) {
	switch {
	case p.Record.Branch == "" || p.Step.DryRun && !p.pull.Is(PullOpen):
		return step.Result{}, nil
	case p.Step.DryRun:
		return step.Changed(step.Update, p.what(), "closed"), nil
	}
	wasMerged := p.Merged()
	return step.Sequence(
		func() (step.Result, error) { return p.endPull(ctx) },
		func() (step.Result, error) { return p.deleteBranch(ctx, wasMerged) },
	)
}

// endPull closes the request if it is open, and takes it off the record.
func (p *Proposer) endPull(ctx context.Context) (step.Result, error) {
	r := p.Record
	if r.Mark == "" {
		return step.Result{}, nil
	} else if r.Number == 0 && time.Now().Before(r.OpenLandsBy) {
		return step.AwaitLanding("a pull request in repo "+p.Found.Repo.String(), r.OpenLandsBy), nil
	}
	result, err := p.closePull(ctx)
	if err != nil {
		return result, err
	}
	if p.Merged() {
		r.Spent = p.pull.Head
	}
	p.pull, r.Opened, r.Built = nil, Opened{}, ""
	return result, p.Save(ctx)
}

func (p *Proposer) closePull(ctx context.Context) (step.Result, error) {
	repo, r := p.Found.Repo, p.Record
	if !p.pull.Is(PullOpen) {
		return step.Result{}, nil
	}
	r.Wanted = "" // So that no later pass takes this for a rejection.
	if err := p.Save(ctx); err != nil {
		return step.Result{}, err
	}
	closeErr := p.Host.ClosePull(ctx, repo, r.Number)
	now, err := p.Host.Pull(ctx, repo, r.Number)
	switch {
	case err != nil:
		return step.Result{}, err
	case now.Is(PullMerged):
		return step.Result{}, step.Raced("%s was merged while Pawl was closing it", r.URL)
	case now.Is(PullOpen):
		return step.Result{}, cmp.Or[error](closeErr, step.Raced("%s is still open after Pawl closed it", r.URL))
	}
	return step.Changed(step.Update, p.what(), "closed"), nil
}

func (p *Proposer) marked(t PullText) PullText {
	t.Body += "\n\n" + p.Record.Mark
	return t
}

func (p *Proposer) what() string { return "pull request " + p.Record.URL }

func (p *Proposer) awaitMerge(result step.Result) step.Result {
	result.Waiting = &step.Wait{
		Reason:  step.ReasonAwaitsMerge,
		Message: p.Record.URL + " waits for someone to merge it",
		For:     min(max(time.Since(p.Record.PushedAt)/4, shortestPoll), longestPoll),
		Until:   step.Never,
	}
	return result
}
