package trust

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/seeded"
)

func TestFiltersFollowTheSpecAndThenTheSettings(t *testing.T) {
	expired, leaf := certs.CA("expired", epoch), certs.Leaf("leaf", epoch.AddDate(9, 0, 0))
	f := newFixture(t, one.PEM+expired.PEM+expired.PEM+leaf.PEM)
	f.requireHolds(one, expired, leaf)
	assert.Nil(t, f.status()["nextChange"])

	f.builder.Settings.Trust.FilterExpired, f.builder.Settings.Trust.FilterNonCA = true, true
	f.requireHolds(one)
	status, err := json.Marshal(f.status())
	require.NoError(t, err)
	assert.JSONEq(t, `{"certificates": 1, "expiredCertificates": 1, "nonCACertificates": 1, "keptCertificates": null,
		"earliestExpiry": "2031-01-01T00:00:00Z", "earliestOwnExpiry": "2031-01-01T00:00:00Z",
		"nextChange": "2031-01-01T00:00:00Z", "defaultCAVersion": null}`, string(status))

	f.bundle.Spec.FilterNonCACerts = new(false)
	f.requireHolds(one, leaf)
}

func TestTheStatusCoversEveryFieldOfTheContent(t *testing.T) {
	f := newFixture(t, one.PEM)
	f.build()
	for field := range reflect.TypeFor[v1alpha1.BundleContent]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		assert.Contains(t, f.status(), name)
	}
}

func TestCertificatesGoAtTheirExpiryUntilNoneIsLeft(t *testing.T) {
	f := newFixture(t, one.PEM+two.PEM)
	f.bundle.Spec.FilterExpiredCertificates = new(true)
	f.now = epoch.AddDate(1, 0, 0).Add(-time.Nanosecond)
	f.requireHolds(one, two)
	f.now = epoch.AddDate(1, 0, 0)
	f.requireHolds(two)
	f.now = epoch.AddDate(2, 0, 0)
	assert.Contains(t, f.refusal().Message, "all 2 expired")
	assert.Nil(t, f.status()["nextChange"])
	assert.EqualValues(t, 1, f.status()["certificates"])
}

// rotated returns a fixture in which two has just replaced one, which is kept for an hour.
func rotated(t *testing.T) *fixture {
	f := newFixture(t, one.PEM).withStores("", "")
	f.bundle.Spec.KeepRemovedFor = "1h"
	f.build()
	f.put(kindSecret, "ca", two.PEM)
	f.requireHolds(one, two)
	require.EqualValues(t, 1, f.status()["keptCertificates"])
	require.Equal(t, "2030-01-01T01:00:00Z", f.status()["nextChange"])
	require.Equal(t, "2032-01-01T00:00:00Z", f.status()["earliestOwnExpiry"], "one is on its way out")
	f.now = f.now.Add(30 * time.Minute)
	return f
}

func TestARemovedCertificateIsKept(t *testing.T) {
	t.Run("for the period, which a rebuild does not renew", func(t *testing.T) {
		f := rotated(t)
		before := f.prototype
		f.put(kindSecret, "ca", two.PEM)
		assert.Equal(t, before.Data, f.build().Data)
		f.now = epoch.Add(time.Hour)
		f.requireHolds(two)
		assert.Nil(t, f.status()["nextChange"])
	})
	t.Run("until the period is shortened or removed", func(t *testing.T) {
		for _, period := range []string{"30m", "0s", ""} {
			f := rotated(t)
			f.bundle.Spec.KeepRemovedFor = period
			f.requireHolds(two)
		}
	})
	t.Run("until it comes back", func(t *testing.T) {
		f := rotated(t)
		f.put(kindSecret, "ca", one.PEM+two.PEM)
		f.requireHolds(one, two)
		assert.Nil(t, f.status()["keptCertificates"])
	})
	t.Run("until it expires", func(t *testing.T) {
		f := rotated(t)
		f.bundle.Spec.KeepRemovedFor, f.bundle.Spec.FilterExpiredCertificates = "99999h", new(true)
		f.requireHolds(one, two)
		f.now = epoch.AddDate(1, 0, 0)
		f.requireHolds(two)
	})
	t.Run("through damage to a store", func(t *testing.T) {
		f := rotated(t)
		delete(f.prototype.Data, keyJKS)
		f.requireHolds(one, two)
	})
	t.Run("unless it was slipped into the prototype", func(t *testing.T) {
		f := rotated(t)
		f.prototype.Data[keyPEM] = []byte(three.PEM)
		f.requireHolds(two)
	})
}

func TestAnyHistoryOfRotationsFollowsTheModel(t *testing.T) {
	all := []certs.Certificate{one, two, certs.CA("soon", epoch.Add(5*time.Hour))}
	seeded.Check(t, func(t *rapid.T) {
		f := newFixture(t, "")
		f.addSource(v1alpha1.BundleSource{InLine: &three.PEM})
		f.bundle.Spec.FilterExpiredCertificates = new(true)
		var sourced, held [3]bool
		var missedAt [3]time.Time
		var period time.Duration
		for range 20 {
			switch event := rapid.IntRange(0, 5).Draw(t, "event"); event {
			case 0, 1, 2:
				sourced[event], missedAt[event] = !sourced[event], f.now
				var file string
				for i, certificate := range all {
					if sourced[i] {
						file += certificate.PEM
					}
				}
				f.put(kindSecret, "ca", file)
			case 3:
				period = time.Duration(rapid.IntRange(0, 3).Draw(t, "period")) * time.Hour
				f.bundle.Spec.KeepRemovedFor = period.String()
			default:
				f.now = f.now.Add(time.Hour)
			}
			want := []certs.Certificate{three}
			for i, certificate := range all {
				valid := i != 2 || f.now.Before(epoch.Add(5*time.Hour))
				held[i] = valid && (sourced[i] || (held[i] && f.now.Before(missedAt[i].Add(period))))
				if held[i] {
					want = append(want, certificate)
				}
			}
			f.requireHolds(want...)
		}
	})
}
