package replica

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// checkExpansion refuses a small document whose aliases would fill the memory. Any other fault is left to the decoder.
func checkExpansion(document []byte) error {
	var root yaml.Node
	if !bytes.Contains(document, []byte("*")) || yaml.Unmarshal(document, &root) != nil {
		return nil //nolint:nilerr // The decoder reports it.
	}
	left := maxItem
	var measure func(*yaml.Node, int)
	measure = func(node *yaml.Node, depth int) {
		// Counting the depth also ends an alias that holds itself.
		if left -= len(node.Value) + 1 + depth/64; left < 0 {
			return
		}
		if node.Alias != nil {
			measure(node.Alias, depth+1)
		}
		for _, child := range node.Content {
			measure(child, depth+1)
		}
	}
	if measure(&root, 0); left < 0 {
		return fmt.Errorf("with its anchors expanded it is over the limit of %d KiB", maxItem>>10)
	}
	return nil
}
