package automations

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Every host takes this much.
const maxTitle, maxBody = 240, 60_000

// review is what the entry for a file notes about pull requests.
type review struct {
	// Required is set if the step has pullRequest, which then holds for its undo too.
	Required bool `json:"required,omitempty"`
	// Pending is set from the proposal of a new file or entry until its merge. Whatever appears meanwhile is not ours.
	Pending bool `json:"pending,omitempty"`
	git.Proposal
}

// needsMerge reports whether an undo goes through a pull request.
func (j *job) needsMerge(made entry) bool {
	if made.Type != automations.GitFile || j.policyFor(made) != v1alpha1.UndoDelete {
		return false
	}
	now := j.stepOf(made)
	return made.Review.Required || now != nil && now.GitFile.PullRequest != nil
}

// proposeFile returns planned in a dry run.
func (t *task) proposeFile(ctx context.Context, f *keptFile, want content, planned step.Result) (step.Result, error) {
	var written [2]string
	for i, field := range []string{"gitFile.pullRequest.title", "gitFile.pullRequest.body"} {
		value, err := t.step.Fill(field, t.variables)
		if err != nil {
			return step.Result{}, err
		}
		written[i], _ = value.(string)
	}
	words := f.defaultText(want)
	words.Title = cmp.Or(text.Line(written[0], maxTitle), words.Title)
	words.Body = cmp.Or(strings.ToValidUTF8(written[1][:min(len(written[1]), maxBody)], ""), words.Body)
	f.made.Once = "" // An earlier value of `once` that comes back has this request to close.
	if err := f.Save(ctx); err != nil {
		return step.Result{}, err
	}
	return f.propose(ctx, want, words, planned)
}

// propose does not fail a dry run for a rejection, which would keep an approval from being asked for.
func (f *keptFile) propose(
	ctx context.Context, want content, words git.PullText, planned step.Result,
) (step.Result, error) {
	file, err := f.made.Git.edit(f.Found, want)
	if err != nil {
		return step.Result{}, err
	}
	if f.in.DryRun {
		change := &planned.Changes[0]
		change.Detail = strings.TrimPrefix(change.Detail+", through a pull request", ", ")
		planned.Waiting = waiting(step.ReasonAwaitsMerge, "someone has to merge its pull request").Waiting
		return planned, nil
	}
	offer := git.Offer{
		File:    file,
		Wanted:  f.digest(want.text),
		Removes: !want.exists,
		Text:    words,
		Replay:  object.RetryRequest(f.run),
	}
	if offer.Removes {
		offer.Wanted = "removal"
	}
	return f.Propose(ctx, offer)
}

// unfitForText matches what could mention someone, close an issue or make a link.
var unfitForText = regexp.MustCompile(`[^\pL\pN_./-]`)

func (f *keptFile) defaultText(want content) git.PullText {
	plain := func(name string) string { return unfitForText.ReplaceAllString(name, "_") }
	verb, preposition := "Update", " in "
	if !want.exists {
		verb, preposition = "Remove", " from "
	} else if !f.present.exists {
		verb, preposition = "Add", " to "
	}
	place, matched := f.made.Git, f.run.Spec.Object
	what := plain(place.File)
	if place.At != nil {
		what = plain(strings.Join(place.At, ".")) + preposition + what
	}
	return git.PullText{
		Title: text.Line(verb+" "+what, maxTitle),
		Body: fmt.Sprintf("Pawl's Automation `%s` proposes this for %s `%s`, and keeps the branch up to date. "+
			"To reject the change, close this request.", f.run.Spec.Automation, matched.Kind, plain(matched.Name)),
	}
}
