package appservice

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

// Synapse uses Python's regexes, which differ slightly from Go's. A regex that Go cannot judge is accepted: if Synapse
// then fails on it, the rollout returns to the last good revision.

const (
	maxExamples = 32
	// maxRegexSize is twice the length of the longest Matrix ID. Comparing larger regexes would take too long.
	maxRegexSize = 512
)

var (
	// Python refuses these as Go does.
	sharedErrors = []syntax.ErrorCode{
		syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingRepeatArgument,
		syntax.ErrTrailingBackslash, syntax.ErrMissingBracket,
	}
	// Python refuses these, and Go does not. The first part passes over everything that is escaped.
	goOnly = regexp.MustCompile(`^(?:\\[^pPQ]|[^\\])*?(\\[pPQ]|\(\?<[A-Za-z])`)
)

// refusedByPython returns what is wrong with a regex, or "" if that is not certain.
func refusedByPython(regex string) string {
	if match := goOnly.FindStringSubmatch(regex); match != nil && !strings.Contains(regex, "[(") {
		return "Python has no " + match[1]
	}
	_, err := syntax.Parse(regex, syntax.Perl)
	if failure, ok := errors.AsType[*syntax.Error](err); ok {
		backwards := failure.Code == syntax.ErrInvalidCharRange && len(failure.Expr) == len("z-a")
		if backwards || slices.Contains(sharedErrors, failure.Code) {
			return string(failure.Code)
		}
	}
	return ""
}

// pattern is a namespace. Like Python's re.match, it is anchored at the start only.
type pattern struct {
	text string
	// compiled is nil where Go cannot read the regex, or it is too large.
	compiled *regexp.Regexp
	examples []string
}

func newPattern(regex string) pattern {
	p := pattern{text: regex}
	if tree, err := syntax.Parse(regex, syntax.Perl); err == nil && text.RegexSize(tree) <= maxRegexSize {
		p.compiled, _ = regexp.Compile(`^(?:` + regex + `)`) // One that does not compile stays nil.
		mismatches := func(example string) bool { return !p.matches(example) }
		p.examples = slices.DeleteFunc(examplesOf(tree.Simplify()), mismatches)
	}
	return p
}

func (p pattern) matches(id string) bool { return p.compiled != nil && p.compiled.MatchString(id) }

// overlaps tries each pattern on the other's shortest matches. It can miss an overlap, but never makes one up.
func (p pattern) overlaps(other pattern) bool {
	return p.text == other.text || slices.ContainsFunc(p.examples, other.matches) ||
		slices.ContainsFunc(other.examples, p.matches)
}

func examplesOf(tree *syntax.Regexp) []string {
	var examples []string
	switch tree.Op {
	case syntax.OpLiteral:
		examples = []string{string(tree.Rune)}
	case syntax.OpCharClass:
		for _, r := range tree.Rune {
			examples = append(examples, string(r))
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		examples = []string{"x"}
	case syntax.OpStar, syntax.OpQuest:
		examples = append([]string{""}, examplesOf(tree.Sub[0])...)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		for _, sub := range tree.Sub {
			examples = append(examples, examplesOf(sub)...)
		}
	case syntax.OpConcat:
		examples = []string{""}
		for _, sub := range tree.Sub {
			examples = joined(examples, examplesOf(sub))
		}
	default:
		examples = []string{""}
	}
	return examples[:min(len(examples), maxExamples)]
}

func joined(starts, ends []string) []string {
	var all []string
	for _, end := range ends {
		for _, start := range starts {
			all = append(all, start+end)
			if len(all) == maxExamples {
				return all
			}
		}
	}
	return all
}
