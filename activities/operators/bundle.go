package operators

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/registry"
	"pawl.dev/pawl/activities/operators/catalog"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/olm"
)

const (
	cachedBundles = 32
	cachedFor     = 10 * time.Minute
)

// pulledBundle is a parsed bundle, with the archive in which it is stored.
type pulledBundle struct {
	*olm.Bundle
	// image is pinned to its digest.
	image   string
	archive []byte
	stored  operators.Stored
}

// loadBundle prefers the copy in Kubernetes, so that a repair or a renewal needs no registry.
// It returns nil for RukPak, which pulls the bundle itself.
func (j *packageJob) loadBundle(ctx context.Context, release operators.Release) (*pulledBundle, error) {
	if release.Placement.Installer != v1alpha1.InstallerDirect {
		return nil, nil
	}
	image := cmp.Or(release.Pinned, release.Image)
	if release.Pinned == "" {
		access, err := j.accessTo(ctx, release.Catalog)
		if err == nil {
			image, err = registry.Resolve(ctx, image, access)
		}
		if err != nil {
			return nil, err
		}
	}
	key := [2]string{j.pkg, image}
	if bundle, ok := j.bundles.Get(key); ok {
		return bundle.(*pulledBundle), nil
	}
	archive, _, err := j.content.Get(ctx, release.Stored)
	if archive == nil && err == nil {
		archive, err = j.pull(ctx, release.Catalog, image)
	}
	if err != nil {
		return nil, err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	bundle := &pulledBundle{image: image, archive: archive}
	if bundle.stored, err = j.content.Locate(archive); err != nil {
		return nil, err
	}
	if bundle.Bundle, err = olm.Parse(files); err != nil {
		return nil, step.Permanent("InvalidBundle", "%s cannot be used: %v", release.Image, err)
	}
	if bundle.Package != j.pkg {
		return nil, step.Permanent("InvalidBundle", "%s is a bundle of the package %s: fix the Catalog %s",
			release.Image, bundle.Package, release.Catalog)
	}
	j.bundles.Add(key, bundle, cachedFor)
	return bundle, nil
}

// accessTo returns a Catalog's registry credentials. Access is anonymous if the Catalog is gone.
func (j *packageJob) accessTo(ctx context.Context, name string) (access registry.Access, err error) {
	obj, err := j.kube.GetObject(ctx, object.Catalog.Ref("", name))
	if obj != nil {
		_, access, err = catalog.RegistryAccess(ctx, j.kube, obj.(*v1alpha1.Catalog), j.settings.SystemNamespace)
	}
	return access, err
}

func (j *packageJob) pull(ctx context.Context, from, image string) ([]byte, error) {
	access, err := j.accessTo(ctx, from)
	if err != nil {
		return nil, err
	}
	files, err := registry.PullBundle(ctx, image, access)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	err = errors.Join(pack(files, zip.NewWriter(&archive)), files.Close())
	return archive.Bytes(), err
}

// pack leaves out times and modes, so that the same files give the same archive.
func pack(files fs.FS, archive *zip.Writer) error {
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	})
	return errors.Join(err, archive.Close())
}

func (j *packageJob) loadAndRender(ctx context.Context, release operators.Release) (*olm.Plan, *pulledBundle, error) {
	bundle, err := j.loadBundle(ctx, release)
	if err != nil {
		return nil, nil, err
	}
	rendered, err := j.render(ctx, release, bundle)
	return rendered, bundle, err
}

// render returns the objects of a release, without the optional ones that the cluster has no API for.
func (j *packageJob) render(ctx context.Context, release operators.Release, bundle *pulledBundle) (*olm.Plan, error) {
	if bundle == nil {
		return j.renderForRukPak(release)
	}
	place := release.Placement
	var certificate corev1.Secret
	secret := object.Ref{Kind: "Secret", Namespace: place.Namespace, Name: olm.CertificateSecret(j.pkg)}
	if _, err := j.kube.Get(ctx, secret, &certificate); err != nil {
		return nil, err
	}
	config, err := j.config(ctx)
	if err != nil {
		return nil, err
	}
	rendered, err := olm.Render(bundle.Bundle, olm.Options{
		Namespace: place.Namespace, WatchNamespaces: place.Watch, Config: config,
		Certificate: certificate.Data, Now: time.Now(),
	})
	if err != nil {
		return nil, step.Permanent("InvalidBundle", "%v", err)
	}
	for at, stage := range rendered.Stages {
		rendered.Stages[at] = slices.DeleteFunc(stage, func(obj *unstructured.Unstructured) bool {
			if kind := obj.GroupVersionKind(); olm.Optional(kind.GroupKind()) {
				served, failure := j.kube.Serves(kind)
				err = cmp.Or(err, failure)
				return !served
			}
			return false
		})
	}
	for _, obj := range rendered.Objects() {
		if obj.GetKind() == "Secret" && obj.GetName() == secret.Name && certificate.Data == nil {
			authority, _, _ := unstructured.NestedString(obj.Object, "data", corev1.ServiceAccountRootCAKey)
			plan.MarkPlaceholder(ctx, authority)
		}
		if obj.GetKind() == "Deployment" {
			// With this label the trigger sees the pods, so a run can report why a pod does not start.
			err = cmp.Or(err, unstructured.SetNestedField(obj.Object, object.ManagedAsObject,
				"spec", "template", "metadata", "labels", v1alpha1.LabelManaged))
		}
	}
	return rendered, err
}

// config returns the package's config, or nil.
func (j *packageJob) config(ctx context.Context) (*v1alpha1.OperatorConfig, error) {
	world, err := j.world(ctx)
	if err != nil {
		return nil, err
	}
	configurer, frozen := world.Configurer(j.pkg)
	j.configFrozen = frozen
	if configurer == nil {
		return nil, nil
	}
	return configurer.Spec.Config, nil
}

// renderForRukPak returns the one BundleDeployment of a release, in the newest version that the cluster serves.
func (j *packageJob) renderForRukPak(release operators.Release) (*olm.Plan, error) {
	for _, kind := range operators.BundleDeployments {
		served, err := j.kube.Serves(kind)
		if err != nil {
			return nil, err
		}
		if served {
			deployment, err := release.BundleDeployment(kind)
			if err != nil {
				return nil, step.Permanent("InvalidSpec", "%v", err)
			}
			return &olm.Plan{Stages: []olm.Stage{{deployment}}}, nil
		}
	}
	return nil, step.Transient("RukPakNotInstalled", "Kubernetes does not serve the kind BundleDeployment: "+
		"install RukPak, or make the Operator anew without spec.installer")
}
