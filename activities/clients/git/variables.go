package git

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

var variableName = regexp.MustCompile(`^\w{1,255}$`)

// secretSlot prefixes the inventory's name for an Actions secret, because a variable may have the same name.
const secretSlot = "secret:"

// Variable is a CI variable. Secret says that its value came from a Kubernetes Secret.
// In a call to a host, it says that the variable is an Actions secret.
type Variable struct {
	Name, Value, Description       string
	Secret, Protected, Masked, Raw bool
	// Unknown is set if the value cannot be read just now. What the host has under the name stays.
	Unknown bool
}

// HostedVariable is a variable as its host has it.
type HostedVariable struct {
	Variable
	// Unreadable is set if the host does not show the value.
	Unreadable bool
	// File is set if jobs get the path of a file in place of the value.
	File bool
	// Updated is when a secret was last written, where the host tells that.
	Updated time.Time
}

// VariableHost is the part of Host for CI variables.
type VariableHost interface {
	// Variables returns the variables that apply in every environment, and Actions secrets too.
	Variables(ctx context.Context, repo *Repo) ([]HostedVariable, error)
	SetVariable(ctx context.Context, repo *Repo, variable Variable, exists bool) error
	// RemoveVariable succeeds if the variable is already gone.
	RemoveVariable(ctx context.Context, repo *Repo, variable Variable) error
}

// String names the variable, and leaves out its value.
func (v Variable) String() string {
	if v.Secret {
		return "secret " + v.Name
	}
	return "variable " + v.Name
}

func (v Variable) slot() string {
	if v.Secret {
		return secretSlot + v.Name
	}
	return v.Name
}

// storedAs returns the variable as such a host would have it.
func (v Variable) storedAs(traits Traits) Variable {
	v.Description = text.Line(v.Description, 1024)
	if !traits.VariableDescriptions {
		v.Description = ""
	}
	if traits.UnixLineEnds {
		v.Value = strings.ReplaceAll(v.Value, "\r\n", "\n")
	}
	if traits.Actions {
		name := strings.ToUpper(v.Name)
		return Variable{Name: name, Value: v.Value, Description: v.Description, Secret: v.Secret || v.Masked}
	}
	// GitLab cannot mask an empty value, and there is nothing to hide in one.
	v.Secret, v.Masked = false, v.Masked && v.Value != ""
	return v
}

// SyncVariables makes the repo have the wanted variables, and removes those that were wanted before.
func (m ManagedRepo) SyncVariables(
	ctx context.Context, repo *Repo, ledger step.Ledger, wanted []Variable,
) (step.Result, error) {
	k, err := m.loadInventory(ctx, repo, ledger)
	if err != nil {
		return step.Result{}, err
	}
	s := variableSync{inventorySync: k, traits: m.Host.Traits(), present: map[string]HostedVariable{}}
	s.written = map[string]bool{}
	named := s.validate(wanted)
	if err := s.observe(ctx); err != nil {
		return step.Result{}, err
	}
	s.wanted = slices.DeleteFunc(s.wanted, func(variable Variable) bool { return !s.recordIntent(variable) })
	if err := s.save(ctx); err != nil {
		return step.Result{}, err
	}
	// Removals come first, because hosts limit how many there may be.
	for _, slot := range slices.Sorted(maps.Keys(s.owned.Names)) {
		if named[strings.TrimPrefix(slot, secretSlot)] == 0 && s.remove(ctx, slot) {
			delete(s.owned.Names, slot)
		}
	}
	for _, variable := range s.wanted {
		// A variable that becomes a secret, or the reverse, loses its old form only once the new form is written.
		former := Variable{Name: variable.Name, Secret: !variable.Secret}.slot()
		if _, held := s.owned.Names[former]; s.put(ctx, variable) && held && s.remove(ctx, former) {
			delete(s.owned.Names, former)
		}
	}
	s.recordWriteTimes(ctx)
	return s.finish(ctx)
}

type variableSync struct {
	*inventorySync
	traits  Traits
	wanted  []Variable
	present map[string]HostedVariable
	// written has the slots of the secrets that this sync has set.
	written map[string]bool
}

// recordIntent notes the intent to write a variable, and reports whether it is Pawl's to write.
func (s *variableSync) recordIntent(variable Variable) bool {
	_, exists := s.present[variable.slot()]
	if !exists && s.staysAbsent(variable) {
		return true
	}
	if !s.claim(variable.slot(), variable.String(), exists) {
		return false
	}
	if !s.isCurrent(variable) {
		s.owned.Names[variable.slot()] = "" // From here on the host may have either value.
	}
	return true
}

// staysAbsent is true for an empty value, which Actions does not store. It reads a missing one as empty.
func (s *variableSync) staysAbsent(v Variable) bool { return v.Value == "" && s.traits.Actions }

// validate puts the valid variables in wanted. It counts every name, so that an invalid variable is not pruned.
func (s *variableSync) validate(variables []Variable) map[string]int {
	named := map[string]int{}
	for _, variable := range variables {
		named[variable.storedAs(s.traits).Name]++
	}
	for _, variable := range variables {
		stored := variable.storedAs(s.traits)
		name := fmt.Sprintf("%q", text.Line(variable.Name, 100))
		switch {
		case variable.Unknown:
		case !variableName.MatchString(variable.Name):
			s.fail(step.Refusal("InvalidSpec", "ciVariables names %s: use only letters, digits and '_'", name))
		case named[stored.Name] > 1:
			s.fail(step.Refusal("InvalidSpec", "several ciVariables would be %s on %s: rename all but one",
				stored.Name, s.traits.Product))
		case !utf8.ValidString(variable.Value) || strings.ContainsRune(variable.Value, 0):
			s.fail(step.Refusal("InvalidSpec", "the value of variable %s is not UTF-8 text: store it in base64", name))
		case variable.Protected && s.traits.Actions:
			// Setting it all the same would hand the value to every branch.
			s.fail(Unsupported(s.traits.Product, "protected variables, so "+name+" is not set",
				"remove its gitlabOptions.protected"))
		default:
			if variable.Description != "" && !s.traits.VariableDescriptions {
				s.fail(Unsupported(s.traits.Product, "descriptions of variables",
					"remove gitlabOptions.description from "+name))
			}
			s.wanted = append(s.wanted, stored)
		}
	}
	return named
}

func (s *variableSync) observe(ctx context.Context) error {
	if s.repo == nil || len(s.owned.Names)+len(s.wanted) == 0 {
		return nil
	}
	variables, err := s.Host.Variables(ctx, s.repo)
	for _, variable := range variables {
		s.present[variable.slot()] = variable
	}
	return s.explain(s.repo, err)
}

func (s *variableSync) isCurrent(variable Variable) bool {
	present, exists := s.present[variable.slot()]
	if present.Unreadable && s.owned.Names[variable.slot()] == s.digest(variable) && !s.wasOverwritten(present) {
		present.Value, present.Unreadable = variable.Value, false
	}
	return exists && !present.Unreadable && !present.File && present.Variable == variable
}

func (s *variableSync) digest(variable Variable) string {
	return s.Credentials.Digest(s.repo.outsideID(), variable.Name, variable.Value)
}

// put reports whether the variable is now as wanted.
func (s *variableSync) put(ctx context.Context, variable Variable) bool {
	if s.staysAbsent(variable) {
		return s.remove(ctx, variable.slot())
	}
	if s.isCurrent(variable) {
		s.refresh(ctx, variable)
		return true
	}
	present, exists := s.present[variable.slot()]
	change := step.Change{Action: step.Create, What: s.what(variable.String())}
	if exists {
		change.Action = step.Update
	}
	if s.Step.DryRun {
		change.Before, change.After = compareVariables(present, exists, variable)
	}
	return s.apply(ctx, change, func() error { return s.set(ctx, variable) })
}

// compareVariables hides every value, because only its author knows whether it is a secret.
func compareVariables(present HostedVariable, exists bool, wanted Variable) (before, after string) {
	fields := func(v Variable, value string) map[string]any {
		return map[string]any{
			"value": value, "description": v.Description, "protected": v.Protected, "masked": v.Masked, "raw": v.Raw,
		}
	}
	hosted := fields(present.Variable, plan.Hidden)
	if present.File {
		hosted["type"] = "file"
	}
	switch {
	case !exists:
		return plan.Fields(nil, fields(wanted, plan.Hidden))
	case present.Unreadable || present.Value != wanted.Value:
		return plan.Fields(hosted, fields(wanted, plan.Changed))
	}
	return plan.Fields(hosted, fields(wanted, plan.Hidden))
}

func (s *variableSync) set(ctx context.Context, variable Variable) error {
	slot := variable.slot()
	present, exists := s.present[slot]
	delete(s.owned.Written, slot)
	if present.Unreadable && present.Masked && !variable.Masked {
		// GitLab lets nobody unmask a hidden variable.
		if err := s.Host.RemoveVariable(ctx, s.repo, present.Variable); err != nil {
			return err
		}
		present, exists = HostedVariable{}, false
	}
	err := s.Host.SetVariable(ctx, s.repo, variable, exists)
	s.wrote(slot, err)
	if err == nil && (variable.Secret || present.Unreadable) {
		s.owned.Names[slot], s.written[slot] = s.digest(variable), true
	}
	return err
}

// remove reports whether the variable is now gone.
func (s *variableSync) remove(ctx context.Context, slot string) bool {
	present, exists := s.present[slot]
	change := step.Change{Action: step.Delete, What: s.what(present.String())}
	remove := func() error { return s.Host.RemoveVariable(ctx, s.repo, present.Variable) }
	return !exists || s.apply(ctx, change, remove)
}

// A secret cannot be read back. The record has a digest of what Pawl wrote, and the host's time of that write.

// wasOverwritten reports whether the host's time shows a write that was not Pawl's.
func (s *variableSync) wasOverwritten(present HostedVariable) bool {
	written, noted := s.owned.Written[present.slot()]
	return noted && !written.Equal(present.Updated)
}

// refresh writes a secret again if nothing shows that the host still has Pawl's value, or if a replay asks for that.
// It reports no change, since none is known.
func (s *variableSync) refresh(ctx context.Context, variable Variable) {
	_, noted := s.owned.Written[variable.slot()]
	proven := noted && s.owned.Replay == object.ReplayRequest(s.object())
	if proven || !s.present[variable.slot()].Unreadable || s.dry() || s.repo.Archived || s.fatal != nil {
		return
	}
	s.fatal = ctx.Err()
	if s.fatal == nil {
		s.fail(s.set(ctx, variable))
	}
}

// recordWriteTimes reads when the host took the secrets that were just written.
func (s *variableSync) recordWriteTimes(ctx context.Context) {
	maps.DeleteFunc(s.owned.Written, func(slot string, _ time.Time) bool { return s.owned.Names[slot] == "" })
	if s.fatal != nil || len(s.written) == 0 || !s.traits.SecretTimes {
		return
	}
	variables, err := s.Host.Variables(ctx, s.repo)
	s.fail(err)
	for _, variable := range variables {
		if s.written[variable.slot()] && !variable.Updated.IsZero() {
			s.owned.Written[variable.slot()] = variable.Updated.UTC()
		}
	}
	s.owned.Replay = object.ReplayRequest(s.object())
}
