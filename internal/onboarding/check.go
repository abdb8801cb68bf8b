package onboarding

import (
	"fmt"
	"reflect"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
)

// CheckClusterTemplate returns the faults of a clusterTemplate that do not depend on the Cluster: each string that
// does not parse, or names a field that does not exist.
func CheckClusterTemplate(t *v1alpha1.ClusterSettings) (errs []error) {
	data, spent := rootOf(&v1alpha1.Cluster{}, &v1alpha1.Tenant{}), &budget{}
	_ = renderAll("", reflect.ValueOf(t.DeepCopy()), func(field, text string) (string, error) {
		if !strings.Contains(text, "{{") {
			return text, nil
		}
		parsed, err := spent.parse(field, text)
		if err == nil {
			_, err = spent.execute(parsed, data)
			if !strings.Contains(fmt.Sprint(err), "can't evaluate field") {
				err = nil
			}
		}
		if err != nil {
			cause := strings.TrimLeft(strings.TrimPrefix(explainTemplate(err), field), ": 0123456789")
			errs = append(errs, fmt.Errorf("spec.clusterTemplate.%s: %s", field, cause))
		}
		return text, nil // The other strings are checked too.
	})
	return errs
}

func explainTemplate(err error) string {
	return strings.Replace(strings.TrimPrefix(err.Error(), "template: "), " in type onboarding.root",
		": fields have their Go names, as in .Name, .Spec.Facts and .Tenant.Name", 1)
}
