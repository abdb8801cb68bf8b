package automations

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
)

const (
	maxRequestTimeout  = 2 * time.Minute
	maxActivityTimeout = 24 * time.Hour
	maxRetryInterval   = 10 * time.Minute
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
	kindName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// IsPlain reports whether a name can be a key of a secret, or a folder in Vault.
func IsPlain(name string) bool { return plainName.MatchString(name) && name != "." && name != ".." }

// checkKind requires a literal kind, so that it is known beforehand whether a secret would land in a Secret.
func (s *Step) checkKind(action any) error {
	if s.Type == "" {
		return invalid(s.Place(""), "it says nothing to do")
	}
	if s.Type != Apply && s.Type != Lookup && (s.Type != Wait || s.Wait.Duration != "") {
		return nil
	}
	apiVersion, _ := fieldOf(action, "apiVersion").(string)
	kind, _ := fieldOf(action, "kind").(string)
	version, err := schema.ParseGroupVersion(apiVersion)
	switch {
	case err != nil || version.Version == "" || strings.Contains(apiVersion, "${") || !kindName.MatchString(kind):
		return invalid(s.Place(string(s.Type)), "it needs an apiVersion and a kind, written out with no expression")
	case strings.HasSuffix(kind, "List") && (kind == "List" || fieldOf(action, "items") != nil):
		return invalid(s.Place(string(s.Type)),
			"a step takes one object, not a %s: write a step for each item, or one with forEach", kind)
	case s.Type == Apply && fieldOf(action, "metadata.name") == nil:
		return invalid(s.Place("apply.metadata.name"), "it is missing, and only a fixed name is safe to repeat")
	}
	s.Kind = version.WithKind(kind)
	return nil
}

func (s *Step) checkTimes() error {
	check := func(field string, written v1alpha1.StepDuration, limit time.Duration) error {
		if duration := Duration(written); written != "" && duration <= 0 {
			return invalid(s.Place(field), "it must be a time above zero, such as 30s")
		} else if limit > 0 && duration > limit {
			return invalid(s.Place(field), "it is over the limit of %s", limit)
		}
		return nil
	}
	limit := maxRequestTimeout
	if s.Waits() {
		limit = 0
	} else if s.Type == Activity {
		limit = maxActivityTimeout
	}
	return cmp.Or(
		check("timeout", s.Timeout, limit),
		check("retry.interval", cmp.Or(s.Retry, &v1alpha1.StepRetry{}).Interval, maxRetryInterval),
		check("wait.duration", cmp.Or(s.Wait, &v1alpha1.WaitStep{}).Duration, 0),
		check("approval.timeout", cmp.Or(s.Approval, &v1alpha1.ApprovalStep{}).Timeout, 0),
	)
}

func (s *Step) checkVault() error {
	if s.Type != VaultSecret {
		return nil
	}
	keys := s.vaultKeys()
	for i, key := range keys {
		if !IsPlain(key) {
			return invalid(s.Place("vaultSecret"),
				"%.60q cannot be a key: use up to 128 letters, digits, '_', '-' and '.'", key)
		}
		if slices.Contains(keys[:i], key) {
			return invalid(s.Place("vaultSecret"), "the key %q is both in generate and in data", key)
		}
	}
	return s.checkRotation()
}

func (s *Step) checkApproval() error {
	if s.Type == Approval && (s.Loops() || s.Once != "") {
		return invalid(s.Place("approval"), "it covers all that the steps after it do: give forEach or once to those")
	}
	return nil
}

func (s *Step) checkUndo() error {
	switch {
	case s.Type == HTTP && s.HTTP.Create != nil && s.HTTP.Delete == nil && s.OnDelete != v1alpha1.UndoRetain:
		return invalid(s.Place("http"), "it has no delete to undo its create: add one, or set onDelete to Retain")
	case s.Sends() && s.OnDelete == v1alpha1.UndoDelete:
		return invalid(s.Place("onDelete"), "a request that was sent cannot be undone")
	case s.Type == Activity && s.Activity.Undo == "" && s.OnDelete == v1alpha1.UndoDelete:
		return invalid(s.Place("activity.undo"), "it is missing, and onDelete is Delete")
	}
	return nil
}

// The outputs that several types of step have.
const (
	OutSkipped = "skipped"
	OutSecrets = "secrets"
	OutOutputs = "outputs"
	OutObject  = "object"
	OutObjects = "objects"
	// OutItem is an output of each item of a loop.
	OutItem = "item"
)

// outputs are the fields of steps.NAME, beside OutSkipped.
var outputs = map[Type][]string{
	Apply:       {OutObject, OutSecrets},
	Wait:        {OutObject, OutSecrets},
	Lookup:      {OutObject, OutObjects, OutSecrets},
	GitRepo:     {"repo", "url", "hostKeys"},
	GitFile:     {"path", "url"},
	VaultSecret: {"mount", "path", OutRotatedAt, OutSecrets},
	HTTP:        {OutOutputs, OutSecrets},
	Approval:    {"by"},
	Activity:    {OutOutputs},
}

// link checks a step's references to other steps, and sets its Needs.
func (p *Program) link(s *Step) error {
	for _, name := range s.After {
		if p.Step(name) == nil {
			return p.unknownStep(s.Place("after"), name)
		}
	}
	s.Needs = slices.Clone(s.After)
	for _, use := range s.uses() {
		if use.Path[0] == VarTick && p.Schedule == nil {
			return invalid(use.Place, "tick is the last slot of spec.schedule, which is missing")
		}
		if use.Path[0] == VarItem && s.Follows() != "" && len(use.Path) < 2 {
			return invalid(use.Place, "item holds the outputs of step %s: name one, as in item.item", s.Follows())
		}
		if use.Path[0] != VarSteps {
			continue
		}
		if err := p.checkSource(use); err != nil {
			return err
		}
		if !slices.Contains(s.Needs, use.Path[1]) {
			s.Needs = append(s.Needs, use.Path[1])
		}
	}
	for _, use := range p.outputUses(s) {
		p.outputReads = append(p.outputReads, use.Path[1:])
		if source := p.Step(use.Path[1]); len(use.Path) > 2 {
			if err := cmp.Or(source.checkOutput(use), s.checkSecret(use, source)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSource checks that a path under steps names a step, and reads a loop as a list.
func (p *Program) checkSource(use expr.Use) error {
	if len(use.Path) > 1 && p.Step(use.Path[1]) == nil {
		return p.unknownStep(use.Place, use.Path[1])
	}
	switch loops := len(use.Path) > 1 && p.Step(use.Path[1]).Loops(); {
	case loops && len(use.Path) > 2:
		return invalid(use.Place, "%[1]s has forEach, so it is a list with the outputs of each item: write "+
			"%[1]s.map(r, r.%[2]s), or give this step `forEach: %[1]s` and read item.%[2]s", use.Path[:2], use.Path[2:])
	case !loops && len(use.Path) < 3:
		return invalid(use.Place, "name one output of one step, as in steps.NAME.OUTPUT or steps['a-name'].OUTPUT")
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

// outputNames returns the fields of steps.NAME, or of each of its elements in a loop.
func (s *Step) outputNames() []string {
	names := append([]string{OutSkipped}, outputs[s.Type]...)
	if s.Loops() {
		names = append(names, OutItem)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		isObject := s.Waits() || s.Type == Lookup
		return name == OutObject && (s.Kind.Empty() || s.Lists()) || name == OutObjects && !s.Lists() ||
			name == OutSecrets && isObject && (!IsSecret(s.Kind) || s.Lists())
	})
}

func (s *Step) checkOutput(use expr.Use) error {
	known := s.outputNames()
	depth := 2
	switch output := use.Path[2]; {
	case !slices.Contains(known, output) || len(use.Path) == 3:
	case output == OutSecrets && s.Kind.Empty():
		known, depth = s.SecretNames(), 3
	case output == OutOutputs && s.Type == HTTP:
		known, depth = slices.Sorted(maps.Keys(s.HTTP.Outputs)), 3
	case output == OutObject && IsSecret(s.Kind) && (use.Path[3] == "data" || use.Path[3] == "stringData"):
		return invalid(use.Place, "expressions see none of a Secret's values: pass one on as %s.KEY",
			expr.Path{VarSteps, s.Name, OutSecrets})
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

// SecretNames returns the keys of the secrets that a vaultSecret or an http step outputs.
func (s *Step) SecretNames() []string {
	if s.Type == VaultSecret {
		return s.vaultSecretNames()
	}
	return slices.Sorted(maps.Keys(s.HTTP.Secrets))
}

// secretSinks are the fields of any step that may be given a secret.
var secretSinks = []string{
	"vaultSecret.data", "activity.input", "http.look.headers", "http.look.body", "http.create.headers",
	"http.create.body", "http.update.headers", "http.update.body", "http.delete.headers", "http.delete.body",
	"http.send.headers", "http.send.body",
}

// checkSecret keeps a secret opaque. An expression can only encode it, so none can branch on it or put it in an error.
func (s *Step) checkSecret(use expr.Use, source *Step) error {
	isIn := func(fields ...string) bool {
		return !use.InKey && slices.ContainsFunc(fields, func(field string) bool {
			rest, found := strings.CutPrefix(use.Place, s.Place(field))
			return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
		})
	}
	switch {
	case use.Path[2] != OutSecrets:
	case !isIn(secretSinks...) && (!IsSecret(s.Kind) || !isIn("apply.stringData", "apply.data")):
		return invalid(use.Place, "%s is a secret, and would be exposed there. It can go into a Secret's stringData, "+
			"vaultSecret.data, the headers and body of a request, and an activity's input", use.Path)
	case source.Loops() && s.Follows() != source.Name:
		return invalid(use.Place, "a loop passes on its secrets one item at a time: "+
			"give this step `forEach: %s`, and write ${item.secrets.KEY}", use.Path[:2])
	case !use.PassedOn || len(use.Path) != 4:
		return invalid(use.Place, "a secret can only be passed on, one at a time, as in ${%s.KEY}. On its way it may "+
			"be joined with +, and go through base64.encode, json.encode, urlEncode and sha256", use.Path[:3])
	case s.Type == Activity && (!use.Lone || !use.Bare):
		return invalid(use.Place, "an activity gets a secret as a reference, which cannot be part of a text, "+
			"or be encoded")
	case s.Type == Activity && (source.Type == HTTP || source.KubeConfig != nil):
		return invalid(use.Place, "an activity gets a secret as a reference, "+
			"so store %s with vaultSecret or in a Secret first, and pass on that step's", use.Path)
	}
	return nil
}
