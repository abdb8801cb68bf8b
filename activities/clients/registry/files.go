package registry

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"
)

// spooledFS serves a tree that has no links, and whose files are all in the spool.
type spooledFS struct {
	root  *node
	spool io.ReaderAt
}

func (s spooledFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	found := (&tree{root: s.root}).find(name)
	if found == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	self := info{path.Base(name), found}
	if found.file != nil {
		return openFile{io.NewSectionReader(s.spool, found.file.offset, found.file.size), self}, nil
	}
	return &openFolder{self, slices.Sorted(maps.Keys(found.children))}, nil
}

type info struct {
	name string
	node *node
}

func (i info) Name() string       { return i.name }
func (i info) IsDir() bool        { return i.node.file == nil }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

func (i info) Size() int64 {
	if i.IsDir() {
		return 0
	}
	return i.node.file.size
}

func (i info) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

type openFile struct {
	*io.SectionReader
	info info
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f openFile) Close() error               { return nil }

type openFolder struct {
	info   info
	unread []string
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFolder) Close() error               { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.info.name, Err: fs.ErrInvalid}
}

func (f *openFolder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	entries := make([]fs.DirEntry, n)
	for i, name := range f.unread[:n] {
		entries[i] = fs.FileInfoToDirEntry(info{name, f.info.node.children[name]})
	}
	f.unread = f.unread[n:]
	return entries, nil
}
