package automations

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestUndoTakesOnlyEditsThatLeaveItTheSameResource(t *testing.T) {
	httpStep := func(lookPath, deletePath string, headers map[string]string) *v1alpha1.HTTPStep {
		s := &v1alpha1.HTTPStep{}
		s.Look.Path, s.Look.Headers = lookPath, headers
		if deletePath != "" {
			s.Delete = &v1alpha1.HTTPRequest{Path: deletePath}
		}
		return s
	}
	pages, tenant := map[string]string{"accept": "text/html"}, map[string]string{"X-Tenant": "other"}
	stored := httpStep("/a", "/old", nil)
	for name, c := range map[string]struct{ now, want *v1alpha1.HTTPStep }{
		"another delete":   {httpStep("/a", "/new", nil), httpStep("/a", "/new", nil)},
		"an Accept header": {httpStep("/a", "/new", pages), httpStep("/a", "/new", pages)},
		"no delete":        {httpStep("/a", "", pages), httpStep("/a", "/old", pages)},
		"another header":   {httpStep("/a", "/new", tenant), httpStep("/a", "/old", nil)},
		"another path":     {httpStep("/b", "/new", pages), httpStep("/a", "/old", nil)},
	} {
		assert.Equal(t, c.want, withUndoEdits(stored, c.now), name)
	}
}
