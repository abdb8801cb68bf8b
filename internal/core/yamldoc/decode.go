package yamldoc

import (
	"errors"
	"io"
	"math"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode returns the documents of a file as the library parses them, up to the first few. Pass its error through Locate before showing it.
func Decode(content string, most int) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(content)); len(documents) < most; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

var libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// Locate finds the line at which the file first fails in this way. The library gives none for some errors,
// and for others the line at which the enclosing block begins.
func Locate(content string, failure error) error {
	lines := strings.SplitAfter(content, "\n")
	line := 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, err := Decode(strings.Join(lines[:i+1], ""), math.MaxInt)
		return err != nil && err.Error() == failure.Error()
	})
	problem := libraryPrefix.ReplaceAllString(failure.Error(), "")
	switch {
	case strings.HasPrefix(problem, "unknown anchor"):
		problem = "* refers to an anchor that is not defined: if the value is text, put it in quotes" // The library quotes the value, which may be a secret.
	case strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		problem = "it is indented with a tab: use spaces"
	default:
		problem += ": check the indentation, quotes and brackets"
	}
	return errorAt(line, "%s", problem)
}
