package replication

import (
	"bytes"
	"fmt"
	"math"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/internal/core/yamldoc"
)

// One owner's share of the memory, since tenants write some of them.
const (
	maxItemBytes   = 4 << 20
	maxSourceBytes = 16 << 20
	maxObjects     = 1000
	maxExpressions = 1000
	maxKinds       = 50
	bytesPerNode   = 8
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
	var parsed []*yaml.Node
	if bytes.Contains(document, []byte("*")) {
		parsed, _ = yamldoc.Decode(string(document), 1)
	}
	if len(parsed) == 0 {
		b.bytes += len(document)
		return b.check()
	}
	// Counting the depth soon ends an alias that holds itself.
	cost := func(v yamldoc.Value) int { return len(v.Value) + bytesPerNode + v.Depth/8 }
	walker := yamldoc.Walker{Room: maxItemBytes - b.bytes, Cost: cost, MaxDepth: math.MaxInt}
	visitAll(walker.Root(parsed[0]))
	b.bytes = maxItemBytes - walker.Room
	return b.check()
}

func visitAll(v yamldoc.Value) {
	for item := range v.Items() {
		visitAll(item)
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
