package fleetapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// reportPrecision is how far status.lastReport may be behind. An agent reports every minute, and 10,000 of them would
// otherwise make 167 writes a second.
const reportPrecision = time.Hour

// agentReport is the PATCH that Steward sends.
type agentReport struct {
	GitRepo struct {
		DeployKey string `json:"deployKey"`
	} `json:"gitRepo"`
	DynamicFacts map[string]any `json:"dynamicFacts"`
	// Facts come from Steward's flags. An agent may not write the spec, so they are stored as reported facts.
	Facts map[string]any `json:"facts"`
}

// report stores a PATCH that is an agent's report. It returns the zero reply for any other.
func (s *Server) report(c *call) (reply, error) {
	var r agentReport
	if decode(c.body, &r) != nil || r.GitRepo.DeployKey == "" && (r.DynamicFacts == nil || r.Facts != nil) {
		return reply{}, nil //nolint:nilerr // The PATCH is then taken as an edit.
	}
	id, err := c.id()
	if err != nil {
		return reply{}, err
	}
	obj, err := edit(c.Context(), s.asCaller.Resource(object.Cluster.Resource()), id, r.store)
	if err != nil {
		return reply{}, err
	}
	// Steward sets up Argo CD once, with the first URL that it gets.
	if url, _, _ := unstructured.NestedString(
		obj.Object,
		"status",
		"gitRepoURL",
	); url == "" &&
		r.GitRepo.DeployKey != "" {
		return reply{}, refuse(http.StatusServiceUnavailable,
			"the report is stored, but Cluster %s has no repo yet: see `pawl describe cluster/%[1]s`", id)
	}
	shown, err := showCluster(obj)
	return reply{http.StatusOK, shown}, err
}

func (r agentReport) store(obj *unstructured.Unstructured) error {
	before := obj.DeepCopy()
	facts := map[string]any{}
	maps.Copy(facts, r.Facts)
	maps.Copy(facts, r.DynamicFacts)
	for name, encoded := range encodeFacts(facts) {
		if facts[name] == nil {
			unstructured.RemoveNestedField(obj.Object, "status", "facts", name)
		} else {
			setText(obj, "", encoded, "status", "facts", name)
		}
	}
	if err := storeDeployKey(obj, r.GitRepo.DeployKey); err != nil {
		return err
	}
	written, _, _ := unstructured.NestedString(obj.Object, "status", "lastReport")
	last, _ := time.Parse(time.RFC3339, written) // No report is as good as an old one.
	if time.Since(last).Abs() >= reportPrecision || !equality.Semantic.DeepEqual(before, obj) {
		setText(obj, "", time.Now().UTC().Format(time.RFC3339), "status", "lastReport")
	}
	return nil
}

// encodeFacts returns each value as JSON, as Lieutenant stores it. So a text keeps its quotes.
func encodeFacts(facts map[string]any) map[string]string {
	encoded := map[string]string{}
	for name, value := range facts {
		var out strings.Builder
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // It came from JSON.
		encoded[name] = strings.TrimSpace(out.String())
	}
	return encoded
}

// decodeFacts takes a value that is not JSON for a text, as another agent may have written it to the status.
func decodeFacts(stored map[string]v1alpha1.ReportedText) map[string]any {
	facts := map[string]any{}
	for name, value := range stored {
		var fact any = string(value)
		if json.Valid([]byte(value)) {
			decoder := json.NewDecoder(strings.NewReader(string(value)))
			decoder.UseNumber()
			_ = decoder.Decode(&fact) // It is valid.
		}
		facts[name] = fact
	}
	return facts
}

// storeDeployKey does nothing for "".
func storeDeployKey(obj *unstructured.Unstructured, line string) error {
	if line == "" {
		return nil
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil || options != nil || strings.ContainsAny(strings.TrimSpace(line), "\r\n") {
		return refuse(http.StatusBadRequest, "gitRepo.deployKey must be one public SSH key, as in ssh-rsa AAAA…")
	}
	setText(obj, "", strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), "status", "deployKey")
	return nil
}

// storeCompileMeta does nothing for nil.
func storeCompileMeta(obj *unstructured.Unstructured, meta *v1alpha1.CompileMeta) error {
	if meta == nil {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(meta)
	if err != nil {
		return err
	}
	return unstructured.SetNestedMap(obj.Object, fields, "status", "compileMeta")
}

// postCompileMeta takes unknown fields, because Commodore has pushed its commit by now, and a newer one may send more.
func (s *Server) postCompileMeta(c *call) (reply, error) {
	id, err := c.id()
	if err != nil {
		return reply{}, err
	}
	var meta *v1alpha1.CompileMeta
	if err := json.Unmarshal(c.body, &meta); err != nil || meta == nil {
		return reply{}, refuse(http.StatusBadRequest, "the body must be a JSON object, whose versions are texts")
	}
	store := func(obj *unstructured.Unstructured) error { return storeCompileMeta(obj, meta) }
	_, err = edit(c.Context(), s.asCaller.Resource(object.Cluster.Resource()), id, store)
	return reply{code: http.StatusNoContent}, err
}
