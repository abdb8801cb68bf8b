package automations

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
)

// ExpireAnswers notes on each Approval when its run was first seen to be gone, and deletes it once the retention
// has passed since. An answer stays for as long as its run exists, so no rejection runs out.
func (y *Systems) ExpireAnswers(ctx context.Context) error {
	actor, err := y.actor("")
	if err != nil || !y.Settings.Groups.Has(group.Automations) {
		return err
	}
	var answers []metav1.Object
	collect := func(answer metav1.Object) { answers = append(answers, answer) }
	if _, err := actor.Visit(ctx, kube.Query{Resource: approvalResource}, collect); len(answers) == 0 || err != nil {
		return err
	}
	runs := map[string]bool{}
	note := func(run metav1.Object) { runs[run.GetName()] = true }
	if _, err := actor.Visit(ctx, kube.Query{Resource: runResource}, note); err != nil {
		return err
	}
	var errs []error
	for _, answer := range answers {
		run, _, _ := strings.Cut(answer.GetName(), ".")
		errs = append(errs, y.expireAnswer(ctx, actor, answer, runs[run]))
	}
	return errors.Join(errs...)
}

func (y *Systems) expireAnswer(ctx context.Context, actor *kube.Actor, answer metav1.Object, hasRun bool) error {
	annotate := func(value any) error {
		fields := map[string]any{"annotations": map[string]any{v1alpha1.AnnotationRunEnded: value}}
		return actor.PatchMetadata(ctx, approvalResource, "", answer.GetName(), fields)
	}
	ended, err := time.Parse(time.RFC3339, answer.GetAnnotations()[v1alpha1.AnnotationRunEnded])
	switch noted := err == nil; {
	case hasRun && noted:
		return annotate(nil) // The run is back, as after a restore.
	case !hasRun && !noted:
		return annotate(time.Now().UTC().Format(time.RFC3339))
	case !hasRun && time.Since(ended) > y.Settings.ApprovalRetention:
		return actor.Delete(ctx, approvalResource, "", answer.GetName(), answer.GetUID())
	}
	return nil
}
