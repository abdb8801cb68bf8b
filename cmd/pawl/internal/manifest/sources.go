package manifest

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Source is the text of a file, or what a kustomization builds.
type Source struct {
	// Name is that of the file, or of the kustomization's own file.
	Name    string
	Content []byte
	// Named is set for a file that was named, and not found in a folder.
	Named bool
	// Parts are the files that a kustomization is built from. A base's come before those of its overlay.
	Parts []Source
}

// part is a file of a kustomization.
type part struct {
	Source
	// isResource tells whole objects from patches and settings. isLeftOut is set if Kustomize could not use them.
	isResource, isLeftOut bool
}

// Sources is In for a caller that reads the text itself. It returns whatever may hold objects of any kind.
func (s *Search) Sources(names ...string) ([]Source, []Remark, error) {
	var sources []Source
	s.sources = &sources
	found, err := s.In(names...)
	return sources, found.Remarks, err
}

func (s *Search) addSource(source Source) error {
	if err := s.reader.spend(len(source.Content)); err != nil {
		return fmt.Errorf("%s: %w", source.Name, err)
	}
	*s.sources = append(*s.sources, source)
	return nil
}

func (s *Search) addNamed(name, shown string) (err error) {
	source := Source{Name: shown, Named: true}
	if name == Stdin {
		source.Content, err = io.ReadAll(io.LimitReader(s.Stdin, s.Limits.Bytes+1))
	} else {
		source.Content, err = readAtMost(name, s.Limits.Bytes+1)
	}
	if err != nil {
		return err
	}
	return s.addSource(source)
}

func (s *Search) addFound(name string, content []byte) error {
	if written := textOf(content); !strings.Contains(written, "apiVersion") && !strings.Contains(written, "kind") {
		return nil
	}
	return s.addSource(Source{Name: name, Content: content})
}

// addBuilt also adds, as they are written, the resources that are not in what was built.
func (s *Search) addBuilt(k *kustomization, built []byte, succeeded bool) error {
	source := Source{Name: k.file.shown, Content: built}
	for _, p := range k.allParts(map[*kustomization]bool{}) {
		if !p.isResource || succeeded && !p.isLeftOut {
			source.Parts = append(source.Parts, p.Source)
		} else if err := s.addFound(p.Name, p.Content); err != nil {
			return err
		}
	}
	return s.addSource(source)
}

func (k *kustomization) allParts(seen map[*kustomization]bool) (parts []part) {
	if seen[k] {
		return nil
	}
	seen[k] = true
	for _, base := range k.bases {
		parts = append(parts, base.allParts(seen)...)
	}
	return append(parts, k.parts...)
}

func (k *kustomization) markResource(file path, usable bool) {
	if i := slices.IndexFunc(k.parts, func(p part) bool { return p.Name == file.shown }); i >= 0 {
		k.parts[i].isResource, k.parts[i].isLeftOut = true, !usable
	}
}
