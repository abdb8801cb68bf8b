package trigger

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/olm"
	"pawl.dev/pawl/internal/status"
)

var (
	objectCount = prometheus.NewDesc("pawl_objects", "Pawl's objects, by the state that `pawl status` shows.", []string{"kind", "state"}, nil)
	expiry      = prometheus.NewDesc("pawl_certificate_expiry_timestamp_seconds",
		"When the first certificate of a Bundle expires, or that of the webhooks of a package that an Operator keeps.", []string{"kind", "name", "package"}, nil)
)

// census serves how the objects are doing, from the caches.
type census struct{ *caches }

func (census) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- objectCount
	descriptions <- expiry
}

func (c census) Collect(metrics chan<- prometheus.Metric) {
	for _, kind := range object.Kinds {
		counts := map[status.State]float64{}
		for _, cached := range c.objects[kind.Name].GetStore().List() {
			if obj, ok := cached.(v1alpha1.Object); ok && !object.Released(obj) {
				counts[status.StateOf(obj, kind.Ref(obj.GetNamespace(), obj.GetName()))]++
			}
		}
		for _, state := range status.States {
			sendGauge(metrics, objectCount, counts[state], kind.Name, strings.ToLower(string(state)))
		}
	}
	for _, cached := range c.objects[object.Bundle.Name].GetStore().List() {
		if b, ok := cached.(*v1alpha1.Bundle); ok && b.Status.EarliestExpiry != nil {
			sendGauge(metrics, expiry, float64(b.Status.EarliestExpiry.Unix()), object.Bundle.Name, b.Name, "")
		}
	}
	for pkg, installed := range c.world().Installations {
		secret := object.Ref{Namespace: installed.Current.Placement.Namespace, Name: olm.CertificateSecret(pkg)}
		if made, ok := lookUp(c.made[secretKind.Kind], secret).(*stub); ok && made.expires != 0 {
			sendGauge(metrics, expiry, float64(made.expires), object.Operator.Name, installed.Keeper(), pkg)
		}
	}
}

// expiryOf returns when the certificate in a TLS Secret expires, in Unix seconds. It is 0 for any other object.
func expiryOf(obj *unstructured.Unstructured) int64 {
	encoded, _, _ := unstructured.NestedString(obj.Object, "data", corev1.TLSCertKey)
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // What is not a certificate has no block.
	if block, _ := pem.Decode(decoded); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate.NotAfter.Unix()
		}
	}
	return 0
}
