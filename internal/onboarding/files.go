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

// renderFile renders a template file so that an inserted value stays text. A value can neither add structure to YAML or
// JSON, nor become the marker that deletes the file.
func (b *budget) renderFile(name, source string, t *template.Template, data root) (string, error) {
	values := placeholders{}
	format := strings.ToLower(path.Ext(name))
	if slices.Contains([]string{".yml", ".yaml", ".json"}, format) {
		t.Funcs(template.FuncMap{substituteFunc: b.printer(values.substitute)})
		for _, defined := range t.Templates() {
			substituteActions(defined.Root)
		}
	}
	file, err := b.execute(t, data)
	switch {
	case err != nil:
		return "", err
	case len(values) == 0:
	case values.restoredSize(file) > maxRendered:
		return "", errTooLong
	case format == ".json":
		file = values.restore(file, inJSONString)
	default:
		if file, err = values.restoreInYAML(file); err != nil {
			return "", fmt.Errorf("%s: a value with signs that YAML knows cannot be put into it safely, "+
				"as the rest is no valid YAML", t.Name())
		}
	}
	if file == v1alpha1.DeleteFile && !strings.Contains(source, v1alpha1.DeleteFile) {
		file += "\n"
	}
	return file, nil
}

const substituteFunc = "_hold"

// An action that ends in one of these functions does its own quoting.
var formatters = []string{"printf", "js", "urlquery", "html"}

// substituteActions appends substituteFunc to the pipeline of each action that prints a value.
func substituteActions(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			last := node.Pipe.Cmds[len(node.Pipe.Cmds)-1].Args[0]
			isVerbatim := last.Type() == parse.NodeString || slices.Contains(formatters, last.String())
			if len(node.Pipe.Decl) == 0 && !isVerbatim {
				args := []parse.Node{parse.NewIdentifier(substituteFunc)}
				node.Pipe.Cmds = append(node.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Args: args})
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
		substituteActions(branch.List)
		substituteActions(branch.ElseList)
	}
}

// placeholders holds the value that each harmless placeholder stands for.
type placeholders map[string]string

var placeholderForm = regexp.MustCompile(`held[0-9a-f]{12}`)

var harmless = regexp.MustCompile(`^(\w([\w./ -]*[\w./])?)?$`)

func (values placeholders) substitute(value ...any) string {
	inserted := fmt.Sprint(value...)
	if harmless.MatchString(inserted) {
		return inserted
	}
	placeholder := "held" + text.Hash(inserted)
	values[placeholder] = inserted
	return placeholder
}

func (values placeholders) restore(file string, escape func(string) string) string {
	return placeholderForm.ReplaceAllStringFunc(file, func(placeholder string) string {
		if value, found := values[placeholder]; found {
			return escape(value)
		}
		return placeholder
	})
}

func (values placeholders) restoredSize(file string) int {
	size := len(file)
	for _, placeholder := range placeholderForm.FindAllString(file, -1) {
		size += len(values[placeholder]) - len(placeholder)
	}
	return size
}

func unescaped(value string) string { return value }

func inJSONString(value string) string {
	encoded, _ := json.Marshal(value) // Any string can be encoded.
	return string(encoded[1 : len(encoded)-1])
}

func (values placeholders) restoreInYAML(file string) (string, error) {
	var out strings.Builder
	decoder, encoder := yaml.NewDecoder(strings.NewReader(file)), yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && out.Len() == 0:
			return values.restore(file, inComment), nil // It has nothing but comments.
		case errors.Is(err, io.EOF):
			err = encoder.Close()
			return out.String(), err
		case err != nil:
			return "", err
		}
		values.restoreInNode(&document)
		if err := encoder.Encode(&document); err != nil {
			return "", err
		}
	}
}

func inComment(value string) string { return text.Line(value, len(value)) }

func (values placeholders) restoreInNode(node *yaml.Node) {
	if restored := values.restore(node.Value, unescaped); node.Kind == yaml.ScalarNode && restored != node.Value {
		node.Value, node.Style = restored, yaml.DoubleQuotedStyle
	}
	for _, comment := range []*string{&node.HeadComment, &node.LineComment, &node.FootComment} {
		*comment = values.restore(*comment, inComment)
	}
	for _, child := range node.Content {
		values.restoreInNode(child)
	}
}
