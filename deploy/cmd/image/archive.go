package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// epoch is the time of every file and image, so that no clock changes a digest.
var epoch = time.Unix(0, 0).UTC()

// file is an entry of a tar archive. A folder's name ends in a slash.
type file struct {
	name    string
	mode    int64
	content []byte
}

// writeArchive writes an OCI layout as a tar archive, with the index as its one entry.
func writeArchive(output, imageName string, index v1.ImageIndex) error {
	tag, err := name.NewTag(imageName, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("cannot name the image %q: %w", imageName, err)
	}
	folder, err := os.MkdirTemp("", "pawl-layout-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	written, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	// containerd, and so kind, loads the image under the first name. The second is the standard's.
	names := map[string]string{"io.containerd.image.name": imageName, "org.opencontainers.image.ref.name": tag.TagStr()}
	if err := written.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	files, err := readFiles(os.DirFS(folder))
	if err != nil {
		return err
	}
	packed, err := pack(files)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return err
	}
	return os.WriteFile(output, packed, 0o644)
}

func readFiles(folder fs.FS) (files []file, err error) {
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		files = append(files, file{name: path, mode: 0o644, content: content})
		return err
	})
	return files, err
}

// pack returns a tar archive of the files and the folders above them, all owned by root.
func pack(files []file) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range withFolders(files) {
		header := &tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: epoch}
		if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

// withFolders puts each folder before its first file. A runtime would make a missing one with a mode of its own choice.
func withFolders(files []file) (all []file) {
	added := map[string]bool{}
	for _, f := range files {
		for i := range len(f.name) - 1 {
			if folder := f.name[:i+1]; f.name[i] == '/' && !added[folder] {
				all, added[folder] = append(all, file{name: folder, mode: 0o755}), true
			}
		}
		all, added[f.name] = append(all, f), true
	}
	return all
}
