// Package manifest reads the files that a command is given, and asks the API server what applying them would store.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/text"
)

// Stdin is the file name that stands for standard input.
const Stdin = "-"

var extensions = []string{".yaml", ".yml", ".json"}

// Limits bound all files together.
type Limits struct {
	Objects int
	Bytes   int64
	// Of names what the files are for, as in "a plan". Fix is the advice when they are over a limit.
	Of, Fix string
}

// unlimited is for a look at one file, whose objects count later.
var unlimited = Limits{Objects: math.MaxInt}

var planLimits = Limits{Objects: plan.MaxObjects, Bytes: plan.MaxBytes, Of: "a plan", Fix: "plan fewer at once"}

// Reader gathers the objects of files and folders, in order. Like kubectl, it refuses any file that is no manifest.
type Reader struct {
	Stdin io.Reader
	// Recursive also reads the folders in a folder.
	Recursive bool
	// Limits are a plan's, unless they are set.
	Limits Limits

	// keep, if set, picks the objects to read. Any other object needs no name: a Kustomization has none.
	keep    func(*unstructured.Unstructured) bool
	objects []*unstructured.Unstructured
	bytes   int64
}

// Read returns an error that names the file, and the document in it.
func (r *Reader) Read(names ...string) ([]*unstructured.Unstructured, error) {
	r.Limits = cmp.Or(r.Limits, planLimits)
	for _, name := range names {
		if err := r.readPath(name); err != nil {
			return nil, err
		}
	}
	if len(r.objects) == 0 {
		return nil, fmt.Errorf("%s: there is no object in it. In a folder, the files that end in %s count",
			strings.Join(names, ", "), strings.Join(extensions, ", "))
	}
	return r.objects, nil
}

func (r *Reader) readPath(name string) error {
	if name == Stdin {
		return r.readStream("standard input", r.Stdin)
	}
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return r.readFile(name)
	}
	return fs.WalkDir(os.DirFS(name), ".", func(path string, entry fs.DirEntry, err error) error {
		isHidden := path != "." && isHiddenName(filepath.Base(path))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case entry.IsDir() && path != "." && (isHidden || !r.Recursive):
			return fs.SkipDir
		case entry.IsDir(), isHidden, !hasExtension(path, extensions):
			return nil
		}
		return r.readFile(filepath.Join(name, path))
	})
}

// isHiddenName is true of what editors, archivers and other tools leave beside the real files.
func isHiddenName(name string) bool { return strings.HasPrefix(name, ".") }

func hasExtension(name string, among []string) bool {
	return slices.Contains(among, strings.ToLower(filepath.Ext(name)))
}

func (r *Reader) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.readStream(name, file)
}

func (r *Reader) readStream(name string, stream io.Reader) error {
	file, err := io.ReadAll(io.LimitReader(stream, r.Limits.Bytes-r.bytes+1))
	err = cmp.Or(r.spend(len(file)), err)
	if err == nil {
		err = eachDocument(file, r.add)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *Reader) spend(bytes int) error {
	r.bytes += int64(bytes)
	if r.bytes > r.Limits.Bytes {
		return fmt.Errorf("the files of %s may have %d MiB in all: %s", r.Limits.Of, r.Limits.Bytes>>20, r.Limits.Fix)
	}
	return nil
}

// eachDocument visits the documents that are not empty, and stops at the first error.
func eachDocument(file []byte, visit func(any) error) error {
	content, err := text.Decode(file)
	if err != nil {
		return err
	}
	// This is kubectl's decoder, so a plan reads what an apply would.
	decoder := utilyaml.NewYAMLOrJSONDecoder(text.Terminated(content), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		var value any
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && strings.HasPrefix(err.Error(), "invalid Yaml document separator"):
			err = errors.New("only a comment may follow --- on its line") // The decoder would quote the line.
		case err == nil && len(document) > 0:
			err = utiljson.Unmarshal(document, &value)
		}
		if err == nil && value != nil {
			err = visit(value)
		}
		if err != nil {
			return fmt.Errorf("document %d: %s", number, text.Line(err.Error(), 300))
		}
	}
}

func (r *Reader) add(value any) error {
	fields, isObject := value.(map[string]any)
	obj := &unstructured.Unstructured{Object: fields}
	switch items, hasItems := fields["items"].([]any); {
	case !isObject:
		return errors.New("it is no Kubernetes object, which has apiVersion, kind and metadata")
	case obj.GetKind() == "" || obj.GroupVersionKind().Version == "":
		return errors.New("it needs a kind, and an apiVersion such as pawl.dev/v1alpha1")
	case obj.GetKind() == "List" || hasItems && strings.HasSuffix(obj.GetKind(), "List"):
		for i, item := range items {
			if err := r.add(item); err != nil {
				return fmt.Errorf("items[%d]: %w", i, err)
			}
		}
	case r.keep != nil && !r.keep(obj):
	case obj.GetName() == "":
		return fmt.Errorf("the %s needs a metadata.name, as a string", obj.GetKind())
	default:
		return r.collect(obj)
	}
	return nil
}

func (r *Reader) collect(obj *unstructured.Unstructured) error {
	if len(r.objects) == r.Limits.Objects {
		return fmt.Errorf("%s may name %d objects: %s", r.Limits.Of, r.Limits.Objects, r.Limits.Fix)
	}
	r.objects = append(r.objects, obj)
	return nil
}
