package onboarding

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// renderFile keeps what a template inserts from becoming more than text: structure in YAML or JSON, or the wish to delete the file.
func renderFile(name, source string, t *template.Template, data root) (string, error) {
	var held inserts
	format := strings.ToLower(path.Ext(name))
	if slices.Contains([]string{".yml", ".yaml", ".json"}, format) {
		t.Funcs(template.FuncMap{holdFunction: held.hold})
		for _, defined := range t.Templates() {
			holdInserts(defined.Root)
		}
	}
	file, err := execute(t, data)
	switch {
	case err != nil:
		return "", err
	case len(held) == 0:
	case format == ".json":
		file = held.restore(file, inJSONString)
	default:
		if file, err = held.restoreInYAML(file); err != nil {
			return "", fmt.Errorf("%s: a value with signs that YAML knows cannot be put into it safely, as the rest is no valid YAML", t.Name())
		}
	}
	if file == v1alpha1.DeleteFile && !strings.Contains(source, v1alpha1.DeleteFile) {
		file += "\n"
	}
	return file, nil
}

const holdFunction = "_hold"

// With these at its end, an action says by itself how its value is to be written.
var formatters = []string{"printf", "js", "urlquery", "html"}

// holdInserts passes the value of each action through holdFunction.
func holdInserts(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			last := node.Pipe.Cmds[len(node.Pipe.Cmds)-1].Args[0]
			if len(node.Pipe.Decl) == 0 && last.Type() != parse.NodeString && !slices.Contains(formatters, last.String()) {
				node.Pipe.Cmds = append(node.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(holdFunction)}})
			}
			continue
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		default:
			continue
		}
		holdInserts(branch.List)
		holdInserts(branch.ElseList)
	}
}

// inserts holds pairs of a harmless word and the value that it stands for.
type inserts []string

var harmless = regexp.MustCompile(`^(\w([\w./ -]*[\w./])?)?$`)

func (held *inserts) hold(value any) string {
	inserted := fmt.Sprint(value)
	if harmless.MatchString(inserted) {
		return inserted
	}
	word := "held" + text.Hash(inserted)
	*held = append(*held, word, inserted)
	return word
}

func (held inserts) restore(file string, escape func(string) string) string {
	pairs := slices.Clone(held)
	for i := 1; i < len(pairs); i += 2 {
		pairs[i] = escape(pairs[i])
	}
	return strings.NewReplacer(pairs...).Replace(file)
}

func asItIs(value string) string { return value }

func inJSONString(value string) string {
	encoded, _ := json.Marshal(value) // Any string can be encoded.
	return string(encoded[1 : len(encoded)-1])
}

func (held inserts) restoreInYAML(file string) (string, error) {
	var out strings.Builder
	decoder, encoder := yaml.NewDecoder(strings.NewReader(file)), yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && out.Len() == 0:
			return held.restore(file, inComment), nil // It has nothing but comments.
		case errors.Is(err, io.EOF):
			err = encoder.Close()
			return out.String(), err
		case err != nil:
			return "", err
		}
		held.restoreInNode(&document)
		if err := encoder.Encode(&document); err != nil {
			return "", err
		}
	}
}

func inComment(value string) string { return text.Line(value, len(value)) }

func (held inserts) restoreInNode(node *yaml.Node) {
	if restored := held.restore(node.Value, asItIs); node.Kind == yaml.ScalarNode && restored != node.Value {
		node.Value, node.Style = restored, yaml.DoubleQuotedStyle
	}
	for _, comment := range []*string{&node.HeadComment, &node.LineComment, &node.FootComment} {
		*comment = held.restore(*comment, inComment)
	}
	for _, child := range node.Content {
		held.restoreInNode(child)
	}
}
