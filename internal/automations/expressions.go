package automations

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// The variables of expressions.
const (
	VarObject  = "object"
	VarSteps   = "steps"
	VarSelf    = "self"
	VarReply   = "reply"
	VarFound   = "found"
	VarCreated = "created"
	VarCode    = "code"
	VarItem    = "item"
	VarTick    = "tick"
)

// commonVariables are those of every field of a step.
var commonVariables = []string{VarObject, VarSteps, VarTick}

// ReasonExpression is the reason of a step whose expression fails for its object.
const ReasonExpression = "ExpressionFailed"

// Variables holds the values of an expression's variables, by name.
type Variables map[string]any

// form says how a field of a step is evaluated.
type form int

const (
	asValue form = iota
	asText
	// asPath is text in which only a lone expression may give a '/'.
	asPath
	asURLPath
	// asBody stands for the form that a request's Content-Type calls for, such as the next two.
	asBody
	asForm
	asMarkup
	// asExpression is CEL that is written without ${…}. So is asList, whose result may be larger.
	asExpression
	asList
)

// escapers has the forms that give text, with what becomes of each expression's value there.
var escapers = map[form]func(piece string, lone bool) (string, error){
	asText:    func(piece string, _ bool) (string, error) { return piece, nil },
	asPath:    pathPiece,
	asURLPath: urlPiece,
	asForm:    func(piece string, _ bool) (string, error) { return expr.URLEncode(piece), nil },
	asMarkup:  func(piece string, _ bool) (string, error) { return html.EscapeString(piece), nil },
}

func (f form) isBare() bool { return f == asExpression || f == asList }

// compiledField is one field of a step, with its expressions compiled.
type compiledField struct {
	place    string
	form     form
	template expr.Template
	uses     []expr.Use
}

// environments holds an *expr.Env for each set of variables.
var environments sync.Map

func environment(variables []string) (*expr.Env, error) {
	key := strings.Join(variables, " ")
	if known, ok := environments.Load(key); ok {
		return known.(*expr.Env), nil
	}
	env, err := expr.NewEnv(variables...)
	if err != nil {
		return nil, err
	}
	if slices.Contains(variables, VarSteps) { // Unlike spec.for.when, which the trigger evaluates.
		env = env.ForLongLists()
	}
	environments.Store(key, env)
	return env, nil
}

var hyphenatedStep = regexp.MustCompile(`\bsteps\.(\w+(?:-\w+)+)`)

// compileField takes, for asList, the fields that are read of each element.
func compileField(place string, value any, f form, variables []string, each ...expr.Path) (*compiledField, error) {
	env, err := environment(variables)
	if err != nil {
		return nil, err
	}
	if source, _ := value.(string); f.isBare() && !strings.HasPrefix(text.Trim(source), "${") {
		value = "${" + source + "\n}" // The line break ends a comment.
	} else if f.isBare() {
		value = text.Trim(source)
	}
	p := &compiledField{place: place, form: f}
	if p.template, err = env.Compile(value); err != nil {
		message := p.describe(err)
		if name := hyphenatedStep.FindStringSubmatch(fmt.Sprint(value)); name != nil {
			message = strings.TrimSuffix(message, ".") + ". For a name with a hyphen write steps['" + name[1] + "']"
		}
		return nil, step.Permanent(ReasonInvalid, "%s", message)
	}
	p.uses = env.Uses(value)
	if len(each) > 0 {
		p.uses = env.UsesOfList(value, each)
	}
	for i, use := range p.uses {
		p.uses[i].Place = within(place, use.Place)
	}
	return p, nil
}

func within(place, inner string) string {
	if inner == "" || inner[0] == '[' {
		return place + inner
	}
	return place + "." + inner
}

// describe returns an error's place within the spec, and its cause.
func (p *compiledField) describe(err error) string {
	place := p.place
	if placed, ok := errors.AsType[*expr.Error](err); ok {
		place, err = within(place, placed.Place), placed.Cause
	}
	if p.form.isBare() {
		return place + ": " + strings.Replace(err.Error(), " For a literal ${ write $${.", "", 1)
	}
	return place + ": " + err.Error()
}

func (p *compiledField) fill(variables Variables) (any, error) {
	room := maxFilled
	if p.form == asList {
		room = maxList
	}
	scope := &expr.Scope{Variables: variables, Room: room, AsText: escapers[p.form]}
	value, err := p.template(scope)
	if err == nil && value == nil && scope.AsText != nil {
		err = errors.New("it needs a value, and the expression gives none: add a default, as in a.?b.orValue('x')")
	} else if err == nil && p.form == asForm {
		value, err = fieldsOfForm(value.(string))
	}
	switch {
	case err == nil:
		return value, nil
	case scope.Room < 0:
		return nil, step.Permanent(ReasonTooLarge, "%s: its expressions give more than the limit of %d KiB",
			p.place, room>>10)
	case expr.IsMissing(err):
		return nil, step.Permanent(ReasonExpression, "%s. For a field that may be missing, "+
			"write has(a.b) or a.?b.orValue('')", p.describe(err))
	}
	return nil, step.Permanent(ReasonExpression, "%s", p.describe(err))
}

// isTrue evaluates a condition. An absent condition is true.
func (p *compiledField) isTrue(variables Variables) (bool, error) {
	if p == nil {
		return true, nil
	}
	value, err := p.fill(variables)
	result, isBool := value.(bool)
	if err == nil && !isBool {
		err = step.Permanent(ReasonExpression, "%s: it must give true or false", p.place)
	}
	return result, err
}

func pathPiece(piece string, lone bool) (string, error) {
	if !lone && strings.Contains(piece, "/") {
		return "", fmt.Errorf("%.60q holds a '/', which only an expression that is the whole path may give", piece)
	}
	return piece, nil
}

// Decoded returns a value in the types of decoded JSON, with whole numbers as int64.
func Decoded(value any) (decoded any) {
	encoded, _ := json.Marshal(value) // It came from JSON.
	_ = utiljson.Unmarshal(encoded, &decoded)
	return decoded
}

func invalid(place, format string, args ...any) error {
	return step.Permanent(ReasonInvalid, "%s: %s", place, fmt.Sprintf(format, args...))
}
