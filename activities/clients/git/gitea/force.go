package gitea

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

// The API of Gitea 1.25 cannot move a branch to a commit that does not follow from it. So the commit is made on a
// spare branch, and one push in git's own protocol then moves the branch and deletes the spare. It sends no objects.

const (
	spareSuffix = "-next"
	// A pack without objects is this header and its checksum.
	packHeader = "PACK\x00\x00\x00\x02\x00\x00\x00\x00"
)

var errCannotForce = errors.New("this Gitea's API ignores force_push")

func (h *host) forceThroughSpare(
	ctx context.Context, repo *git.Repo, branch, old string, commit git.Commit,
) (string, error) {
	if err := h.deleteSpare(ctx, repo, branch); err != nil {
		return "", err
	}
	sha, err := h.Push(ctx, repo, branch+spareSuffix, "", commit)
	if err != nil {
		return "", err
	}
	var report []byte
	_, err = h.api.In(repo).Write(ctx, "force-push a branch", func(ctx context.Context, _ *sdk.Client) (err error) {
		report, err = h.receivePack(ctx, repo, moveAndDelete(branch, old, sha))
		return err
	})
	switch ref := "refs/heads/" + branch; {
	case err != nil:
		return "", step.WithWayOut(err, "This Gitea's API cannot update a pull request, so Pawl needs git over HTTP")
	case strings.Contains(string(report), "ok "+ref+"\n"):
		return sha, nil
	case strings.Contains(string(report), "ng "+ref+" pre-receive hook declined"):
		return "", step.Refusal(
			git.ReasonProtected,
			"a branch protection or a hook on %s refuses Pawl's force push to "+
				"the branch %s of repo %s: allow it, and replay",
			product,
			branch,
			repo.Location,
		)
	}
	return "", git.CommitRaced(repo)
}

// deleteSpare removes a spare branch that an interrupted push has left.
func (h *host) deleteSpare(ctx context.Context, repo *git.Repo, branch string) error {
	spare, err := h.Branch(ctx, repo, branch+spareSuffix)
	if spare == nil || !spare.IsMarked() {
		return err
	}
	return h.deleteBranch(ctx, repo, branch+spareSuffix)
}

// moveAndDelete returns the body of the push. Git moves the branch only if it is still at old.
func moveAndDelete(branch, old, sha string) string {
	format, checksum := "sha1", sha1.New()
	if len(sha) == 2*sha256.Size {
		format, checksum = "sha256", sha256.New()
	}
	checksum.Write([]byte(packHeader))
	line := func(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }
	return line(old+" "+sha+" refs/heads/"+branch+"\x00report-status object-format="+format) +
		line(sha+" "+strings.Repeat("0", len(sha))+" refs/heads/"+branch+spareSuffix) +
		"0000" + packHeader + string(checksum.Sum(nil))
}

func (h *host) receivePack(ctx context.Context, repo *git.Repo, body string) ([]byte, error) {
	url := h.api.Credentials.Endpoint + "/" + repo.String() + ".git/git-receive-pack"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "token "+h.api.Credentials.Token)
	request.Header.Set("Content-Type", "application/x-git-receive-pack-request")
	response, err := h.api.Credentials.HTTPClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}
