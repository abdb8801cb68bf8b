package registry

import (
	"archive/tar"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	maxPath  = 4096
	maxDepth = 64
	maxHops  = 40
	// nameBytes is how long an entry's name and link may be on average, which bounds the tree's memory.
	nameBytes = 256

	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// node is a folder, a file, a symbolic link or, with none of their fields set, a device or a pipe.
type node struct {
	children map[string]*node
	file     *file
	link     string
	// layer is the last layer that added the node or anything below it.
	layer int
}

// position is where in the image a file's bytes are.
type position struct{ layer, entry int }

type file struct {
	position
	size int64
	// offset is where the spool has the bytes, once stored is set.
	offset int64
	stored bool
}

// tree is an image's file system without the files' bytes. No name from an image ever reaches the operating system.
type tree struct {
	root           *node
	limit          int
	entries, names int
}

func newFolder() *node { return &node{children: map[string]*node{}} }

// add applies one entry of a layer, and returns the file if it brings bytes.
func (t *tree) add(header *tar.Header, at position) (*file, error) {
	if err := t.count(len(header.Name) + len(header.Linkname)); err != nil {
		return nil, err
	}
	name := path.Clean(strings.TrimLeft(header.Name, "/"))
	switch {
	case len(header.Name) > maxPath || len(header.Linkname) > maxPath:
		return nil, invalid("the name or link of %s is longer than %d bytes. Shorten it", quoted(name), maxPath)
	case name == ".." || strings.HasPrefix(name, "../"):
		return nil, invalid("the entry %s lies outside the image. Build it again without that entry",
			quoted(header.Name))
	case name == "." || header.Typeflag == tar.TypeXGlobalHeader:
		return nil, nil
	}
	parent, err := t.makeFolder(path.Dir(name), at.layer)
	if err != nil {
		return nil, err
	}
	base, added := strings.Clone(path.Base(name)), &node{layer: at.layer}
	switch {
	case base == opaque:
		for child := range parent.children {
			parent.hide(child, at.layer)
		}
		return nil, nil
	case strings.HasPrefix(base, whiteout):
		parent.hide(strings.TrimPrefix(base, whiteout), at.layer)
		return nil, nil
	}
	var regular *file
	switch header.Typeflag {
	case tar.TypeDir:
		added.children = parent.children[base].folder()
		if added.children == nil {
			added.children = map[string]*node{}
		}
	case tar.TypeReg, tar.TypeGNUSparse:
		regular = &file{position: at, size: header.Size}
		added.file = regular
	case tar.TypeSymlink:
		added.link = strings.Clone(header.Linkname)
	case tar.TypeLink:
		target := t.find(path.Dir(header.Linkname)).folder()[path.Base(header.Linkname)]
		if target == nil {
			return nil, invalid("the hard link %s leads to nothing in the image. Build it again", quoted(name))
		}
		added.file, added.link = target.file, target.link
	}
	parent.children[base] = added
	return regular, nil
}

func (t *tree) count(nameLength int) error {
	t.entries++
	t.names += nameLength
	switch {
	case t.entries > t.limit:
		return tooLarge("its number of files passes", t.limit)
	case t.names > t.limit*nameBytes:
		return tooLarge("the names of its files pass", size(t.limit*nameBytes))
	}
	return nil
}

// folder returns the children of a folder, and nil for anything else.
func (n *node) folder() map[string]*node {
	if n == nil {
		return nil
	}
	return n.children
}

// hide removes what lower layers put at a name. A whiteout does not act on its own layer, whatever its position there.
func (n *node) hide(name string, layer int) {
	child := n.children[name]
	if child == nil || child.layer < layer {
		delete(n.children, name)
		return
	}
	for inner := range child.children {
		child.hide(inner, layer)
	}
}

// makeFolder returns the folder of that name, and makes those that a layer leaves out.
func (t *tree) makeFolder(name string, layer int) (*node, error) {
	var full error
	found := t.walk(name, func(parent *node, name string) {
		if parent.children[name] == nil && full == nil {
			full = t.count(len(name))
			if full == nil {
				parent.children[strings.Clone(name)] = newFolder()
			}
		}
		if child := parent.children[name]; child.folder() != nil {
			child.layer = layer
		}
	})
	if full == nil && found.folder() == nil {
		return nil, invalid("%s has files in it, but is no folder or lies more than %d deep. Build the image again",
			quoted(name), maxDepth)
	}
	return found, full
}

// find returns what a name leads to, or nil.
func (t *tree) find(name string) *node { return t.walk(name, func(*node, string) {}) }

// walk follows links as a container would: nothing lies above the root. It calls before ahead of each step down.
func (t *tree) walk(name string, before func(parent *node, name string)) *node {
	trail, hops := []*node{t.root}, 0
	for name != "" {
		var next string
		next, name, _ = strings.Cut(name, "/")
		here := trail[len(trail)-1]
		switch {
		case here.children == nil || len(trail) > maxDepth:
			return nil
		case next == "" || next == ".":
			continue
		case next == "..":
			trail = trail[:max(len(trail)-1, 1)]
			continue
		}
		before(here, next)
		switch child := here.children[next]; {
		case child == nil:
			return nil
		case child.link == "":
			trail = append(trail, child)
		default:
			hops, name = hops+1, child.link+"/"+name
			if hops > maxHops || len(name) > 2*maxPath {
				return nil
			}
			if path.IsAbs(child.link) {
				trail = trail[:1]
			}
		}
	}
	return trail[len(trail)-1]
}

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
