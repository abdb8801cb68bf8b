package text

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoder is the one place where bytes become text. It obeys a byte-order mark, and removes the mark.
// Bytes without a mark pass as they are.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewReader returns a stream as UTF-8, also if it has a byte-order mark or is in UTF-16.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

func toUTF8(s string) string {
	decoded, _, _ := transform.String(decoder(), s) // Broken UTF-16 becomes U+FFFD, and is no error.
	return decoded
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns a file's text, however it was saved: as UTF-8 or UTF-16, with a byte-order mark, with any line ends.
func Decode(file []byte) (string, error) {
	lines := strings.Split(lineEnds.Replace(toUTF8(string(file))), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d: it is not UTF-8: save the file in that encoding", i+1)
		}
		lines[i] = strings.TrimPrefix(line, "\uFEFF") // Files that were concatenated each bring their mark.
	}
	return strings.Join(lines, "\n"), nil
}

// Terminated returns a reader of content whose last line has a line end. Kubernetes' YAML reader needs that:
// it drops an unterminated last line that is a multiple of 4096 bytes long.
func Terminated(content string) io.Reader {
	return strings.NewReader(strings.TrimSuffix(content, "\n") + "\n")
}

// Value returns a password without the line end or byte-order mark that an editor adds. Spaces may belong to it.
func Value(file []byte) string { return strings.Trim(toUTF8(string(file)), "\r\n") }

// Trim removes what editors and shells put around a value: white space and a byte-order mark.
func Trim(s string) string { return strings.TrimSpace(toUTF8(s)) }
