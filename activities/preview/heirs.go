package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/step"
)

// wakeHeirs shows what each inherits, where a template changes that.
func (p *planner) wakeHeirs(ctx context.Context, template object.Ref, kinds ...object.Kind) error {
	if err := cmp.Or(p.now.readTemplates(ctx), p.then.readTemplates(ctx)); err != nil {
		return err
	}
	for _, kind := range kinds {
		heirs, err := p.then.list(ctx, kind)
		if err != nil {
			return err
		}
		for _, heir := range heirs {
			if c, ok := heir.(*v1alpha1.Cluster); ok && template != object.TenantTemplate && c.Spec.TenantRef.Name != template.Name {
				continue
			}
			_, before := p.now.filled(heir)
			_, after := p.then.filled(heir)
			if reflect.DeepEqual(before, after) {
				continue
			}
			j, err := p.wake(ctx, kind.Ref("", heir.GetName()), "it inherits from "+template.String())
			if err != nil {
				return err
			}
			if j != nil && j.Live != nil && !j.Deleting && before != nil && after != nil {
				j.record("Inherit", inherited(j.Ref(), before, after), nil, nil)
			}
		}
	}
	return nil
}

func inherited(ref object.Ref, before, after map[string]any) step.Result {
	var plain [2]map[string]any
	encoded, _ := json.Marshal([]any{before, after}) // A spec was decoded from JSON.
	_ = json.Unmarshal(encoded, &plain)
	change := step.Change{Action: step.Update, What: "what " + ref.String() + " inherits"}
	if change.Before, change.After = plan.Objects(plain[0], plain[1]); change.Before == change.After {
		return step.Result{}
	}
	return step.Result{Changes: []step.Change{change}}
}
