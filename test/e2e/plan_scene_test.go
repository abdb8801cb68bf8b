package e2e

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/stack"
)

// rehearsal holds plans against what then happens. It knows that from the systems themselves, and not from Pawl's reports.
type rehearsal struct {
	estate
	// own matches the names that belong to the scene.
	own *regexp.Regexp
	// fake holds the repos of fakeRepos.
	fake      *forge.Server
	fakeRepos []string
}

func rehearse(s *scene, otherNames ...string) *rehearsal {
	// Its Tenant is to be new in the first plan.
	e := withNamespaces(s)
	s.deleteAndWait(e.owner)
	return &rehearsal{
		estate: e,
		own:    regexp.MustCompile(`\b(` + strings.Join(append(otherNames, s.Tenant), "|") + `)\b`),
	}
}

// promised returns the net change to each thing. What an object inherits and what a Synapse has loaded are no things.
func (r *rehearsal) promised(p plan.Plan) (changes []string) {
	net := map[string]step.Action{}
	for _, section := range p.Sections {
		for _, s := range section.Steps {
			for _, change := range s.Changes {
				for _, what := range change.Targets() {
					switch {
					case !r.own.MatchString(what), strings.HasSuffix(what, " inherits"):
					case net[what] == step.Create && change.Action == step.Delete:
						delete(net, what)
					case net[what] == step.Delete:
						net[what] = step.Update
					case net[what] == "", net[what] == step.Update && change.Action == step.Delete:
						net[what] = change.Action
					}
				}
			}
		}
	}
	for _, what := range slices.Sorted(maps.Keys(net)) {
		// What is in a repo goes with it.
		if _, repo, _ := strings.Cut(what, " in repo "); net["repo "+repo] != step.Delete {
			changes = append(changes, string(net[what])+" "+what)
		}
	}
	return changes
}

func (r *rehearsal) realWrites() []stack.Write {
	return slices.DeleteFunc(append([]stack.Write{}, r.writesByPawl("")...),
		func(w stack.Write) bool { return w.DryRun || !r.own.MatchString(w.Namespace+"/"+w.Name) })
}

// plan runs `pawl plan`, with the manifest as its file unless that is empty.
func (r *rehearsal) plan(manifest string, args ...string) outcome {
	r.Helper()
	if manifest != "" {
		args = append(args, "-f", "-")
	}
	return r.command(r.Expand(manifest), "pawl", append([]string{"plan"}, args...)...)
}

// check plans, does what was planned, and finds that exactly that has happened. It returns the plan's text.
func (r *rehearsal) check(manifest string, args []string, do func()) string {
	r.Helper()
	r.awaitQuiet()
	before, writes := r.look(), r.realWrites()
	o := r.plan(manifest, append(args, "-o", "json")...)
	require.Equal(r, 1, o.code, "%s%s", o.stdout, o.stderr)
	var planned plan.Plan
	require.NoError(r, json.Unmarshal([]byte(o.stdout), &planned))
	shown := planned.Text(false)
	r.Log("\n" + shown)
	require.Empty(r, before.changesTo(r.look()), "a plan changes nothing")
	require.Equal(r, writes, r.realWrites(), "a plan writes nothing")

	do()
	promised := r.promised(planned)
	asPromised := func(t require.TestingT) {
		happened := before.changesTo(r.look())
		for _, change := range promised {
			if start, _, unknown := strings.Cut(change, plan.Unknown); unknown {
				if i := slices.IndexFunc(happened,
					regexp.MustCompile(`^`+regexp.QuoteMeta(start)+`[0-9a-f]{12}$`).MatchString); i >= 0 {
					happened[i] = change
				}
			}
		}
		require.ElementsMatch(t, promised, happened)
	}
	r.eventually(func(t *assert.CollectT) {
		require.Empty(t, r.openRuns())
		asPromised(t)
	})
	again := r.plan(manifest, args...)
	require.Zero(r, again.code, "a second plan is empty:\n%s%s", again.stdout, again.stderr)
	r.awaitQuiet()
	asPromised(r)
	require.NoError(r, env.secrets.LeaksIn(map[string][]byte{"plan": []byte(o.stdout + shown)}))
	return shown
}

func (r *rehearsal) openRuns() (open []string) {
	runs, err := allRuns(r.Ctx, "ExecutionStatus = 'Running'")
	require.NoError(r, err)
	for _, run := range runs {
		if id := run.GetExecution().GetWorkflowId(); r.own.MatchString(id) {
			open = append(open, id)
		}
	}
	return open
}

// awaitQuiet waits until no run is open, and the trigger starts none.
func (r *rehearsal) awaitQuiet() {
	r.Helper()
	var last []stack.Write
	r.eventually(func(t *assert.CollectT) {
		earlier := last
		last = r.realWrites()
		require.Empty(t, r.openRuns())
		require.Equal(t, earlier, last)
	})
}

func (r *rehearsal) checkApply(manifest string) string {
	r.Helper()
	return r.check(manifest, nil, func() { r.kubectlMust(manifest, "apply") })
}

func (r *rehearsal) checkDelete(manifest string) string {
	r.Helper()
	return r.check(manifest, []string{"--delete"}, func() { r.kubectlMust(manifest, "delete", "--timeout=4m") })
}

func (r *rehearsal) kubectlMust(manifest string, args ...string) {
	r.Helper()
	o := r.command(r.Expand(manifest), "kubectl", append(args, "-f", "-")...)
	require.Zero(r, o.code, o.stderr)
}

// edited replaces texts, each of which must be there.
func (r *rehearsal) edited(manifest string, pairs ...string) string {
	r.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		require.Contains(r, manifest, pair[0])
		manifest = strings.ReplaceAll(manifest, pair[0], pair[1])
	}
	return manifest
}

func (r *rehearsal) shows(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		assert.Contains(r, text, r.Expand(part))
	}
}
