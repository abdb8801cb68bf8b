package object

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MaxSpec is the size of the largest spec, as JSON. etcd stores 1.5 MiB, which must hold the metadata and status too.
const MaxSpec = 1 << 20

// Like RecordLost, these stop an object as a hold does, and HoldOn never returns them. None stops a teardown.
const (
	InvalidSpec Hold = "InvalidSpec"
	TooLarge    Hold = "TooLarge"
)

// CheckSpec returns why Pawl does not act on a stored object, which has the type of example, or "".
func CheckSpec(stored *unstructured.Unstructured, example any) (Hold, string) {
	spec, _ := stored.Object["spec"].(map[string]any)
	if size := sizeOf(spec); size > MaxSpec {
		return TooLarge, fmt.Sprintf("The spec has %d KiB, and the limit is %d KiB: shorten %s",
			size>>10, MaxSpec>>10, largestPart("spec", spec, size))
	}
	if err := CheckValues(map[string]any{"spec": spec}, example); err != nil {
		return InvalidSpec, err.Error()
	}
	return "", ""
}

// sizeOf counts as the API server stores, which is with six bytes for a character such as <.
func sizeOf(value any) int {
	encoded, _ := json.Marshal(value) // It came from JSON.
	return len(encoded)
}

// largestPart follows the fields that hold more than half of a value.
func largestPart(field string, value any, size int) string {
	entries, _ := value.(map[string]any)
	for key, entry := range entries {
		if sizeOf(entry) > size/2 {
			return largestPart(fmt.Sprintf("%s.%.100s", field, key), entry, size)
		}
	}
	return field
}
