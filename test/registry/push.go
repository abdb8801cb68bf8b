package registry

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// placeholder stands for the registry's host in a catalog.
const placeholder = "bundles.invalid/"

// Push stores an image or an index as "repo:tag", and returns its full name. It works while the registry fails.
func (r *Registry) Push(repoTag string, image remote.Taggable) (string, error) {
	ref, err := name.ParseReference(r.Host() + "/" + repoTag)
	if err != nil {
		return "", err
	}
	return ref.Name(), remote.Push(ref, image, remote.WithTransport(direct{r.store}))
}

// PushBundle pushes a folder that has manifests/ and metadata/.
func (r *Registry) PushBundle(repoTag string, bundle fs.FS) (string, error) {
	return r.pushFolder(repoTag, bundle, ".",
		map[string]string{"operators.operatorframework.io.bundle.mediatype.v1": "registry+v1"})
}

// PushCatalog pushes the files of a catalog.
func (r *Registry) PushCatalog(repoTag string, catalog fs.FS) (string, error) {
	return r.pushCatalog(repoTag, catalog)
}

// PushOperators pushes each folder <package>.v<version> of bundles as <package>:v<version>,
// and then the catalog, with this registry's host in place of bundles.invalid.
func (r *Registry) PushOperators(repoTag string, catalog, bundles fs.FS) (string, error) {
	folders, err := fs.Glob(bundles, "*.v*")
	if err != nil {
		return "", err
	}
	for _, folder := range folders {
		bundle, err := fs.Sub(bundles, folder)
		if err == nil {
			_, err = r.PushBundle(strings.Replace(folder, ".v", ":v", 1), bundle)
		}
		if err != nil {
			return "", fmt.Errorf("push %s: %w", folder, err)
		}
	}
	return r.pushCatalog(repoTag, catalog, placeholder, r.Host()+"/")
}

func (r *Registry) pushCatalog(repoTag string, catalog fs.FS, oldNew ...string) (string, error) {
	return r.pushFolder(
		repoTag,
		catalog,
		"configs",
		map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"},
		oldNew...)
}

func (r *Registry) pushFolder(
	repoTag string,
	files fs.FS,
	under string,
	labels map[string]string,
	oldNew ...string,
) (string, error) {
	archive, err := pack(files, under, strings.NewReplacer(oldNew...))
	if err != nil {
		return "", err
	}
	layer, err := tarball.LayerFromOpener(
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil })
	if err != nil {
		return "", err
	}
	image, err := Image(labels, layer)
	if err != nil {
		return "", err
	}
	return r.Push(repoTag, image)
}

// Image returns an image of those layers, the lowest first.
func Image(labels map[string]string, layers ...v1.Layer) (v1.Image, error) {
	image, err := mutate.Config(empty.Image, v1.Config{Labels: labels})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layers...)
}

// pack leaves out times and owners, so that the same files give the same digest.
func pack(files fs.FS, under string, edit *strings.Replacer) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Join(under, name), Mode: 0o755})
		}
		original, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		content := edit.Replace(string(original))
		if err := archive.WriteHeader(
			&tar.Header{Name: path.Join(under, name), Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = io.WriteString(archive, content)
		return err
	})
	if err == nil {
		err = archive.Close()
	}
	return packed.Bytes(), err
}

// direct hands requests to the store, past the login and the failures.
type direct struct{ store http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	recorder := httptest.NewRecorder()
	d.store.ServeHTTP(recorder, served)
	response := recorder.Result()
	response.Request = request
	return response, nil
}
