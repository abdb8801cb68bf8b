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
	sourceID
	// content is nil if the source has not changed.
	content *catalog.Catalog
	image   string
}

func (a *Activities) fetch(ctx context.Context, c *v1alpha1.Catalog, last sourceID) (fetched, error) {
	source := c.Spec.Source
	if source.ConfigMap != nil {
		ref := operators.SourceRef("ConfigMap", source.ConfigMap, a.Settings.SystemNamespace)
		return a.fetchConfigMap(ctx, ref, last)
	}
	if source.HTTP != nil {
		return a.fetchURL(ctx, c, last)
	}
	return a.fetchImage(ctx, c, last)
}

func (a *Activities) fetchConfigMap(ctx context.Context, ref object.Ref, last sourceID) (got fetched, err error) {
	files, err := readKeys(ctx, a.Kube, ref)
	if err != nil {
		return got, err
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(files) // A hash takes any write.
	got.origin = fmt.Sprintf("%x", hash.Sum(nil))
	if got.origin != last.origin {
		got.content, err = catalog.LoadFiles(ctx, files)
	}
	return got, classifyLoad(err, ref.String())
}

func (a *Activities) fetchImage(ctx context.Context, c *v1alpha1.Catalog, last sourceID) (got fetched, err error) {
	image, access, err := RegistryAccess(ctx, a.Kube, c, a.Settings.SystemNamespace)
	if err == nil {
		got.image, err = registry.Resolve(ctx, image, access)
	}
	if err != nil {
		return got, err
	}
	got.origin = got.image
	if got.origin == last.origin {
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

// RegistryAccess returns a Catalog's image, if it has one, and the access for pulling that image and its bundles.
func RegistryAccess(
	ctx context.Context, client *kube.Client, c *v1alpha1.Catalog, systemNamespace string,
) (image string, access registry.Access, err error) {
	var secrets []object.Ref
	for _, secret := range c.Spec.PullSecrets {
		secrets = append(secrets, object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: secret.Name})
	}
	if source := c.Spec.Source; source.Image != nil {
		image = source.Image.Ref
	} else if source.CatalogSource != nil {
		var more []object.Ref
		ref := operators.SourceRef("CatalogSource", source.CatalogSource, systemNamespace)
		if image, more, err = readCatalogSource(ctx, client, ref); err != nil {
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

// readCatalogSource returns the image and the pull secrets of an OLM CatalogSource.
func readCatalogSource(ctx context.Context, client *kube.Client, ref object.Ref) (string, []object.Ref, error) {
	const apiVersion = "operators.coreos.com/v1alpha1"
	entry := operators.Entry{APIVersion: apiVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	source, err := client.Find(ctx, entry.Object())
	if err != nil {
		return "", nil, err
	}
	// CatalogSources are not watched, so both failures are transient.
	if source == nil {
		return "", nil, step.Transient("SourceNotFound",
			"%s does not exist: create it, or fix spec.source.catalogSource", ref)
	}
	image, _, _ := unstructured.NestedString(source.Object, "spec", "image")
	if image == "" {
		return "", nil, step.Transient("SourceHasNoImage",
			"%s has no spec.image, and Pawl speaks no gRPC: name the catalog's image in spec.source.image", ref)
	}
	var secrets []object.Ref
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
	ref := object.Ref{Kind: "ConfigMap", Namespace: systemNamespace, Name: c.Spec.CABundleRef.Name}
	files, err := readKeys(ctx, client, ref)
	if err != nil {
		return nil, err
	}
	return joinRoots(files)
}

// joinRoots never returns nil: a ConfigMap with no keys must not be mistaken for an unset spec.caBundleRef.
func joinRoots(files map[string][]byte) ([]byte, error) {
	roots := []byte("\n")
	for _, key := range slices.Sorted(maps.Keys(files)) {
		content, err := text.Decode(files[key])
		if err != nil {
			return nil, step.Permanent("InvalidCABundle",
				"the key %s of the ConfigMap in spec.caBundleRef must be PEM: %v", key, err)
		}
		roots = fmt.Appendln(roots, content)
	}
	return roots, nil
}

// readKeys treats a missing Secret or ConfigMap as transient, since its creation does not trigger every reader.
func readKeys(ctx context.Context, client *kube.Client, ref object.Ref) (map[string][]byte, error) {
	content, err := client.ReadSource(ctx, ref)
	if err != nil {
		return nil, err
	}
	if content == nil {
		return nil, step.Transient(ref.Kind+"NotFound",
			"%s does not exist: create it, or name another in the Catalog", ref)
	}
	return content.Data, nil
}
