package manifest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/internal/core/text"
)

// Search finds the objects of some API groups in folders that also hold other tools' files. It reads a file that is
// named, or standard input, as strictly as a Reader does.
type Search struct {
	Stdin io.Reader
	// Recursive also reads the folders in a folder.
	Recursive bool
	// Limits count only the files that hold something to return.
	Limits Limits
	// Groups are searched for.
	Groups []string
	// Kinds are the kinds of those groups that matter. A file that seems to hold one, and is not read, gets a Remark.
	Kinds []schema.GroupKind
	// Consults picks further kinds to return, where they can be read.
	Consults func(schema.GroupKind) bool

	reader     Reader
	found      Found
	otherKinds sets.Set[string]
	// sources is set if the search is for text, and not for objects.
	sources *[]Source
}

// Found is the outcome of a Search.
type Found struct {
	Objects []*unstructured.Unstructured
	// Files has the file that each object was read from, or the folder of the kustomization that gave it.
	Files map[*unstructured.Unstructured]string
	// OtherKinds are those of the objects that were passed over, in order.
	OtherKinds []string
	Remarks    []Remark
}

// Remark is about a file or folder. It quotes none of the content.
type Remark struct {
	File, Text string
	// Lost is set if an object that was searched for seems to be missing from the result.
	Lost bool
	// Unopened is set if that is because the file or folder cannot be opened.
	Unopened bool
}

const encrypted = "SOPS has encrypted it: pipe `sops decrypt` into `-f -`"

// In searches files and folders.
func (s *Search) In(names ...string) (Found, error) {
	s.reader = Reader{Stdin: s.Stdin, Limits: s.Limits}
	s.found, s.otherKinds = Found{Files: map[*unstructured.Unstructured]string{}}, sets.New[string]()
	tree := newTree(s)
	for _, name := range names {
		if info, err := os.Stat(name); name != Stdin && err == nil && info.IsDir() {
			tree.add(name, false)
		} else if err := s.readNamed(name); err != nil {
			return Found{}, err
		}
	}
	if err := tree.read(); err != nil {
		return Found{}, err
	}
	s.found.Objects, s.found.OtherKinds = s.reader.objects, sets.List(s.otherKinds)
	slices.SortFunc(s.found.Remarks, func(a, b Remark) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Text, b.Text))
	})
	s.found.Remarks = slices.Compact(s.found.Remarks)
	return s.found, nil
}

func (s *Search) remark(file string, lost bool, format string, args ...any) {
	s.found.Remarks = append(s.found.Remarks, Remark{File: file, Lost: lost, Text: fmt.Sprintf(format, args...)})
}

func (s *Search) readNamed(name string) error {
	shown := name
	if name == Stdin {
		shown = "standard input"
	}
	if s.sources != nil {
		return s.addNamed(name, shown)
	}
	s.reader.keep = func(obj *unstructured.Unstructured) bool { return s.keep(shown, obj) }
	return s.reader.readPath(name)
}

// keep reports whether to return an object, and remarks on one that hides what is searched for.
func (s *Search) keep(file string, obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind().GroupKind()
	searched, isEncrypted := slices.Contains(s.Groups, kind.Group), hasSOPS(obj.Object)
	switch {
	case searched && isEncrypted:
		s.remark(file, true, encrypted)
	case searched, s.Consults(kind) && obj.GetName() != "" && !isEncrypted:
		s.found.Files[obj] = file
		return true
	case isEncrypted && strings.HasPrefix(kind.Kind, "ENC["):
		// SOPS leaves the keys readable, and a Secret has no spec.
		if obj.Object["spec"] != nil {
			s.remark(file, false, "its kind is not known, because %s", encrypted)
		}
	default:
		s.otherKinds.Insert(text.Line(kind.String(), 100))
		s.remarkOnEmbedded(file, obj.Object)
	}
	return false
}

func hasSOPS(fields map[string]any) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(fields, "sops", "mac")
	return found
}

// remarkOnEmbedded names the objects within a document, such as those in a chart's values or in a policy.
func (s *Search) remarkOnEmbedded(file string, value any) {
	var children []any
	switch value := value.(type) {
	case []any:
		children = value
	case map[string]any:
		kind := (&unstructured.Unstructured{Object: value}).GroupVersionKind().GroupKind()
		if value["metadata"] != nil && slices.Contains(s.Kinds, kind) {
			s.remark(file, true, "it has a %s inside another tool's settings: import that from the cluster", kind)
			return
		}
		children = slices.Collect(maps.Values(value))
	}
	for _, child := range children {
		s.remarkOnEmbedded(file, child)
	}
}

// take adds the objects of a file in a folder, and returns whether any is of the groups. It fails only at a limit.
func (s *Search) take(file string, content []byte) (searched bool, _ error) {
	if s.sources != nil {
		return false, s.addFound(file, content)
	}
	own := Reader{Limits: unlimited, keep: func(obj *unstructured.Unstructured) bool { return s.keep(file, obj) }}
	err := eachDocument(content, func(document any) error {
		err := own.add(document)
		if err != nil && !s.isMeantAsObject(document) {
			s.remarkOnEmbedded(file, document)
			return nil
		}
		return err
	})
	if err != nil {
		if s.seemsToHold(content) {
			s.remark(file, true, "it cannot be read: %v", err)
		}
		return false, nil
	}
	for _, obj := range own.objects {
		searched = searched || slices.Contains(s.Groups, obj.GroupVersionKind().Group)
		if err := s.reader.collect(obj); err != nil {
			return false, fmt.Errorf("%s: %w", file, err)
		}
	}
	if len(own.objects) > 0 {
		err = s.reader.spend(len(content))
	}
	return searched, err
}

// isMeantAsObject tells a faulty object, or list of objects, from another tool's document.
func (s *Search) isMeantAsObject(document any) bool {
	fields, _ := document.(map[string]any)
	obj := &unstructured.Unstructured{Object: fields}
	group, _, _ := strings.Cut(obj.GetAPIVersion(), "/")
	return slices.Contains(s.Groups, group) || obj.IsList() && strings.HasSuffix(obj.GetKind(), "List") ||
		fields["metadata"] != nil && s.hasKind(obj.GetKind())
}
