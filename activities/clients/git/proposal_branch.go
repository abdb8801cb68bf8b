package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// A commit's mark is this trailer, the digest of what went into the commit, a dash and a random text.
	markTrailer = "Pawl-Change: "
	// maxUnanswered bounds the pushes that are remembered because their reply was lost.
	maxUnanswered = 5
)

// IsMarked reports whether the branch's last commit has a mark of Pawl's.
func (b *Branch) IsMarked() bool { return strings.Contains(b.Message, "\n"+markTrailer) }

// nextBranch does not use the name of a deleted branch again. Gitea closes the requests of that name a little after
// the deletion, and a new request would then seem to be rejected.
func (p *Proposer) nextBranch() string {
	if p.Record.Deleted == 0 {
		return p.BranchName
	}
	return p.BranchName + "-" + strconv.Itoa(p.Record.Deleted+1)
}

// digest leaves out the other files, so that a commit to one of them dismisses no review.
func (p *Proposer) digest(offer Offer) string {
	return text.Hash(p.blob(), offer.Wanted, offer.Text.Title)
}

// build points the branch to one commit with the offer, unless it has that, or is someone else's.
func (p *Proposer) build(ctx context.Context, offer Offer) (pushed, foreign bool, _ error) {
	r, digest := p.Record, p.digest(offer)
	branch, err := p.readBranch(ctx)
	switch {
	case err != nil:
		return false, false, err
	case branch != nil && !r.owns(branch):
		return false, true, nil
	case branch != nil && r.Built == digest:
		return false, false, nil
	}
	mark, earlier := markTrailer+digest+"-"+rand.Text()[:8], r.Unanswered
	r.Unanswered = append(slices.Clone(earlier[max(0, len(earlier)+1-maxUnanswered):]), mark)
	r.Base, r.PushLandsBy = p.blob(), step.LandsBy(WriteTimeout)
	if err := p.Save(ctx); err != nil {
		return false, false, err
	}
	file := offer.File
	file.Replace = p.Found.Exists && !file.Delete
	commit := Commit{Base: p.Found.tree, Message: offer.Text.Title + "\n\n" + mark, Files: []File{file}}
	head, err := p.Host.Push(ctx, p.Found.Repo, r.Branch, cmp.Or(branch, &Branch{}).SHA, commit)
	if err == nil {
		r.Head, r.Built, r.PushedAt = head, digest, time.Now().UTC()
	} else if !step.WasRefused(err) {
		return false, false, err
	}
	r.Unanswered = earlier
	return err == nil, false, cmp.Or(p.Save(ctx), p.explainPush(ctx, err))
}

// explainPush tells a lost race from a bad request, which hosts refuse in the same way.
func (p *Proposer) explainPush(ctx context.Context, err error) error {
	if !step.HasReason(err, "GitHostRefused") {
		return err
	}
	now, lookErr := p.ReadFile(ctx, p.Path)
	if lookErr == nil && now.tree.Entries[p.Path].SHA != p.blob() {
		return CommitRaced(p.Found.Repo)
	}
	return cmp.Or(lookErr, err)
}

// readBranch also recognises a push whose reply was lost.
func (p *Proposer) readBranch(ctx context.Context) (*Branch, error) {
	r := p.Record
	branch, err := p.Host.Branch(ctx, p.Found.Repo, r.Branch)
	if branch == nil {
		return nil, err
	}
	i := slices.IndexFunc(r.Unanswered, func(mark string) bool { return strings.Contains(branch.Message, mark) })
	if i >= 0 {
		r.Built, _, _ = strings.Cut(strings.TrimPrefix(r.Unanswered[i], markTrailer), "-")
		r.Head, r.PushedAt = branch.SHA, time.Now().UTC()
		r.Unanswered = slices.Concat(r.Unanswered[:i], r.Unanswered[i+1:])
	} else if branch.SHA == r.Head && time.Now().After(r.PushLandsBy) {
		r.Unanswered = nil
	}
	return branch, nil
}

func (r *Proposal) owns(branch *Branch) bool { return branch.SHA == r.Head || branch.SHA == r.Spent }

// isTaken reports whether someone else has a request open for a branch that Pawl has pushed, and has no request for.
func (p *Proposer) isTaken(ctx context.Context) (bool, error) {
	r := p.Record
	if r.PushedAt.IsZero() {
		return false, nil
	}
	pulls, err := p.Host.Pulls(ctx, p.Found.Repo, r.Branch, r.PushedAt.Add(-searchMargin))
	return slices.ContainsFunc(
		pulls,
		func(pull *Pull) bool { return pull.Branch == r.Branch && pull.Is(PullOpen) },
	), err
}

// deleteBranch only warns if the branch has to stay, since the default branch is as it should be.
func (p *Proposer) deleteBranch(ctx context.Context, wasMerged bool) (result step.Result, _ error) {
	repo, r := p.Found.Repo, p.Record
	branch, err := p.readBranch(ctx)
	var taken bool
	if branch != nil && !wasMerged {
		taken, err = p.isTaken(ctx)
	}
	left := Proposal{URL: r.URL, Deleted: r.Deleted}
	switch {
	case err != nil:
		return result, err
	case len(r.Unanswered) > 0 && time.Now().Before(r.PushLandsBy):
		return step.AwaitLanding("the branch "+r.Branch, r.PushLandsBy), nil
	case branch == nil:
		left.Deleted++
	case !r.owns(branch) || taken:
		result.Warn("BranchLeft", "The branch %s of repo %s stays, since it has someone else's commit or request",
			r.Branch, repo.Location)
	default:
		if err := p.Host.DeleteBranch(ctx, repo, r.Branch); step.IsPermanent(err) {
			result.Warn("BranchLeft", "The branch %s stays: %v", r.Branch, err)
			left.Spent = branch.SHA
		} else if err != nil {
			return result, err
		} else {
			left.Deleted++
		}
	}
	*r = left
	return result, p.Save(ctx)
}
