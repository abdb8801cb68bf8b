package forge

import (
	"maps"
	"slices"
)

// Branch is a branch's last commit. Base has the files of the default branch's commit that it began from.
type Branch struct {
	SHA, Message string
	Base, Files  map[string]string
}

// The states of a Pull.
const (
	Open   = "open"
	Closed = "closed"
	Merged = "merged"
)

// Pull is a pull or merge request into the default branch. Head follows its branch while it is open.
type Pull struct{ Branch, Head, Title, Body, State string }

// Head returns the id of the default branch's last commit.
func (r *Repo) Head() string { return SHA(r.ID, r.Commits, r.Files) }

// Branch returns any branch, the default one too.
func (r *Repo) Branch(name string) (Branch, bool) {
	if name == r.DefaultBranch {
		return Branch{SHA: r.Head(), Files: r.Files}, len(r.Commits) > 0
	}
	branch, exists := r.Branches[name]
	return branch, exists
}

// SetBranch moves a branch. As on GitHub, a request that is left without commits is closed.
func (r *Repo) SetBranch(name string, branch Branch) {
	r.Branches[name] = branch
	if pull := r.OpenPull(name); pull != nil && branch.SHA == r.Head() {
		pull.State = Closed
	} else if pull != nil {
		pull.Head = branch.SHA
	}
}

// DeleteBranch closes the branch's request, and reports whether there was such a branch.
func (r *Repo) DeleteBranch(name string) bool {
	_, exists := r.Branches[name]
	delete(r.Branches, name)
	if pull := r.OpenPull(name); pull != nil {
		pull.State = Closed
	}
	return exists
}

// OpenPull returns the branch's open request, or nil.
func (r *Repo) OpenPull(branch string) *Pull {
	if i := slices.IndexFunc(r.Pulls, func(p Pull) bool { return p.Branch == branch && p.State == Open }); i >= 0 {
		return &r.Pulls[i]
	}
	return nil
}

// AddPull opens a request, and returns its number.
func (r *Repo) AddPull(branch, title, body string) int64 {
	r.Pulls = append(r.Pulls, Pull{branch, r.Branches[branch].SHA, title, body, Open})
	return int64(len(r.Pulls))
}

// Pull returns the request with that number, or nil.
func (r *Repo) Pull(number int64) *Pull {
	if number < 1 || number > int64(len(r.Pulls)) {
		return nil
	}
	return &r.Pulls[number-1]
}

// PullNumbers returns the numbers of the requests that match, newest first.
func (r *Repo) PullNumbers(matches func(Pull) bool) (numbers []int64) {
	for i, pull := range slices.Backward(r.Pulls) {
		if matches(pull) {
			numbers = append(numbers, int64(i+1))
		}
	}
	return numbers
}

// Merge reports whether the request could be merged. Unlike in git, any two changes to one file conflict.
func (r *Repo) Merge(number int64) bool {
	pull := r.Pull(number)
	branch, merged := r.Branches[pull.Branch], maps.Clone(r.Files)
	differ := func(a, b map[string]string, name string) bool {
		inA, hasA := a[name]
		inB, hasB := b[name]
		return inA != inB || hasA != hasB
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(branch.Base)), maps.Keys(branch.Files)) {
		switch content, stays := branch.Files[name]; {
		case !differ(branch.Base, branch.Files, name):
		case differ(branch.Base, r.Files, name):
			return false
		case stays:
			merged[name] = content
		default:
			delete(merged, name)
		}
	}
	if pull.State != Open {
		return false
	}
	r.Files, r.Commits, pull.State = merged, append(r.Commits, Commit{Author: Author, Message: pull.Title}), Merged
	return true
}
