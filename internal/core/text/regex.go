package text

import "regexp/syntax"

// RegexSize returns about how many instructions a regex compiles to. The time to compile and to match grows with that,
// and a repetition such as a{1000} makes it far larger than the regex's length.
func RegexSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += RegexSize(sub) * max(tree.Min, tree.Max, 1)
	}
	return size
}
