package registry

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the memory of zstd. It is the window of `zstd --long`.
const maxWindow = 128 << 20

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// unpacker takes a part out of an image's layers.
type unpacker struct {
	limits
	layers int
	open   func(layer int) (io.ReadCloser, error)
	folder string
	only   []string

	tree tree
	// spool holds the bytes of the files that are taken, one after another.
	spool        *os.File
	spooled      int64
	unpackedLeft int64
	// takenFiles and takenBytes count a file once for each name that it has.
	takenFiles int
	takenBytes int64
	// missing are the files outside the part to which links lead.
	missing map[position]*file
}

func (u *unpacker) unpack() (_ *Content, err error) {
	if u.spool, err = os.CreateTemp("", "pawl-image-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			u.spool.Close()
		}
	}()
	// An unlinked file is freed when the process ends, even in a crash.
	if err := os.Remove(u.spool.Name()); err != nil {
		return nil, err
	}
	u.folder, u.missing = path.Join("/", u.folder), map[position]*file{}
	u.tree = tree{root: newFolder(), limit: u.entries}
	if err := u.readLayers(func(int) bool { return true }, u.addEntry); err != nil {
		return nil, err
	}
	root, err := u.takePart()
	if err != nil {
		return nil, err
	}
	if err := u.fetchMissing(); err != nil {
		return nil, err
	}
	return &Content{FS: spooledFS{root, u.spool}, spool: u.spool}, nil
}

func (u *unpacker) addEntry(header *tar.Header, at position, content io.Reader) error {
	regular, err := u.tree.add(header, at)
	if regular == nil {
		return err
	}
	inside, ok := strings.CutPrefix(path.Join("/", header.Name), strings.TrimSuffix(u.folder, "/")+"/")
	if top, _, _ := strings.Cut(inside, "/"); ok && (u.only == nil || slices.Contains(u.only, top)) {
		return u.store(regular, content)
	}
	return nil
}

// fetchMissing downloads again the layers that have link targets. So no pull needs the disk space for a whole image.
func (u *unpacker) fetchMissing() error {
	layers := map[int]bool{}
	for at := range u.missing {
		layers[at.layer] = true
	}
	hasMissing := func(layer int) bool { return layers[layer] }
	return u.readLayers(hasMissing, func(_ *tar.Header, at position, content io.Reader) error {
		if wanted := u.missing[at]; wanted != nil {
			return u.store(wanted, content)
		}
		return nil
	})
}

func (u *unpacker) store(f *file, content io.Reader) error {
	if f.size > u.content-u.spooled {
		return u.tooMuchContent()
	}
	f.offset, f.stored = u.spooled, true
	u.spooled += f.size
	_, err := io.CopyN(u.spool, content, f.size)
	return err
}

func (u *unpacker) tooMuchContent() error {
	return tooLarge("the size of its manifests passes", size(u.content))
}

func (u *unpacker) takePart() (*node, error) {
	source := u.tree.find(u.folder)
	if source.folder() == nil {
		return nil, invalid("it has no folder %s, which its label names. Correct the label %s",
			quoted(u.folder), labelConfigs)
	}
	if u.only == nil {
		return u.take(u.folder, 0)
	}
	root := newFolder()
	for _, name := range u.only {
		if source.children[name] == nil {
			return nil, invalid("it has no folder /%s. Name the image of a registry+v1 bundle", name)
		}
		var err error
		if root.children[name], err = u.take(path.Join(u.folder, name), 0); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// take returns a copy of what is at name, with its links resolved.
func (u *unpacker) take(name string, depth int) (*node, error) {
	source := u.tree.find(name)
	u.takenFiles++
	switch {
	case u.takenFiles > u.files:
		return nil, tooLarge("the number of its manifests passes", u.files)
	case source == nil || depth > maxDepth:
		return nil, invalid("the link %s leads to nothing in the image, or in a circle. Replace it with a file",
			quoted(name))
	case source.file != nil:
		if source.file.size > u.content-u.takenBytes {
			return nil, u.tooMuchContent()
		}
		u.takenBytes += source.file.size
		if !source.file.stored {
			u.missing[source.file.position] = source.file
		}
		return source, nil
	case source.children == nil:
		return nil, invalid("%s is a device or a pipe. Remove it", quoted(name))
	}
	taken := newFolder()
	for _, child := range slices.Sorted(maps.Keys(source.children)) {
		var err error
		if taken.children[child], err = u.take(path.Join(name, child), depth+1); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

type visitor func(header *tar.Header, at position, content io.Reader) error

func (u *unpacker) readLayers(wanted func(layer int) bool, visit visitor) error {
	u.unpackedLeft = u.unpacked
	for layer := range u.layers {
		if !wanted(layer) {
			continue
		}
		if err := u.readLayer(layer, visit); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) readLayer(layer int, visit visitor) error {
	blob, err := u.open(layer)
	if err != nil {
		return err
	}
	defer blob.Close()
	err = u.readArchive(bufio.NewReaderSize(blob, 64<<10), layer, visit)
	_, badImage := errors.AsType[*imageError](err)
	if _, onDisk := errors.AsType[*os.PathError](err); badImage || onDisk {
		return err
	}
	// The digest at the end tells an archive that was pushed broken from one that broke on its way.
	if _, broke := io.Copy(io.Discard, blob); broke != nil || err == nil {
		return broke
	}
	return invalid("its layer %d is not a tar archive, plain or packed with gzip or zstd. Build and push it again",
		layer+1)
}

func (u *unpacker) readArchive(packed *bufio.Reader, layer int, visit visitor) error {
	plain, err := decompress(packed)
	if err != nil {
		return err
	}
	defer plain.Close()
	excess := tooLarge("unpacked, it passes", size(u.unpacked))
	archive := tar.NewReader(&limitedReader{ReadCloser: plain, left: &u.unpackedLeft, excess: excess})
	for entry := 0; ; entry++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		case header.Size > u.unpackedLeft:
			return excess
		}
		if err := visit(header, position{layer, entry}, archive); err != nil {
			return err
		}
	}
}

// decompress goes by the content, since media types are often wrong.
func decompress(packed *bufio.Reader) (io.ReadCloser, error) {
	start, _ := packed.Peek(len(zstdMagic)) // A layer too short for this fails when it is read.
	switch {
	case bytes.HasPrefix(start, gzipMagic):
		return gzip.NewReader(packed)
	case bytes.HasPrefix(start, zstdMagic):
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(packed), nil
}
