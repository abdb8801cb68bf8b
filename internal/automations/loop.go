package automations

import (
	"slices"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
)

// MaxItems limits the list of a forEach or a lookup.
const MaxItems = 1000

// Loops reports whether the step is done once for each item of a list.
func (s *Step) Loops() bool { return s.ForEach != "" }

// ItemReads returns the fields of its item that the step reads.
func (s *Step) ItemReads() Fields { return s.Reads().Below(VarItem) }

// ConditionIsPerItem reports whether `when` picks items. Otherwise it decides about the whole step.
func (s *Step) ConditionIsPerItem() bool { return s.ReadsIn("when").Below(VarItem) != nil }

// Follows returns the loop whose outputs are this step's items, as with `forEach: steps.NAME`, or "".
// Only such an item has secrets, since only there can Compile see all that becomes of them.
func (s *Step) Follows() string {
	if list := s.fields["forEach"]; list != nil && len(list.uses) == 1 {
		if use := list.uses[0]; use.Bare && len(use.Path) == 2 && use.Path[0] == VarSteps {
			return use.Path[1]
		}
	}
	return ""
}

// NeedsNamedItems reports whether nothing but the item itself can tell what the step has done for it.
func (s *Step) NeedsNamedItems() bool {
	return s.Once != "" || s.Type == Activity || s.Sends() || s.LooksByCreated()
}

// Items evaluates forEach. Null is an empty list.
func (s *Step) Items(variables Variables) ([]any, error) {
	value, err := s.Fill("forEach", variables)
	items, isList := value.([]any)
	switch {
	case err != nil:
		return nil, err
	case !isList && value != nil:
		return nil, step.Permanent(ReasonExpression, "%s: it must give a list. For a text write TEXT.split(','), "+
			"and for the keys of a map MAP.map(k, k)", s.Place("forEach"))
	case len(items) > MaxItems:
		return nil, step.Permanent(ReasonTooLarge, "%s: it gives %d items, which is over the limit of %d",
			s.Place("forEach"), len(items), MaxItems)
	}
	return items, nil
}

// compileForEach comes last, because what the list must hold depends on what the other fields read of an item.
func (s *Step) compileForEach(more ...expr.Path) error {
	if !s.Loops() {
		return nil
	}
	each := append(s.ItemReads(), more...)
	list, err := compileField(s.Place("forEach"), s.ForEach, asList, commonVariables, each...)
	s.fields["forEach"] = list
	return err
}

// keepItems has the source of each loop's list keep what later steps read of the loop's output `item`.
func (p *Program) keepItems() error {
	for _, s := range slices.Backward(p.Steps) {
		reads := p.OutputReads(s.Name).Below(OutItem)
		if !s.Loops() || reads == nil {
			continue
		}
		if source := s.Follows(); source != "" {
			for _, read := range reads {
				p.outputReads = append(p.outputReads, append(expr.Path{source, OutItem}, read...))
			}
			continue
		}
		if err := s.compileForEach(reads...); err != nil {
			return err
		}
		for _, use := range p.outputUses(s) {
			p.outputReads = append(p.outputReads, use.Path[1:])
		}
	}
	return nil
}

// outputUses returns a step's uses of other steps' outputs, each as steps.NAME.OUTPUT and what is below that.
// For a loop, that is an output of each item.
func (p *Program) outputUses(s *Step) (uses []expr.Use) {
	for _, use := range s.uses() {
		switch {
		case use.Path[0] == VarItem && s.Follows() != "":
			use.Path = append(expr.Path{VarSteps, s.Follows()}, use.Path[1:]...)
			uses = append(uses, use)
		case use.Path[0] != VarSteps, use.Place == s.Place("forEach") && s.Follows() != "":
		case p.isList(use.Path):
			for _, field := range use.Each {
				uses = append(uses, expr.Use{Path: slices.Concat(use.Path, field), Place: use.Place})
			}
			if len(use.Each) == 0 { // Even a count needs the elements to be there.
				uses = append(uses, expr.Use{Path: slices.Concat(use.Path, p.anyField(use.Path)), Place: use.Place})
			}
		default:
			uses = append(uses, use)
		}
	}
	return uses
}

// isList reports whether a path under steps names the outputs of a loop, or the objects of a lookup.
func (p *Program) isList(path expr.Path) bool {
	if len(path) < 2 || p.Step(path[1]) == nil {
		return false
	}
	return len(path) == 2 && p.Step(path[1]).Loops() || len(path) == 3 && path[2] == OutObjects
}

func (p *Program) anyField(list expr.Path) expr.Path {
	if len(list) == 2 {
		return expr.Path{OutSkipped}
	}
	return expr.Path{"kind"}
}
