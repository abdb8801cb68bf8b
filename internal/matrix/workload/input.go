package workload

import (
	"errors"
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/yamldoc"
)

// Input is a user's object that a spec names. It must be in the spec's own namespace.
type Input struct {
	// Field is where the spec names it.
	Field string
	Kind  string
	// Reference is nil if the spec names none.
	Reference *v1alpha1.LocalReference
}

// ConfigMapInput returns the input for a field that names a ConfigMap.
func ConfigMapInput(field string, ref *v1alpha1.LocalReference) Input {
	return Input{field, "ConfigMap", ref}
}

// SecretInput returns the input for a field that names a Secret.
func SecretInput(field string, ref *v1alpha1.LocalReference) Input {
	return Input{field, "Secret", ref}
}

// Refs returns the names of the inputs that are set.
func Refs(namespace string, inputs ...Input) []object.Ref {
	var refs []object.Ref
	for _, input := range inputs {
		if input.Reference != nil {
			refs = append(refs, object.Ref{Kind: input.Kind, Namespace: namespace, Name: input.Reference.Name})
		}
	}
	return refs
}

// Resolve returns the name of an input that is set. It refuses another namespace, where the author may have no rights.
func (i Input) Resolve(namespace string) (object.Ref, error) {
	if other := i.Reference.Namespace; other != "" && other != namespace {
		return object.Ref{}, step.Permanent("InvalidSpec", "%s.namespace is %s, but only a %s in the same namespace "+
			"can be used: put it in %s, and leave the field out", i.Field, other, i.Kind, namespace)
	}
	return Refs(namespace, i)[0], nil
}

// Files are the keys of a user's ConfigMap or Secret. The zero value stands for one that the spec does not name.
type Files struct {
	From object.Ref
	Data map[string][]byte
}

// Named reports whether the spec names the object.
func (f Files) Named() bool { return f.From != object.Ref{} }

// Require returns a file, or a failure if it is missing.
func (f Files) Require(key string) ([]byte, error) {
	file, ok := f.Data[key]
	if !ok {
		return nil, step.Permanent("InvalidConfig", "%s has no key %s, only %q",
			f.From, key, slices.Sorted(maps.Keys(f.Data)))
	}
	return file, nil
}

// Parse is Require for a YAML file.
func (f Files) Parse(key string) (*yamldoc.Node, error) {
	file, err := f.Require(key)
	if err != nil {
		return nil, err
	}
	doc, err := yamldoc.Parse(file)
	return doc, f.Invalid(key, err)
}

// Invalid turns an error in a file into a failure that names the file. It returns nil or a failure unchanged.
func (f Files) Invalid(key string, err error) error {
	if _, classified := errors.AsType[*step.Failure](err); classified || err == nil {
		return err
	}
	if _, isElsewhere := errors.AsType[*yamldoc.OriginError](err); isElsewhere {
		return step.Permanent("InvalidConfig", "%v", err)
	}
	if !f.Named() {
		return step.Permanent("InvalidSpec", "%v", err)
	}
	return step.Permanent("InvalidConfig", "%s in %s: %v", key, f.From, err)
}
