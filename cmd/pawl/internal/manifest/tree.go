package manifest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// sniffBytes is how much is read of a file that is not named like a manifest.
const sniffBytes = 1 << 20

var (
	// unsearched are folders of version control and of package managers.
	unsearched = []string{".git", ".hg", ".svn", ".terraform", "node_modules"}
	// A document may show an object as an example, and a program may build one.
	proseExtensions = []string{".md", ".adoc", ".rst", ".html", ".go", ".py"}
	// templateExtensions are of the files from which other tools make manifests.
	templateExtensions = []string{
		".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".gotmpl", ".template", ".jsonnet", ".libsonnet", ".cue", ".tf",
	}
)

// path names a file or folder.
type path struct {
	// shown is as the user would write it. resolved is absolute, with no symbolic link.
	shown, resolved string
}

func resolve(shown, name string) (path, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return path{}, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	return path{shown, resolved}, err
}

func (p path) join(name string) (path, error) {
	return resolve(filepath.Join(p.shown, name), filepath.Join(p.resolved, name))
}

// treeFile is a file in a folder that is searched.
type treeFile struct {
	path
	folder path
	// hidden is also set for a file in a hidden folder.
	hidden bool
}

func (f treeFile) isManifest() bool { return !f.hidden && hasExtension(f.shown, extensions) }

// tree is the files of all folders that are searched.
type tree struct {
	*Search
	files []treeFile
	// walked has the resolved paths of the folders, and whether each was reached only under a hidden name.
	walked map[string]bool
	// kustomizations are by their resolved folders. A folder that has none has nil.
	kustomizations map[string]*kustomization
	// done has the resolved paths of the files that are accounted for.
	done sets.Set[string]
}

func newTree(s *Search) *tree {
	return &tree{
		Search: s, walked: map[string]bool{}, kustomizations: map[string]*kustomization{}, done: sets.New[string](),
	}
}

// add lists a folder's files. It follows symbolic links, and enters no folder twice.
func (t *tree) add(name string, hidden bool) {
	folder, err := resolve(filepath.Clean(name), name)
	if wasHidden, walked := t.walked[folder.resolved]; walked && (hidden || !wasHidden) {
		return
	}
	var entries []fs.DirEntry
	if err == nil {
		t.walked[folder.resolved] = hidden
		entries, err = os.ReadDir(folder.resolved)
	}
	if err != nil {
		t.remarkOnFailure(name, !hidden, err)
	}
	for _, entry := range entries {
		t.addEntry(folder, entry.Name(), hidden || isHiddenName(entry.Name()))
	}
}

func (t *tree) addEntry(folder path, name string, hidden bool) {
	child, err := folder.join(name)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(child.resolved)
	}
	switch {
	case slices.Contains(unsearched, name), err != nil && hidden:
	case err != nil:
		t.remarkOnFailure(child.shown, errors.Is(err, fs.ErrPermission), err)
	case info.IsDir() && t.Recursive:
		t.add(child.shown, hidden)
	case info.Mode().IsRegular():
		t.files = append(t.files, treeFile{child, folder, hidden})
	}
}

func (t *tree) remarkOnFailure(name string, lost bool, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	failed := Remark{File: name, Text: "it cannot be opened: " + err.Error(), Lost: lost, Unopened: lost}
	t.found.Remarks = append(t.found.Remarks, failed)
}

// read builds the kustomizations, and then reads each file that is part of none.
func (t *tree) read() error {
	if err := t.buildKustomizations(); err != nil {
		return err
	}
	// The manifests go first, since a link can give one a second name.
	for _, manifests := range []bool{true, false} {
		for _, file := range t.files {
			if file.isManifest() != manifests || t.done.Has(file.resolved) {
				continue
			}
			t.done.Insert(file.resolved)
			if !manifests {
				t.sniff(file)
			} else if err := t.readManifest(file); err != nil {
				return err
			}
		}
	}
	return nil
}

func readAtMost(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func (t *tree) readManifest(file treeFile) error {
	content, err := readAtMost(file.resolved, t.Limits.Bytes+1)
	switch {
	case err != nil:
		t.remarkOnFailure(file.shown, true, err)
	case int64(len(content)) > t.Limits.Bytes:
		if t.mentionsGroup(content) {
			return t.reader.spend(len(content))
		}
	case bytes.Contains(content, []byte("{{")) && isInChartTemplates(file.resolved):
		// Some templates are valid YAML, and would be imported with their expressions as values.
		if t.seemsToHold(content) {
			t.remark(file.shown, true, "it is a Helm template: pipe `helm template` with your values into `-f -`")
		}
	default:
		searched, err := t.take(file.shown, content)
		if searched && t.kustomizations[file.folder.resolved] != nil {
			t.remark(file.shown, false, "no kustomization lists it, so it may not be in use. It is imported as it is")
		}
		return err
	}
	return nil
}

func isInChartTemplates(name string) bool {
	for folder := filepath.Dir(name); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if filepath.Base(folder) != "templates" {
			continue
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(folder), "Chart.yaml")); err == nil {
			return true
		}
	}
	return false
}

// sniff remarks on a file that is not read because of its name, if it seems to hold an object.
func (t *tree) sniff(file treeFile) {
	if hasExtension(file.shown, proseExtensions) {
		return
	}
	content, err := readAtMost(file.resolved, sniffBytes)
	switch {
	case err != nil || !t.seemsToHold(content):
	case !file.hidden && hasExtension(file.shown, templateExtensions):
		t.remark(file.shown, true, "it is a template: pipe what your tool makes of it into `-f -`")
	default:
		t.remark(file.shown, false, "it seems to hold an object, but is hidden or does not end in %s: "+
			"name it with -f to have it read", strings.Join(extensions, ", "))
	}
}
