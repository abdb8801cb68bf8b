package onboarding_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/onboarding"
)

func TestBootstrapTokenAt(t *testing.T) {
	issued := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	token := func(hours int, valid bool) *v1alpha1.BootstrapToken {
		return &v1alpha1.BootstrapToken{
			ValidUntil: metav1.NewTime(issued.Add(time.Duration(hours) * time.Hour)),
			TokenValid: valid,
		}
	}
	for name, c := range map[string]struct {
		now, lifeTime  int
		reported, want *v1alpha1.BootstrapToken
		removed        bool
	}{
		"new":                         {now: 0, lifeTime: 24, want: token(24, true)},
		"at the moment of expiry":     {now: 24, lifeTime: 24, reported: token(24, true), want: token(24, false)},
		"extended in time":            {now: 23, lifeTime: 48, reported: token(24, true), want: token(48, true)},
		"extended too late":           {now: 25, lifeTime: 48, reported: token(24, true), want: token(24, false)},
		"shortened into the past":     {now: 2, lifeTime: 1, reported: token(24, true), want: token(1, false)},
		"redeemed":                    {now: 1, lifeTime: 48, reported: token(24, false), want: token(24, false)},
		"its Secret was deleted":      {now: 1, lifeTime: 24, reported: token(24, true), removed: true, want: token(24, false)},
		"restored after it was spent": {now: 1, lifeTime: 24, removed: true, want: token(24, false)},
		"restored after it ran out":   {now: 25, lifeTime: 24, want: token(24, false)},
	} {
		assert.Equal(t, *c.want,
			onboarding.BootstrapTokenAt(issued.Add(time.Duration(c.now)*time.Hour), c.reported, issued,
				time.Duration(c.lifeTime)*time.Hour, !c.removed),
			name)
	}
}

func TestBadLifeTimeThatPassedAnOlderSchemaIsNamed(t *testing.T) {
	_, err := onboarding.TokenLifeTime(
		&v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{ClusterSettings: v1alpha1.ClusterSettings{TokenLifeTime: "7d"}}})
	assert.EqualError(t, err, `spec.tokenLifeTime is "7d": use a positive duration in h, m or s, such as 24h`)
}
