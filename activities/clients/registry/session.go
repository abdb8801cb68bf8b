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

func parse(image string, access Access) (name.Reference, error) {
	ref, err := name.ParseReference(image)
	if err == nil && (access.PlainHTTP || onLoopback(ref.Context().RegistryStr())) {
		ref, err = name.ParseReference(image, name.Insecure)
	}
	if err != nil {
		// It is not repeated, since a password may be what is wrong with it.
		return nil, step.Permanent("InvalidImage", "The image's name is not valid. Write it as host/repository:tag or host/repository@sha256:…, with no scheme or login")
	}
	return ref, nil
}

// inSession does work with each login in turn, until one is not denied.
func inSession[T any](ctx context.Context, ref name.Reference, access Access, work func(*session) (T, error)) (none T, _ error) {
	logins, err := loginsFor(ref.Context(), access.PullSecrets)
	if err != nil {
		return none, err
	}
	wire, err := newGuard(access)
	if err != nil {
		return none, err
	}
	defer wire.CloseIdleConnections()
	var secrets []string
	for _, login := range logins {
		if login.secret != "" && !slices.Contains(secrets, login.secret) {
			secrets = append(secrets, login.secret)
		}
		var s *session
		if s, err = signIn(ctx, ref, login, wire); err == nil {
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
	return none, sortError(err, ref, secrets)
}

func signIn(ctx context.Context, ref name.Reference, login login, wire http.RoundTripper) (*session, error) {
	// Given this transport the library adds no retries, which would not obey Retry-After.
	signed, err := transport.NewWithContext(ctx, ref.Context().Registry, login, wire, []string{ref.Scope(transport.PullScope)})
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
	if _, unanswered := errors.AsType[net.Error](err); unanswered || denied(err) || statusOf(err) == http.StatusNotFound {
		return "", err
	}
	// Some registries refuse a HEAD, or leave the digest out of the answer.
	found, err := s.puller.Get(ctx, s.ref)
	if err != nil {
		return "", err
	}
	return pinned(s.ref, found.Digest.String()), nil
}

func (s *session) pull(ctx context.Context, wanted part) (*Content, error) {
	top, err := s.puller.Get(ctx, s.ref)
	if err != nil {
		return nil, err
	}
	manifest, err := s.manifestOf(ctx, top, 0)
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) > maxLayers {
		return nil, tooLarge("its number of layers passes", maxLayers)
	}
	left := wanted.download
	for _, layer := range manifest.Layers {
		if left -= max(layer.Size, 0); left < 0 {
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
	return u.unpack(pinned(s.ref, top.Digest.String()))
}

func (s *session) manifestOf(ctx context.Context, found *remote.Descriptor, depth int) (*v1.Manifest, error) {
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
	if found, err = s.puller.Get(ctx, s.ref.Context().Digest(chosen.Digest.String())); err != nil {
		return nil, err
	}
	return s.manifestOf(ctx, found, depth+1)
}

// choose ignores the worker's own platform, so that one digest means the same files on every worker.
func choose(listed []v1.Descriptor) (v1.Descriptor, bool) {
	// Attestations are listed with the platform unknown/unknown.
	usable := slices.DeleteFunc(listed, func(d v1.Descriptor) bool {
		return !d.MediaType.IsImage() && !d.MediaType.IsIndex() || d.Platform != nil && d.Platform.OS != "linux" && d.Platform.OS != ""
	})
	if len(usable) == 0 {
		return v1.Descriptor{}, false
	}
	amd64 := slices.IndexFunc(usable, func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.Architecture == "amd64" })
	return usable[max(amd64, 0)], true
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
	left := listed.Size
	return struct {
		io.Reader
		io.Closer
	}{&metered{Reader: body, left: &left, excess: invalid("a blob is larger than its manifest says. Build and push it again")}, body}, nil
}

// metered fails once more than an allowance has been read, and repeats a failure to whoever reads on.
type metered struct {
	io.Reader
	left   *int64
	excess error
	failed error
}

func (m *metered) Read(p []byte) (int, error) {
	if m.failed != nil {
		return 0, m.failed
	}
	n, err := m.Reader.Read(p)
	if *m.left -= int64(n); *m.left < 0 {
		n, err = 0, m.excess
	}
	if err != io.EOF {
		m.failed = err
	}
	return n, err
}
