package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
)

// maxCompilations bounds the search for further faults of one Automation.
const maxCompilations = 40

// checkAutomation finds every fault, although compiling stops at the first: it takes each out, and compiles again.
func (r *run) checkAutomation(s *subject) {
	d := draft{content: runtime.DeepCopyJSON(s.admitted.Object)}
	for range maxCompilations {
		err := r.compile(d.content)
		if err == nil {
			break
		}
		field := follow(d.content, err.Error())
		if !d.hasCaused(field, err.Error()) {
			r.stall(s, err)
		}
		if !d.takeOut(field, err.Error()) {
			break
		}
	}
	spec, _ := s.admitted.Object["spec"].(map[string]any)
	r.checkKinds(s, spec)
}

func (r *run) compile(content map[string]any) error {
	var a v1alpha1.Automation
	if err := object.Decode(content, &a); err != nil {
		return err
	}
	program, err := automations.Compile(a.Spec.AutomationDefinition)
	if err != nil {
		return err
	}
	return program.CheckFields(r.SchemasOf)
}

// draft is an Automation from which faults are taken out.
type draft struct {
	content map[string]any
	// blanked has the name of each step, followed by the path within it, whose expression was replaced.
	blanked, dropped []string
}

func (d *draft) idOf(field []any) string {
	if len(field) < 3 || field[1] != "steps" {
		return fmt.Sprint(field)
	}
	step, _ := valueAt(d.content, field[:3]).(map[string]any)
	return fmt.Sprint(step["name"], field[3:])
}

// hasCaused reports whether an error comes from what was taken out.
func (d *draft) hasCaused(field []any, cause string) bool {
	return slices.Contains(d.blanked, d.idOf(field)) || slices.ContainsFunc(d.dropped, func(name string) bool {
		return strings.Contains(cause, fmt.Sprintf("there is no step %q", name))
	})
}

// takeOut replaces a faulty expression, or else drops its step. It reports false if it can do neither.
func (d *draft) takeOut(field []any, cause string) bool {
	spec, _ := d.content["spec"].(map[string]any)
	if strings.HasPrefix(cause, "spec.serviceAccountName") && spec["serviceAccountName"] == nil {
		spec["serviceAccountName"] = "any"
		return true
	}
	if len(field) < 3 {
		return false
	}
	key, _ := field[len(field)-1].(string)
	parent, _ := valueAt(d.content, field[:len(field)-1]).(map[string]any)
	written, _ := parent[key].(string)
	isExpression := strings.Contains(written, "${") || strings.HasSuffix(key, "When") ||
		slices.Contains([]string{"when", "forEach", "once"}, key)
	if id := d.idOf(field); isExpression && !slices.Contains(d.blanked, id) {
		parent[key], d.blanked = "true", append(d.blanked, id) // That is text, and an expression too.
		return true
	}
	index, isStep := field[2].(int)
	if !isStep || field[1] != "steps" {
		return false
	}
	steps := spec["steps"].([]any)
	name, _ := steps[index].(map[string]any)["name"].(string)
	spec["steps"], d.dropped = slices.Delete(steps, index, index+1), append(d.dropped, name)
	return len(steps) > 1
}

// checkKinds makes the checks for which a worker asks the cluster, as far as the kinds are known.
func (r *run) checkKinds(s *subject, spec map[string]any) {
	matched, _ := spec["for"].(map[string]any)
	subjects := r.kindOf(kindIn(matched))
	if matched == nil {
		subjects = r.kindOf(automations.KindFor(v1alpha1.AutomationSubjects{}))
	}
	r.noteUnknown(s, "spec.for", kindIn(matched))
	if why := r.whyNotServed(kindIn(matched)); why != "" && matched != nil {
		r.stall(s, fmt.Errorf("spec.for: %s", why))
	}
	lendsNoNamespace := subjects != nil && !subjects.namespaced
	if lendsNoNamespace && matched["namespaceSelector"] != nil {
		r.stall(s, fmt.Errorf("spec.for.namespaceSelector: a %s is in no namespace", matched["kind"]))
	}
	steps, _ := spec["steps"].([]any)
	for _, written := range steps {
		step, _ := written.(map[string]any)
		for _, action := range []string{"apply", "wait", "lookup"} {
			target, _ := step[action].(map[string]any)
			field := fmt.Sprintf("spec.steps[%s].%s", step["name"], action)
			known := r.checkTarget(s, field, step, target)
			isList := action == "lookup" && target["name"] == nil
			if known != nil && known.namespaced && lendsNoNamespace && !mayNameNamespace(target) && !isList {
				r.stall(s, fmt.Errorf("%s: a %s needs a namespace, and a %s has none to lend",
					field, target["kind"], cmp.Or[any](matched["kind"], "schedule")))
			}
			if known != nil && action == "apply" {
				r.checkDraft(s, field, target)
			}
		}
	}
}

// checkTarget returns the kind of what a step applies or reads, or nil if the step is not checked against it.
func (r *run) checkTarget(s *subject, field string, step, target map[string]any) *knownKind {
	kind := kindIn(target)
	// Another cluster has kinds and CRDs of its own.
	isElsewhere := step["kubeConfig"] != nil && object.IsCustom(kind.GroupKind())
	if kind.Kind == "" || kind.Version == "" || kind.Kind == "List" || isElsewhere ||
		strings.Contains(kind.String(), "${") {
		return nil
	}
	r.noteUnknown(s, field, kind)
	// A condition may keep the step from a cluster that lacks the kind.
	mayBeLacking := step["when"] != nil || step["forEach"] != nil || step["kubeConfig"] != nil
	if why := r.whyNotServed(kind); why != "" && !mayBeLacking {
		r.stall(s, fmt.Errorf("%s: %s", field, why))
	}
	return r.kindOf(kind)
}

func mayNameNamespace(target map[string]any) bool {
	metadata, _ := target["metadata"].(map[string]any)
	return target["namespace"] != nil || metadata["namespace"] != nil
}
