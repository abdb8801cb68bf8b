package trust

import (
	"cmp"
	"crypto/x509"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// policy decides which certificates a bundle holds.
type policy struct {
	FilterExpired, FilterNonCA bool
	KeepRemovedFor             time.Duration
}

func policyOf(spec v1alpha1.BundleSpec, defaults settings.Trust) (policy, error) {
	keep, err := time.ParseDuration(cmp.Or(spec.KeepRemovedFor, "0s"))
	if err != nil || keep < 0 {
		return policy{}, step.Permanent(reasonInvalidSpec,
			"spec.keepRemovedFor is not a duration: write it in h, m or s, such as 24h")
	}
	return policy{
		FilterExpired:  *cmp.Or(spec.FilterExpiredCertificates, &defaults.FilterExpired),
		FilterNonCA:    *cmp.Or(spec.FilterNonCACerts, &defaults.FilterNonCA),
		KeepRemovedFor: keep,
	}, nil
}

// selection is the certificates of one build.
type selection struct {
	certificates pool
	// removedAt says when each kept certificate was first missed in the sources.
	removedAt map[string]time.Time
	content   v1alpha1.BundleContent
}

// choose filters what the sources hold, and adds what is kept from the last build.
// The public roots are among the sourced certificates.
func (p policy) choose(sourced, public pool, last selection, now time.Time) (selection, error) {
	s := selection{certificates: pool{}, removedAt: map[string]time.Time{}}
	for fingerprint, certificate := range sourced {
		if leftOut := p.counterFor(certificate, &s.content, now); leftOut != nil {
			*leftOut++
		} else {
			s.certificates[fingerprint] = certificate
		}
	}
	for fingerprint, certificate := range last.certificates {
		// A kept certificate that is filtered out is not counted, as the next build could not count it again.
		if p.KeepRemovedFor == 0 || sourced[fingerprint] != nil || p.counterFor(certificate, &s.content, now) != nil {
			continue
		}
		removedAt := cmp.Or(last.removedAt[fingerprint], now.UTC())
		// A status holds whole seconds.
		if until := removedAt.Add(p.KeepRemovedFor).Add(time.Second - 1).Truncate(time.Second); now.Before(until) {
			s.certificates[fingerprint], s.removedAt[fingerprint] = certificate, removedAt
			s.content.NextChange = earlier(s.content.NextChange, until)
		}
	}
	if len(s.certificates) == 0 {
		return s, noCertificates(s.content)
	}
	for fingerprint, certificate := range s.certificates {
		s.content.EarliestExpiry = earlier(s.content.EarliestExpiry, certificate.NotAfter)
		if sourced[fingerprint] != nil && public[fingerprint] == nil {
			s.content.EarliestOwnExpiry = earlier(s.content.EarliestOwnExpiry, certificate.NotAfter)
		}
	}
	if p.FilterExpired {
		s.content.NextChange = earlier(s.content.NextChange, s.content.EarliestExpiry.Time)
	}
	s.content.Certificates, s.content.KeptCertificates = int32(len(s.certificates)), int32(len(s.removedAt))
	return s, nil
}

// counterFor returns the counter of the filter that leaves a certificate out, or nil if no filter does.
func (p policy) counterFor(certificate *x509.Certificate, content *v1alpha1.BundleContent, now time.Time) *int32 {
	switch {
	case p.FilterExpired && !now.Before(certificate.NotAfter):
		return &content.ExpiredCertificates
	case p.FilterNonCA && !isCA(certificate):
		return &content.NonCACertificates
	}
	return nil
}

func earlier(known *metav1.Time, other time.Time) *metav1.Time {
	if known != nil && known.Time.Before(other) {
		return known
	}
	return &metav1.Time{Time: other}
}

func noCertificates(content v1alpha1.BundleContent) error {
	const reason = "NoCertificates"
	switch expired, nonCA := content.ExpiredCertificates, content.NonCACertificates; {
	case expired > 0 && nonCA > 0:
		return step.Permanent(reason, "no certificate is left (%d expired, %d not a CA's): "+
			"add a valid CA to a source, or turn the filters off", expired, nonCA)
	case expired > 0:
		return step.Permanent(reason, "no certificate is left (all %d expired): "+
			"add a valid one to a source, or set spec.filterExpiredCertificates to false", expired)
	case nonCA > 0:
		return step.Permanent(reason, "no certificate is left (all %d not a CA's): "+
			"add a CA to a source, or set spec.filterNonCACerts to false", nonCA)
	}
	return step.Permanent(reason, "the sources hold no certificate: add one, or check that their selectors match")
}
