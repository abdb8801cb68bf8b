package replication

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// One owner's share of the memory, since tenants write some of them.
const (
	maxItemBytes   = 4 << 20
	maxSourceBytes = 16 << 20
	maxObjects     = 1000
	maxExpressions = 1000
	maxKinds       = 50
)

// budget is what an owner's items have taken so far.
type budget struct{ bytes, objects, expressions int }

func (b *budget) check() error {
	switch {
	case b.bytes > maxItemBytes:
		return fmt.Errorf("with their anchors expanded, the items are over the limit of %d MiB", maxItemBytes>>20)
	case b.objects > maxObjects:
		return fmt.Errorf("the items are over the limit of %d objects", maxObjects)
	case b.expressions > maxExpressions:
		return fmt.Errorf("the templates are over the limit of %d expressions", maxExpressions)
	}
	return nil
}

// takeDocument measures a document before its aliases can fill the memory. Any other fault is left to the decoder.
func (b *budget) takeDocument(document []byte) error {
	var root yaml.Node
	if !bytes.Contains(document, []byte("*")) || yaml.Unmarshal(document, &root) != nil {
		b.bytes += len(document)
	} else {
		b.takeNode(&root, 0)
	}
	return b.check()
}

func (b *budget) takeNode(node *yaml.Node, depth int) {
	const perNode = 8
	// Counting the depth soon ends an alias that holds itself.
	if b.bytes += len(node.Value) + perNode + depth/8; b.bytes > maxItemBytes {
		return
	}
	if node.Alias != nil {
		b.takeNode(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		b.takeNode(child, depth+1)
	}
}

// takeExpressions counts them before they are compiled.
func (b *budget) takeExpressions(template map[string]any) error {
	encoded, err := encode(template)
	if err != nil {
		return err
	}
	b.expressions += bytes.Count(encoded, []byte("${")) - bytes.Count(encoded, []byte("$${"))
	return b.check()
}
