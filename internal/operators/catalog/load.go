package catalog

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// MaxBytes limits all files of a catalog together, after decompression.
const MaxBytes = 256 << 20

const (
	maxObjectBytes = 16 << 20
	maxObjects     = 500_000
	maxFiles       = 200_000
)

// Error is a fault in a catalog's content, so a retry will not help.
type Error struct {
	// File and Line are empty for a fault of the whole catalog.
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s: line %d: %s", e.File, e.Line, e.Cause)
	}
	return strings.TrimPrefix(e.File+": "+e.Cause, ": ")
}

func tooLarge(file string) error {
	return &Error{File: file, Cause: fmt.Sprintf("the catalog is larger than the limit of %d MiB", MaxBytes>>20)}
}

// Load reads one stream of JSON objects or YAML documents, which may be compressed with gzip. The name is for messages.
func Load(ctx context.Context, name string, r io.Reader) (*Catalog, error) {
	if file, seeks := r.(io.ReadSeeker); seeks && unpackedSize(file) > MaxBytes {
		return nil, tooLarge(name)
	}
	l := newLoader()
	if err := l.read(ctx, name, r); err != nil {
		return nil, err
	}
	return l.build()
}

// LoadFiles reads streams by name, as a ConfigMap holds them.
func LoadFiles(ctx context.Context, files map[string][]byte) (*Catalog, error) {
	l := newLoader()
	ignored, err := parseIgnore(".", files[ignoreFile])
	if err != nil {
		return nil, err
	}
	skipped := func(name string) bool { return hidden(name) || ignored.match(name) }
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), skipped)
	var size int64
	for _, name := range names {
		size += unpackedSize(bytes.NewReader(files[name]))
		if size > MaxBytes {
			return nil, tooLarge(name)
		}
	}
	for _, name := range names {
		if err := l.read(ctx, name, bytes.NewReader(files[name])); err != nil {
			return nil, err
		}
	}
	return l.build()
}

// LoadFS reads every file of a tree, except hidden ones and those that an .indexignore names.
func LoadFS(ctx context.Context, fsys fs.FS) (*Catalog, error) {
	found := tree{fsys: fsys}
	if err := found.walk(ctx, ".", nil); err != nil {
		return nil, err
	}
	l := newLoader()
	for _, name := range found.files {
		file, err := fsys.Open(name)
		if err == nil {
			err = l.read(ctx, name, file)
			_ = file.Close() // It was only read.
		}
		if err != nil {
			return nil, err
		}
	}
	return l.build()
}

// hidden covers .git, and the second copy of each file that a mounted ConfigMap has.
func hidden(name string) bool { return strings.HasPrefix(name, ".") }

// tree finds the files first, so that a tree past the limits is refused before any is parsed.
type tree struct {
	fsys    fs.FS
	files   []string
	entries int
	bytes   int64
}

func (t *tree) walk(ctx context.Context, folder string, ignored patterns) error {
	entries, err := fs.ReadDir(t.fsys, folder)
	if err != nil {
		return err
	}
	t.entries += len(entries)
	if t.entries > maxFiles {
		return place{file: folder}.fault("the catalog has more than the limit of %d files and folders", maxFiles)
	}
	own, err := readIgnore(t.fsys, folder)
	if err != nil {
		return err
	}
	ignored = slices.Concat(ignored, own)
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case hidden(entry.Name()):
		case entry.IsDir():
			err = t.walk(ctx, name, ignored)
		case !ignored.match(name):
			err = t.add(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) add(name string) error {
	info, err := fs.Stat(t.fsys, name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return &Error{File: name, Cause: "it is a link to a folder, or another thing that is no file: " +
			"remove it, or list it in " + ignoreFile}
	}
	file, err := t.fsys.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	t.bytes += max(info.Size(), gunzippedSize(file))
	if t.bytes > MaxBytes {
		return tooLarge(name)
	}
	t.files = append(t.files, name)
	return nil
}

// unpackedSize measures a file, which is far quicker than parsing it. It keeps the file's offset. A pipe gives 0.
func unpackedSize(file io.ReadSeeker) int64 {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	// A file that could seek once can seek again. A file that cannot be read fails when it is parsed.
	unzipped := gunzippedSize(file)
	end, _ := file.Seek(0, io.SeekEnd)
	_, _ = file.Seek(start, io.SeekStart)
	return max(end-start, unzipped)
}

// gunzippedSize counts up to just past the limit. It returns 0 for what is not compressed.
func gunzippedSize(file io.Reader) int64 {
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return 0
	}
	size, _ := io.CopyN(io.Discard, unzipped, MaxBytes+1) // A broken stream is reported when it is parsed.
	return size
}
