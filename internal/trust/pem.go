package trust

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"pawl.dev/pawl/internal/core/text"
)

const dashes = "-----"

var (
	errNoBegin   = errors.New("it has no BEGIN line, so its start was cut off: copy the whole certificate again")
	errNoEnd     = errors.New("it has no END line, so it was cut short: copy the whole certificate again")
	errMarker    = errors.New("its BEGIN or END line is damaged: each needs five plain hyphens on either side")
	errBase64    = errors.New("it is not valid base64: copy the certificate again, with nothing else between its BEGIN and END lines")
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
	// PEM is ASCII. Without NULs and invalid bytes it reads as UTF-8, even where files in several encodings were joined.
	content, err := text.Decode(bytes.ToValidUTF8(bytes.ReplaceAll(raw, []byte{0}, nil), nil))
	if err != nil {
		return err
	}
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
	body = strings.Join(strings.FieldsFunc(strings.Trim(body, "-"), unicode.IsSpace), "")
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
		return errors.New("it is a TRUSTED CERTIFICATE, whose limits on trust a bundle cannot carry: to trust it fully, convert it with `openssl x509`")
	case "PKCS7", "CMS", "PKCS #7 SIGNED DATA":
		return errors.New("it is PKCS#7: convert it with `openssl pkcs7 -print_certs`")
	}
	if strings.Contains(label, "PRIVATE KEY") {
		return errPrivateKey
	}
	return fmt.Errorf("its type is %s, not CERTIFICATE: remove it", label)
}
