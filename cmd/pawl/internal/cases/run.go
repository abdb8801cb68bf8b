package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	steps "pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/validate"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
)

// Result is the outcome of a case, which has passed if it has no problems.
type Result struct {
	Automation string             `json:"automation"`
	Name       string             `json:"name"`
	Problems   []validate.Problem `json:"problems,omitempty"`
}

// Run runs a case on its Automation, which is one of the documents.
func (c *Case) Run(ctx context.Context, documents []*validate.Document, checker *validate.Checker) (Result, error) {
	result := Result{Automation: c.Automation, Name: c.Metadata.Name}
	written, program, problems := c.findAutomation(documents, checker)
	if program != nil {
		problems = c.checkSteps(program)
	}
	var err error
	if len(problems) == 0 {
		r := &runner{Case: c, program: program, checker: checker, scene: steps.Scene{Found: map[string]any{}}}
		r.rehearsal, r.written = steps.NewRehearsal(c.Automation, program, kinds{checker}), map[string]any{}
		if program.Definition.For.Kind == "" {
			r.written = written.Object
		}
		problems, err = r.run(ctx)
	}
	slices.SortStableFunc(problems, func(a, b validate.Problem) int { return a.Line - b.Line })
	result.Problems = problems
	return result, err
}

func (c *Case) findAutomation(
	documents []*validate.Document, checker *validate.Checker,
) (*unstructured.Unstructured, *automations.Program, []validate.Problem) {
	named := slices.DeleteFunc(slices.Clone(documents), func(d *validate.Document) bool {
		isAutomation := d.Object.GroupVersionKind() == v1alpha1.GroupVersion.WithKind(object.Automation.Name)
		return !isAutomation || d.Object.GetName() != c.Automation
	})
	if len(named) != 1 {
		const message = "the files have %d Automations named %q: give -f a folder or file with exactly one"
		return nil, nil, []validate.Problem{c.problem("automation", message, len(named), c.Automation)}
	}
	admitted, problems := checker.Check(named[0])
	if len(problems) > 0 {
		return nil, nil, problems
	}
	var a v1alpha1.Automation
	err := object.Decode(admitted.Object, &a)
	program, compileErr := automations.Compile(a.Spec.AutomationDefinition)
	if err = cmp.Or(err, compileErr); err != nil {
		return nil, nil, []validate.Problem{named[0].Problem(err.Error())}
	}
	return admitted, program, nil
}

type runner struct {
	*Case
	program   *automations.Program
	checker   *validate.Checker
	rehearsal *steps.Rehearsal
	scene     steps.Scene
	// written is the object as the passes so far give it, with no defaults.
	written map[string]any
}

// run stops at the first pass with a problem, since the later ones build on it.
func (r *runner) run(ctx context.Context) ([]validate.Problem, error) {
	for i, p := range r.Passes {
		at := fmt.Sprintf("passes[%d]", i)
		if problems := r.change(at, p); len(problems) > 0 {
			return problems, nil
		}
		first, err := r.rehearsal.Pass(ctx, r.scene)
		if problems := r.compare(at, p, first); len(problems) > 0 || err != nil {
			return problems, err
		}
		second, err := r.rehearsal.Pass(ctx, r.scene)
		if problems := r.compareRepeat(at, second); len(problems) > 0 || err != nil {
			return problems, err
		}
	}
	undone, err := r.rehearsal.Undo(ctx)
	if r.Undo == nil {
		return nil, err
	}
	return r.compareUndone("undo", *r.Undo, undone), err
}

// change brings the scene up to a pass.
func (r *runner) change(at string, p Pass) (problems []validate.Problem) {
	maps.Copy(r.scene.Found, p.Found)
	if p.NamespaceLabels != nil {
		r.scene.NamespaceLabels = p.NamespaceLabels
	}
	r.scene.Now = cmp.Or(p.Now, r.scene.Now)
	if r.program.Schedule != nil && r.scene.Now.IsZero() {
		return []validate.Problem{r.problem(at+".now", "give the time, as in 2027-01-04T09:00:00Z")}
	}
	if p.Object != nil {
		before, _ := json.Marshal(r.written) // Both came from YAML, and are maps.
		patch, _ := json.Marshal(p.Object)
		merged, _ := jsonpatch.MergePatch(before, patch)
		r.written = nil
		_ = utiljson.Unmarshal(merged, &r.written)
	}
	obj := &unstructured.Unstructured{Object: r.written}
	if kind := obj.GetKind(); kind != "" && kind != r.program.Kind.Kind {
		return []validate.Problem{r.problem(at+".object.kind", "the Automation is for %s objects", r.program.Kind.Kind)}
	}
	obj.SetGroupVersionKind(r.program.Kind)
	admitted, causes := r.checker.Admit(obj)
	for _, cause := range causes {
		field, cause, _ := strings.Cut(cause, ": ")
		problems = append(problems, r.problem(at+".object."+field, "%s", cause))
	}
	if status, isGiven := obj.Object["status"]; isGiven { // The API server drops that from a new object.
		admitted.Object["status"] = status
	}
	r.scene.Object = admitted
	return problems
}

// kinds implements steps.Kinds.
type kinds struct{ *validate.Checker }

func (k kinds) Check(obj *unstructured.Unstructured) error {
	if _, causes := k.Admit(obj); len(causes) > 0 {
		return errors.New(strings.Join(causes, "; "))
	}
	return nil
}
