package automations

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
)

// Type is what a step does. It is also the name of the step's field.
type Type string

// The types of step.
const (
	Apply       Type = "apply"
	Wait        Type = "wait"
	GitRepo     Type = "gitRepo"
	GitFile     Type = "gitFile"
	VaultSecret Type = "vaultSecret"
	HTTP        Type = "http"
	Approval    Type = "approval"
	Activity    Type = "activity"
)

// template says how a field of a step is filled in.
type template struct {
	field string
	form  form
	// variables are the field's variables besides object and steps.
	variables []string
}

// templates are all the fields that may hold expressions.
var templates = slices.Concat(
	[]template{
		{"when", asExpression, nil}, {"readyWhen", asExpression, []string{VarSelf}},
		{"apply", asValue, nil},
		{"wait.namespace", asText, nil}, {"wait.name", asText, nil},
		{"kubeConfig.secretRef.name", asText, nil},
		{"gitRepo.path", asPath, nil}, {"gitRepo.repoName", asText, nil}, {"gitRepo.displayName", asText, nil},
		{"gitFile.repo", asPath, nil}, {"gitFile.path", asPath, nil}, {"gitFile.content", asText, nil},
		{"vaultSecret.path", asPath, nil}, {"vaultSecret.data", asText, nil},
		{"http.look.select", asExpression, []string{VarReply}},
		{"http.outputs", asValue, []string{VarFound, VarCreated}},
		{"http.secrets", asText, []string{VarFound, VarCreated}},
		{"approval.message", asText, nil},
		{"activity.input", asValue, nil},
	},
	requestTemplates("look"), requestTemplates("create"),
	requestTemplates("update", VarFound, VarCreated), requestTemplates("delete", VarFound, VarCreated),
)

func requestTemplates(request string, variables ...string) []template {
	field := "http." + request + "."
	return []template{
		{field + "path", asURLPath, variables}, {field + "query", asText, variables},
		{field + "headers", asText, variables}, {field + "body", asValue, variables},
	}
}

// Step is a step with its expressions compiled.
type Step struct {
	v1alpha1.AutomationStep
	Type Type
	// Needs names the steps that must be done or skipped first.
	Needs []string
	// Kind is the kind of the object that the step applies or waits for.
	Kind schema.GroupVersionKind

	fields map[string]*compiledField
}

// CompileStep checks a step by itself.
func CompileStep(spec v1alpha1.AutomationStep) (*Step, error) {
	s := &Step{AutomationStep: spec, fields: map[string]*compiledField{}}
	written := Decoded(spec)
	for _, t := range []Type{Apply, Wait, GitRepo, GitFile, VaultSecret, HTTP, Approval, Activity} {
		if fieldOf(written, string(t)) != nil {
			s.Type = t
		}
	}
	for _, t := range templates {
		value := fieldOf(written, t.field)
		if value == nil {
			continue
		}
		variables := append([]string{VarObject, VarSteps}, t.variables...)
		var err error
		if s.fields[t.field], err = compileField(s.Place(t.field), value, t.form, variables); err != nil {
			return nil, err
		}
	}
	action := fieldOf(written, string(s.Type))
	return s, cmp.Or(s.checkKind(action), s.checkTimes(), s.checkVault(), s.checkHTTP(), s.checkUndo())
}

func fieldOf(value any, field string) any {
	for name := range strings.SplitSeq(field, ".") {
		entries, _ := value.(map[string]any)
		value = entries[name]
	}
	return value
}

// Place names a field of the step in a message.
func (s *Step) Place(field string) string { return within("spec.steps["+s.Name+"]", field) }

// Fill returns a field with its expressions filled in, or nil if it was left out.
func (s *Step) Fill(field string, variables Variables) (any, error) {
	if s.fields[field] == nil {
		return nil, nil
	}
	return s.fields[field].fill(variables)
}

// IsTrue evaluates a condition. An absent condition is true.
func (s *Step) IsTrue(field string, variables Variables) (bool, error) {
	return s.fields[field].isTrue(variables)
}

// IsReady evaluates readyWhen. A field that is missing means "not yet", as a new object has no status.
func (s *Step) IsReady(variables Variables) (bool, error) {
	ready, err := s.IsTrue("readyWhen", variables)
	if err != nil && (strings.Contains(err.Error(), errMissing) || strings.Contains(err.Error(), "index out of")) {
		return false, nil
	}
	return ready, err
}

// Reads returns the fields of the variables that the step's expressions read.
func (s *Step) Reads() Fields { return s.ReadsIn("") }

// ReadsIn is Reads for the fields of the step that begin with a prefix.
func (s *Step) ReadsIn(prefix string) (reads Fields) {
	for _, use := range s.uses() {
		if strings.HasPrefix(use.Place, s.Place(prefix)) {
			reads = append(reads, use.Path)
		}
	}
	return reads
}

func (s *Step) uses() (uses []expr.Use) {
	for _, field := range slices.Sorted(maps.Keys(s.fields)) {
		uses = append(uses, s.fields[field].uses...)
	}
	return uses
}

// Waits reports whether the step's timeout limits a wait, rather than one attempt.
func (s *Step) Waits() bool { return s.Type == Apply || s.Type == Wait || s.Type == Approval }

// OnlyReads reports whether the step only waits for or reads something that it does not manage.
func (s *Step) OnlyReads() bool { return s.Type == Wait || s.Type == HTTP && s.HTTP.Create == nil }

// Limit returns the step's timeout, or 0 if it has none.
func (s *Step) Limit() time.Duration {
	if s.Type == Approval {
		return Duration(cmp.Or(s.Approval.Timeout, s.Timeout))
	}
	return Duration(s.Timeout)
}

// Retains reports whether the step's undo leaves its resource in place.
func (s *Step) Retains(adopted bool) bool {
	if s.OnDelete != "" {
		return s.OnDelete == v1alpha1.UndoRetain
	}
	return adopted || s.Type == GitRepo || s.Type == VaultSecret || s.Type == Activity && s.Activity.Undo == ""
}

// Adopts reports whether the step takes over what exists.
func (s *Step) Adopts() bool { return s.CreationPolicy == v1alpha1.CreationPolicyAdopt }

var defaultMethods = map[string]string{
	"look": http.MethodGet, "create": http.MethodPost, "update": http.MethodPut, "delete": http.MethodDelete,
}

// Request returns one of an http step's requests, and its method. It is nil if the step has none of that name.
func (s *Step) Request(name string) (*v1alpha1.HTTPRequest, string) {
	requests := map[string]*v1alpha1.HTTPRequest{
		"look": &s.HTTP.Look.HTTPRequest, "create": s.HTTP.Create, "update": s.HTTP.Update, "delete": s.HTTP.Delete,
	}
	if request := requests[name]; request != nil {
		return request, cmp.Or(request.Method, defaultMethods[name])
	}
	return nil, ""
}

// Duration returns 0 for a time that was left out.
func Duration(written v1alpha1.StepDuration) time.Duration {
	duration, _ := time.ParseDuration(string(written)) // checkTimes has seen it.
	return duration
}

// NamesNamespace reports whether the step says in which namespace its object is.
func (s *Step) NamesNamespace() bool {
	written := Decoded(s.AutomationStep)
	return fieldOf(written, "apply.metadata.namespace") != nil || fieldOf(written, "wait.namespace") != nil
}
