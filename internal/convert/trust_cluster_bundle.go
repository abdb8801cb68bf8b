package convert

import (
	"reflect"
	"strings"

	"pawl.dev/pawl/internal/core/object"
)

// spareKey holds the PEM of a target that had only a trust store. Each target of Pawl's has the PEM.
const spareKey = "trust-bundle.pem"

// convertClusterBundle converts the kind that succeeds trust-manager's Bundle.
func convertClusterBundle(s *source) {
	if bundle := s.find(object.GroupTrustManager, "Bundle", "", s.name); bundle != nil {
		s.root.drop("it stands for " + bundle.id + ", which has the same targets")
		s.advise("it is left out, because %s has its name and so its targets", bundle.id)
		return
	}
	if s.obj.GroupVersionKind().Version == "v1alpha1" {
		s.root.lose("v1alpha1 was only a proposal: write it as v1alpha2, or as a Bundle")
		return
	}
	d := s.newDraft()
	d.out["creationPolicy"] = adopt
	for _, ref := range s.spec.get("sourceRefs").list() {
		d.carrySourceRef(ref)
	}
	if inLine := s.spec.get("inLineCAs"); !inLine.empty() {
		appendTo(d.out, fields{"inLine": inLine.take()}, "sources")
	}
	provider := s.spec.get("defaultCAs", "provider")
	provider.dropIf("Disabled")
	if provider.takeIf("System") {
		appendTo(d.out, fields{"useDefaultCAs": true}, "sources")
	}
	d.put(s.spec.get("target", "namespaceSelector"), "target", "namespaceSelector")
	var store fields
	for _, name := range []string{"configMap", "secret"} {
		store = d.carryTarget(name, store)
	}
	if store != nil {
		set(d.out, store, "target", "additionalFormats", "pkcs12")
	}
}

var sourceFields = map[string]string{"ConfigMap": "configMap", "Secret": "secret"}

func (d *draft) carrySourceRef(ref *field) {
	name, key := sourceFields[ref.get("kind").peek()], ref.get("key")
	if name == "" || strings.Contains(key.peek(), "*") && !key.is("*") {
		// The adopted targets would lose these certificates.
		d.suspend()
		ref.lose("Pawl reads one key of a ConfigMap or Secret, or all: " +
			"add a source for each key, and remove spec.suspend")
		return
	}
	ref.get("kind").take()
	all := key.takeIf("*")
	source := fitEntry(ref, d.schemaOf("sources", name))
	entry := fields{name: source}
	if all {
		set(entry, true, name, "includeAllKeys")
	}
	appendTo(d.out, entry, "sources")
	d.advise(sameTrustNamespace)
}

// carryTarget carries over the ConfigMap or Secret, and returns the trust store. In Pawl, both have the same store.
func (d *draft) carryTarget(name string, store fields) fields {
	target := d.spec.get("target", name)
	if target == nil {
		return store
	}
	d.put(target.get("metadata"), "target", name, "metadata")
	var pem any
	for _, entry := range target.get("data").list() {
		switch format := entry.get("format"); {
		case pem == nil && (format == nil || format.is("PEM")):
			format.take()
			pem = entry.get("key").take()
		case format.is("PKCS12") && (store == nil || reflect.DeepEqual(store, peekStore(entry))):
			store = takeStore(entry)
		default:
			entry.lose("a Bundle has one key for the PEM, and one PKCS#12 store: write another Bundle for this key")
		}
	}
	if pem == nil {
		pem = spareKey
		d.advise("its %s also gets the certificates as PEM, under the key %s", name, spareKey)
	}
	set(d.out, pem, "target", name, "key")
	return store
}

// peekStore is takeStore, but settles nothing.
func peekStore(entry *field) fields { return takeStore(newField("", entry.raw)) }

func takeStore(entry *field) fields {
	entry.get("format").take()
	password := entry.get("password")
	concealPassword(password)
	store := fields{"profile": "LegacyDES"} // That is a ClusterBundle's default.
	for _, name := range []string{"key", "password", "profile"} {
		if value := entry.get(name); !value.empty() {
			set(store, value.take(), name)
		}
	}
	return store
}
