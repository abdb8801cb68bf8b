package automations

import (
	"encoding/base64"
	"maps"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
)

// variablesFor returns what the expressions of a step see that needs these steps.
func (j *job) variablesFor(needs []string) automations.Variables {
	steps := map[string]any{}
	for _, name := range needs {
		source := j.state.stepState(name)
		steps[name] = source.Outputs
		if j.program.Step(name).Loops() {
			steps[name] = source.listOfOutputs()
		}
	}
	variables := automations.Variables{
		automations.VarObject: automations.Visible(j.object), automations.VarSteps: steps,
	}
	if j.program.Schedule != nil {
		variables[automations.VarTick] = j.state.header().Clock.Tick.Format(time.RFC3339)
	}
	return variables
}

// listOfOutputs leaves out the secrets, because Compile cannot follow what an expression does with a list.
func (s stepState) listOfOutputs() []any {
	list := []any{}
	for _, it := range s.Items {
		if it.Outputs != nil {
			outputs := maps.Clone(it.Outputs)
			delete(outputs, automations.OutSecrets)
			list = append(list, outputs)
		}
	}
	return list
}

// pick returns some fields of the step's variables.
func (t *task) pick(fields automations.Fields) any { return fields.Pick(map[string]any(t.variables)) }

// standIn returns what takes the place of a secret. store is stepState.Store of the secret's step.
type standIn func(store map[string]any, key string) any

// withoutSecrets returns variables in which each secret that the step reads has a stand-in.
func (t *task) withoutSecrets(variables automations.Variables, replace standIn) automations.Variables {
	for _, path := range t.step.SecretReads() {
		if _, found, _ := unstructured.NestedFieldNoCopy(variables, path...); !found {
			continue
		}
		var store map[string]any
		if path[0] == automations.VarItem {
			store = t.item.store
		} else {
			store = t.state.stepState(path[1]).Store
		}
		variables = withField(variables, path, replace(store, path[len(path)-1]))
	}
	return variables
}

// withField returns a copy with another value for a field that exists. The items of a loop share the original.
func withField(entries map[string]any, path expr.Path, value any) map[string]any {
	if len(path) > 1 {
		value = withField(entries[path[0]].(map[string]any), path[1:], value)
	}
	entries = maps.Clone(entries)
	entries[path[0]] = value
	return entries
}

// secrets returns the secret values that the step has been handed or has found, also as encoders would give them.
func (t *task) secrets() (values []string) {
	sources := []any{t.outputs}
	for _, outputs := range t.variables[automations.VarSteps].(map[string]any) {
		sources = append(sources, outputs)
	}
	if t.step.Follows() != "" {
		sources = append(sources, t.variables[automations.VarItem])
	}
	for _, source := range sources {
		outputs, _ := source.(map[string]any)
		secrets, _ := outputs[automations.OutSecrets].(map[string]any)
		for _, value := range secrets {
			// Redacting a shorter value would garble the message, and so give the value away.
			if value, _ := value.(string); len(value) >= 6 && !t.isUnknown(value) {
				values = append(values, expr.Encodings(value)...)
			}
		}
	}
	return values
}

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
	for _, path := range t.step.SecretReads() {
		encoded, isBinary, _ := unstructured.NestedString(t.variables, append(path[:len(path):len(path)], keyBinary)...)
		if !isBinary || t.step.Type == automations.Activity {
			continue
		}
		if t.step.Type != automations.Apply {
			return step.Permanent(automations.ReasonExpression, "%s: %s is not UTF-8, and only text fits there. "+
				"Store it in its Secret as text, such as base64, or pass it to another Secret",
				t.step.Place(string(t.step.Type)), path)
		}
		raw, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return err
		}
		t.variables = withField(t.variables, path, string(raw))
	}
	return nil
}
