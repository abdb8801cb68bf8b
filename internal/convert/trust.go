package convert

// publicPassword is the well-known password of Java's own trust store.
const publicPassword = "changeit"

func convertBundle(s *source) {
	d := s.newDraft()
	for _, format := range []string{"jks", "pkcs12"} {
		password := s.spec.get("target", "additionalFormats", format, "password")
		if !password.empty() && !password.is(publicPassword) {
			password.conceal()
		}
	}
	d.carry(s.spec, "sources", "target")
	d.out["creationPolicy"] = adopt
	for _, source := range s.spec.get("sources").list() {
		if source.get("configMap") != nil || source.get("secret") != nil {
			s.advise("Pawl's --trust-namespace must name trust-manager's, where its sources are")
		}
	}
}
