package preview

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// report has a section for each object that was named, and for each other object that the plan changes.
func (p *planner) report(ctx context.Context) plan.Plan {
	report := plan.Plan{Sections: []plan.Section{}}
	ctx, remarks := plan.WithRemarks(ctx)
	var standIns []string
	shown := map[object.Ref]bool{}
	for _, o := range p.objects {
		standIns = append(standIns, o.standIns...)
		own := o.section()
		others := p.extend(ctx, o.Subject, &own)
		hasGrown := len(own.Steps) > len(o.steps) || len(own.Notes) > len(o.notes) || own.Error != ""
		switch {
		case !isPawls(o.Object) && !plan.IsInput(o.Ref()) && !hasGrown && len(others) == 0:
			report.Skipped = append(report.Skipped, o.Ref())
		case o.because == "" || plan.Count(own) != plan.Totals{}:
			report.Sections = append(report.Sections, own)
		}
		for _, other := range others {
			if !shown[other.Object] {
				report.Sections, shown[other.Object] = append(report.Sections, other), true
			}
		}
	}
	_, ofExtensions := remarks.Take()
	report.HidePlaceholders(append(standIns, ofExtensions...))
	markConflicts(report.Sections)
	return report
}

// extend adds to an object's own section what the extensions have for it, and returns their other sections.
func (p *planner) extend(ctx context.Context, subject plan.Subject, own *plan.Section) (others []plan.Section) {
	for _, extension := range p.Extensions {
		var sections []plan.Section
		err := recoverPanic(func() (err error) {
			sections, err = extension(ctx, subject)
			return err
		})
		own.Error = cmp.Or(own.Error, plan.StepOf("", step.Result{}, err).Error)
		for _, section := range sections {
			if section.Object != own.Object {
				others = append(others, section)
				continue
			}
			own.Steps, own.Notes = append(own.Steps, section.Steps...), append(own.Notes, section.Notes...)
			own.Error = cmp.Or(own.Error, section.Error)
		}
	}
	return others
}

// exclusive matches what only one object can own: a repo, a file, a Vault secret or a Kubernetes object.
// Two runs of an Automation may well call the same activity, or read the same URL.
var exclusive = regexp.MustCompile(`^(repo|file|[A-Z]\S*) `)

const conflictFormat = "%s would create %s too, and only one can have it: give the other another name"

// markConflicts fails the second of two objects that would create the same repo, secret or copy.
// The dry run of neither object can see that conflict.
func markConflicts(sections []plan.Section) {
	creators := map[string]object.Ref{}
	for _, section := range sections {
		for i, s := range section.Steps {
			for _, change := range s.Changes {
				if change.Action != step.Create {
					continue
				}
				for _, what := range change.Targets() {
					if !exclusive.MatchString(what) || strings.Contains(what, plan.Unknown) {
						continue
					}
					creators[what] = cmp.Or(creators[what], section.Object)
					if creators[what] != section.Object {
						conflict := fmt.Sprintf(conflictFormat, creators[what], what)
						section.Steps[i].Error = cmp.Or(section.Steps[i].Error, conflict)
					}
				}
			}
		}
	}
}
