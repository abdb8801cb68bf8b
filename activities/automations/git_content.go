package automations

import (
	"fmt"
	"strings"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/automations/fileentry"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// content is what a step keeps: the text of a file, or the value of an entry. The zero content does not exist.
type content struct {
	exists bool
	// text is the file, or the entry by itself as YAML.
	text  string
	value any
}

func (c content) is(other content) bool { return c.exists == other.exists && c.text == other.text }

// contentOf takes the text of a file, or the value of an entry.
func (p gitPlace) contentOf(value any) content {
	if p.At == nil {
		text, _ := value.(string)
		return content{exists: true, text: text}
	}
	return content{exists: true, text: fileentry.Text(p.At, value), value: value}
}

// read returns what a file has in this place.
func (p gitPlace) read(found git.FoundFile) (content, error) {
	if p.At == nil {
		return content{exists: found.Exists, text: found.Content}, nil
	}
	file, err := fileentry.Parse(p.File, found.Content)
	if err != nil {
		return content{}, p.uneditable(err)
	}
	if value, exists := file.Get(p.At); exists {
		return p.contentOf(value), nil
	}
	return content{}, nil
}

// edit returns the file with the wanted content in this place.
func (p gitPlace) edit(found git.FoundFile, want content) (git.File, error) {
	if p.At == nil {
		return git.File{Path: p.File, Content: want.text, Delete: !want.exists}, nil
	}
	file, err := fileentry.Parse(p.File, found.Content)
	if err == nil && want.exists {
		file, err = file.Set(p.At, want.value)
	} else if err == nil {
		file, err = file.Remove(p.At)
	}
	if err != nil {
		return git.File{}, p.uneditable(err)
	}
	return git.File{Path: p.File, Content: file.String()}, nil
}

const reasonUneditable = "FileNotEditable"

// uneditable is transient, because nothing signals that someone has mended the file.
func (p gitPlace) uneditable(cause error) error {
	return step.Transient(reasonUneditable, "Pawl cannot keep %s: %v", p.describe(), cause)
}

func (p gitPlace) describe() string {
	file := "file " + p.File + " in repo " + p.String()
	if p.At == nil {
		return file
	}
	return "entry " + strings.Join(p.At, ".") + " of " + file
}

// outsideIDs returns the id of the file or entry, and those of the file and the entries that it is within.
func (p gitPlace) outsideIDs(repo *git.Repo) (holds, within []string) {
	id := fmt.Sprintf("file:%d@%d/%s", repo.ID, repo.Created.Unix(), p.File)
	for _, key := range p.At {
		within, id = append(within, id), fmt.Sprintf("%s\\%q", id, key) // No path has a backslash.
	}
	return []string{id}, within
}

// compareFile shows a file before and after a write. Unless Pawl wrote the present content, a line of it may hold
// someone's secret, so it is shown only if the new content has it too.
func (j *job) compareFile(made entry, present, wanted string) (before, after string) {
	if made.Digest != j.digest(present) {
		present = countForeignLines(present, wanted)
	}
	return plan.Texts(present, wanted)
}

// countForeignLines puts a count in the place of each run of lines that are not in the known text.
func countForeignLines(file, known string) string {
	isKnown := map[string]bool{}
	for line := range strings.Lines(known) {
		isKnown[strings.TrimSuffix(line, "\n")] = true
	}
	var shown strings.Builder
	var foreign int
	endRun := func() {
		if foreign == 1 {
			shown.WriteString("(1 line that Pawl did not write)\n")
		} else if foreign > 1 {
			fmt.Fprintf(&shown, "(%d lines that Pawl did not write)\n", foreign)
		}
		foreign = 0
	}
	for line := range strings.Lines(file) {
		if !isKnown[strings.TrimSuffix(line, "\n")] {
			foreign++
			continue
		}
		endRun()
		shown.WriteString(line)
	}
	endRun()
	return shown.String()
}
