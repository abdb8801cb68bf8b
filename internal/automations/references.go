package automations

import (
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/expr"
)

// The outputs that several types of step have.
const (
	OutSkipped = "skipped"
	OutSecrets = "secrets"
	OutOutputs = "outputs"
	OutObject  = "object"
)

// outputs are the fields of steps.NAME, beside OutSkipped.
var outputs = map[Type][]string{
	Apply:       {OutObject, OutSecrets},
	Wait:        {OutObject, OutSecrets},
	GitRepo:     {"repo", "url", "hostKeys"},
	GitFile:     {"path"},
	VaultSecret: {"mount", "path", OutSecrets},
	HTTP:        {OutOutputs, OutSecrets},
	Approval:    {"by"},
	Activity:    {OutOutputs},
}

// link checks what a step says of the others, and notes that it needs them.
func (p *Program) link(s *Step) error {
	for _, name := range s.After {
		if p.Step(name) == nil {
			return p.unknownStep(s.Place("after"), name)
		}
	}
	s.Needs = slices.Clone(s.After)
	for _, use := range s.uses() {
		if use.Path[0] != VarSteps {
			continue
		}
		if len(use.Path) < 3 {
			return invalid(use.Place, "name one output of one step, as in steps.NAME.OUTPUT or steps['a-name'].OUTPUT")
		}
		source := p.Step(use.Path[1])
		if source == nil {
			return p.unknownStep(use.Place, use.Path[1])
		}
		if err := source.checkOutput(use); err != nil {
			return err
		}
		if use.Path[2] == OutSecrets {
			if err := s.checkSecret(use, source); err != nil {
				return err
			}
		}
		if !slices.Contains(s.Needs, source.Name) {
			s.Needs = append(s.Needs, source.Name)
		}
	}
	return nil
}

func (p *Program) unknownStep(place, name string) error {
	var names []string
	for _, s := range p.Steps {
		names = append(names, s.Name)
	}
	return invalid(place, "there is no step %.60q. The steps are %s", name, strings.Join(names, ", "))
}

func (s *Step) checkOutput(use expr.Use) error {
	known := slices.DeleteFunc(append([]string{OutSkipped}, outputs[s.Type]...), func(name string) bool {
		return name == OutObject && s.Kind.Empty() || name == OutSecrets && s.Waits() && !isSecret(s.Kind)
	})
	depth := 2
	switch output := use.Path[2]; {
	case !slices.Contains(known, output) || len(use.Path) == 3:
	case output == OutSecrets && !s.Waits():
		known, depth = s.secretNames(), 3
	case output == OutOutputs && s.Type == HTTP:
		known, depth = slices.Sorted(maps.Keys(s.HTTP.Outputs)), 3
	case output == OutObject && isSecret(s.Kind) && (use.Path[3] == "data" || use.Path[3] == "stringData"):
		return invalid(use.Place, "expressions see none of a Secret's values: pass one on as %s.KEY", expr.Path{VarSteps, s.Name, OutSecrets})
	}
	if !slices.Contains(known, use.Path[depth]) {
		return noField(use.Place, use.Path[:depth], use.Path[depth], known)
	}
	return nil
}

func noField(place string, parent expr.Path, name string, known []string) error {
	if len(known) == 0 {
		return invalid(place, "%s has no field %.60q, nor any other", parent, name)
	}
	return invalid(place, "%s has no field %.60q. It has %s", parent, name, strings.Join(known, ", "))
}

func (s *Step) secretNames() []string {
	if s.Type == VaultSecret {
		return slices.Concat(s.VaultSecret.Generate, slices.Sorted(maps.Keys(s.VaultSecret.Data)))
	}
	return slices.Sorted(maps.Keys(s.HTTP.Secrets))
}

// checkSecret keeps a secret opaque. As no expression can compute with one, none can branch on it or repeat it in an error.
func (s *Step) checkSecret(use expr.Use, source *Step) error {
	isIn := func(fields ...string) bool {
		return !use.InKey && slices.ContainsFunc(fields, func(field string) bool {
			rest, found := strings.CutPrefix(use.Place, s.Place(field))
			return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
		})
	}
	switch {
	case !isIn("vaultSecret.data", "activity.input", "http.look.headers", "http.look.body", "http.create.headers", "http.create.body",
		"http.update.headers", "http.update.body", "http.delete.headers", "http.delete.body") && (!isSecret(s.Kind) || !isIn("apply.stringData")):
		return invalid(use.Place, "%s is a secret, and would be exposed there. It can go into a Secret's stringData, vaultSecret.data, "+
			"the headers and body of a request, and an activity's input", use.Path)
	case !use.Bare || len(use.Path) != 4:
		return invalid(use.Place, "a secret can only be passed on, one at a time: write ${%s.KEY} and nothing else between the braces", use.Path[:3])
	case s.Type == Activity && !use.Lone:
		return invalid(use.Place, "an activity gets a secret as a reference, which cannot be part of a text")
	case s.Type == Activity && source.Type == HTTP:
		return invalid(use.Place, "an activity gets a secret as a reference, so store %s with vaultSecret or in a Secret first, and pass on that step's", use.Path)
	}
	return nil
}
