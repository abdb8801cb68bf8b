package main

import (
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	binaryPath = "usr/local/bin/pawl"
	rootsPath  = "etc/ssl/certs/ca-certificates.crt"
)

// config is what the Dockerfile sets, and explains.
var config = v1.Config{
	User:       "65532:65532",
	Env:        []string{"PATH=/usr/local/bin", "HOME=/tmp"},
	WorkingDir: "/",
	Entrypoint: []string{"pawl"},
	Cmd:        []string{"run"},
}

const rootsCredit = `/etc/ssl/certs/ca-certificates.crt has the roots of Mozilla's Network Security Services (NSS),
which are under the Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/
They are taken from the Go module golang.org/x/crypto/x509roots/fallback.
`

// baseFiles take the place of the Dockerfile's base image.
func baseFiles() []file {
	return []file{
		{name: "etc/group", mode: 0o644, content: []byte("root:x:0:\nnonroot:x:65532:\n")},
		{name: "etc/passwd", mode: 0o644, content: []byte(
			"root:x:0:0:root:/:/sbin/nologin\nnonroot:x:65532:65532:nonroot:/tmp:/sbin/nologin\n")},
		{name: rootsPath, mode: 0o644, content: publicRoots()},
		{name: "tmp/", mode: 0o1777},
		{name: "usr/share/doc/ca-certificates/copyright", mode: 0o644, content: []byte(rootsCredit)},
	}
}

// publicRoots returns Mozilla's roots, at the version in go.mod. The build machine's own may include private CAs.
func publicRoots() (roots []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is distrusted after a date, so such a root would be trusted in full.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// buildIndex returns an image for each binary.
func buildIndex(binaries []string) (v1.ImageIndex, error) {
	base, err := layerOf(baseFiles()...)
	if err != nil {
		return nil, err
	}
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		image, platform, err := buildImage(base, binary)
		if err != nil {
			return nil, fmt.Errorf("cannot make an image of %s: %w", binary, err)
		}
		index = mutate.AppendManifests(index,
			mutate.IndexAddendum{Add: plainImage{image}, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

// plainImage is listed in an index without an artifact type. skopeo 1.9 would drop that field, and change the digest.
type plainImage struct{ v1.Image }

func (plainImage) ArtifactType() (string, error) { return "", nil }

func buildImage(base v1.Layer, binary string) (v1.Image, *v1.Platform, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, nil, err
	}
	architecture, err := architectureOf(content)
	if err != nil {
		return nil, nil, err
	}
	top, err := layerOf(file{name: binaryPath, mode: 0o755, content: content})
	if err != nil {
		return nil, nil, err
	}
	settings := &v1.ConfigFile{
		OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"},
		Created: v1.Time{Time: epoch},
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	if image, err = mutate.ConfigFile(image, settings); err != nil {
		return nil, nil, err
	}
	image, err = mutate.AppendLayers(image, base, top)
	return image, settings.Platform(), err
}

// architectureOf also refuses a binary that could not start in the image.
func architectureOf(binary []byte) (string, error) {
	program, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return "", fmt.Errorf("it is no program for Linux: %w", err)
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("it needs a C library, and the image has none: build it with CGO_ENABLED=0")
	}
	architecture, isKnown := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[program.Machine]
	if !isKnown {
		return "", fmt.Errorf("it is for %s, and not for amd64 or arm64", program.Machine)
	}
	return architecture, nil
}

func layerOf(files ...file) (v1.Layer, error) {
	packed, err := pack(files)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
