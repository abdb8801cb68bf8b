package main

import (
	"archive/tar"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func stored(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "pawl")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// standIn returns the headers of a program that has one segment.
func standIn(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64 bits, little-endian, version 1
	content, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{header, elf.Prog64{Type: uint32(segment)}})
	require.NoError(t, err)
	return content
}

// archiveOf writes an archive for amd64 and arm64, and returns its path.
func archiveOf(t *testing.T) string {
	index, err := buildIndex([]string{
		stored(t, standIn(t, elf.EM_X86_64, elf.PT_LOAD)), stored(t, standIn(t, elf.EM_AARCH64, elf.PT_LOAD)),
	})
	require.NoError(t, err)
	archive := filepath.Join(t.TempDir(), "new folder", "pawl.tar")
	require.NoError(t, writeArchive(archive, "localhost/pawl:1.2.3", index))
	return archive
}

func entriesOf(t *testing.T, packed io.Reader) map[string]file {
	entries := map[string]file{}
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		require.NoError(t, err)
		assert.Zero(t, header.ModTime.Unix(), header.Name)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		entries[filepath.Clean(header.Name)] = file{mode: header.Mode, content: content}
	}
}

func TestArchiveHasAnImageForEachArchitecture(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), "tar", "-xf", archiveOf(t), "-C", folder).Run())
	top, err := layout.ImageIndexFromPath(folder)
	require.NoError(t, err)
	require.NoError(t, validate.Index(top))
	listed, err := top.IndexManifest()
	require.NoError(t, err)
	require.Len(t, listed.Manifests, 1)
	assert.Equal(t, map[string]string{
		"io.containerd.image.name": "localhost/pawl:1.2.3", "org.opencontainers.image.ref.name": "1.2.3",
	}, listed.Manifests[0].Annotations)
	index, err := top.ImageIndex(listed.Manifests[0].Digest)
	require.NoError(t, err)
	listed, err = index.IndexManifest()
	require.NoError(t, err)

	binaries := map[string][]byte{}
	for _, entry := range listed.Manifests {
		assert.Equal(t, types.OCIManifestSchema1, entry.MediaType)
		assert.Empty(t, entry.ArtifactType)
		image, err := index.Image(entry.Digest)
		require.NoError(t, err)
		settings, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, entry.Platform, settings.Platform())
		assert.Equal(t, config, settings.Config)
		assert.Zero(t, settings.Created.Unix())

		files := entriesOf(t, mutate.Extract(image))
		binaries[entry.Platform.String()] = files[binaryPath].content
		assert.Equal(t, publicRoots(), files[rootsPath].content)
		assert.EqualValues(t, 0o1777, files["tmp"].mode)
	}
	assert.Equal(t, map[string][]byte{
		"linux/amd64": standIn(t, elf.EM_X86_64, elf.PT_LOAD), "linux/arm64": standIn(t, elf.EM_AARCH64, elf.PT_LOAD),
	}, binaries)
}

func TestArchiveIsTheSameOnEveryMachine(t *testing.T) {
	first, err := os.ReadFile(archiveOf(t))
	require.NoError(t, err)
	defer syscall.Umask(syscall.Umask(0o077))
	t.Setenv("SSL_CERT_FILE", os.DevNull)
	second, err := os.ReadFile(archiveOf(t))
	require.NoError(t, err)
	assert.Equal(t, first, second)
	assert.Contains(t, entriesOf(t, strings.NewReader(string(second))), "oci-layout")
}

func TestRootsAreThoseThatMozillaTrustsWithoutALimit(t *testing.T) {
	names := map[string]string{}
	for block, rest := pem.Decode(publicRoots()); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		names[string(root.Raw)] = root.Subject.CommonName
	}
	assert.Greater(t, len(names), 50)
	for root := range bundle.Roots() {
		name, isTrusted := names[string(root.Certificate)]
		assert.Equal(t, root.Constraint == nil, isTrusted, name)
	}
}

func TestWhatCouldNotRunIsRefused(t *testing.T) {
	for cause, content := range map[string][]byte{
		"no program for Linux": []byte("#!/bin/sh\n"),
		"needs a C library":    standIn(t, elf.EM_X86_64, elf.PT_INTERP),
		"it is for EM_S390":    standIn(t, elf.EM_S390, elf.PT_LOAD),
	} {
		_, err := buildIndex([]string{stored(t, content)})
		assert.ErrorContains(t, err, cause)
	}
	archive := filepath.Join(t.TempDir(), "pawl.tar")
	assert.ErrorContains(t, writeArchive(archive, "localhost/pawl:1.0+build", empty.Index), "cannot name the image")
	assert.NoFileExists(t, archive)
}

func TestDockerfileMakesTheSameImage(t *testing.T) {
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	require.NoError(t, err)
	lastStage := string(dockerfile[strings.LastIndex(string(dockerfile), "\nFROM "):])
	var described v1.Config
	var copied []string
	for line := range strings.Lines(lastStage) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "", "#":
		case "FROM":
			assert.Contains(t, rest, "distroless/static", "baseFiles stands for this base")
		case "COPY":
			copied = append(copied, rest)
		case "ENV":
			described.Env = append(described.Env, strings.Fields(rest)...)
		case "WORKDIR":
			described.WorkingDir = rest
		case "USER":
			described.User = rest
		case "ENTRYPOINT":
			require.NoError(t, json.Unmarshal([]byte(rest), &described.Entrypoint))
		case "CMD":
			require.NoError(t, json.Unmarshal([]byte(rest), &described.Cmd))
		default:
			t.Errorf("the archive has nothing for %q", line)
		}
	}
	assert.Equal(t, config, described)
	assert.Equal(t, []string{"--from=build /pawl /" + binaryPath}, copied)
}
