package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"pawl.dev/pawl/internal/core/step"
)

const (
	maxIndexDepth = 4
	maxLayers     = 256
)

// session reads one image with one login.
type session struct {
	ref    name.Reference
	puller *remote.Puller
}

// CheckName returns an error if no image can have the name.
func CheckName(image string) error {
	_, err := parse(image, Access{})
	return err
}

func parse(image string, access Access) (name.Reference, error) {
	ref, err := name.ParseReference(image)
	if err == nil && (access.PlainHTTP || onLoopback(ref.Context().RegistryStr())) {
		ref, err = name.ParseReference(image, name.Insecure)
	}
	if err != nil {
		// The message leaves out the name, which may be invalid because it holds a password.
		return nil, step.Permanent("InvalidImage", "The image's name is not valid. Write it as "+
			"host/repository:tag or host/repository@sha256:…, with no scheme or login")
	}
	return ref, nil
}

// inSession does work with each login in turn, until one is not denied.
func inSession[T any](
	ctx context.Context, ref name.Reference, access Access, work func(*session) (T, error),
) (none T, _ error) {
	logins, err := loginsFor(ref.Context(), access.PullSecrets)
	if err != nil {
		return none, err
	}
	guarded, err := newGuard(access)
	if err != nil {
		return none, err
	}
	defer guarded.CloseIdleConnections()
	var secrets []string
	for _, login := range logins {
		if login.secret != "" && !slices.Contains(secrets, login.secret) {
			secrets = append(secrets, login.secret)
		}
		var s *session
		if s, err = signIn(ctx, ref, login, guarded); err == nil {
			var result T
			if result, err = work(s); err == nil {
				return result, nil
			}
		}
		if !denied(err) {
			break
		}
	}
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	return none, classifyError(err, ref, secrets)
}

func signIn(ctx context.Context, ref name.Reference, login login, guarded http.RoundTripper) (*session, error) {
	// Given this transport the library adds no retries, which would not obey Retry-After.
	scopes := []string{ref.Scope(transport.PullScope)}
	signed, err := transport.NewWithContext(ctx, ref.Context().Registry, login, guarded, scopes)
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(remote.WithTransport(signed))
	return &session{ref, puller}, err
}

func (s *session) resolve(ctx context.Context) (string, error) {
	head, err := s.puller.Head(ctx, s.ref)
	if err == nil {
		return pinned(s.ref, head.Digest.String()), nil
	}
	_, unanswered := errors.AsType[net.Error](err)
	if unanswered || denied(err) || statusOf(err) == http.StatusNotFound {
		return "", err
	}
	// Some registries refuse a HEAD, or leave the digest out of the answer.
	found, err := s.puller.Get(ctx, s.ref)
	if err != nil {
		return "", err
	}
	return pinned(s.ref, found.Digest.String()), nil
}

func (s *session) pull(ctx context.Context, wanted imagePart) (*Content, error) {
	manifest, err := s.manifestOf(ctx, s.ref, 0)
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) > maxLayers {
		return nil, tooLarge("its number of layers passes", maxLayers)
	}
	left := wanted.download
	for _, layer := range manifest.Layers {
		left -= max(layer.Size, 0)
		if left < 0 {
			return nil, tooLarge("its download passes", size(wanted.download))
		}
	}
	config, err := s.config(ctx, manifest.Config)
	if err != nil {
		return nil, err
	}
	folder, only, err := wanted.locate(config)
	if err != nil {
		return nil, err
	}
	u := &unpacker{limits: wanted.limits, layers: len(manifest.Layers), folder: folder, only: only,
		open: func(layer int) (io.ReadCloser, error) { return s.blob(ctx, manifest.Layers[layer]) }}
	return u.unpack()
}

func (s *session) manifestOf(ctx context.Context, ref name.Reference, depth int) (*v1.Manifest, error) {
	found, err := s.puller.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if !found.MediaType.IsIndex() {
		manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest))
		if err != nil || manifest.SchemaVersion != 2 || manifest.Config.Digest.Hex == "" {
			return nil, invalid("its manifest is not that of an OCI or Docker schema 2 image. Build and push it again")
		}
		return manifest, nil
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(found.Manifest))
	if err != nil || depth == maxIndexDepth {
		return nil, invalid("its index is malformed, or nested too deeply. Build and push it again")
	}
	chosen, ok := choose(index.Manifests)
	if !ok {
		return nil, invalid("its index lists no image for Linux. Push one")
	}
	return s.manifestOf(ctx, s.ref.Context().Digest(chosen.Digest.String()), depth+1)
}

// choose ignores the worker's own platform, so that one digest means the same files on every worker.
func choose(listed []v1.Descriptor) (v1.Descriptor, bool) {
	// Attestations are listed with the platform unknown/unknown.
	usable := slices.DeleteFunc(listed, func(d v1.Descriptor) bool {
		otherOS := d.Platform != nil && d.Platform.OS != "linux" && d.Platform.OS != ""
		return otherOS || !d.MediaType.IsImage() && !d.MediaType.IsIndex()
	})
	if len(usable) == 0 {
		return v1.Descriptor{}, false
	}
	isAMD64 := func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.Architecture == "amd64" }
	return usable[max(slices.IndexFunc(usable, isAMD64), 0)], true
}

func (s *session) config(ctx context.Context, listed v1.Descriptor) (*v1.ConfigFile, error) {
	if listed.Size > maxDocument {
		return nil, tooLarge("its config passes", size(maxDocument))
	}
	blob, err := s.blob(ctx, listed)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	content, err := io.ReadAll(blob)
	if err != nil {
		return nil, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(content))
	if err != nil {
		return nil, invalid("its config is not that of an image. Name a catalog or bundle image")
	}
	return config, nil
}

// blob asks only the registry, never the URLs that a manifest may list. The digest is checked when the end is read.
func (s *session) blob(ctx context.Context, listed v1.Descriptor) (io.ReadCloser, error) {
	layer, err := s.puller.Layer(ctx, s.ref.Context().Digest(listed.Digest.String()))
	if err != nil {
		return nil, err
	}
	body, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	excess := invalid("a blob is larger than its manifest says. Build and push it again")
	return &limitedReader{ReadCloser: body, left: new(listed.Size), excess: excess}, nil
}

// limitedReader fails with excess once more than left bytes have been read. Later reads repeat any failure.
type limitedReader struct {
	io.ReadCloser
	left   *int64
	excess error
	failed error
}

func (m *limitedReader) Read(p []byte) (int, error) {
	if m.failed != nil {
		return 0, m.failed
	}
	n, err := m.ReadCloser.Read(p)
	*m.left -= int64(n)
	if *m.left < 0 {
		n, err = 0, m.excess
	}
	if err != io.EOF {
		m.failed = err
	}
	return n, err
}
