package automations

import (
	"encoding/base64"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// A secret that is not UTF-8 is stored as a map with this one key, because a string in JSON cannot hold it.
const keyBinary = "base64"

// storedSecrets returns the values of a Secret as a step's outputs hold them.
func storedSecrets(live *unstructured.Unstructured) map[string]any {
	secrets := map[string]any{}
	for key, raw := range automations.SecretsOf(live) {
		secrets[key] = string(raw)
		if !utf8.Valid(raw) {
			secrets[key] = map[string]any{keyBinary: base64.StdEncoding.EncodeToString(raw)}
		}
	}
	return secrets
}

// decodeBinarySecrets gives an apply step the bytes of binary secrets, and fails for a step that can only send text.
// An activity gets a reference, and reads the bytes itself.
func (t *task) decodeBinarySecrets() error {
	for _, path := range t.step.Reads() {
		if path[0] != automations.VarSteps || path[2] != automations.OutSecrets || t.step.Type == automations.Activity {
			continue
		}
		encoded, isBinary, _ := unstructured.NestedString(t.variables, append(path[:4:4], keyBinary)...)
		if !isBinary {
			continue
		}
		if t.step.Type != automations.Apply {
			return step.Permanent(automations.ReasonExpression, "%s: %s is not UTF-8, and only text fits there. "+
				"Store it in its Secret as text, such as base64, or pass it to another Secret",
				t.step.Place(string(t.step.Type)), path)
		}
		raw, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil {
			err = unstructured.SetNestedField(t.variables, string(raw), path...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
