package crd

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// UnknownField is the cause for a field that a kind does not have.
const UnknownField = "unknown field"

// Prune removes the fields that the schema lacks, and returns a fault for each. It leaves the metadata alone.
func (k *Schema) Prune(content map[string]any) (faults []Fault) {
	options := schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	for _, path := range pruning.PruneWithOptions(content, k.structural, true, options) {
		faults = append(faults, Fault{path, UnknownField})
	}
	return faults
}

// Admit does to an object what a create with strict validation does, but for the checks of its own metadata.
// It fills in the defaults. hasStatus says that the status is a subresource, which a create ignores.
func (k *Schema) Admit(content map[string]any, hasStatus bool) []Fault {
	faults := k.Prune(content)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, k.structural)
	options := objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true}
	malformed, unknown := objectmeta.CoerceWithOptions(nil, content, k.structural, false, options)
	for _, path := range unknown {
		faults = append(faults, Fault{path, UnknownField})
	}
	if malformed != nil {
		faults = append(faults, FaultOf(malformed))
	}
	defaulting.Default(content, k.structural)
	if hasStatus {
		delete(content, "status")
	}
	ctx := context.Background()
	errs := append(validation.ValidateCustomResource(nil, content, k.types),
		objectmeta.Validate(ctx, nil, content, k.structural, false)...)
	for _, err := range errs {
		faults = append(faults, FaultOf(err))
	}
	if !slices.ContainsFunc(errs, blocksRules) {
		faults = append(faults, k.checkRules(ctx, content, nil, namedRepeat)...)
	}
	return slices.Compact(sorted(faults))
}

// namedRepeat quotes only the name of an entry that is known by it. An entry of a set could be a secret.
func namedRepeat(key any) string {
	fields, _ := key.(map[string]any)
	if name, isNamed := fields["name"].(string); isNamed && len(fields) == 1 {
		return fmt.Sprintf("an earlier entry has the name %.100q too", name)
	}
	return unnamedRepeat(key)
}

// blocksRules is true of the errors after which the API server evaluates no CEL rule.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}, err.Type)
}

// An error about oneOf and its like has its field only in its text.
var quotedField = regexp.MustCompile(`(?s)^"([^"]*)" (.*)`)

// FaultOf returns an error of Kubernetes' validation without the value, which may be a secret.
func FaultOf(err *field.Error) Fault {
	fault := Fault{Field: strings.TrimPrefix(err.Field, "<nil>"), Cause: err.Detail}
	if _, cause, found := strings.Cut(fault.Cause, " in body "); found {
		fault.Cause, _, _ = strings.Cut(cause, `: "`)
	} else if parts := quotedField.FindStringSubmatch(fault.Cause); parts != nil && fault.Field == "" {
		fault = Fault{Field: parts[1], Cause: parts[2]}
	}
	switch {
	case fault.Cause != "":
	case err.Type == field.ErrorTypeRequired:
		fault.Cause = "it is required"
	default:
		fault.Cause = strings.ToLower(err.Type.String())
	}
	return fault
}

// Flaws returns why the API server would refuse the schema as not structural.
func (k *Schema) Flaws(at *field.Path) (faults []Fault) {
	for _, err := range schema.ValidateStructural(at, k.structural) {
		faults = append(faults, FaultOf(err))
	}
	return faults
}
