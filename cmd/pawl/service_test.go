package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/cmd/pawl/internal/install"
)

func TestAStartOutlastsAShortRefusal(t *testing.T) {
	forbidden, unauthorized := apierrors.NewForbidden(
		schema.GroupResource{},
		"",
		errors.New("no"),
	), apierrors.NewUnauthorized("no")
	seconds := func(count int, err error) []error { return slices.Repeat([]error{err}, count) }
	for name, c := range map[string]struct {
		answers []error
		want    error
	}{
		"the roles are listed late":          {slices.Concat(seconds(5, unauthorized), seconds(20, forbidden)), nil},
		"it restarts, and is slow each time": {slices.Concat(seconds(20, forbidden), seconds(600, errors.New("unreachable")), seconds(20, forbidden)), nil},
		"a right is missing":                 {seconds(40, forbidden), forbidden},
		"a CRD is missing":                   {seconds(1, install.ErrNotInstalled), install.ErrNotInstalled},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := awaitKubernetes(t.Context(), func(context.Context) (err error) {
				if len(c.answers) > 0 {
					err, c.answers = c.answers[0], c.answers[1:]
				}
				return err
			})
			assert.ErrorIs(t, err, c.want, name)
		})
	}
}
