package plan

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

func TestTextShowsWhatHasSomethingToSay(t *testing.T) {
	copied := step.Change{
		Action: step.Update,
		What:   "ConfigMap a/c",
		Before: "0\n1\n2\n3\n4\n5\n6\n7\n8\n9",
		After:  "zero\n1\n2\n3\n4\n5\n6\n7\n8\nnine\x1b[2J",
	}
	again := copied
	again.What = "ConfigMap b/c"
	p := Plan{Sections: []Section{
		{Object: object.Bundle.Ref("", "quiet"), Steps: []Step{{Summary: "Look"}}},
		{Object: object.Tenant.Ref("", "t"), Because: "it inherits", Steps: []Step{
			StepOf("Copy",
				step.Result{
					Changes: []step.Change{copied, again, {Action: step.Delete, What: "repo r", Detail: "why"}},
				},
				step.Permanent("Conflict", "it is taken")),
			StepOf("Wait", step.Result{Waiting: &step.Wait{Message: "not there"}}, nil),
		}},
	}}
	assert.Equal(t, `Bundle quiet: no changes

Tenant t, because it inherits
  Copy
    ~ update ConfigMap a/c
    ~ update ConfigMap b/c
        - 0
        + zero
          1
          2
          3
        @@
          6
          7
          8
        - 9
        + nine�[2J
    - delete repo r (why)
    error: it is taken
  Wait
    would wait: not there

0 to create, 2 to update, 1 to delete. 2 problems: the steps that depend on them are not shown.
`, p.Text(false))
}

func TestDiffHasColourOnRequestAndIsBounded(t *testing.T) {
	change := Change{Action: step.Create, What: "file f", After: "a\n"}
	assert.Equal(t, "\x1b[32m+ create file f\x1b[0m\n    \x1b[32m+ a\x1b[0m\n", Diff([]Change{change}, true))

	change.Also, change.After = make([]string, 14), strings.Repeat("a\n", 250)
	shown := Diff([]Change{change}, false)
	assert.Contains(t, shown, "+ create 5 more like these\n")
	assert.True(t, strings.HasSuffix(shown, "+ a\n    50 more lines, which -o json has\n"), shown)
}

func newKey(t *testing.T) Key {
	key, err := ParseKey([]byte(NewKeyText() + "\r\n"))
	require.NoError(t, err)
	return key
}

func TestAnAnswerOpensOnlyWithItsKeyAndItsRequest(t *testing.T) {
	key, answer := newKey(t), Plan{Notes: []string{"a note"}}
	request, err := key.SealRequest(Request{})
	require.NoError(t, err)
	other, err := key.SealRequest(Request{})
	require.NoError(t, err)
	sealed, err := key.SealAnswer(answer, request)
	require.NoError(t, err)

	opened, err := key.OpenAnswer(sealed, request)
	require.NoError(t, err)
	assert.Equal(t, answer, opened)
	_, err = key.OpenAnswer(sealed, other)
	assert.Error(t, err)
	_, err = newKey(t).OpenRequest(request)
	assert.ErrorContains(t, err, "another key")
	_, err = ParseKey([]byte("short"))
	assert.ErrorContains(t, err, "32 random characters")
}

func TestAnAnswerThatIsTooLargeLosesItsLinesFirst(t *testing.T) {
	noise := make([]byte, maxSealed+1024)
	_, _ = rand.Read(noise)
	answer := func(change Change) Plan {
		return Plan{Sections: []Section{{Steps: []Step{{Changes: []Change{change}}}}}}
	}
	key, request := newKey(t), []byte("request")

	sealed, err := key.SealAnswer(answer(Change{What: "file f", After: fmt.Sprintf("%x", noise)}), request)
	require.NoError(t, err)
	opened, err := key.OpenAnswer(sealed, request)
	require.NoError(t, err)
	assert.Equal(t, answer(Change{What: "file f"}).Sections, opened.Sections)
	assert.Contains(t, opened.Text(false), "note: the lines that change are left out")

	_, err = key.SealAnswer(answer(Change{What: fmt.Sprintf("%x", noise)}), request)
	assert.ErrorIs(t, err, ErrTooLarge)
}
