package gitlab

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"pawl.dev/pawl/test/fakes/forge"
)

func deleteBranch(c *forge.Call, repo *forge.Repo) {
	if repo.DeleteBranch(c.Request.PathValue("branch")) {
		c.Reply(http.StatusNoContent, nil)
	} else {
		c.Refuse(http.StatusNotFound, "404 Branch Not Found")
	}
}

func showMergeRequest(repo *forge.Repo, number int64) forge.Object {
	pull := repo.Pull(number)
	return forge.Object{
		"id":                repo.ID*1000 + number,
		"iid":               number,
		"title":             pull.Title,
		"description":       pull.Body,
		"state":             strings.Replace(pull.State, forge.Open, "opened", 1),
		"source_project_id": repo.ID,
		"source_branch":     pull.Branch,
		"target_branch":     repo.DefaultBranch,
		"sha":               pull.Head,
		"web_url":           fmt.Sprintf("https://gitlab.invalid/%s/-/merge_requests/%d", repo.FullName(), number),
	}
}

// listMergeRequests lists every state, as GitLab does by default.
func listMergeRequests(c *forge.Call, repo *forge.Repo) {
	branch := c.Request.URL.Query().Get("source_branch")
	numbers := repo.PullNumbers(func(pull forge.Pull) bool { return branch == "" || pull.Branch == branch })
	show := func(number int64) forge.Object { return showMergeRequest(repo, number) }
	c.Reply(http.StatusOK, forge.Page(c, paging, numbers, show))
}

func getMergeRequest(c *forge.Call, repo *forge.Repo) {
	if repo.Pull(c.Number("number")) == nil {
		c.Refuse(http.StatusNotFound, "404 Not found")
		return
	}
	c.Reply(http.StatusOK, showMergeRequest(repo, c.Number("number")))
}

func createMergeRequest(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Source             string `json:"source_branch"`
		Target             string `json:"target_branch"`
		Title, Description string
	}
	switch {
	case !c.Decode(&body):
	case repo.Archived:
		c.Refuse(http.StatusForbidden, "403 Forbidden")
	case body.Title == "" || body.Source == "" || body.Target != repo.DefaultBranch:
		c.Reply(http.StatusBadRequest, forge.Object{"error": "title, source_branch or target_branch is missing"})
	case repo.OpenPull(body.Source) != nil:
		c.Refuse(http.StatusConflict, []string{"Another open merge request already exists for this source branch: !1"})
	default:
		number := repo.AddPull(body.Source, body.Title, body.Description)
		doQuickActions(repo, number)
		c.Reply(http.StatusCreated, showMergeRequest(repo, number))
	}
}

func editMergeRequest(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Title, Description string
		Event              string `json:"state_event"`
	}
	if pull := repo.Pull(c.Number("number")); pull != nil {
		if !c.Decode(&body) {
			return
		}
		pull.Title, pull.Body = cmp.Or(body.Title, pull.Title), cmp.Or(body.Description, pull.Body)
		if body.Event == "close" && pull.State == forge.Open {
			pull.State = forge.Closed
		}
		doQuickActions(repo, c.Number("number"))
	}
	getMergeRequest(c, repo)
}

// doQuickActions knows one of the commands that GitLab takes from a description.
func doQuickActions(repo *forge.Repo, number int64) {
	if slices.Contains(strings.Split(repo.Pull(number).Body, "\n"), "/merge") {
		repo.Merge(number)
	}
}
