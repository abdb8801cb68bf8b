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

// report has a section for each object that was named, and for each other that the plan changes.
func (p *planner) report(ctx context.Context) plan.Plan {
	report := plan.Plan{Sections: []plan.Section{}}
	ctx, remarks := plan.WithRemarks(ctx)
	var standIns []string
	shown := map[object.Ref]bool{}
	for _, j := range p.jobs {
		standIns = append(standIns, j.standIns...)
		own := j.section()
		others := p.extend(ctx, j.Subject, &own)
		isExtended := len(others) > 0 || len(own.Steps) > len(j.steps) || len(own.Notes) > len(j.notes) || own.Error != ""
		switch {
		case !isPawls(j.Object) && !plan.IsInput(j.Ref()) && !isExtended:
			report.Skipped = append(report.Skipped, j.Ref())
		case j.because == "" || plan.Count(own) != plan.Totals{}:
			report.Sections = append(report.Sections, own)
		}
		for _, other := range others {
			if !shown[other.Object] {
				report.Sections, shown[other.Object] = append(report.Sections, other), true
			}
		}
	}
	_, ofExtensions := remarks.Take()
	report.Blank(append(standIns, ofExtensions...))
	findRivals(report.Sections)
	return report
}

// extend adds to an object's own section what the extensions have for it, and returns their other sections.
func (p *planner) extend(ctx context.Context, subject plan.Subject, own *plan.Section) (others []plan.Section) {
	for _, extension := range p.Extensions {
		var sections []plan.Section
		err := guarded(func() (err error) {
			sections, err = extension(ctx, subject)
			return err
		})
		own.Error = cmp.Or(own.Error, plan.StepOf("", step.Result{}, err).Error)
		for _, section := range sections {
			if section.Object != own.Object {
				others = append(others, section)
				continue
			}
			own.Steps, own.Notes, own.Error = append(own.Steps, section.Steps...), append(own.Notes, section.Notes...), cmp.Or(own.Error, section.Error)
		}
	}
	return others
}

// exclusive matches the things whose name tells which one is meant: a repo, a file, a Vault secret or a Kubernetes object.
// Two runs of an Automation may well call the same activity, or look at the same URL.
var exclusive = regexp.MustCompile(`^(repo|file|[A-Z]\S*) `)

// findRivals fails the second of two objects that would create the same repo, secret or copy. No dry run of either can see that.
func findRivals(sections []plan.Section) {
	creators := map[string]object.Ref{}
	for _, section := range sections {
		for i, s := range section.Steps {
			for _, change := range s.Changes {
				if change.Action != step.Create {
					continue
				}
				for _, what := range change.Things() {
					if !exclusive.MatchString(what) || strings.Contains(what, plan.Unknown) {
						continue
					}
					if creators[what] = cmp.Or(creators[what], section.Object); creators[what] != section.Object {
						conflict := fmt.Sprintf("%s would create %s too, and only one can have it: give the other another name", creators[what], what)
						section.Steps[i].Error = cmp.Or(section.Steps[i].Error, conflict)
					}
				}
			}
		}
	}
}
