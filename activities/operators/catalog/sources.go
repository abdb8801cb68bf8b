package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/registry"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/catalog"
)

// fetched is what a source gave.
type fetched struct {
	mark
	// content is nil if the source is as it was.
	content *catalog.Catalog
	image   string
}

func (a *Activities) fetch(ctx context.Context, c *v1alpha1.Catalog, last mark) (fetched, error) {
	source := c.Spec.Source
	if source.ConfigMap != nil {
		return a.fetchConfigMap(ctx, operators.SourceRef("ConfigMap", source.ConfigMap, a.Settings.SystemNamespace), last)
	}
	if source.HTTP != nil {
		return a.fetchURL(ctx, c, last)
	}
	image, access, err := Reach(ctx, a.Kube, c, a.Settings.SystemNamespace)
	if err != nil {
		return fetched{}, err
	}
	return fetchImage(ctx, image, access, last)
}

func (a *Activities) fetchConfigMap(ctx context.Context, ref object.Ref, last mark) (got fetched, err error) {
	files, err := readKeys(ctx, a.Kube, ref)
	if err != nil {
		return got, err
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(files) // A hash takes any write.
	if got.origin = fmt.Sprintf("%x", hash.Sum(nil)); got.origin != last.origin {
		got.content, err = catalog.LoadFiles(ctx, files)
	}
	return got, classifyLoad(err, ref.String())
}

func fetchImage(ctx context.Context, image string, access registry.Access, last mark) (got fetched, err error) {
	if got.image, err = registry.Resolve(ctx, image, access); err != nil {
		return got, err
	}
	if got.origin = got.image; got.origin == last.origin {
		return got, nil
	}
	files, err := registry.PullCatalog(ctx, got.image, access)
	if err != nil {
		return got, err
	}
	got.content, err = catalog.LoadFS(ctx, files)
	return got, errors.Join(classifyLoad(err, "the image "+image), files.Close())
}

func classifyLoad(err error, source string) error {
	if _, isFault := errors.AsType[*catalog.Error](err); isFault {
		return step.Permanent("InvalidCatalog", "%s cannot be used: %v", source, err)
	}
	return err
}

// Reach returns a Catalog's image, if it has one, and how to reach that and the images of its bundles.
func Reach(ctx context.Context, client *kube.Client, c *v1alpha1.Catalog, systemNamespace string) (image string, access registry.Access, err error) {
	var secrets []object.Ref
	for _, secret := range c.Spec.PullSecrets {
		secrets = append(secrets, object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: secret.Name})
	}
	if source := c.Spec.Source; source.Image != nil {
		image = source.Image.Ref
	} else if source.CatalogSource != nil {
		var more []object.Ref
		if image, more, err = readCatalogSource(ctx, client, operators.SourceRef("CatalogSource", source.CatalogSource, systemNamespace)); err != nil {
			return "", access, err
		}
		secrets = append(secrets, more...)
	}
	for _, ref := range secrets {
		data, err := readKeys(ctx, client, ref)
		if err != nil {
			return "", access, err
		}
		access.PullSecrets = append(access.PullSecrets, registry.PullSecret{Name: ref.Name, Data: data})
	}
	access.PlainHTTP = c.Spec.PlainHTTP
	access.CABundle, err = readRoots(ctx, client, c, systemNamespace)
	return image, access, err
}

func readCatalogSource(ctx context.Context, client *kube.Client, ref object.Ref) (image string, secrets []object.Ref, err error) {
	source, err := client.Find(ctx, operators.Entry{APIVersion: "operators.coreos.com/v1alpha1", Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}.Object())
	if err != nil {
		return "", nil, err
	}
	// It is not watched, so both are tried again.
	if source == nil {
		return "", nil, step.Transient("SourceNotFound", "%s does not exist: create it, or mend spec.source.catalogSource", ref)
	}
	if image, _, _ = unstructured.NestedString(source.Object, "spec", "image"); image == "" {
		return "", nil, step.Transient("SourceHasNoImage", "%s has no spec.image, and Pawl speaks no gRPC: name the catalog's image in spec.source.image", ref)
	}
	names, _, _ := unstructured.NestedStringSlice(source.Object, "spec", "secrets")
	for _, name := range names {
		secrets = append(secrets, object.Ref{Kind: "Secret", Namespace: ref.Namespace, Name: name})
	}
	return image, secrets, nil
}

func readRoots(ctx context.Context, client *kube.Client, c *v1alpha1.Catalog, systemNamespace string) ([]byte, error) {
	if c.Spec.CABundleRef == nil {
		return nil, nil
	}
	files, err := readKeys(ctx, client, object.Ref{Kind: "ConfigMap", Namespace: systemNamespace, Name: c.Spec.CABundleRef.Name})
	if err != nil {
		return nil, err
	}
	return joinRoots(files)
}

// joinRoots gives a line end for a ConfigMap with no keys, which must not pass for one that was never named.
func joinRoots(files map[string][]byte) ([]byte, error) {
	roots := []byte("\n")
	for _, key := range slices.Sorted(maps.Keys(files)) {
		content, err := text.Decode(files[key])
		if err != nil {
			return nil, step.Permanent("InvalidCABundle", "the key %s of the ConfigMap in spec.caBundleRef must be PEM: %v", key, err)
		}
		roots = fmt.Appendln(roots, content)
	}
	return roots, nil
}

// readKeys fails as transient, since not all who read these are woken when one comes.
func readKeys(ctx context.Context, client *kube.Client, ref object.Ref) (map[string][]byte, error) {
	content, err := client.ReadSource(ctx, ref)
	if err != nil {
		return nil, err
	}
	if content == nil {
		return nil, step.Transient(ref.Kind+"NotFound", "%s does not exist: create it, or name another in the Catalog", ref)
	}
	return content.Data, nil
}
