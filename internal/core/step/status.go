package step

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Status is the fields of an object's status that some steps have set. Its JSON is an object of those fields.
// A field that is nil or "" is removed from the object's status, while 0 and false are stored.
type Status struct{ fields map[string]any }

// StatusOf picks fields of a status struct, by pointers to them. A pointer to an embedded struct picks all its fields.
// It panics on any other pointer.
//
//	s := v1alpha1.ClusterStatus{VaultPath: path}
//	step.StatusOf(&s, &s.VaultPath, &s.Effective) // Sets vaultPath, and removes effective.
//
//workflowcheck:ignore reflection gives the same result in every replay
func StatusOf[S any](status *S, fields ...any) Status {
	picked, whole := map[string]any{}, reflect.ValueOf(status).Elem()
	all := reflect.VisibleFields(whole.Type())
	for _, pointer := range fields {
		i := slices.IndexFunc(all, func(f reflect.StructField) bool {
			return whole.FieldByIndex(f.Index).Addr().Interface() == pointer
		})
		if i < 0 {
			panic(fmt.Sprintf("step.StatusOf: the %T points to no field of the %T", pointer, status))
		}
		// The fields of an embedded struct follow it in the list, with longer indexes.
		for n, f := range all[i:] {
			if n > 0 && len(f.Index) <= len(all[i].Index) {
				break
			}
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
				picked[name] = whole.FieldByIndex(f.Index).Interface()
			}
		}
	}
	return Status{picked}
}

// WithoutZeros returns a Status in which 0 and false remove their fields too. A pointer to either is still stored.
func (s Status) WithoutZeros() Status {
	fields := maps.Clone(s.fields)
	for name, value := range fields {
		if value != nil && reflect.ValueOf(value).IsZero() {
			fields[name] = nil
		}
	}
	return Status{fields}
}

// With returns the fields of both. Where both have a field, the later value counts.
//
//workflowcheck:ignore the order of a copy has no effect
func (s Status) With(later Status) Status {
	if later.IsZero() {
		return s
	}
	fields := map[string]any{}
	maps.Copy(fields, s.fields)
	maps.Copy(fields, later.fields)
	return Status{fields}
}

// Into fills a status struct with the fields.
//
//workflowcheck:ignore JSON gives the same result in every replay
func (s Status) Into(status any) error {
	encoded, err := s.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, status)
}

// IsZero reports whether no field is set or removed.
func (s Status) IsZero() bool { return len(s.fields) == 0 }

// MarshalJSON implements json.Marshaler.
func (s Status) MarshalJSON() ([]byte, error) { return json.Marshal(s.fields) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Status) UnmarshalJSON(data []byte) error {
	s.fields = nil // A copy of s may share the map.
	return json.Unmarshal(data, &s.fields)
}
