package automations

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Type is what a step does. It is also the name of the step's field.
type Type string

// The types of step.
const (
	Apply       Type = "apply"
	Wait        Type = "wait"
	Lookup      Type = "lookup"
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
	// variables are the field's variables besides the common ones, and `item` in a loop.
	variables []string
}

// templates are all the fields that may hold expressions.
var templates = slices.Concat(
	[]template{
		{"when", asExpression, nil}, {"readyWhen", asExpression, []string{VarSelf}},
		{"once", asExpression, nil}, {"failWhen", asExpression, []string{VarSelf}},
		{"apply", asValue, nil},
		{"wait.namespace", asText, nil}, {"wait.name", asText, nil},
		{"lookup.namespace", asText, nil}, {"lookup.name", asText, nil}, {"lookup.selector", asText, nil},
		{"kubeConfig.secretRef.name", asText, nil}, {"http.connectionRef.name", asText, nil},
		{"gitRepo.path", asPath, nil}, {"gitRepo.repoName", asText, nil}, {"gitRepo.displayName", asText, nil},
		{"gitFile.repo", asPath, nil}, {"gitFile.path", asPath, nil}, {"gitFile.content", asText, nil},
		{"gitFile.entry.at", asText, nil}, {"gitFile.entry.value", asValue, nil},
		{"gitFile.pullRequest.title", asText, nil}, {"gitFile.pullRequest.body", asText, nil},
		{"vaultSecret.path", asPath, nil}, {"vaultSecret.data", asText, nil},
		{"http.look.select", asExpression, []string{VarReply, VarCreated}},
		{"http.look.notFoundWhen", asExpression, []string{VarReply, VarCode}},
		{"http.outputs", asValue, []string{VarFound, VarCreated, VarReply}},
		{"http.secrets", asText, []string{VarFound, VarCreated, VarReply}},
		{"approval.message", asText, nil},
		{"activity.input", asValue, nil},
	},
	requestTemplates("look", VarCreated), requestTemplates("create"), requestTemplates("send"),
	requestTemplates("update", VarFound, VarCreated), requestTemplates("delete", VarFound, VarCreated),
)

// Step is a step with its expressions compiled.
type Step struct {
	v1alpha1.AutomationStep
	Type Type
	// Needs names the steps that must be done or skipped first.
	Needs []string
	// Kind is the kind of the object that the step applies, waits for or looks up.
	Kind schema.GroupVersionKind
	// Action is a digest of what the step does, which a rename leaves as it is.
	Action string

	fields map[string]*compiledField
}

// CompileStep checks a step by itself.
func CompileStep(spec v1alpha1.AutomationStep) (*Step, error) {
	s := &Step{AutomationStep: spec, fields: map[string]*compiledField{}}
	written := Decoded(spec)
	for _, t := range []Type{Apply, Wait, Lookup, GitRepo, GitFile, VaultSecret, HTTP, Approval, Activity} {
		if fieldOf(written, string(t)) != nil {
			s.Type = t
		}
	}
	for _, t := range templates {
		if err := s.compile(t, fieldOf(written, t.field)); err != nil {
			return nil, err
		}
	}
	action := fieldOf(written, string(s.Type))
	s.Action = text.HashJSON([]any{action, spec.KubeConfig})
	return s, cmp.Or(s.compileForEach(),
		s.checkKind(action), s.checkTimes(), s.checkVault(), s.checkHTTP(), s.checkUndo(), s.checkApproval())
}

func (s *Step) compile(t template, value any) (err error) {
	if value == nil {
		return nil
	}
	if t.form == asBody {
		if t.form, err = s.formOfBody(t.field, value); err != nil {
			return err
		}
	}
	variables := slices.Concat(commonVariables, t.variables)
	if s.Loops() {
		variables = append(variables, VarItem)
	}
	s.fields[t.field], err = compileField(s.Place(t.field), value, t.form, variables)
	return err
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

// FillAction returns the field that is named after the step's type, with all its expressions filled in.
func (s *Step) FillAction(variables Variables) (map[string]any, error) {
	action := fieldOf(Decoded(s.AutomationStep), string(s.Type)).(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(s.fields)) {
		if inner, isInside := strings.CutPrefix(field, string(s.Type)+"."); isInside {
			value, err := s.Fill(field, variables)
			if err = cmp.Or(err, unstructured.SetNestedField(action, value, strings.Split(inner, ".")...)); err != nil {
				return nil, err
			}
		}
	}
	return action, nil
}

// IsTrue evaluates a condition. An absent condition is true.
func (s *Step) IsTrue(field string, variables Variables) (bool, error) {
	return s.fields[field].isTrue(variables)
}

// IsMet evaluates a condition on what a step has found. A field that is missing means "no", as a new object has no
// status.
func (s *Step) IsMet(field string, variables Variables) (bool, error) {
	met, err := s.IsTrue(field, variables)
	if isAbsence(err) {
		return false, nil
	}
	return met, err
}

func isAbsence(err error) bool {
	return expr.IsMissing(err) || err != nil && strings.Contains(err.Error(), "index out of")
}

// CheckFailWhen returns the failure that failWhen asks for, or nil. what names the step's resource.
func (s *Step) CheckFailWhen(variables Variables, what string) error {
	value, err := s.Fill("failWhen", variables)
	cause, isText := value.(string)
	switch {
	case isAbsence(err):
		return nil
	case err != nil, value == nil, value == false, value == "":
		return err
	case value == true:
		cause = "it meets failWhen (" + text.Line(s.FailWhen, 300) + ")"
	case !isText:
		return step.Permanent(ReasonExpression, "%s: it must give true, false, or a cause", s.Place("failWhen"))
	}
	return step.Permanent(ReasonStepFailed, "%s has failed: %s", what, cause)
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

// ReadsPerItem is Reads without what only forEach reads.
func (s *Step) ReadsPerItem() (reads Fields) {
	for _, use := range s.uses() {
		if use.Place != s.Place("forEach") {
			reads = append(reads, use.Path)
		}
	}
	return reads
}

// SecretReads returns the secrets of other steps that the step passes on.
func (s *Step) SecretReads() Fields {
	return slices.DeleteFunc(s.Reads(), func(path expr.Path) bool {
		ofStep := len(path) == 4 && path[0] == VarSteps && path[2] == OutSecrets
		ofItem := len(path) == 3 && path[0] == VarItem && path[1] == OutSecrets && s.Follows() != ""
		return !ofStep && !ofItem
	})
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
func (s *Step) OnlyReads() bool {
	return s.Type == Wait || s.Type == Lookup || s.Type == HTTP && s.HTTP.Create == nil && !s.Sends()
}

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
	hasNoUndo := s.Sends() || s.Type == Activity && s.Activity.Undo == ""
	return adopted || hasNoUndo || s.Type == GitRepo || s.Type == VaultSecret
}

// Adopts reports whether the step takes over what exists.
func (s *Step) Adopts() bool { return s.CreationPolicy == v1alpha1.CreationPolicyAdopt }

// Duration returns 0 for a time that was left out.
func Duration(written v1alpha1.StepDuration) time.Duration {
	duration, _ := time.ParseDuration(string(written)) // checkTimes has seen it.
	return duration
}

// NamesNamespace reports whether the step says in which namespace its object is.
func (s *Step) NamesNamespace() bool {
	written := Decoded(s.AutomationStep)
	return fieldOf(written, "apply.metadata.namespace") != nil || fieldOf(written, string(s.Type)+".namespace") != nil
}

// Lists reports whether the step looks up a list of objects.
func (s *Step) Lists() bool { return s.Type == Lookup && s.Lookup.Name == "" }

// IsConditional reports whether there may be objects for which the step does nothing.
func (s *Step) IsConditional() bool { return s.When != "" || s.Loops() }
