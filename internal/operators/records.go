// Package operators holds what the trigger and the steps both know about Catalogs and Operators: their records, the
// resolver's problem, and what each Operator has to do. Fields may only be added to the records' JSON.
package operators

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// ManagedAs is the value of v1alpha1.LabelManaged on these records, so that one list gives them all as of one moment.
const ManagedAs = "operator-record"

// ResolutionRecord is the name of the ConfigMap that holds the Resolution.
const ResolutionRecord = "pawl-resolution"

const (
	catalogPrefix, packagePrefix = "pawl-catalog.", "pawl-package."
	plainKey, compressedKey      = "record.json", "record.json.gz"
	// A record stays readable with kubectl up to this size.
	largestPlain  = 256 << 10
	largestRecord = 32 << 20
)

// CatalogRecord returns the name of the ConfigMap that holds a Catalog's Revision.
func CatalogRecord(name string) string { return catalogPrefix + name }

// PackageRecord returns the name of the ConfigMap that holds a package's Installation.
func PackageRecord(pkg string) string { return packagePrefix + Label(pkg) }

// Label returns a package's name if that can be part of an object's name, and else a hash of it.
func Label(pkg string) string {
	if len(validation.IsDNS1123Label(pkg)) > 0 {
		return "x." + text.Hash(pkg)
	}
	return pkg
}

// Stored finds content that is kept in Kubernetes, in pieces.
type Stored struct {
	// Name is the start of each piece's name, and ends in a hash of the whole.
	Name   string `json:"name"`
	Pieces int    `json:"pieces"`
}

// Revision is a Catalog's last good content. Readers switch to new pieces when the Revision that names them is written.
type Revision struct {
	v1alpha1.CatalogContent
	// Origin is a digest of the source as it was read, which spares parsing the same again.
	Origin string `json:"origin"`
	Stored Stored `json:"stored"`
}

// Records are all records, as of one moment. They are shared, so copy a record before you edit it.
type Records struct {
	// Revisions is by the Catalog's name.
	Revisions  map[string]*Revision
	Resolution Resolution
	// Installations is by package.
	Installations map[string]*Installation
}

// Decode returns a *Revision, a *Resolution or an *Installation, or nil if the ConfigMap cannot be read.
func Decode(record *corev1.ConfigMap) any {
	var decoded any = &Resolution{}
	switch {
	case strings.HasPrefix(record.Name, catalogPrefix):
		decoded = &Revision{}
	case strings.HasPrefix(record.Name, packagePrefix):
		decoded = &Installation{}
	case record.Name != ResolutionRecord:
		return nil
	}
	var content io.Reader = strings.NewReader(record.Data[plainKey])
	if compressed, ok := record.BinaryData[compressedKey]; ok {
		unpacked, err := gzip.NewReader(bytes.NewReader(compressed))
		if err != nil {
			return nil
		}
		content = io.LimitReader(unpacked, largestRecord)
	}
	if json.NewDecoder(content).Decode(decoded) != nil {
		return nil
	}
	if i, ok := decoded.(*Installation); ok && (len(i.Users) == 0 || PackageRecord(i.Current.Package) != record.Name) {
		return nil
	}
	return decoded
}

// Encode makes a value the content of a record.
func Encode(value any, record *corev1.ConfigMap) error {
	encoded, err := json.Marshal(value)
	if err != nil || len(encoded) <= largestPlain {
		record.Data, record.BinaryData = map[string]string{plainKey: string(encoded)}, nil
		return err
	}
	var compressed bytes.Buffer
	packer := gzip.NewWriter(&compressed)
	_, _ = packer.Write(encoded) // A buffer takes any write.
	err = packer.Close()
	record.Data, record.BinaryData = nil, map[string][]byte{compressedKey: compressed.Bytes()}
	return err
}

// NewRecords returns an empty set.
func NewRecords() Records {
	return Records{Revisions: map[string]*Revision{}, Installations: map[string]*Installation{}}
}

// Add takes in what Decode returned for the ConfigMap of that name.
func (r *Records) Add(name string, decoded any) {
	switch decoded := decoded.(type) {
	case *Revision:
		r.Revisions[strings.TrimPrefix(name, catalogPrefix)] = decoded
	case *Resolution:
		r.Resolution = *decoded
	case *Installation:
		r.Installations[decoded.Current.Package] = decoded
	}
}

func hashOf(values ...any) string { return text.HashJSON(values) }
