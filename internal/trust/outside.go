package trust

import (
	"errors"
	"regexp"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

// PEM wraps at 64 characters, and a few tools at 60. No word of prose is as long.
const base64Line = 60

var (
	errBinary = errors.New("it is binary, and not a certificate: if it is PKCS#7, PKCS#12 or JKS, export its certificates as PEM; " +
		"if it is a key, remove it")
	errStrayBase64  = errors.New("it is base64 with no BEGIN and END lines around it: add them if it is a certificate, or else remove it")
	errEncodedTwice = errors.New("it is PEM that was encoded as base64 once too often: decode it")
	errNotPEM       = errors.New("it is neither a certificate nor a comment: supply PEM or DER, or leave this key out of the source")

	keyWithoutPEM = regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File|Private-Key: \(|AGE-SECRET-KEY-1`)
	brokenMarker  = regexp.MustCompile(`(BEGIN|END) CERTIFICATE ?\p{Pd}|CERTIFICATE-----|-----B(E|EG|EGI)?\s*$`)
	base64Word    = regexp.MustCompile(`^[A-Za-z0-9+/]+=*$`)
	commentSigns  = strings.NewReplacer("#", "", "/", "", ";", "")
	hexWord       = regexp.MustCompile(`^[0-9A-Fa-f]+$`)
)

// checkOutside looks through text that is in no block for what is left of one.
func checkOutside(content string) error {
	switch {
	case keyWithoutPEM.MatchString(content):
		return errPrivateKey
	case brokenMarker.MatchString(content):
		return errMarker
	}
	for line := range strings.Lines(content) {
		comment := isComment(line)
		for word := range strings.FieldsSeq(line) {
			switch {
			case len(word) < base64Line || !base64Word.MatchString(word) || hexWord.MatchString(word):
			case strings.HasPrefix(word, "LS0tLS1CRUdJT"): // "-----BEGIN"
				return errEncodedTwice
			case !comment || strings.HasPrefix(word, "MII"): // A comment may hold a checksum, but not the start of a certificate.
				return errStrayBase64
			}
		}
	}
	return nil
}

// checkBlockless lets only blank lines and comments stand for no certificates. content is the ASCII of raw.
func checkBlockless(raw []byte, content string) error {
	decoded, err := text.Decode(raw)
	if err != nil {
		decoded = strings.ReplaceAll(string(raw), "\r", "\n") // A comment may be in any encoding.
	}
	switch {
	case isPrivateKey(raw):
		return errPrivateKey
	case isBinary(decoded):
		return errBinary
	}
	if err := checkOutside(content); err != nil {
		return err
	}
	for line := range strings.Lines(decoded) {
		if text.Trim(line) != "" && !isComment(line) {
			return errNotPEM
		}
	}
	return nil
}

func isComment(line string) bool {
	line = text.Trim(line)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") || strings.HasPrefix(line, ";")
}

func endsInCommentSign(content string) bool {
	line := content[strings.LastIndexByte(content, '\n')+1:]
	return isComment(line) && text.Trim(commentSigns.Replace(line)) == ""
}

// isBinary allows the control characters of text: white space, a terminal's colours, and the end of a DOS file.
func isBinary(content string) bool {
	return strings.ContainsFunc(content, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\v\f\r\x1a\x1b", r) })
}
