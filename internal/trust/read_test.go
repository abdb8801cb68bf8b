package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/seeded"
)

const (
	beginLine = "-----BEGIN CERTIFICATE-----"
	endLine   = "-----END CERTIFICATE-----"
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	one   = certs.CA("one", epoch.AddDate(1, 0, 0))
	two   = certs.CA("two", epoch.AddDate(2, 0, 0))
	three = certs.CA("three", epoch.AddDate(3, 0, 0))
)

func replacing(old, replacement string) func(string) string {
	return func(file string) string { return strings.ReplaceAll(file, old, replacement) }
}

func inUTF16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(file string) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String("# Корень ものもの\r\n" + file)
		if err != nil {
			panic(err)
		}
		return encoded
	}
}

// spellings are the ways in which a clean file may be saved and mean the same.
var spellings = map[string]func(string) string{
	"clean":                  func(file string) string { return file },
	"CRLF":                   replacing("\n", "\r\n"),
	"CR":                     replacing("\n", "\r"),
	"byte-order marks":       replacing(beginLine, "\uFEFF"+beginLine),
	"indented":               replacing("\n", "\n \t "),
	"no-break spaces":        replacing("\n", "\u00A0\n"),
	"from a web page":        replacing(" ", "\u00A0"),
	"with zero-width spaces": replacing("A", "A\u200B"),
	"spaces":                 replacing("\n", " "),
	"a word to a line":       replacing(" ", "\n"),
	"escaped":                replacing("\n", `\n`),
	"escaped twice":          replacing("\n", `\\r\\n`),
	"one line":               replacing("\n", ""),
	"joined":                 replacing(endLine+"\n", endLine),
	"shared hyphens":         replacing(endLine+"\n-----", endLine),
	"no padding":             replacing("=", ""),
	"old label":              replacing("CERTIFICATE", "X509 CERTIFICATE"),
	"comments": replacing(beginLine,
		"# --- BEGIN CORPORATE CERTIFICATES ---\n# sha512 "+strings.Repeat("xY+/", 22)+"\n"+beginLine),
	"Latin-1 text": replacing(beginLine, "F\xf5tan\xfas\xedtv\xe1ny\n==========\n"+beginLine),
	"openssl's text": replacing(beginLine,
		"Certificate:\n    Public-Key: (256 bit)\n    04:aa:bb\n    "+strings.Repeat("AB12", 24)+"\n---\n"+beginLine),
	"quoted":             func(file string) string { return `"` + file + `"` },
	"UTF-16":             inUTF16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16, big-endian": inUTF16(unicode.BigEndian, unicode.UseBOM),
	"UTF-16, no mark":    inUTF16(unicode.LittleEndian, unicode.IgnoreBOM),
}

func rawOf(certificates []*x509.Certificate) (raw [][]byte) {
	for _, certificate := range certificates {
		raw = append(raw, certificate.Raw)
	}
	return raw
}

func TestEverySpellingReadsAsTheCleanFile(t *testing.T) {
	for name, spell := range spellings {
		got, err := read([]byte(spell(one.PEM + two.PEM)))
		assert.NoError(t, err, name)
		assert.Equal(t, [][]byte{one.DER, two.DER}, rawOf(got), name)
	}
}

func TestJoinedFilesOfAnySpellingLoseNothing(t *testing.T) {
	names := append(slices.Sorted(maps.Keys(spellings)), "DER", "DER", "DER")
	seeded.Check(t, func(t *rapid.T) {
		var file []byte
		var want [][]byte
		for _, certificate := range rapid.SliceOfN(rapid.SampledFrom([]certs.Certificate{one, two, three}), 1, 6).Draw(t, "certificates") {
			if spell := spellings[rapid.SampledFrom(names).Draw(t, "spelling")]; spell != nil {
				file = append(file, spell(certificate.PEM)...)
			} else {
				file = append(file, certificate.DER...)
			}
			want = append(want, certificate.DER)
		}
		got, err := read(file)
		require.NoError(t, err)
		require.Equal(t, want, rawOf(got))
	})
}

func TestBlankFilesAndCommentsHoldNoCertificates(t *testing.T) {
	for _, file := range []string{"", " \r\n", "\uFEFF", "# none yet\n\n  // nor here\r; C:\\new", "# caf\xe9", spellings["UTF-16"]("")} {
		got, err := read([]byte(file))
		assert.NoError(t, err, "%q", file)
		assert.Empty(t, got, "%q", file)
	}
}

func TestBadBlocksAreRefusedByNumber(t *testing.T) {
	body := strings.NewReplacer(beginLine, "", endLine, "").Replace(two.PEM)
	for name, c := range map[string]struct{ block, cause string }{
		"no END":          {beginLine + body, "no END line"},
		"no BEGIN":        {body + endLine, "no BEGIN line"},
		"neither":         {body, "no BEGIN and END lines"},
		"another END":     {beginLine + body + "-----END X509 CRL-----", "no END line"},
		"long dashes":     {strings.ReplaceAll(two.PEM, dashes, "—–"), "five plain hyphens"},
		"a lost hyphen":   {strings.Replace(two.PEM, "E-----", "E----", 1), "five plain hyphens"},
		"lower case":      {"-----begin certificate-----" + body + "-----end certificate-----", "no BEGIN and END lines"},
		"commented out":   {"\n# " + two.PEM, "commented out"},
		"bad base64":      {strings.Replace(two.PEM, "MII", "M*I", 1), "not valid base64"},
		"headers":         {beginLine + "\nComment: hi\n" + body + endLine, "not valid base64"},
		"bad DER":         {certs.Block("CERTIFICATE", two.DER[:200]), "not a whole, valid certificate"},
		"empty":           {beginLine + "\n" + endLine, "not a whole, valid certificate"},
		"two in a block":  {certs.Block("CERTIFICATE", slices.Concat(two.DER, one.DER)), "trailing data"},
		"key":             {two.KeyPEM, "private key"},
		"OpenSSH key":     {certs.Block("OPENSSH PRIVATE KEY", two.KeyDER), "private key"},
		"PGP key":         {certs.Block("PGP PRIVATE KEY BLOCK", two.KeyDER), "private key"},
		"PuTTY key":       {"PuTTY-User-Key-File-3: ssh-ed25519", "private key"},
		"mislabelled key": {certs.Block("CERTIFICATE", two.KeyDER), "private key"},
		"raw key":         {string(two.KeyDER), "binary"},
		"trust settings":  {certs.Block("TRUSTED CERTIFICATE", two.DER), "openssl x509"},
		"PKCS#7":          {certs.Block("PKCS7", two.DER), "openssl pkcs7"},
		"revocation list": {certs.Block("X509 CRL", two.DER), "its type is X509 CRL"},
		"encoded twice":   {base64.StdEncoding.EncodeToString([]byte(two.PEM)), "once too often"},
	} {
		_, err := read([]byte(one.PEM + c.block + "\n" + three.PEM))
		if assert.ErrorContains(t, err, c.cause, name) {
			assert.Regexp(t, `^block 2: `, err.Error(), name)
			assert.NotRegexp(t, `[A-Za-z0-9+/]{16}`, err.Error(), name)
		}
	}
}

func TestContentWithoutCertificatesIsRefused(t *testing.T) {
	for file, want := range map[string]error{
		"<html>404</html>":       errNotPEM,
		"# a comment\nTODO":      errNotPEM,
		"\x00\x00\x00\x00":       errBinary,
		string(one.KeyDER):       errPrivateKey,
		string(one.DER) + "rest": errNotPEM,
		"\xfe\xed\xfe\xed\x00\x00\x00\x02" + string(one.DER): errBinary,
	} {
		_, err := read([]byte(file))
		assert.ErrorIs(t, err, want, "%q", file)
	}
}

func TestAFileCutAnywhereInsideABlockIsRefused(t *testing.T) {
	for cut := len("-----B"); cut < len(two.PEM)-1; cut++ {
		_, err := read([]byte(one.PEM + two.PEM[:cut]))
		require.ErrorContains(t, err, "block 2", "the first %d bytes", cut)
	}
	for cut := 1; cut <= len(two.PEM)-len("CERTIFICATE-----\n"); cut++ {
		_, err := read([]byte(two.PEM[cut:] + one.PEM))
		require.ErrorContains(t, err, "block 1", "without the first %d bytes", cut)
	}
	for cut := 1; cut < len(two.DER); cut++ {
		_, err := read(slices.Concat(one.DER, two.DER[:cut]))
		require.ErrorContains(t, err, "block 2", "the first %d bytes of DER", cut)
	}
}

func TestSmallDamageNeverLosesACertificateInSilence(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		file := []byte(one.PEM + two.PEM + three.PEM)
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			at := rapid.IntRange(0, len(file)-40).Draw(t, "at")
			file = slices.Replace(
				file,
				at,
				at+rapid.IntRange(0, 40).Draw(t, "cut"),
				rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "put")...)
		}
		if got, err := read(file); err == nil {
			require.Len(t, got, 3)
		}
	})
}

func TestANegativeSerialNumberIsKeptAsItIs(t *testing.T) {
	der := bytes.Clone(one.DER)
	version := []byte{0xA0, 3, 2, 1, 2}
	der[bytes.Index(der, version)+len(version)+2] = 0x90
	_, err := x509.ParseCertificate(der)
	require.ErrorContains(t, err, "negative serial")

	got, err := read([]byte(certs.Block("CERTIFICATE", der)))
	require.NoError(t, err)
	assert.Equal(t, [][]byte{der}, rawOf(got))
}

func TestAnErrorCountsBlocksOfBothEncodings(t *testing.T) {
	_, err := read(fmt.Appendf(nil, "%s%s%s", one.DER, two.PEM, two.KeyPEM))
	assert.EqualError(t, err, "block 3: "+errPrivateKey.Error())
}
