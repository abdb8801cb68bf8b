package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/automations/approvals"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

type answerOptions struct {
	decision                        v1alpha1.Decision
	verb                            string
	automation, step, plan, comment string
	yes                             bool
}

// openRequest is a request for approval that has no answer in its run's status yet.
type openRequest struct {
	v1alpha1.ApprovalRequest
	run  v1alpha1.AutomationRun
	step string
}

func newApproveCommand(g *globals) *cobra.Command {
	return newAnswerCommand(g, answerOptions{decision: v1alpha1.Approved, verb: "Approve"}, &cobra.Command{
		Use:   "approve KIND/NAME",
		Short: "Show the plan that an Automation waits with, and approve it",
		Example: `  # Read the plan, and answer
  pawl approve cluster/c-prod

  # Approve exactly the plan that was reviewed
  pawl approve cluster/c-prod --plan 5c1f0e2ab97d3344 --comment "change 1234"`,
	})
}

func newRejectCommand(g *globals) *cobra.Command {
	return newAnswerCommand(g, answerOptions{decision: v1alpha1.Rejected, verb: "Reject"}, &cobra.Command{
		Use:     "reject KIND/NAME",
		Short:   "Show the plan that an Automation waits with, and reject it",
		Example: `  pawl reject cluster/c-prod --comment "not during the freeze"`,
	})
}

func newAnswerCommand(g *globals, o answerOptions, cmd *cobra.Command) *cobra.Command {
	cmd.Long = cmd.Short + `.

Name the AutomationRun, or the object of any kind that it runs for. The answer is stored in Kubernetes
under your name, and counts only for the plan that was shown. The first answer to a plan stands.
This needs the ClusterRole pawl:approver, and no Temporal.`
	cmd.Args, cmd.ValidArgsFunction = oneObject, g.completeObject
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return g.answer(cmd.Context(), args, o) }
	cmd.Flags().StringVar(&o.automation, "automation", "", "The `name` of the Automation, if several wait")
	cmd.Flags().StringVar(&o.step, "step", "", "The `name` of the step, if several wait")
	cmd.Flags().StringVar(&o.plan, "plan", "", "Answer without asking, if the plan is still the one with this `ID`")
	cmd.Flags().StringVarP(&o.comment, "comment", "m", "", "Say why")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Answer without asking, whatever the plan is")
	return cmd
}

func (g *globals) answer(ctx context.Context, args []string, o answerOptions) error {
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	runs, err := g.runsNamed(ctx, client, args)
	if err != nil {
		return err
	}
	q, err := pickRequest(runs, strings.Join(args, "/"), o)
	if err != nil {
		return err
	}
	spec := q.run.Spec
	fmt.Fprintf(g.stdout, "Automation %s, step %s, for %s\n", spec.Automation, q.step, automations.RefOf(spec.Object))
	if q.Message != "" {
		fmt.Fprintln(g.stdout, q.Message)
	}
	fmt.Fprintf(g.stdout, "\n%s\nPlan %s\n", q.Diff, q.Plan)
	name := automations.ApprovalName(q.run.Name, q.Plan)
	if earlier, err := approvals.Find(ctx, client, name); err != nil {
		return err
	} else if earlier != nil {
		return g.showEarlierAnswer(q, earlier.Spec, o.decision)
	}
	if !o.yes && o.plan == "" {
		if err := g.ask(ctx, o.verb+" this plan?", "--plan "+q.Plan); err != nil {
			return err
		}
	}
	user, err := client.WhoAmI(ctx)
	if err != nil {
		return err
	}
	earlier, err := approvals.Answer(ctx, client, &v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelRun: q.run.Name}},
		Spec: v1alpha1.ApprovalSpec{
			Automation: spec.Automation, Run: q.run.Name, Plan: q.Plan,
			Decision: o.decision, By: user, Comment: o.comment,
		},
	})
	if earlier != nil {
		return g.showEarlierAnswer(q, earlier.Spec, o.decision)
	}
	if err == nil {
		fmt.Fprintf(g.stdout, "%s by %s\n", o.decision, user)
	}
	return err
}

// showEarlierAnswer succeeds if the earlier answer is the wanted one, so that a script can be run twice.
func (g *globals) showEarlierAnswer(q openRequest, earlier v1alpha1.ApprovalSpec, wanted v1alpha1.Decision) error {
	said := fmt.Sprintf("%s by %s", earlier.Decision, earlier.By)
	if earlier.Comment != "" {
		said += ": " + earlier.Comment
	}
	if earlier.Automation != q.run.Spec.Automation {
		said = fmt.Sprintf("%s, for Automation %s, which does not count", said, earlier.Automation)
	} else if earlier.Decision == wanted {
		fmt.Fprintln(g.stdout, text.Line(said, 2000))
		return nil
	}
	return fail(exitNo, "this plan has an answer already (%s). The first answer stands, "+
		"and `pawl replay automationrun/%s` asks again", text.Line(said, 2000), q.run.Name)
}

// runsNamed returns the AutomationRun that args name, or the runs of an Automation, or the runs for an object.
func (g *globals) runsNamed(ctx context.Context, client *kube.Client, args []string) ([]v1alpha1.AutomationRun, error) {
	if matched, isForeign := g.parseForeign(args); isForeign {
		return runsFor(ctx, client, matched)
	}
	ref, err := g.parseRef(args)
	switch {
	case err != nil:
		return nil, err
	case ref.Kind == object.Automation.Name:
		return approvals.Runs(ctx, client, v1alpha1.LabelAutomation, ref.Name)
	case ref.Kind != object.AutomationRun.Name:
		return runsFor(ctx, client, matchedAs(ref))
	}
	obj, err := getExisting(ctx, client, step.Target{Ref: ref})
	if err != nil {
		return nil, err
	}
	return []v1alpha1.AutomationRun{*obj.(*v1alpha1.AutomationRun)}, nil
}

func pickRequest(runs []v1alpha1.AutomationRun, named string, o answerOptions) (openRequest, error) {
	var open []openRequest
	var choices []string
	for _, r := range runs {
		for _, step := range slices.Sorted(maps.Keys(r.Status.Approvals)) {
			if (o.automation == "" || o.automation == r.Spec.Automation) && (o.step == "" || o.step == step) {
				open = append(open, openRequest{r.Status.Approvals[step], r, step})
				choices = append(choices, fmt.Sprintf("automationrun/%s --step %s", r.Name, step))
			}
		}
	}
	if len(open) == 0 {
		return openRequest{}, fail(exitNotFound,
			"nothing waits for an approval at %s: `pawl describe %s` shows its steps", named, named)
	}
	open = slices.DeleteFunc(open, func(q openRequest) bool { return o.plan != "" && q.Plan != o.plan })
	if len(open) == 0 {
		return openRequest{}, fmt.Errorf("the plan is no longer %s: leave out --plan to see the present one", o.plan)
	}
	switch q := open[0]; {
	case len(open) > 1:
		listed := strings.Join(choices[:min(len(choices), maxInPrompt)], "\n  ")
		return q, fail(exitUsage, "%d requests are open. Name one:\n  %s", len(open), listed)
	case q.Expires != nil && time.Now().After(q.Expires.Time):
		expired := ago(q.Expires.Time, time.Now())
		return q, fmt.Errorf("the request expired %s: `pawl replay automationrun/%s` asks again", expired, q.run.Name)
	case object.Deleting(&q.run):
		return q, fmt.Errorf("automationrun/%s is being undone", q.run.Name)
	default:
		return q, nil
	}
}
