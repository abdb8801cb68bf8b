package onboarding

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// text/template has no limits of its own, and the trigger renders a clusterTemplate for each of a Tenant's Clusters.
// The limits count work, not time, so that the trigger and every worker come to the same result.
const (
	maxSteps = 100_000
	// maxHandled is for all strings of one clusterTemplate: what they give, and every value on the way there.
	maxHandled = 16 << 20
	// maxActions is for one string. The parser's time grows with the square of its variables.
	maxActions = 10_000

	// A loop or a call of a template takes much stack, and a failure unwinds nested loops slowly.
	stepsPerBlock = 50
	// These methods of the API types go through a whole object.
	stepsPerCopy = 2000
)

var copyingMethod = regexp.MustCompile(`^(DeepCopy|Marshal|Unmarshal|Size$)`)

// overBudget is a limit that a template has passed.
type overBudget string

func (e overBudget) Error() string { return string(e) }

var (
	errTooLong      = overBudget("it gives more than the limit of 1 MiB")
	errTooMuchText  = overBudget(fmt.Sprintf("the template handles more than the limit of %d MiB", maxHandled>>20))
	errTooManySteps = overBudget(fmt.Sprintf("the template takes more than the limit of %d steps", maxSteps))
	errTooComplex   = overBudget(fmt.Sprintf("it has more than the limit of %d actions and variables", maxActions))
)

// budget is what rendering one clusterTemplate for one Cluster has taken so far.
type budget struct{ steps, bytes int }

func (b *budget) spend(steps, bytes int) error {
	b.steps, b.bytes = b.steps+steps, b.bytes+bytes
	switch {
	case b.steps > maxSteps:
		return errTooManySteps
	case b.bytes > maxHandled:
		return errTooMuchText
	}
	return nil
}

func (b *budget) parse(field, source string) (*template.Template, error) {
	actions := strings.Count(source, "{{") + strings.Count(source, "$")
	if actions > maxActions {
		return nil, errTooComplex
	}
	if err := b.spend(actions, len(source)); err != nil {
		return nil, err
	}
	return template.New(field).Option("missingkey=zero").Parse(source)
}

const spendFunc, loopFunc = "_spend", "_loop"

// meter makes a parsed template pay for each command, and for each value that a command gives.
func (b *budget) meter(t *template.Template) {
	t.Funcs(template.FuncMap{
		spendFunc: b.pass, loopFunc: b.loop, "printf": b.printf,
		"print": b.printer(fmt.Sprint), "println": b.printer(fmt.Sprintln), "html": b.printer(template.HTMLEscaper),
		"js": b.printer(template.JSEscaper), "urlquery": b.printer(template.URLQueryEscaper),
	})
	for _, defined := range t.Templates() {
		meterNode(defined.Root)
	}
}

func meterNode(node parse.Node) {
	switch node := node.(type) {
	case *parse.ListNode:
		for i := 0; node != nil && i < len(node.Nodes); i++ {
			meterNode(node.Nodes[i])
		}
	case *parse.ActionNode:
		meterNode(node.Pipe)
	case *parse.ChainNode:
		meterNode(node.Node)
	case *parse.IfNode:
		meterBranch(&node.BranchNode)
	case *parse.WithNode:
		meterBranch(&node.BranchNode)
	case *parse.RangeNode:
		meterBranch(&node.BranchNode)
		node.Pipe.Cmds = append(node.Pipe.Cmds, command(loopFunc, stepsPerBlock))
	case *parse.TemplateNode:
		meterNode(node.Pipe)
		if node.Pipe == nil {
			node.Pipe = &parse.PipeNode{NodeType: parse.NodePipe}
		}
		node.Pipe.Cmds = append(node.Pipe.Cmds, command(spendFunc, stepsPerBlock))
	case *parse.PipeNode:
		if node != nil {
			meterPipe(node)
		}
	}
}

func meterBranch(branch *parse.BranchNode) {
	meterNode(branch.Pipe)
	meterNode(branch.List)
	meterNode(branch.ElseList)
}

func meterPipe(pipe *parse.PipeNode) {
	var metered []*parse.CommandNode
	for _, cmd := range pipe.Cmds {
		steps := 0
		for _, arg := range cmd.Args {
			meterNode(arg)
			steps += stepsOf(arg)
		}
		metered = append(metered, cmd, command(spendFunc, steps))
	}
	pipe.Cmds = metered
}

func stepsOf(arg parse.Node) int {
	var names []string
	switch arg := arg.(type) {
	case *parse.FieldNode:
		names = arg.Ident
	case *parse.VariableNode:
		names = arg.Ident
	case *parse.ChainNode:
		names = arg.Field
	}
	steps := 1 + len(names)/8
	for _, name := range names {
		if copyingMethod.MatchString(name) {
			steps += stepsPerCopy
		}
	}
	return steps
}

func command(function string, steps int) *parse.CommandNode {
	number := &parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(steps), Text: strconv.Itoa(steps)}
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(function), number}}
}

// pass hands on the value of a pipeline, if it has one.
func (b *budget) pass(steps int, piped ...reflect.Value) (value reflect.Value, _ error) {
	if len(piped) > 0 {
		value = piped[0]
	}
	if value.Kind() == reflect.String {
		return value, b.spend(steps, value.Len())
	}
	return value, b.spend(steps, 0)
}

// loop pays for every round of a range beforehand, because its body may have no command.
func (b *budget) loop(steps int, over reflect.Value) (reflect.Value, error) {
	switch value := reflect.Indirect(over); {
	case value.CanInt():
		steps += int(min(max(value.Int(), 0), maxSteps))
	case value.CanUint():
		steps += int(min(value.Uint(), maxSteps))
	case value.Kind() == reflect.Map || value.Kind() == reflect.Slice:
		steps += value.Len()
	}
	return over, b.spend(steps, 0)
}

// measure pays for printing each argument, and returns the length of the longest.
func (b *budget) measure(args []any) (longest int, _ error) {
	for _, arg := range args {
		length := len(fmt.Sprint(arg))
		longest = max(longest, length)
		if err := b.spend(0, length); err != nil {
			return 0, err
		}
	}
	return longest, nil
}

func (b *budget) printer(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if _, err := b.measure(args); err != nil {
			return "", err
		}
		return format(args...), nil
	}
}

var (
	verbFlags = regexp.MustCompile(`%[-+# 0-9.*\[\]]+`)
	width     = regexp.MustCompile(`[0-9]+|\*`)
)

// printf pays beforehand for what a format can add: an index repeats an argument, and a width pads each of its parts.
func (b *budget) printf(format string, args ...any) (string, error) {
	longest, err := b.measure(args)
	parts, star := 1, 0
	for _, arg := range args {
		switch value := reflect.ValueOf(arg); {
		case value.CanInt():
			star = max(star, int(min(max(value.Int(), -value.Int()), maxHandled)))
		case value.CanUint():
			star = max(star, int(min(value.Uint(), maxHandled)))
		case value.Kind() != reflect.String:
			parts = max(longest, 1)
		}
	}
	added := len(format) + strings.Count(format, "[")*longest
	for _, flags := range verbFlags.FindAllString(format, -1) {
		for _, written := range width.FindAllString(flags, -1) {
			padding, _ := strconv.Atoi(written) // What is too large gives the largest int.
			if written == "*" {
				padding = star
			}
			added = min(added+min(padding, maxHandled)*parts, maxHandled)
		}
	}
	if err == nil {
		err = b.spend(0, added)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}
