// Package onboarding works out the desired state of a Cluster, a Tenant or a GitRepo. It applies templates and defaults
// to a copy of the object, and never writes them back.
package onboarding

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

const (
	maxRendered = 1 << 20
	// maxFacts leaves room in the object for status.effective, which repeats them.
	maxFacts = 256 << 10
)

// WithTenantTemplate returns the Tenant with its empty fields filled. Without a template that is t itself.
func WithTenantTemplate(t *v1alpha1.Tenant, defaults *v1alpha1.TenantTemplate) *v1alpha1.Tenant {
	if defaults == nil {
		return t
	}
	filled := t.DeepCopy()
	own, inherited := reflect.ValueOf(&filled.Spec.TenantSettings), reflect.ValueOf(defaults.Spec.DeepCopy())
	verbatim := func(_, text string) (string, error) { return text, nil }
	_ = fill("", own.Elem(), inherited.Elem(), verbatim) // Only rendering can fail.
	return filled
}

// WithClusterTemplate returns the Cluster with its empty fields filled from its Tenant's clusterTemplate.
// Without one, or if that fails, it returns c itself. It also fails if the Cluster has too many facts.
func WithClusterTemplate(c *v1alpha1.Cluster, tenant *v1alpha1.Tenant) (*v1alpha1.Cluster, error) {
	if tenant == nil || tenant.Spec.ClusterTemplate == nil {
		return c, checkFacts(c, "spec.facts")
	}
	filled, data, spent := c.DeepCopy(), rootOf(c, tenant), &budget{}
	own := reflect.ValueOf(&filled.Spec.ClusterSettings).Elem()
	inherited := reflect.ValueOf(tenant.Spec.ClusterTemplate.DeepCopy()).Elem()
	err := fill("", own, inherited, func(field, text string) (string, error) { return spent.render(field, text, data) })
	if err != nil {
		cause := explainTemplate(err)
		return c, step.Permanent("InvalidTemplate", "spec.clusterTemplate of Tenant %s: %s", tenant.Name, cause)
	}
	return filled, checkFacts(filled, "spec.facts, with those of the Tenant's clusterTemplate,")
}

func checkFacts(c *v1alpha1.Cluster, field string) error {
	if size := len(asJSON(c.Spec.Facts)); size > maxFacts {
		return step.Permanent(string(object.TooLarge),
			"%s has %d KiB as JSON, and the limit is %d KiB: remove or shorten some", field, size>>10, maxFacts>>10)
	}
	return nil
}

// root is what a clusterTemplate sees.
type root struct {
	*v1alpha1.Cluster
	Tenant *v1alpha1.Tenant
}

// rootOf leaves out whatever changes without an edit, and the status, to which a cluster's own agent writes.
func rootOf(c *v1alpha1.Cluster, tenant *v1alpha1.Tenant) root {
	stable := func(obj metav1.Object) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: object.UserAnnotations(obj),
			UID: obj.GetUID(), CreationTimestamp: metav1.NewTime(obj.GetCreationTimestamp().UTC()),
		}
	}
	r := root{Cluster: &v1alpha1.Cluster{ObjectMeta: stable(c), Spec: c.Spec}}
	r.Tenant = &v1alpha1.Tenant{ObjectMeta: stable(tenant), Spec: tenant.Spec}
	if !isTrue(c.Spec.EnableCompilePipeline) {
		r.Spec.EnableCompilePipeline = nil // To {{ if }}, any pointer is true.
	}
	return r
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// render fails with an error that names the field.
func (b *budget) render(field, text string, data root) (rendered string, err error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := b.parse(field, text)
	switch file, isFile := strings.CutPrefix(field, "gitRepoTemplate.templateFiles."); {
	case err != nil:
	case isFile:
		rendered, err = b.renderFile(file, text, parsed, data)
	default:
		rendered, err = b.execute(parsed, data)
	}
	if err == nil {
		err = b.spend(0, len(rendered))
	}
	if limit, passed := errors.AsType[overBudget](err); passed {
		err = fmt.Errorf("%s: %w", field, limit)
	}
	return rendered, err
}

func (b *budget) execute(t *template.Template, data root) (string, error) {
	var rendered limitedWriter
	b.meter(t)
	err := t.Execute(&rendered, data)
	return rendered.text.String(), err
}

type limitedWriter struct{ text strings.Builder }

func (b *limitedWriter) Write(more []byte) (int, error) {
	if b.text.Len()+len(more) > maxRendered {
		return 0, errTooLong
	}
	return b.text.Write(more)
}
