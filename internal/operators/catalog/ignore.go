package catalog

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

const (
	ignoreFile     = ".indexignore"
	maxIgnoreBytes = 64 << 10
)

// patterns are the lines of .indexignore files. They are written as in .gitignore, but ! can include a file from an
// ignored folder again: OLM's own example ignores **/* and then includes *.yaml.
type patterns []pattern

type pattern struct {
	// folder is where the file lies, with a slash at the end, and empty at the top.
	folder      string
	parts       []string
	negated     bool
	onlyFolders bool
}

func readIgnore(fsys fs.FS, folder string) (patterns, error) {
	name := path.Join(folder, ignoreFile)
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxIgnoreBytes+1))
	if err != nil {
		return nil, err
	}
	return parseIgnore(folder, content)
}

func parseIgnore(folder string, content []byte) (all patterns, err error) {
	name := path.Join(folder, ignoreFile)
	if len(content) > maxIgnoreBytes {
		return nil, &Error{File: name, Cause: "it is larger than the limit of 64 KiB"}
	}
	lines, err := text.Decode(content)
	if err != nil {
		return nil, &Error{File: name, Cause: err.Error()}
	}
	for line := range strings.Lines(lines) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		p := pattern{folder: strings.TrimSuffix(name, ignoreFile)}
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.onlyFolders = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if strings.HasSuffix(line, "/**") {
			line += "/*"
		}
		p.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
		all = append(all, p)
	}
	return all, nil
}

// match tells whether a file is ignored. The last pattern that applies decides.
func (all patterns) match(file string) bool {
	for _, p := range slices.Backward(all) {
		if p.applies(strings.Split(strings.TrimPrefix(file, p.folder), "/")) {
			return !p.negated
		}
	}
	return false
}

// applies reports whether the pattern matches a file, or a folder above it. names is the file's path, in parts.
func (p pattern) applies(names []string) bool {
	// reached[i] says that the parts so far can match the first i names.
	reached := make([]bool, len(names)+1)
	reached[0] = true
	for _, part := range p.parts {
		next := make([]bool, len(reached))
		for i := range reached {
			if part == "**" {
				next[i] = reached[i] || (i > 0 && next[i-1])
			} else if i > 0 && reached[i-1] {
				next[i], _ = path.Match(part, names[i-1]) // As in git, a malformed pattern matches nothing.
			}
		}
		reached = next
	}
	return slices.Contains(reached[1:len(names)], true) || (reached[len(names)] && !p.onlyFolders)
}
