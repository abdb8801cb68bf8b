// Package registry reads catalog and bundle images from OCI registries.
// Every error is a *step.Failure that is fit for a status, or that of the caller's context.
package registry

import (
	"context"
	"io/fs"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// labelConfigs names the folder in which a catalog image keeps its catalog.
const labelConfigs = "operators.operatorframework.io.index.configs.v1"

// Access is how a registry is reached. The zero value is anonymous, over HTTPS, or HTTP on loopback.
type Access struct {
	// PullSecrets are tried in order, the most specific entry of each first.
	PullSecrets []PullSecret
	// CABundle is PEM, trusted beside the system's roots.
	CABundle []byte
	// PlainHTTP allows HTTP to a registry that is not on loopback.
	PlainHTTP bool
}

// Content is a part of an image. It holds only folders and regular files, since links are resolved.
type Content struct {
	fs.FS
	spool *os.File
}

// Close frees the space on disk.
func (c *Content) Close() error { return c.spool.Close() }

// limits bound what one pull may cost.
type limits struct {
	// download and unpacked count the bytes of all layers, and entries their files, folders and links.
	download, unpacked int64
	entries            int
	// content and files count only what is taken from the image.
	content int64
	files   int
}

// imagePart says what is taken from an image.
type imagePart struct {
	limits
	// locate returns the folder that becomes the root, and the names in it that are taken. None means all.
	locate func(*v1.ConfigFile) (folder string, only []string, err error)
}

var (
	catalogPart = imagePart{
		limits{download: 4 << 30, unpacked: 16 << 30, entries: 250_000, content: 512 << 20, files: 50_000},
		func(config *v1.ConfigFile) (string, []string, error) {
			if folder := config.Config.Labels[labelConfigs]; folder != "" {
				return folder, nil, nil
			}
			return "", nil, invalid("it has no label %s. Name the image of a file-based catalog", labelConfigs)
		},
	}
	bundlePart = imagePart{
		limits{download: 256 << 20, unpacked: 1 << 30, entries: 50_000, content: 64 << 20, files: 2_000},
		func(*v1.ConfigFile) (string, []string, error) { return "/", []string{"manifests", "metadata"}, nil },
	}
)

// Resolve returns the reference pinned to its digest. It downloads no layer, and makes no call for a pinned image.
func Resolve(ctx context.Context, image string, access Access) (string, error) {
	ref, err := parse(image, access)
	if err != nil {
		return "", err
	}
	if digest, ok := ref.(name.Digest); ok {
		return pinned(ref, digest.DigestStr()), nil
	}
	return inSession(ctx, ref, access, func(s *session) (string, error) { return s.resolve(ctx) })
}

// PullCatalog returns the folder that the image's label names.
func PullCatalog(ctx context.Context, image string, access Access) (*Content, error) {
	return pull(ctx, image, access, catalogPart)
}

// PullBundle returns manifests/ and metadata/ of a registry+v1 image.
func PullBundle(ctx context.Context, image string, access Access) (*Content, error) {
	return pull(ctx, image, access, bundlePart)
}

func pull(ctx context.Context, image string, access Access, wanted imagePart) (*Content, error) {
	ref, err := parse(image, access)
	if err != nil {
		return nil, err
	}
	return inSession(ctx, ref, access, func(s *session) (*Content, error) { return s.pull(ctx, wanted) })
}

func pinned(ref name.Reference, digest string) string { return ref.Context().Name() + "@" + digest }
