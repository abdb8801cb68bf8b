package automations

import (
	"encoding/json"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// revisionKey holds the definition, as JSON, in the Secret of a revision.
const revisionKey = "definition"

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// Matched names an object for a run.
func Matched(obj *unstructured.Unstructured) v1alpha1.MatchedObject {
	return v1alpha1.MatchedObject{
		Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(),
	}
}

// RefOf names a matched object in a sentence.
func RefOf(matched v1alpha1.MatchedObject) object.Ref {
	return object.Ref{Kind: matched.Kind, Namespace: matched.Namespace, Name: matched.Name}
}

// KindOf returns the kind of a matched object.
func KindOf(matched v1alpha1.MatchedObject) schema.GroupKind {
	return schema.GroupKind{Group: matched.Group, Kind: matched.Kind}
}

// RunName returns the name of a run. It includes no UID, so that the run finds its record again after a restore.
func RunName(automation string, matched v1alpha1.MatchedObject) string {
	readable := unfitForName.ReplaceAllString(strings.ToLower(automation+"-"+matched.Name), "-")
	hash := text.Hash(automation, matched.Group, matched.Kind, matched.Namespace, matched.Name)
	return strings.Trim(readable[:min(len(readable), 50)], "-") + "-" + hash
}

// ObjectLabel returns the value of v1alpha1.LabelObject.
func ObjectLabel(namespace, name string) string { return text.Hash(namespace, name) }

// NewRun returns the run of an Automation for an object.
func NewRun(automation, revision string, matched v1alpha1.MatchedObject) *v1alpha1.AutomationRun {
	objectLabel := ObjectLabel(matched.Namespace, matched.Name)
	return &v1alpha1.AutomationRun{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: object.AutomationRun.Name},
		ObjectMeta: metav1.ObjectMeta{
			Name:   RunName(automation, matched),
			Labels: map[string]string{v1alpha1.LabelAutomation: automation, v1alpha1.LabelObject: objectLabel},
			// Protection belongs on the object and on the Automation. While either is held, the run is not undone.
			Annotations: map[string]string{v1alpha1.AnnotationProtectedDelete: "false"},
		},
		Spec: v1alpha1.AutomationRunSpec{Automation: automation, Object: matched, Revision: revision},
	}
}

// MadePrefix starts each key of a run's state that tells of something that a step has made.
const MadePrefix = "made."

// StateRef names the Secret in which a run keeps the outputs of its steps, and all that their undo needs.
func StateRef(namespace, run string) object.Ref {
	return object.Ref{Kind: "Secret", Namespace: namespace, Name: "pawl-steps." + run}
}

// ApprovalName returns the name of the Approval for a run's plan.
func ApprovalName(run, plan string) string { return run + "." + plan }

// RevisionName returns the name of the Secret that holds a revision. It is a Secret because a spec can hold secrets.
func RevisionName(automation, revision string) string {
	return "pawl-automation." + automation + "." + revision
}

// RevisionSecret returns the Secret from which the runs on this revision read the program.
func (p *Program) RevisionSecret(namespace, automation string) *corev1.Secret {
	encoded, _ := json.Marshal(Decoded(p.Definition)) // It came from JSON.
	secret := &corev1.Secret{Immutable: new(true), Data: map[string][]byte{revisionKey: encoded}}
	secret.Namespace, secret.Name = namespace, RevisionName(automation, p.Revision)
	secret.Labels = map[string]string{v1alpha1.LabelAutomation: automation}
	return secret
}

// FromRevision is the reverse of RevisionSecret.
func FromRevision(secret *corev1.Secret, revision string) (*Program, error) {
	var definition v1alpha1.AutomationDefinition
	encoded := secret.Data[revisionKey]
	if text.Hash(string(encoded)) != revision || json.Unmarshal(encoded, &definition) != nil {
		return nil, step.Permanent("RecordDamaged",
			"Secret %s/%s does not hold the revision that it is named for: delete it", secret.Namespace, secret.Name)
	}
	return Compile(definition)
}
