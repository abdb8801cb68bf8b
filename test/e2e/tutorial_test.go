package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// stackCommands are the tutorial's commands that the tests' own stack stands in for.
	stackCommands = []string{"make demo", "make demo CLUSTERS=2", ". .local/env", "make down"}
	// readsRun matches the commands that only read a run. Temporal closes a run just after its object's status is
	// written, which a person does not notice, so the test repeats these commands until their output matches.
	readsRun = regexp.MustCompile(`^pawl describe `)

	consoleBlock   = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	consolePrompt  = regexp.MustCompile(`(?m)^\$ `)
	consoleCommand = regexp.MustCompile(`^(?:.*<<'EOF'\n(?s:.*?)\nEOF|.*\|\n.*|.*)`)
)

func TestTutorial(t *testing.T) {
	s := parallel(t)
	// The tutorial deletes its objects itself, unless it fails before its end.
	t.Cleanup(func() {
		s.must("kubectl", "delete", "--ignore-not-found", "automation/shop-grafana", "synapse/shop-chat")
		s.must("kubectl", "delete", "--ignore-not-found", "cluster/c-shop", "cluster/c-shop-test", "tenant/t-shop")
	})
	s.follow("tutorial.md", newTerminal(s), readsRun)
}

// follow runs the commands of a page, and compares their output. It repeats those that match reads until they agree.
func (s *scene) follow(name string, terminal terminal, reads *regexp.Regexp) {
	page, err := os.ReadFile(filepath.Join(env.Root(), "docs", name))
	require.NoError(s, err)
	s.followText(string(page), terminal, reads)
}

func (s *scene) followText(page string, terminal terminal, reads *regexp.Regexp) {
	commands := printedCommands(page)
	require.Len(s, commands, strings.Count(page, "\n$ "), "a command is outside a console block")
	for _, printed := range commands {
		check := func(t require.TestingT) {
			output := terminal.run(t, printed.command)
			require.Regexp(t, outputPattern(printed.output), squeezeSpaces(output), "$ %s", printed.command)
		}
		switch {
		case slices.Contains(stackCommands, printed.command):
		case reads.MatchString(printed.command):
			s.eventually(func(t *assert.CollectT) { check(t) })
		default:
			check(s)
		}
	}
}

type printedCommand struct{ command, output string }

// printedCommands reads the console blocks of a page. A command is one line, two lines joined by a pipe, or has a
// here-document that ends in EOF.
func printedCommands(page string) (commands []printedCommand) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for _, text := range consolePrompt.Split(block[1], -1)[1:] {
			command := consoleCommand.FindString(text)
			commands = append(commands, printedCommand{command, text[len(command)+1:]})
		}
	}
	return commands
}

// outputPattern matches the whole of an output. A … stands for any part of a line, or alone for any number of lines.
func outputPattern(printed string) string {
	var pattern strings.Builder
	for line := range strings.Lines(squeezeSpaces(printed)) {
		if line == "…\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return "^" + pattern.String() + "$"
}

// squeezeSpaces drops indentation and the padding of columns, whose widths depend on the values that vary.
func squeezeSpaces(text string) string {
	var squeezed strings.Builder
	for line := range strings.Lines(text) {
		squeezed.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return squeezed.String()
}

// terminal is a shell in an empty folder, as it is after `. .local/env`.
type terminal struct {
	ctx             context.Context
	bash, dir, path string
	settings        []string
}

func newTerminal(s *scene) terminal {
	bash, err := exec.LookPath("bash")
	require.NoError(s, err)
	links := s.TempDir()
	for _, program := range []string{"pawl", "kubectl", "vault"} {
		require.NoError(s, os.Symlink(env.Program(program), filepath.Join(links, program)))
	}
	path := links + string(os.PathListSeparator) + os.Getenv("PATH")
	return terminal{ctx: s.Ctx, bash: bash, dir: s.TempDir(), path: path}
}

// run returns all that a command prints. Its exit code does not count: a plan with changes exits 1, for example.
func (term terminal) run(t require.TestingT, command string) string {
	ctx, cancel := context.WithTimeout(term.ctx, patience)
	defer cancel()
	shell := env.Command(ctx, term.bash, "-c", command)
	shell.Dir, shell.Env = term.dir, slices.Concat(shell.Env, term.settings, []string{"PATH=" + term.path})
	output, err := shell.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return string(output)
}
