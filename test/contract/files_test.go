package contract

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

func (s *scene) filesConverged(files ...git.File) {
	s.Helper()
	s.converged(func() (step.Result, error) { return s.syncFiles(files...) })
}

func contents(files ...git.File) map[string]string {
	all := map[string]string{}
	for _, file := range files {
		if !file.Delete {
			all[file.Path] = file.Content
		}
	}
	return all
}

func TestARecreatedRepoGetsEachFileWithItsOwnContentAndNoDeletionMarker(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		files := []git.File{
			{Path: "common.yml"},
			{Path: "a.yml", Content: "a\n"},
			{Path: "b.yml", Content: "b\n"},
			{Path: "c.yml", Content: "c\n"},
		}
		assert.Equal(s, []string{"created 4 files"}, s.changes(s.created().syncFiles(files...)))
		files[2] = git.File{Path: "b.yml", Content: "{delete}", Delete: true}
		assert.Equal(s, []string{"created files common.yml, a.yml, c.yml"},
			s.changes(s.madeAgain().syncFiles(files...)))
		assert.Equal(s, map[string]string{"common.yml": "", "a.yml": "a\n", "c.yml": "c\n"}, s.files(s.name))
		s.filesConverged(files...)
	})
}

func TestFilesReachARepoThatGiteaWasKilledWhileCreating(t *testing.T) {
	on(t, []string{onGitea}, func(s *scene) {
		hooks := filepath.Join(local.GiteaRepoFolder(org, s.created().name), "hooks")
		require.DirExists(s, hooks)
		require.NoError(s, os.RemoveAll(hooks))
		var files []git.File
		var warned []string
		for _, name := range []string{"a.yml", "b.yml", "c.yml"} {
			files = append(files, git.File{Path: name, Content: name})
			result, err := s.syncFiles(files...)
			assert.Equal(s, []string{"created file " + name}, s.changes(result, err))
			warned = append(warned, warnings(result)...)
		}
		assert.Contains(s, warned, "RepoLacksHooks")
		s.filesConverged(files...)
	})
}

func TestFilesAreNeverOverwrittenAndChangeInOneCommit(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().push(s.name, "edited.yml", "theirs")
		s.push(s.name, "old/gone.yml", "old")
		files := []git.File{
			{Path: "edited.yml", Content: "ours"},
			{Path: "old/gone.yml", Delete: true},
			{Path: "deep/er/empty.yml"},
		}
		assert.Equal(s, []string{"created file deep/er/empty.yml", "deleted file old/gone.yml"},
			s.changes(s.syncFiles(files...)))
		assert.Equal(s, map[string]string{"edited.yml": "theirs", "deep/er/empty.yml": ""}, s.files(s.name))
		commits := s.repo(s.name).Commits
		if assert.Len(s, commits, 3) {
			assert.Regexp(s, "^"+forge.User+" <", commits[2].Author, "the token's user")
		}
		s.filesConverged(files...)

		last := []git.File{{Path: "edited.yml", Delete: true}, {Path: "deep/er/empty.yml", Delete: true}}
		s.changes(s.syncFiles(last...))
		assert.Empty(s, s.files(s.name))
		s.filesConverged(last...)
		s.changes(s.syncFiles(files...))
		assert.Equal(s, contents(files...), s.files(s.name))
	})
}

func TestManyFilesCostOneCommitAndAFewRequests(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		var files []git.File
		for i := range 120 {
			files = append(files, git.File{Path: fmt.Sprintf("clusters/c-%d.yml", i), Content: "classes: []\n"})
		}
		before := len(s.created().proxy.Requests())
		assert.Equal(s, []string{"created 120 files"}, s.changes(s.syncFiles(files...)))
		assert.LessOrEqual(s, len(s.proxy.Requests())-before, 10)
		assert.Len(s, s.repo(s.name).Commits, map[string]int{onGitea: 1, onGitLab: 1, onGitHub: 2}[s.host])
		assert.Equal(s, contents(files...), s.files(s.name))
		s.filesConverged(files...)
	})
}

func TestOddNamesAndContentStayAsTheyAre(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		files := []git.File{
			{Path: "a b/c?d#e%2F&f.yml", Content: "\"q\" 'r'\r\n../é\n"}, {Path: `"q" é.yml`, Content: "{delete}"},
			{Path: ".gitlab-ci.yml"}, {Path: ".github/CODEOWNERS"}, {Path: "a..b"}, {Path: "a/-b"},
		}
		s.changes(s.created().syncFiles(files...))
		assert.Equal(s, contents(files...), s.files(s.name))
		s.filesConverged(files...)
	})
}

func TestPathsThatCannotWorkDelayNoOther(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().push(s.name, "folder/file", "theirs")
		s.writesNothing(func() {
			for _, path := range []string{"", "/etc/x", "../x", "a/../b", "a//b", "a/", "./a", ".git/config", "a/.GIT/b", `a\b`, "a\nb", "a\x00", " a", "-rf", "\xff"} {
				assert.Contains(s, s.stalls("InvalidSpec", errorOf(s.syncFiles(git.File{Path: path}))),
					"is not a path inside a repo")
			}
			for _, file := range []git.File{{Path: "folder"}, {Path: "folder", Delete: true}, {Path: "folder/file/below"}} {
				s.stalls("Conflict", errorOf(s.syncFiles(file)))
			}
		})
		result, err := s.syncFiles(git.File{Path: "../x"}, git.File{Path: "fine"}, git.File{Path: "fine/below"})
		s.stalls("InvalidSpec", err)
		assert.Equal(s, []string{"created file fine"}, s.described(result))
		assert.Equal(s, map[string]string{"folder/file": "theirs", "fine": ""}, s.files(s.name))
	})
}

// committing is the method of the request that moves the branch of a repo which is not empty.
func (s *scene) committing() string {
	if s.host == onGitHub {
		return http.MethodPatch
	}
	return http.MethodPost
}

func TestALostReplyMakesNoCommitTwice(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		files := []git.File{{Path: "a", Content: "a"}, {Path: "b", Content: "b"}}
		s.created().proxy.Once(s.committing(), "", faults.LoseReply)
		assert.Equal(s, step.ClassTransient, s.failure(s.syncFiles(files...)).Class)
		s.filesConverged(files...)
		assert.Equal(s, contents(files...), s.files(s.name))
	})
}

func TestAFileThatSomeoneCommitsAtTheSameMomentSurvives(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().push(s.name, "first", "1")
		s.proxy.Once(s.committing(), "", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
			s.push(s.name, "raced", "theirs")
			forward(w)
		})
		files := []git.File{{Path: "raced", Content: "ours"}, {Path: "other", Content: "ours"}}
		failure := s.failure(s.syncFiles(files...))
		assert.Equal(s, []any{step.ClassTransient, "ConcurrentChange"}, []any{failure.Class, failure.Reason})
		s.changes(s.syncFiles(files...))
		assert.Equal(s, map[string]string{"first": "1", "raced": "theirs", "other": "ours"}, s.files(s.name))
	})
}

func TestOneFileIsCreatedReadReplacedAndRemoved(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created()
		const path = "deep/ä b.yml"
		var before git.FoundFile
		for _, file := range []git.File{{Path: path, Content: "one\r\n"}, {Path: path}, {Path: path, Content: "two"}, {Path: path, Delete: true}} {
			found, err := s.managed().ReadFile(s.Context(), path)
			require.NoError(s, err)
			assert.Equal(s, []any{before.Exists, before.Content}, []any{found.Exists, found.Content})
			require.NoError(s, s.managed().WriteFile(s.Context(), found, file))
			assert.Equal(s, contents(file), s.files(s.name))
			before = git.FoundFile{Exists: true, Content: file.Content}
		}
		assert.Equal(s, "Update file "+path, strings.TrimSpace(s.repo(s.name).Commits[1].Message))
	})
}

// replace writes a file as an Automation's step does, and calls between after the read.
func (s *scene) replace(file git.File, between func()) error {
	found, err := s.managed().ReadFile(s.Context(), file.Path)
	require.NoError(s, err)
	between()
	return s.managed().WriteFile(s.Context(), found, file)
}

func TestAnEditSinceTheReadIsNeitherOverwrittenNorDeleted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().push(s.name, "dir/a.yml", "first")
		edits := 0
		edit := func() {
			edits++
			s.push(s.name, "dir/a.yml", fmt.Sprint("theirs ", edits))
		}
		editAtTheLastMoment := func() {
			s.proxy.Once(s.committing(), "", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				edit()
				forward(w)
			})
		}
		for _, file := range []git.File{{Path: "dir/a.yml", Content: "ours"}, {Path: "dir/a.yml", Delete: true}} {
			for _, between := range []func(){edit, editAtTheLastMoment} {
				s.retries("ConcurrentChange", s.replace(file, between))
				assert.Equal(s, fmt.Sprint("theirs ", edits), s.files(s.name)[file.Path])
			}
		}
	})
}

func TestAReplacedScriptStaysExecutableOnGitHub(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.created().push(s.name, "run.sh", "old")
		s.edit(func(r *forge.Repo) { r.Executables = []string{"run.sh"} })
		require.NoError(s, s.replace(git.File{Path: "run.sh", Content: "new"}, func() {}))
		s.changes(s.syncFiles(git.File{Path: "plain"}))
		assert.Equal(s, []string{"run.sh"}, s.repo(s.name).Executables)
	})
}
