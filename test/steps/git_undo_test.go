package steps

import (
	"fmt"
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/test/faults"
)

const retainedEntry = "entry, onDelete: Retain"

func (a *sharing) states() (states []gitea.StateType) {
	for _, pull := range a.repo.Pulls() {
		states = append(states, pull.State)
	}
	return states
}

// mergeFirst gets the entry into the default branch, through the first request.
func (a *sharing) mergeFirst() {
	a.Helper()
	a.awaitRequest(1)
	a.merge(1)
	a.awaitReady(a.run)
}

// bringBack creates the object again, and its run.
func (a *sharing) bringBack(text string) {
	a.subject.ResourceVersion, a.subject.UID, a.subject.Data["text"] = "", "", text
	a.Create(a.subject)
	a.startRun()
}

func TestRetainKeepsWhatIsMergedAndClosesWhatIsNot(t *testing.T) {
	merged := fmt.Sprintf(withOwnText, "one")
	for name, c := range map[string]struct {
		story    func(*sharing)
		file     string
		requests int
	}{
		"a new entry": {func(a *sharing) { a.awaitRequest(1) }, fleetFile, 1},
		"a change": {func(a *sharing) {
			a.mergeFirst()
			a.edit("text", "two")
			a.awaitRequest(2)
		}, merged, 2},
		"a merge that the run has not seen": {func(a *sharing) {
			a.awaitRequest(1)
			a.merge(1)
		}, merged, 1},
		"a file that is broken meanwhile": {func(a *sharing) {
			a.awaitRequest(1)
			a.repo.Push("", "fleet.yaml", "m: 1\nm: 2\n")
		}, "m: 1\nm: 2\n", 1},
	} {
		t.Run(name, func(t *testing.T) {
			a := newSharing(parallel(t))
			a.automate(a.step(retainedEntry, ownEntry+withReview))
			c.story(a)
			a.undo()
			assert.Equal(t, c.file, a.file())
			assert.Len(t, a.states(), c.requests)
			require.NotContains(t, a.states(), gitea.StateOpen)
			require.Empty(t, a.repo.Branches())
			if c.file == merged || c.file == fleetFile {
				t.Log("the next run takes the entry back, and proposes anew")
				a.bringBack("three")
				a.awaitRequest(c.requests + 1)
			}
		})
	}
}

// Gitea closes the requests of a deleted branch with a delay, so it could close the next request too.
func TestRequestAfterAMergeHasABranchOfAnotherName(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step("entry", ownEntry+withReview))
	a.awaitRequest(1)
	first := a.repo.Branches()[0]
	a.mergeFirst()
	a.edit("text", "two")
	a.awaitRequest(2)
	assert.Equal(t, []string{first + "-2"}, a.repo.Branches())
}

func TestRetainCallsNoHostWithoutARequest(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step(retainedEntry, ownEntry+withReview))
	a.mergeFirst()
	a.Delete(secret(a.credentials))
	a.undo()
	assert.Equal(t, fmt.Sprintf(withOwnText, "one"), a.file())
}

func TestSkippedStepClosesTheRequestsOfItsRetainedItems(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step(retainedEntry+`, when: "object.data.text == 'one'", forEach: "['a', 'b']"`,
		`entry: {at: [m, "${item}"], value: 1}`+withReview))
	a.awaitRequest(1)
	a.edit("text", "two")
	a.awaitReady(a.run)
	assert.Equal(t, []gitea.StateType{gitea.StateClosed, gitea.StateClosed}, a.states())
	a.requireSilence()
}

func TestAbandonedUndoClosesItsRemoval(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step("entry", ownEntry+withReview))
	a.mergeFirst()
	a.Delete(a.subject)
	a.Delete(a.run)
	a.awaitRequest(2)
	a.Set(a.run, "onDelete: Retain")
	a.deleteAndWait(a.run)
	assert.NotContains(t, a.states(), gitea.StateOpen)
	assert.Equal(t, fmt.Sprintf(withOwnText, "one"), a.file())
}

func TestOnlyAnAbandonedUndoLeavesARequestOnAHostThatIsDown(t *testing.T) {
	a := newSharing(parallel(t))
	a.automate(a.step(retainedEntry, ownEntry+withReview))
	a.awaitRequest(1)
	a.proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusServiceUnavailable, ""))
	a.Delete(a.subject)
	a.Delete(a.run)
	a.awaitMessage(a.run, "GitHostUnavailable", "To leave it behind")
	a.Set(a.run, "onDelete: Retain")
	a.deleteAndWait(a.run)
	assert.Equal(t, []gitea.StateType{gitea.StateOpen}, a.states())
	assert.Contains(t, a.AwaitEvent(a.run, "RequestLeft").Message, "/pulls/1")
}

func TestStepsBeforeAnEntryAreUndoneOnlyAfterItsRemovalIsMerged(t *testing.T) {
	for name, start := range map[string]func(*sharing){
		"the run is deleted": func(a *sharing) {
			a.Delete(a.subject)
			a.Delete(a.run)
		},
		"the steps are removed": func(a *sharing) { a.automate(`{name: idle, when: "false", approval: {}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			editor := newEditor(t)
			a := share(editor, editor.SharedRepo(editor.Tenant, "fleet.yaml", fleetFile))
			note := func(name, after string) string {
				return fmt.Sprintf(
					`{name: %s, after: [%s], apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}}}`,
					name,
					after,
				)
			}
			left := func() (names []string) {
				for _, name := range []string{"first", "second", "later", "aside"} {
					if a.Exists(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: name}}) {
						names = append(names, name)
					}
				}
				return names
			}
			a.automate(note("aside", ""), note("first", ""), note("second", "first"),
				a.step("entry, after: [second]", ownEntry+withReview), note("later", "entry"))
			a.mergeFirst()
			require.Len(t, left(), 4)

			start(a)
			a.awaitRequest(2)
			a.awaitRequest(2)
			assert.Equal(t, []string{"first", "second"}, left(), "while the removal waits")
			a.repo.SetState(2, gitea.StateClosed)
			a.await(a.run, "Rejected")
			assert.Equal(t, []string{"first", "second"}, left(), "after its rejection")

			a.repo.SetState(2, gitea.StateOpen)
			a.merge(2)
			if a.run.DeletionTimestamp != nil {
				a.deleteAndWait(a.run)
			} else {
				a.awaitReady(a.run)
			}
			assert.Empty(t, left())
			assert.Equal(t, fleetFile, a.file())
		})
	}
}
