package faults

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Mutate returns a mutating webhook for a resource in one namespace. patch returns a JSON patch for a request, or "".
func Mutate(
	tb testing.TB, namespace, resource string, patch func(*admissionv1.AdmissionRequest) string,
) *registrationv1.MutatingWebhookConfiguration {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(request.Body).Decode(&review) != nil {
			return
		}
		response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if operations := patch(review.Request); operations != "" {
			response.Patch, response.PatchType = []byte(operations), new(admissionv1.PatchTypeJSONPatch)
		}
		review.Response, review.Request = response, nil
		_ = json.NewEncoder(w).Encode(review)
	}))
	tb.Cleanup(server.Close)
	return &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + resource},
		Webhooks: []registrationv1.MutatingWebhook{
			{
				Name:                    "mutate.example.test",
				AdmissionReviewVersions: []string{"v1"},
				NamespaceSelector: &metav1.LabelSelector{
					MatchLabels: map[string]string{corev1.LabelMetadataName: namespace},
				},
				ClientConfig: registrationv1.WebhookClientConfig{
					URL:      &server.URL,
					CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
				},
				SideEffects: new(registrationv1.SideEffectClassNone),
				Rules: []registrationv1.RuleWithOperations{{
					Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
					Rule: registrationv1.Rule{
						APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource},
					},
				}},
			},
		},
	}
}
