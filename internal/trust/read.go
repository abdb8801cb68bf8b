package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

// read returns every certificate in a file of PEM, DER or both. Anything that may be a damaged certificate is an error,
// which gives the block's number and repeats nothing of the block.
func read(file []byte) ([]*x509.Certificate, error) {
	var r reader
	if err := r.readFile(file); err != nil {
		return nil, fmt.Errorf("block %d: %w", len(r.certificates)+1, err)
	}
	return r.certificates, nil
}

type reader struct{ certificates []*x509.Certificate }

func (r *reader) readFile(file []byte) error {
	for len(file) > 0 {
		start, end := findDER(file)
		if err := r.readText(file[:start]); err != nil || start == end {
			return err
		}
		if err := r.readDER(file[start:end]); err != nil {
			return err
		}
		file = file[end:]
	}
	return nil
}

func (r *reader) readDER(der []byte) error {
	certificate, err := parseCertificate(der)
	if err == nil {
		r.certificates = append(r.certificates, certificate)
	}
	return err
}

// findDER returns the bounds of the first raw certificate, whole or not. With none, both are the file's length.
func findDER(file []byte) (start, end int) {
	for start = range file {
		header, length := sequenceAt(file[start:])
		// A certificate's length takes more than one byte, and text never has such a header.
		if header <= 2 {
			continue
		}
		innerHeader, innerLength := sequenceAt(file[start+header:])
		first := file[start+header+innerHeader:]
		versionOrSerial := bytes.HasPrefix(first, []byte{0xA0, 3, 2, 1}) || bytes.HasPrefix(first, []byte{2})
		if innerHeader > 0 && innerLength < length && versionOrSerial {
			return start, min(start+header+length, len(file))
		}
	}
	return len(file), len(file)
}

// sequenceAt reads the header of the ASN.1 sequence that data begins with. Its size is 0 if there is none.
func sequenceAt(data []byte) (header, length int) {
	if len(data) < 2 || data[0] != 0x30 {
		return 0, 0
	}
	if data[1] < 0x80 {
		return 2, int(data[1])
	}
	header = 2 + int(data[1]-0x80)
	if header == 2 || header > 5 || header > len(data) {
		return 0, 0
	}
	for _, part := range data[2:header] {
		length = length<<8 | int(part)
	}
	return header, length
}

const dashes = "-----"

var (
	errNoBegin = errors.New("it has no BEGIN line, so its start was cut off: copy the whole certificate again")
	errNoEnd   = errors.New("it has no END line, so it was cut short: copy the whole certificate again")
	errMarker  = errors.New("its BEGIN or END line is damaged: each needs five plain hyphens on either side")
	errBase64  = errors.New("it is not valid base64: copy the certificate again, " +
		"with nothing else between its BEGIN and END lines")
	errCommented = errors.New("its BEGIN line is commented out: delete either the block or the comment signs")

	markerStart    = regexp.MustCompile(dashes + `(BEGIN|END)`)
	markerLabel    = regexp.MustCompile(`^[\s\pZ]+([A-Z0-9.#\s\pZ]{1,40})` + dashes)
	escapedLineEnd = regexp.MustCompile(`\\+[nrt]`)
)

// marker is a BEGIN or END line. Its label is empty if it is damaged.
type marker struct {
	begins bool
	label  string
	// rest is the text after it, from its closing hyphens, which it may share with the next marker.
	rest string
}

// cutMarker returns the text before the next marker, and that marker if there is one.
func cutMarker(content string) (string, *marker) {
	at := markerStart.FindStringIndex(content)
	if at == nil {
		return content, nil
	}
	next := &marker{begins: content[at[0]:at[1]] == dashes+"BEGIN", rest: content[at[1]:]}
	if match := markerLabel.FindStringSubmatch(next.rest); match != nil {
		next.label, next.rest = strings.Join(strings.Fields(match[1]), " "), next.rest[len(match[0])-len(dashes):]
	}
	return content[:at[0]], next
}

func (r *reader) readText(raw []byte) error {
	// PEM is ASCII. Without NULs and invalid bytes it reads as UTF-8, even if files in several encodings were joined.
	content, err := text.Decode(bytes.ToValidUTF8(bytes.ReplaceAll(raw, []byte{0}, nil), nil))
	if err != nil {
		return err
	}
	content = strings.ReplaceAll(content, "\u200B", "") // Web pages and mail programs break long lines with it.
	content = escapedLineEnd.ReplaceAllLiteralString(content, "\n")
	if !markerStart.MatchString(content) {
		return checkBlockless(raw, content)
	}
	wide := bytes.Contains(raw, []byte("-\x00-\x00")) || bytes.Contains(raw, []byte("-\x00\x00\x00-"))
	for {
		before, begin := cutMarker(content)
		if begin != nil && !begin.begins {
			return errNoBegin
		}
		// The letters of other scripts leave control characters when they come out of UTF-16.
		if !wide && isBinary(before) {
			return errBinary
		}
		if err := checkOutside(before); err != nil || begin == nil {
			return err
		}
		if endsInCommentSign(before) {
			return errCommented
		}
		if content, err = r.readBlock(begin); err != nil {
			return err
		}
	}
}

// readBlock returns the text after the block.
func (r *reader) readBlock(begin *marker) (string, error) {
	if err := checkLabel(begin.label); err != nil {
		return "", err
	}
	body, end := cutMarker(begin.rest)
	switch {
	case end == nil || end.begins:
		return "", errNoEnd
	case end.label == "":
		return "", errMarker
	case checkLabel(end.label) != nil:
		return "", errNoEnd
	}
	body = strings.Join(strings.Fields(strings.Trim(body, "-")), "")
	der, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(body, "="))
	if err != nil {
		return "", errBase64
	}
	return end.rest, r.readDER(der)
}

func checkLabel(label string) error {
	switch label {
	case "CERTIFICATE", "X509 CERTIFICATE", "X.509 CERTIFICATE":
		return nil
	case "":
		return errMarker
	case "TRUSTED CERTIFICATE":
		return errors.New("it is a TRUSTED CERTIFICATE, whose limits on trust a bundle cannot carry: " +
			"to trust it fully, convert it with `openssl x509`")
	case "PKCS7", "CMS", "PKCS #7 SIGNED DATA":
		return errors.New("it is PKCS#7: convert it with `openssl pkcs7 -print_certs`")
	}
	if strings.Contains(label, "PRIVATE KEY") {
		return errPrivateKey
	}
	return fmt.Errorf("its type is %s, not CERTIFICATE: remove it", label)
}

// PEM wraps at 64 characters, and a few tools at 60. No word of prose is as long.
const base64Line = 60

var (
	errBinary = errors.New("it is binary, and not a certificate: " +
		"if it is PKCS#7, PKCS#12 or JKS, export its certificates as PEM; if it is a key, remove it")
	errStrayBase64 = errors.New("it is base64 with no BEGIN and END lines around it: " +
		"add them if it is a certificate, or else remove it")
	errEncodedTwice = errors.New("it is PEM that was encoded as base64 once too often: decode it")
	errNotPEM       = errors.New("it is neither a certificate nor a comment: " +
		"supply PEM or DER, or leave this key out of the source")

	keyWithoutPEM = regexp.MustCompile(
		`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File|Private-Key: \(|AGE-SECRET-KEY-1`)
	brokenMarker = regexp.MustCompile(`(BEGIN|END) CERTIFICATE ?\p{Pd}|CERTIFICATE-----|-----B(E|EG|EGI)?\s*$`)
	base64Word   = regexp.MustCompile(`^[A-Za-z0-9+/]+=*$`)
	commentSigns = strings.NewReplacer("#", "", "/", "", ";", "")
	hexWord      = regexp.MustCompile(`^[0-9A-Fa-f]+$`)
)

// checkOutside searches the text between blocks for the remains of a damaged block, or for a key.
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
			case !comment || strings.HasPrefix(word, "MII"): // A comment may hold a checksum, but no certificate.
				return errStrayBase64
			}
		}
	}
	return nil
}

// checkBlockless accepts a file with no block only if it has just blank lines and comments. content is raw as text.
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
	const allowed = "\t\n\v\f\r\x1a\x1b"
	return strings.ContainsFunc(content, func(r rune) bool { return r < ' ' && !strings.ContainsRune(allowed, r) })
}
