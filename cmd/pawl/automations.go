package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/automations/approvals"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// describedAutomation is an AutomationRun, as the description of its object shows it.
type describedAutomation struct {
	Automation string                          `json:"automation"`
	Run        string                          `json:"run"`
	Reason     string                          `json:"reason,omitempty"`
	Message    string                          `json:"message,omitempty"`
	Steps      []v1alpha1.AutomationStepStatus `json:"steps,omitempty"`
	Made       []v1alpha1.MadeThing            `json:"made,omitempty"`
}

// runsFor returns the AutomationRuns for an object, sorted by Automation.
func runsFor(ctx context.Context, client *kube.Client, obj v1alpha1.MatchedObject) ([]v1alpha1.AutomationRun, error) {
	runs, err := approvals.Runs(ctx, client, v1alpha1.LabelObject, automations.ObjectLabel(obj.Namespace, obj.Name))
	runs = slices.DeleteFunc(runs, func(r v1alpha1.AutomationRun) bool { return r.Spec.Object != obj })
	slices.SortFunc(runs, func(a, b v1alpha1.AutomationRun) int {
		return strings.Compare(a.Spec.Automation, b.Spec.Automation)
	})
	return runs, err
}

func describeAutomations(
	ctx context.Context, client *kube.Client, matched v1alpha1.MatchedObject,
) (described []describedAutomation, _ error) {
	runs, err := runsFor(ctx, client, matched)
	if step.HasReason(err, kube.ReasonDenied) || step.HasReason(err, kube.ReasonNotInstalled) {
		return nil, nil // The rest of the description does not depend on AutomationRuns.
	}
	for _, r := range runs {
		ready := status.Ready(r.Status.RunStatus)
		described = append(described, describedAutomation{
			r.Spec.Automation, r.Name, ready.Reason, ready.Message, r.Status.Steps, r.Status.Made,
		})
	}
	return described, err
}

func matchedAs(ref object.Ref) v1alpha1.MatchedObject {
	matched := v1alpha1.MatchedObject{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	if ref.Kind != object.Namespace.Name {
		matched.Group = v1alpha1.GroupVersion.Group
	}
	return matched
}

// parseForeign reads KIND/NAME as kubectl does. It reports false for Pawl's kinds, and for a kind that is not served.
func (g *globals) parseForeign(args []string) (v1alpha1.MatchedObject, bool) {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if _, err := object.FindKind(word); err == nil || name == "" {
		return v1alpha1.MatchedObject{}, false
	}
	client, err := g.kubeClient()
	if err != nil {
		return v1alpha1.MatchedObject{}, false
	}
	resource, served := client.ResolveWord(schema.ParseGroupResource(strings.ToLower(word)))
	matched := v1alpha1.MatchedObject{Group: resource.Kind.Group, Kind: resource.Kind.Kind, Name: name}
	if resource.Namespaced {
		matched.Namespace = g.namespace()
	}
	return matched, served
}

// describeForeign shows what Automations do for an object that has no run of its own.
func (g *globals) describeForeign(ctx context.Context, matched v1alpha1.MatchedObject, o describeOptions) error {
	if o.watch || o.runID != "" {
		return fail(exitUsage, "a %s has no run of its own: "+
			"leave out --watch and --run, or name one of its AutomationRuns", matched.Kind)
	}
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	described, err := describeAutomations(ctx, client, matched)
	if err != nil {
		return err
	}
	ref := automations.RefOf(matched)
	if len(described) == 0 {
		return fail(exitNotFound, "no Automation has a run for %s: "+
			"`kubectl get automationruns` lists those there are", ref)
	}
	shown := struct {
		v1alpha1.MatchedObject
		Automations []describedAutomation `json:"automations"`
	}{matched, described}
	return o.output.print(g.stdout, shown, fmt.Sprintf("Object:   %s\n%s", ref, automationLines(described)))
}

func automationLines(described []describedAutomation) string {
	var lines strings.Builder
	for _, a := range described {
		reason := cmp.Or(a.Reason, "not started yet")
		fmt.Fprintf(&lines, "\nAutomation %s: %s (automationrun/%s)\n", a.Automation, reason, a.Run)
		explained := a.Reason == "Succeeded"
		for _, s := range a.Steps {
			fmt.Fprintf(&lines, "%-12s %s\n", s.State, s.Name)
			for _, made := range a.Made {
				if made.Step == s.Name {
					fmt.Fprintf(&lines, "%-12s   %s\n", "", made.What)
				}
			}
			if s.Message != "" {
				fmt.Fprintf(&lines, "%-12s   %s\n", "", s.Message)
				explained = explained || strings.Contains(a.Message, s.Message)
			}
		}
		if !explained && a.Message != "" {
			fmt.Fprintln(&lines, a.Message)
		}
	}
	return lines.String()
}
