package automations

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/text"
)

// compare shows a request's body beside what the API has now. It hides every field that holds or held a secret.
func (h *httpTask) compare(request string, present any) (before, after string) {
	// The step may read a secret from what it found, and send that back.
	h.outputs[automations.OutSecrets], _ = h.step.Fill("http.secrets", h.x.variables)
	var was map[string]any
	if present != nil {
		was = map[string]any{"body": hide(present, append(h.foreignFields(request, present), h.made.HTTP.Secret...))}
	}
	before, after = plan.Objects(was, map[string]any{"body": h.maskedBody(request)})
	return text.Redact(before, h.secrets()...), text.Redact(after, h.secrets()...)
}

// foreignFields returns the fields that differ from the body, unless they are as Pawl's last update left them.
// Someone else wrote those values, and they may be secrets.
func (h *httpTask) foreignFields(request string, present any) automations.Fields {
	sent := h.made.HTTP.Sent
	if h.made.HTTP.Echo != h.digest(sent.Pick(h.x.variables[automations.VarFound])) {
		sent = nil
	}
	body := h.maskedBody(request)
	return slices.DeleteFunc(automations.FieldsOf(present), func(path expr.Path) bool {
		field := automations.Fields{path}
		return sent.Below(path...) != nil || fmt.Sprint(field.Pick(present)) == fmt.Sprint(field.Pick(body))
	})
}

// maskedBody returns nil for a request that cannot be filled in yet.
func (h *httpTask) maskedBody(request string) any {
	fill := func(standIn string) any {
		variables := h.withoutSecrets(h.x.variables, func(map[string]any, string) any { return standIn })
		body, _ := h.step.Fill("http."+request+".body", variables)
		return body
	}
	return maskDifferences(fill(plan.Hidden), fill("another"))
}

// maskDifferences hides the values that depend on a stand-in, and in which an encoder has disguised it.
func maskDifferences(value, other any) any {
	switch value := value.(type) {
	case map[string]any:
		others, _ := other.(map[string]any)
		for name, entry := range value {
			value[name] = maskDifferences(entry, others[name])
		}
		return value
	case []any:
		others, _ := other.([]any)
		for i := range min(len(value), len(others)) {
			value[i] = maskDifferences(value[i], others[i])
		}
		return value
	}
	if reflect.DeepEqual(value, other) || strings.Contains(fmt.Sprint(value), plan.Hidden) {
		return value
	}
	return plan.Hidden
}

func (h *httpTask) noteSecretFields() {
	for _, body := range []any{h.maskedBody("create"), h.maskedBody("update")} {
		for _, path := range automations.FieldsOf(body) {
			isSecret := strings.Contains(fmt.Sprint(automations.Fields{path}.Pick(body)), plan.Hidden)
			isNoted := slices.ContainsFunc(h.made.HTTP.Secret, func(p expr.Path) bool { return slices.Equal(p, path) })
			if isSecret && !isNoted {
				h.made.HTTP.Secret = append(h.made.HTTP.Secret, path)
			}
		}
	}
}

// hide returns a value with some of its fields hidden.
func hide(value any, fields automations.Fields) any {
	entries, isMap := value.(map[string]any)
	switch {
	case len(fields) == 0:
		return value
	case !isMap || slices.ContainsFunc(fields, func(path expr.Path) bool { return len(path) == 0 }):
		return plan.Hidden
	}
	hidden := map[string]any{}
	for name, entry := range entries {
		hidden[name] = hide(entry, fields.Below(name))
	}
	return hidden
}
