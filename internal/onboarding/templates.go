// Package onboarding works out the desired state of a Cluster, a Tenant or a GitRepo. It applies templates and defaults
// to a copy of the object, and never writes them back.
package onboarding

import (
	"errors"
	"reflect"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

const maxRendered = 1 << 20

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
// Without one, or if that fails, it returns c itself.
func WithClusterTemplate(c *v1alpha1.Cluster, tenant *v1alpha1.Tenant) (*v1alpha1.Cluster, error) {
	if tenant == nil || tenant.Spec.ClusterTemplate == nil {
		return c, nil
	}
	filled, data := c.DeepCopy(), rootOf(c, tenant)
	own := reflect.ValueOf(&filled.Spec.ClusterSettings).Elem()
	inherited := reflect.ValueOf(tenant.Spec.ClusterTemplate.DeepCopy()).Elem()
	err := fill("", own, inherited, func(field, text string) (string, error) { return render(field, text, data) })
	if err != nil {
		cause := strings.Replace(strings.TrimPrefix(err.Error(), "template: "), " in type onboarding.root",
			": fields have their Go names, as in .Name, .Spec.Facts and .Tenant.Name", 1)
		return c, step.Permanent("InvalidTemplate", "spec.clusterTemplate of Tenant %s: %s", tenant.Name, cause)
	}
	return filled, nil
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

func render(field, text string, data root) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := template.New(field).Option("missingkey=zero").Parse(text)
	if err != nil {
		return "", err
	}
	if file, isFile := strings.CutPrefix(field, "gitRepoTemplate.templateFiles."); isFile {
		return renderFile(file, text, parsed, data)
	}
	return execute(parsed, data)
}

func execute(t *template.Template, data root) (string, error) {
	var rendered limitedWriter
	err := t.Execute(&rendered, data)
	if errors.Is(err, errTooLong) {
		err = errors.New(t.Name() + ": " + err.Error())
	}
	return rendered.text.String(), err
}

var errTooLong = errors.New("it gives more than the limit of 1 MiB")

type limitedWriter struct{ text strings.Builder }

func (b *limitedWriter) Write(more []byte) (int, error) {
	if b.text.Len()+len(more) > maxRendered {
		return 0, errTooLong
	}
	return b.text.Write(more)
}
