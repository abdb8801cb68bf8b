package yamldoc

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Only text that no version of YAML takes for anything else goes without quotes.
var (
	harmless = regexp.MustCompile(`^[A-Za-z/]([\w./-]*)$`)
	keyword  = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// String returns the file. Two files that differ only in layout and comments give the same text.
func (n *Node) String() string {
	var file bytes.Buffer
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(n.encodable()), encoder.Close()); err != nil {
		panic(err) // Every tree of Nodes is valid YAML, and a buffer takes any write.
	}
	return file.String()
}

func (n *Node) encodable() *yaml.Node {
	node := &yaml.Node{Kind: n.kind, Tag: n.tag, Value: n.text}
	if n.tag != "" {
		node.Style = yaml.TaggedStyle
	}
	switch {
	case n.kind != yaml.ScalarNode:
	case n.IsNull():
		node.Value = "null"
	case strings.Contains(n.text, "\n"), !n.plain && (!harmless.MatchString(n.text) || keyword.MatchString(n.text)):
		node.Style |= yaml.DoubleQuotedStyle
	}
	for i, value := range n.values {
		if n.IsMap() {
			node.Content = append(node.Content, n.keys[i].encodable())
		}
		node.Content = append(node.Content, value.encodable())
	}
	return node
}
