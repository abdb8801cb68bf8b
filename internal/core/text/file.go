package text

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns a file's text, however it was saved: as UTF-8 or UTF-16, with a byte-order mark, with any line ends.
func Decode(file []byte) (string, error) {
	if bytes.HasPrefix(file, []byte{0xFF, 0xFE}) || bytes.HasPrefix(file, []byte{0xFE, 0xFF}) {
		var err error
		if file, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(file); err != nil {
			return "", fmt.Errorf("it is not valid UTF-16: %w", err)
		}
	}
	content := lineEnds.Replace(strings.TrimLeft(string(file), "\uFEFF"))
	for i, line := range strings.Split(content, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d: it is not UTF-8: save the file in that encoding", i+1)
		}
	}
	return content, nil
}

// Value returns a password without the line end or byte-order mark that an editor adds. Spaces may belong to it.
func Value(file []byte) string { return strings.Trim(string(file), "\r\n\uFEFF") }
