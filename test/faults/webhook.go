package faults

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HoldWrites returns an admission webhook that makes the API server wait at the gate before it writes a ConfigMap in the
// namespaces that are selected. The API server lets a write pass after 30 seconds.
func HoldWrites(
	tb testing.TB,
	name string,
	namespaces *metav1.LabelSelector,
) (*registrationv1.ValidatingWebhookConfiguration, *Gate) {
	var gate *Gate
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			return // The API server has given up.
		}
		review.Response, review.Request = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}, nil
		gate.Before(w, func(w http.ResponseWriter) { _ = json.NewEncoder(w).Encode(review) })
	}))
	tb.Cleanup(server.Close)
	gate = NewGate(tb)
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []registrationv1.ValidatingWebhook{
			{
				Name:                    "hold.example.test",
				NamespaceSelector:       namespaces,
				AdmissionReviewVersions: []string{"v1"},
				ClientConfig: registrationv1.WebhookClientConfig{
					URL:      &server.URL,
					CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
				},
				SideEffects:    new(registrationv1.SideEffectClassNone),
				FailurePolicy:  new(registrationv1.Ignore),
				TimeoutSeconds: new(int32(30)),
				Rules: []registrationv1.RuleWithOperations{
					{
						Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
						Rule: registrationv1.Rule{
							APIGroups:   []string{""},
							APIVersions: []string{"v1"},
							Resources:   []string{"configmaps"},
						},
					},
				},
			},
		},
	}, gate
}
