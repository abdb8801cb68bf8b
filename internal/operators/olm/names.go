package olm

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/internal/core/text"
)

const maxName = validation.DNS1035LabelMaxLength

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func slug(s string, limit int) string {
	s = strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(s), "-"), "-")
	return strings.TrimRight(s[:min(len(s), limit)], "-")
}

// generatedName holds no version, so it lasts through upgrades. Its hash keeps a-b with c apart from a with b-c.
func generatedName(pkg string, parts ...string) string {
	parts = append([]string{pkg}, parts...)
	hash := text.Hash(parts...)
	return slug(strings.Join(parts, "-"), maxName-len(hash)-1) + "-" + hash
}

// CertificateSecret returns the name of the Secret with the certificate of a package's webhooks.
func CertificateSecret(pkg string) string { return generatedName(pkg, "webhook-cert") }

// serviceName is the one that OLM gives, which some operators expect, unless that is taken or not valid.
func (b *Bundle) serviceName(deployment string) string {
	if usual := deployment + "-service"; len(validation.IsDNS1035Label(usual)) == 0 && !b.hasExtra("Service", usual) {
		return usual
	}
	// It must begin with a letter, which a package's name need not.
	return generatedName("webhooks", b.Package, deployment)
}
