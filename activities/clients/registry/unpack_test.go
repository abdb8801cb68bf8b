package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/core/step"
	local "pawl.dev/pawl/test/registry"
	"pawl.dev/pawl/test/seeded"
)

// archive takes entries such as "folder/", "file: content", "symbolic -> target" and "hard => target".
func archive(t require.TestingT, entries ...string) []byte {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, ": ")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
			if name, target, isLink := strings.Cut(entry, arrow); isLink {
				header = &tar.Header{Name: name, Linkname: target, Typeflag: kind}
			}
		}
		require.NoError(t, writer.WriteHeader(header))
		_, err := io.WriteString(writer, content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func gzipped(t *testing.T, plain []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(plain)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func imageOf(t *testing.T, blobs ...[]byte) v1.Image {
	var layers []v1.Layer
	for _, blob := range blobs {
		layers = append(layers, static.NewLayer(blob, types.DockerLayer))
	}
	image, err := local.Image(map[string]string{labelConfigs: "/configs"}, layers...)
	require.NoError(t, err)
	return image
}

func push(t *testing.T, server *local.Registry, blobs ...[]byte) string {
	image, err := server.Push("layers:latest", imageOf(t, blobs...))
	require.NoError(t, err)
	return image
}

func TestLayers(t *testing.T) {
	server, _ := start(t, local.Options{})
	type files = map[string]string
	for what, c := range map[string]struct {
		layers [][]string
		want   files
	}{
		"only the folder is taken": {[][]string{{"bin/opm: x", "configs-old/a: x", "./configs/a: 1", "/configs/b/c: 2"}}, files{"a": "1", "b/c": "2"}},
		"a later layer wins":       {[][]string{{"configs/a: 1", "configs/b/c: 2", "configs/d: 3"}, {"configs/", "configs/a: 4", "configs/b: 5"}}, files{"a": "4", "b": "5", "d": "3"}},
		"whiteouts":                {[][]string{{"configs/a: 1", "configs/b/c: 2", "configs/d: 3"}, {"configs/.wh.a", "configs/.wh.b"}}, files{"d": "3"}},
		"a whiteout spares its own layer": {
			[][]string{{"configs/a: 1", "configs/b/old: 2"}, {"configs/b/new: 3", "configs/.wh..wh..opq", "configs/c: 4", "configs/.wh.c"}}, files{"b/new": "3", "c": "4"}},
		"links inside":             {[][]string{{"configs/..data/a: 1", "configs/a -> ..data/a", "configs/b => configs/..data/a"}}, files{"..data/a": "1", "a": "1", "b": "1"}},
		"links to the rest":        {[][]string{{"data/a: 1", "data/b: 2"}, {"configs/a -> ../../../data/a", "configs/b => data/b", "data/.wh.b"}}, files{"a": "1", "b": "2"}},
		"the folder is a link":     {[][]string{{"srv/catalog/a: 1", "configs -> /srv/catalog"}, {"configs/b: 2"}}, files{"a": "1", "b": "2"}},
		"dead links are elsewhere": {[][]string{{"etc/mtab -> /proc/mounts", "configs/a: 1"}}, files{"a": "1"}},
	} {
		var blobs [][]byte
		for _, entries := range c.layers {
			blobs = append(blobs, gzipped(t, archive(t, entries...)))
		}
		assert.Equal(t, c.want, pulled(t, push(t, server, blobs...), Access{}), what)
	}

	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	image := push(t, server, archive(t, "configs/plain: 1"), encoder.EncodeAll(archive(t, "configs/zstd: 2"), nil))
	assert.Equal(t, files{"plain": "1", "zstd": "2"}, pulled(t, image, Access{}))
	fails(t, push(t, server, []byte("no archive")), Access{}, step.ClassPermanent, "InvalidImage",
		"layer 1 is not a tar archive")
}

func TestIndex(t *testing.T) {
	server, _ := start(t, local.Options{})
	index := func(platforms ...string) string {
		var all v1.ImageIndex = empty.Index
		for _, platform := range platforms {
			parsed, err := v1.ParsePlatform(platform)
			require.NoError(t, err)
			all = mutate.AppendManifests(all,
				mutate.IndexAddendum{
					Add:        imageOf(t, archive(t, "configs/for: "+platform)),
					Descriptor: v1.Descriptor{Platform: parsed},
				})
		}
		image, err := server.Push("index:latest", all)
		require.NoError(t, err)
		return image
	}
	assert.Equal(t, "linux/amd64", pulled(t, index("linux/arm64", "linux/amd64"), Access{})["for"])
	assert.Equal(t, "linux/s390x", pulled(t, index("unknown/unknown", "linux/s390x"), Access{})["for"])
	fails(t, index("windows/amd64"), Access{}, step.ClassPermanent, "InvalidImage", "no image for Linux")
}

func TestAnArchiveReachesNothingOutside(t *testing.T) {
	server, _ := start(t, local.Options{})
	outside := t.TempDir()
	t.Setenv("TMPDIR", outside)
	private := filepath.Join(outside, "private")
	require.NoError(t, os.WriteFile(private, []byte("before"), 0o600))
	for words, entries := range map[string][]string{
		"lies outside the image": {"configs/../../private: after"},
		`link "/configs/a"`:      {"configs/a -> " + private},
		"hard link":              {"configs/a => " + private},
		"is no folder":           {"configs/a: 1", "configs/a/b: 2"},
		"in a circle":            {"configs/a -> b", "configs/b -> a"},
		`link "/configs/a/a/a`:   {"configs/a -> ."},
		`no folder "/configs"`:   {private + ": after"},
	} {
		fails(t, push(t, server, archive(t, entries...)), Access{}, step.ClassPermanent, "InvalidImage", words)
	}
	through := push(t, server, archive(t, "configs/out -> "+outside, "configs/out/private: after"))
	assert.Equal(t, map[string]string{"out/private": "after"}, pulled(t, through, Access{}))

	left, err := filepath.Glob(filepath.Join(outside, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{private}, left)
	content, err := os.ReadFile(private)
	require.NoError(t, err)
	assert.Equal(t, "before", string(content))
}

func TestLimits(t *testing.T) {
	server, _ := start(t, local.Options{})
	small := imagePart{
		limits{download: 1 << 20, unpacked: 4 << 20, entries: 20, content: 2 << 20, files: 10},
		catalogPart.locate,
	}
	mebibyte := strings.Repeat("x", 1<<20)
	many := func(format string, n int) (entries []string) {
		for i := range n {
			entries = append(entries, fmt.Sprintf(format, i))
		}
		return entries
	}
	for _, c := range []struct {
		words string
		blob  []byte
	}{
		{"its download passes the limit of 1 MiB", archive(t, "configs/a: "+mebibyte)},
		{"unpacked, it passes the limit of 4 MiB", gzipped(t, archive(t, many("bin/%d: "+mebibyte, 5)...))},
		{"size of its manifests passes the limit of 2 MiB", gzipped(t, archive(t, many("configs/%d: "+mebibyte, 3)...))},
		{"size of its manifests passes the limit of 2 MiB", gzipped(t, archive(t, append(many("configs/%d -> /a", 3), "a: "+mebibyte)...))},
		{"number of files passes the limit of 20", archive(t, many("bin/%d", 21)...)},
		{"number of files passes the limit of 20", archive(t, strings.Repeat("deep/", 21))},
		{"names of its files pass", archive(t, many("%d"+strings.Repeat("x", 2000), 3)...)},
		{"number of its manifests passes the limit of 10", archive(t, many("configs/%d", 11)...)},
	} {
		image, before := push(t, server, c.blob), len(server.Requests())
		_, err := pull(t.Context(), image, Access{}, small)
		assert.ErrorContains(t, err, c.words)
		assert.True(t, step.HasReason(err, "ImageTooLarge"), c.words)
		if len(c.blob) > 1<<20 {
			assert.NotContains(t, fmt.Sprint(server.Requests()[before:]), "blobs",
				"the manifest is enough to refuse it")
		}
	}
}

func TestMemoryDoesNotGrowWithTheImage(t *testing.T) {
	server, _ := start(t, local.Options{})
	large := strings.Repeat("x", 32<<20)
	image := push(t, server, gzipped(t, archive(t, "bin/opm: "+large, "configs/a: "+large)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	content, err := PullCatalog(t.Context(), image, Access{})
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(large)/4))
	info, err := fs.Stat(content, "a")
	require.NoError(t, err)
	assert.EqualValues(t, len(large), info.Size())
	assert.NoError(t, content.Close())
}

func TestAnyArchiveIsRefusedOrReadable(t *testing.T) {
	name := rapid.StringMatching(`/?(configs/)?((a|b|configs|\.|\.\.)/){0,2}(a|b|configs|\.wh\.a|\.wh\.\.wh\.\.opq)`)
	entry := rapid.Custom(func(t *rapid.T) string {
		rest := rapid.SampledFrom([]string{": content", ": content", "/", " -> ", " => "}).Draw(t, "kind")
		if strings.HasSuffix(rest, "> ") {
			rest += name.Draw(t, "target")
		}
		return name.Draw(t, "name") + rest
	})
	seeded.Check(t, func(t *rapid.T) {
		layers := append(
			[][]string{{"configs/a: content", "b: content"}},
			rapid.SliceOfN(rapid.SliceOfN(entry, 1, 4), 1, 2).Draw(t, "layers")...)
		u := &unpacker{
			limits: bundlePart.limits,
			layers: len(layers),
			folder: "/configs",
			open: func(layer int) (io.ReadCloser, error) {
				return io.NopCloser(bytes.NewReader(archive(t, layers[layer]...))), nil
			},
		}
		content, err := u.unpack()
		if err != nil {
			require.ErrorAs(t, err, new(*imageError))
			return
		}
		require.NoError(t, fs.WalkDir(content, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var data []byte
				data, err = fs.ReadFile(content, name)
				require.Equal(t, "content", string(data))
			}
			return err
		}))
		require.NoError(t, content.Close())
	})
}
