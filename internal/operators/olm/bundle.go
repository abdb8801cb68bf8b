// Package olm turns a registry+v1 bundle, the format of the Operator Lifecycle Manager, into plain Kubernetes objects.
// It does no I/O. Its errors are fit for a status, and all are permanent.
package olm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

// The limits of a bundle.
const (
	MaxSize     = 64 << 20
	MaxFileSize = 8 << 20
	MaxObjects  = 2000
)

const (
	annotationsFile  = "metadata/annotations.yaml"
	annotationPrefix = "operators.operatorframework.io.bundle."
)

// Bundle is one version of an operator. Render never changes it, so it can be shared.
type Bundle struct {
	// Name is the name of the ClusterServiceVersion.
	Package, Name, Version string
	SuggestedNamespace     string
	MinKubeVersion         string
	// InstallModes lists the supported modes.
	InstallModes []InstallMode

	csv          csv
	crds, extras []*unstructured.Unstructured
}

// DefaultNamespace is the suggested namespace, or else <package>-system.
func (b *Bundle) DefaultNamespace() string {
	return cmp.Or(b.SuggestedNamespace, slug(b.Package, maxName-len("-system"))+"-system")
}

// Parse reads a folder that has manifests/ and metadata/. It refuses what no choice of options could install.
func Parse(files fs.FS) (*Bundle, error) {
	reader := &reader{files: files, bytesLeft: MaxSize, walker: newWalker()}
	b := &Bundle{}
	var err error
	if b.Package, err = reader.packageName(); err != nil {
		return nil, err
	}
	manifests, err := reader.manifests()
	if err != nil {
		return nil, err
	}
	source, err := b.classifyManifests(manifests)
	if err != nil {
		return nil, err
	}
	if err := b.readCSV(source); err != nil {
		return nil, err
	}
	return b, nil
}

type reader struct {
	files     fs.FS
	bytesLeft int
	walker    *yamldoc.Walker
}

func (r *reader) packageName() (string, error) {
	documents, err := r.read(annotationsFile)
	if err != nil {
		return "", err
	}
	if len(documents) == 0 {
		return "", errors.New(annotationsFile + ": line 1: it is empty, and must name the package")
	}
	annotations := documents[0].at("annotations")
	format := annotations.at(annotationPrefix + "mediatype.v1")
	if format.data != nil && format.text() != "registry+v1" {
		return "", format.errorf("it is %q, and only registry+v1 can be installed", format.text())
	}
	name := annotations.at(annotationPrefix + "package.v1")
	if name.text() == "" || len(validation.IsValidLabelValue(name.text())) > 0 {
		return "", name.errorf("it must name the package, in at most 63 letters, digits, dots and hyphens")
	}
	return name.text(), nil
}

func (r *reader) manifests() ([]value, error) {
	entries, err := fs.ReadDir(r.files, "manifests")
	if err != nil {
		return nil, unreadable("manifests", err)
	}
	var manifests []value
	for _, entry := range entries {
		name := "manifests/" + entry.Name()
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if entry.IsDir() {
			return nil, fmt.Errorf("%s: it is a folder: move its files up into manifests/", text.Line(name, 200))
		}
		documents, err := r.read(name)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, documents...)
		if len(manifests) > MaxObjects {
			return nil, manifests[MaxObjects].errorf("the bundle passes the limit of %d objects", MaxObjects)
		}
	}
	return manifests, nil
}

func (r *reader) read(name string) ([]value, error) {
	file, err := r.files.Open(name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	content, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	r.bytesLeft -= len(content)
	switch {
	case err != nil:
		return nil, unreadable(name, err)
	case len(content) > MaxFileSize:
		return nil, fmt.Errorf("%s: it is larger than the limit of %d MiB", text.Line(name, 200), MaxFileSize>>20)
	case r.bytesLeft < 0:
		return nil, fmt.Errorf("%s: with it the bundle passes the limit of %d MiB", text.Line(name, 200), MaxSize>>20)
	}
	return readDocuments(r.walker, name, content)
}

func unreadable(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: it is missing, and every registry+v1 bundle has it", text.Line(name, 200))
	}
	return fmt.Errorf("%s: %w", text.Line(name, 200), err)
}
