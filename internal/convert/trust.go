package convert

// publicPassword is the well-known password of Java's own trust store.
const publicPassword = "changeit"

const sameTrustNamespace = "Pawl's --trust-namespace must name trust-manager's, where its sources are"

func concealPassword(password *field) {
	if !password.empty() && !password.is(publicPassword) {
		password.conceal()
	}
}

func convertBundle(s *source) {
	d := s.newDraft()
	for _, format := range []string{"jks", "pkcs12"} {
		concealPassword(s.spec.get("target", "additionalFormats", format, "password"))
	}
	d.carry(s.spec, "sources", "target")
	// trust-manager's default differs from Pawl's, and the programs that read the store may know no other.
	store := s.spec.get("target", "additionalFormats", "pkcs12")
	if !store.get("password").empty() && store.get("profile").empty() {
		set(d.out, "LegacyRC2", "target", "additionalFormats", "pkcs12", "profile")
	}
	d.out["creationPolicy"] = adopt
	for _, source := range s.spec.get("sources").list() {
		if source.get("configMap") != nil || source.get("secret") != nil {
			s.advise(sameTrustNamespace)
		}
	}
}
