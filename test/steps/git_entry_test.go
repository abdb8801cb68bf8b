package steps

import (
	"fmt"
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
)

const (
	fleetFile   = "# Fleet\nm:\n  theirs: {password: hunter2} # by hand\n"
	ownEntry    = `entry: {at: [m, "${object.metadata.name}"], value: {text: "${object.data.text}"}}`
	withReview  = `, pullRequest: {}`
	withOwnText = "# Fleet\nm:\n  subject:\n    text: %s\n  theirs: {password: hunter2} # by hand\n"
)

// sharing is an Automation that writes to the file fleet.yaml of a repo, through its proxy.
type sharing struct {
	*automated
	repo        fixture.SharedRepo
	credentials string
}

func newSharing(s *scene) *sharing {
	return sharingWith(s, s.SharedRepo(s.Tenant, "fleet.yaml", fleetFile))
}

func sharingWith(s *scene, repo fixture.SharedRepo) *sharing {
	return share(newAutomated(s), repo)
}

func share(base *automated, repo fixture.SharedRepo) *sharing {
	a := &sharing{automated: base, repo: repo}
	a.proxy = faults.NewProxy(a.scene, env.GiteaURL())
	a.credentials = a.Credentials("git", map[string]string{"endpoint": a.proxy.URL})
	return a
}

// step returns a gitFile step. Its head has the name, and other fields of the step.
func (a *sharing) step(head, fields string) string {
	return fmt.Sprintf(`{name: %s, retry: {attempts: 1},
  gitFile: {apiSecretRef: {name: %s}, repo: catalogs/%s, path: fleet.yaml, %s}}`, head, a.credentials, a.repo.Name, fields)
}

func (a *sharing) file() string { return a.repo.File("fleet.yaml") }

func (a *sharing) merge(number int64) {
	a.eventually(func(t *assert.CollectT) { require.True(t, a.repo.TryMerge(number)) })
}

func (a *sharing) awaitRequest(number int) {
	a.Helper()
	a.awaitMessage(a.run, step.ReasonAwaitsMerge, fmt.Sprintf("/catalogs/%s/pulls/%d ", a.repo.Name, number))
}

func (a *sharing) undo() {
	a.Delete(a.subject)
	a.deleteAndWait(a.run)
}

func TestEntryFollowsItsObjectAndLosesNobodysCommit(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step("entry", ownEntry))
	a.awaitReady(a.run)
	assert.Equal(t, fmt.Sprintf(withOwnText, "one"), a.file())
	a.requireSilence()

	a.proxy.Once(http.MethodPost, "/contents", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		a.repo.Push("", "fleet.yaml", a.file()+"raced: true\n")
		forward(w)
	})
	a.edit("text", "two")
	a.await(a.run, "ConcurrentChange")
	a.awaitReady(a.run)
	assert.Equal(t, fmt.Sprintf(withOwnText, "two")+"raced: true\n", a.file())
	a.undo()
	assert.Equal(t, fleetFile+"raced: true\n", a.file())
}

func TestRunsConflictOnlyOnTheSameOrANestedEntry(t *testing.T) {
	a := newSharing(parallel(t))
	first, second := a.step(
		"first",
		`entry: {at: [p, a], value: 1}`,
	), a.step(
		"second",
		`entry: {at: [p, b], value: {}}`,
	)
	a.automate(first, second)
	a.awaitReady(a.run)
	b := sharingWith(alone(t), a.repo)
	refuses := func(fields ...string) {
		for _, field := range fields {
			b.automate(b.step("it, creationPolicy: Adopt", field))
			b.awaitMessage(b.run, "Conflict", "belongs to automationrun/"+a.run.Name)
		}
	}
	refuses(
		`entry: {at: [p, a], value: 2}`,
		`entry: {at: [p, b, c], value: 2}`,
		`entry: {at: [p], value: 2}`,
		`content: ""`,
	)
	// Whichever entry goes, the other still guards their parent.
	for _, steps := range [][]string{{second}, {first, second}, {first}} {
		a.automate(steps...)
		a.awaitReady(a.run)
		refuses(`entry: {at: [p], value: 2}`)
	}
	a.automate(first, a.step("parent, creationPolicy: Adopt", `entry: {at: [p], value: 2}`))
	a.awaitMessage(a.run, "Conflict", "overlaps entry p.a")

	b.automate(b.step("it", `entry: {at: [m, theirs], value: 2}`))
	b.awaitMessage(
		b.run,
		"Conflict",
		"entry m.theirs of file fleet.yaml in repo catalogs/"+a.Tenant+" exists and is not ours",
	)
	b.automate(b.step("it, creationPolicy: Adopt", `entry: {at: [m, theirs], value: 2}`))
	b.awaitReady(b.run)
	b.undo()
	assert.Equal(t, "# Fleet\nm:\n  theirs: 2 # by hand\np:\n  a: 1\n", a.file())
}

func TestEntryNamesWhatKeepsItFromBeingWritten(t *testing.T) {
	a := newSharing(parallel(t))
	a.repo.Push("", "fleet.yaml", "m: 1\nm: 2\n")
	a.automate(a.step("entry", ownEntry))
	a.awaitMessage(a.run, "FileNotEditable", "line 2: a key comes twice")
	a.repo.Push("", "fleet.yaml", fleetFile)
	a.repo.Protect()
	a.awaitMessage(a.run, "BranchProtected", "add `pullRequest: {}`")
	a.automate(a.step("entry", `entry: {at: [m, "${''}"], value: 1}`))
	a.awaitMessage(a.run, automations.ReasonExpression, "each key must be a text")
	a.automate(a.step("entry", `entry: {at: [m, k], value: "${object.data.?missing}"}`))
	a.awaitMessage(a.run, automations.ReasonExpression, "it gives null")

	for _, fields := range []string{ownEntry + `, content: ""`, `pullRequest: {}`} {
		a.DecodeSpec(a.automation, `{for: {apiVersion: v1, kind: ConfigMap}, steps: [`+a.step("both", fields)+`]}`)
		assert.ErrorContains(t, env.kube.Update(a.Ctx, a.automation), "set exactly one of content and entry")
		a.automation.Spec.Steps = nil
	}
}

func TestWholeFileGoesThroughAPullRequestWhoseURLIsAnOutput(t *testing.T) {
	a := newSharing(parallel(t))
	a.repo.Protect()
	a.automate(a.step("file, creationPolicy: Adopt, onDelete: Delete",
		`content: "${object.data.text}", pullRequest: {title: "Say ${object.data.text}", body: Please}`),
		`{name: note, vaultSecret: {path: TENANT/note, data: {url: "${steps.file.url}"}}}`)
	a.awaitRequest(1)
	assert.Equal(t, automations.Parked, automations.StateOf(a.run))
	assert.True(t, a.run.Status.WaitingUntil.Time.Equal(step.Never), "the run would count as stuck")
	a.edit("text", "two")
	a.awaitRequest(1)
	a.merge(1)
	a.awaitReady(a.run)
	a.requireSilence()
	pull := a.repo.Pulls()[0]
	assert.Equal(
		t,
		[]any{"two", "Say two", pull.HTMLURL},
		[]any{a.file(), pull.Title, a.Stored(a.Tenant + "/note").Data["url"]},
	)

	a.Delete(a.subject)
	a.Delete(a.run)
	a.awaitRequest(2)
	a.repo.SetState(2, gitea.StateClosed)
	a.awaitMessage(a.run, "Rejected", "To leave it behind")
	a.repo.SetState(2, gitea.StateOpen)
	a.merge(2)
	a.deleteAndWait(a.run)
	assert.Equal(t, "(missing)", a.file())
	assert.Empty(t, a.repo.Branches())
}

func TestUndoClosesTheRequestAlsoAfterTheStateWasLost(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step("entry", ownEntry+withReview))
	a.awaitRequest(1)
	a.Delete(secret(automations.StateRef(namespace, a.run.Name).Name))
	a.awaitRequest(1)
	a.undo()
	pulls := a.repo.Pulls()
	require.Len(t, pulls, 1)
	assert.Equal(t, []any{"Add m.subject to fleet.yaml", gitea.StateClosed}, []any{pulls[0].Title, pulls[0].State})
	assert.Empty(t, a.repo.Branches())
	assert.Equal(t, fleetFile, a.file())
}

func TestEntryThatSomeoneAddsWhileItsRequestWaitsStaysTheirs(t *testing.T) {
	theirs := fleetFile + "  subject: theirs\n"
	for name, end := range map[string]func(*sharing){
		"step": func(a *sharing) { a.awaitMessage(a.run, "Conflict", "exists and is not ours") },
		"undo": (*sharing).undo,
	} {
		t.Run(name, func(t *testing.T) {
			a := newSharing(parallel(t))
			a.automate(a.step("entry", ownEntry+withReview))
			a.awaitRequest(1)
			a.repo.Push("", "fleet.yaml", theirs)
			end(a)
			pulls := a.repo.Pulls()
			require.Len(t, pulls, 1)
			assert.Equal(t, []any{gitea.StateClosed, theirs}, []any{pulls[0].State, a.file()})
		})
	}
}

func TestEachItemOfALoopHasItsOwnRequest(t *testing.T) {
	a := newSharing(parallel(t))
	a.edit("text", "a,b,c")
	a.automate(
		a.step(`entries, forEach: "object.data.text.split(',')"`, `entry: {at: [m, "${item}"], value: 1}`+withReview),
	)
	a.awaitMessage(a.run, step.ReasonAwaitsMerge, "1 of 3 items that wait")
	a.edit("text", "c,a,b")
	for number := range int64(3) {
		a.await(a.run, step.ReasonAwaitsMerge)
		a.merge(number + 1)
	}
	a.awaitReady(a.run)
	assert.Equal(t, "# Fleet\nm:\n  a: 1\n  b: 1\n  c: 1\n  theirs: {password: hunter2} # by hand\n", a.file())
	assert.Len(t, a.repo.Pulls(), 3)
}

func TestApprovalOfAnEntryWritesNothingAndShowsNoForeignLine(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(`{name: signoff, approval: {}}`,
		a.step("entry, after: [signoff]", ownEntry+withReview),
		a.step("adopted, after: [signoff], creationPolicy: Adopt", `entry: {at: [m, theirs], value: {b: 1}}`))
	a.await(a.run, automations.ReasonAwaitsApproval)
	diff := a.run.Status.Approvals["signoff"].Diff
	assert.Regexp(t, `(?s)entry m\.subject .*through a pull request.*\+ +text: one`, diff)
	assert.Contains(t, diff, "1 line that Pawl did not write")
	assert.NotRegexp(t, "password|hunter2|Fleet|by hand", diff)
	assert.Empty(t, a.proxy.Writes())
}

func TestRejectedOrDroppedItemHoldsUpNoOtherRequest(t *testing.T) {
	a := newSharing(parallel(t))
	a.edit("text", "a,b,c")
	a.automate(
		a.step(`entries, forEach: "object.data.text.split(',')"`, `entry: {at: [m, "${item}"], value: 1}`+withReview),
	)
	a.awaitMessage(a.run, step.ReasonAwaitsMerge, "1 of 3 items that wait")
	a.edit("text", "a,b")
	a.awaitMessage(a.run, step.ReasonAwaitsMerge, "1 of 2 items that wait")
	assert.Len(t, a.repo.Branches(), 2)

	a.repo.SetState(1, gitea.StateClosed)
	a.await(a.run, "Rejected")
	assert.NotEqual(t, status.StateStalled, status.StateOf(a.run, object.AutomationRun.RefTo(a.run)))
	a.merge(2)
	a.await(a.run, "Rejected")
	assert.Equal(t, status.StateStalled, status.StateOf(a.run, object.AutomationRun.RefTo(a.run)))

	object.RequestRun(a.run, "rotation")
	require.NoError(t, env.kube.Update(a.Ctx, a.run))
	a.await(a.run, "Rejected")
	assert.Len(t, a.repo.Pulls(), 3)
	object.RequestReplay(a.run, "retry")
	require.NoError(t, env.kube.Update(a.Ctx, a.run))
	a.awaitRequest(4)
}

func TestEntryThatIsWantedAgainClosesItsRemovalDespiteOnce(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step(`entry, once: object.metadata.name, when: "object.data.text == 'one'"`, ownEntry+withReview))
	a.awaitRequest(1)
	a.merge(1)
	a.awaitReady(a.run)
	a.edit("text", "two")
	a.awaitRequest(2)
	a.edit("text", "one")
	a.awaitReady(a.run)
	assert.Equal(t, gitea.StateClosed, a.repo.Pulls()[1].State)
	assert.Equal(t, fmt.Sprintf(withOwnText, "one"), a.file())
}

func TestWaitForAMergeHidesNoFailureFromTheRollout(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step("entry", ownEntry+withReview),
		`{name: bad, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.data.absent}"}}}`)
	a.awaitRequest(1)
	assert.Equal(t, automations.Failing, automations.StateOf(a.run))
}
