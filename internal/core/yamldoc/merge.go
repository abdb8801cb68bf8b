package yamldoc

// OriginError is a fault in a value that was merged in from another file.
type OriginError struct {
	Origin string
	Err    error
}

func (e *OriginError) Error() string { return e.Origin + ": " + e.Err.Error() }

// SetOrigin makes Errorf name where n and all below it come from. Lines are left out if the user never saw them.
func (n *Node) SetOrigin(origin string, hasLines bool) {
	n.origin = origin
	if !hasLines {
		n.line = 0
	}
	for _, value := range n.values {
		value.SetOrigin(origin, hasLines)
	}
}

// Merge puts the entries of the map over into the map n. Two maps under one key are merged in turn. Any other value
// replaces the earlier one, null too.
func (n *Node) Merge(over *Node) {
	positions := make(map[string]int, len(n.keys))
	for i, key := range n.keys {
		positions[key.text] = i
	}
	for i, key := range over.keys {
		switch at, found := positions[key.text]; {
		case !found:
			n.keys, n.values = append(n.keys, key), append(n.values, over.values[i])
		case n.values[at].IsMap() && over.values[i].IsMap():
			n.values[at].Merge(over.values[i])
		default:
			n.values[at] = over.values[i]
		}
	}
}
