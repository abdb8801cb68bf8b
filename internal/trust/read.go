package trust

import (
	"bytes"
	"crypto/x509"
	"fmt"
)

// read returns every certificate in a file of PEM, DER or both. Whatever may be a damaged one is an error,
// which gives the block's number and repeats nothing of it.
func read(file []byte) ([]*x509.Certificate, error) {
	var r reader
	if err := r.readFile(file); err != nil {
		return nil, fmt.Errorf("block %d: %w", len(r.certificates)+1, err)
	}
	return r.certificates, nil
}

type reader struct {
	certificates []*x509.Certificate
}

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
		// No certificate is short enough for a length of one byte, and no text has a longer one.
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
