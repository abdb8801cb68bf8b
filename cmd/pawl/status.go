package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

type statusOptions struct {
	selectorFlags
	limit  int
	output format
}

// fleetStatus is what `status -o json` prints.
type fleetStatus struct {
	Paused *brake.Pause `json:"paused,omitempty"`
	Total  int          `json:"total"`
	Stuck  int          `json:"stuck"`
	// Kinds counts the objects of each kind in each state.
	Kinds map[string]map[status.State]int `json:"kinds"`
	Items []fleet.Item                    `json:"items"`
}

func newStatusCommand(g *globals) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [KIND[,KIND]]",
		Short: "Show the whole fleet, what is stuck first",
		Long: `Show the objects that are not Ready, grouped by reason, and count each kind. This needs only Kubernetes.
For Clusters with a kubeconfig or an agent, show whether they answer, their version, and the agent's last report.
It exits 1 if any object is stuck: stalled, or blocked or pending for longer than --stuck-after.
A wait with a known end, such as an approval with a timeout, counts from that end.`,
		Example: `  pawl status

  # One tenant's Clusters, with every one that is not Ready
  pawl status clusters --tenant t-acme --limit 0

  # For a script
  pawl status --state stuck -o name`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return g.status(cmd.Context(), args, o) },
	}
	o.addFlags(g, cmd)
	addSystemNamespaceFlag(cmd.Flags(), &o.settings)
	cmd.Flags().IntVar(&o.limit, "limit", 3, "The most objects to show for each reason; 0 for all")
	o.output.addFlag(cmd, "name")
	return cmd
}

func (g *globals) status(ctx context.Context, args []string, o statusOptions) error {
	selector, err := g.selector(o.selectorFlags, args)
	if err != nil {
		return err
	}
	if o.limit < 0 {
		return fail(exitUsage, "--limit cannot be negative")
	}
	items, err := g.selectObjects(ctx, o.selectorFlags, selector)
	if err != nil {
		return err
	}
	all := statusOf(items)
	if brakes, err := g.brakes(o.settings); err == nil {
		all.Paused, _ = brakes.Paused(ctx) // Not everyone who may list objects may read the system namespace.
	}
	if all.Paused != nil && o.output.value == "" {
		fmt.Fprintf(g.stdout, "PAUSED %s\nObjects show their last state until `pawl resume`.\n\n", all.Paused)
	}
	var plain strings.Builder
	switch {
	case o.output.structured():
	case len(items) == 0:
		fmt.Fprintln(g.stderr, "No objects found.")
	case o.output.value == "name":
		for _, item := range items {
			fmt.Fprintln(&plain, item.ID())
		}
	default:
		plain.WriteString(all.text(o.limit, slices.Contains(selector.States, status.StateReady)))
	}
	if err := o.output.print(g.stdout, all, plain.String()); err != nil || all.Stuck == 0 {
		return err
	}
	return exitWith(exitNo)
}

func statusOf(items []fleet.Item) fleetStatus {
	all := fleetStatus{Total: len(items), Kinds: map[string]map[status.State]int{}, Items: items}
	for _, item := range items {
		if all.Kinds[item.Kind] == nil {
			all.Kinds[item.Kind] = map[status.State]int{}
		}
		all.Kinds[item.Kind][item.State]++
		if item.Stuck {
			all.Stuck++
		}
	}
	return all
}

// text shows a few objects for each reason, so that an outage which blocks thousands hides no other problem.
func (s fleetStatus) text(limit int, withReady bool) string {
	var out strings.Builder
	for rest := s.Items; len(rest) > 0 && (withReady || rest[0].State != status.StateReady); {
		first := rest[0]
		size := slices.IndexFunc(rest, func(i fleet.Item) bool {
			return i.Stuck != first.Stuck || i.State != first.State || i.Reason != first.Reason
		})
		if size < 0 {
			size = len(rest)
		}
		printGroup(&out, rest[:size], limit)
		rest = rest[size:]
	}
	printClusters(&out, s.Items, limit)
	fmt.Fprintf(&out, "%s\n%d of %s stuck.\n", table(s.countRows()), s.Stuck, countObjects(s.Total))
	return out.String()
}

func printGroup(out io.Writer, group []fleet.Item, limit int) {
	first, shown := group[0], group
	if limit > 0 {
		shown = group[:min(limit, len(group))]
	}
	title := string(first.State)
	if first.Stuck {
		title = "STUCK, " + strings.ToLower(title)
	}
	if first.Reason != "" && first.Reason != string(first.State) {
		title += ": " + first.Reason
	}
	fmt.Fprintf(out, "%s (%s)\n", title, countObjects(len(group)))
	for i, item := range shown {
		notes := []string{"for " + duration.HumanDuration(max(time.Since(item.Since), 0))}
		if left := time.Until(item.Until); left > 0 && !item.Until.Equal(step.Never) {
			notes = append(notes, "up to "+duration.HumanDuration(left)+" more")
		}
		if item.Tenant != "" && item.Kind != object.Tenant.Name {
			notes = append(notes, "tenant "+item.Tenant)
		}
		if item.Deleting {
			notes = append(notes, "being deleted")
		}
		fmt.Fprintf(out, "  %s (%s)\n", item.Arguments(), strings.Join(notes, ", "))
		if i+1 == len(shown) || shown[i+1].Message != item.Message {
			fmt.Fprintf(out, "      %s\n", item.Message)
		}
	}
	if more := len(group) - len(shown); more > 0 {
		fmt.Fprintf(out, "  and %d more, which --limit 0 shows\n", more)
	}
	fmt.Fprintln(out)
}

// countRows has a column for each state that occurs.
func (s fleetStatus) countRows() [][]string {
	states := slices.DeleteFunc(slices.Clone(status.States), func(state status.State) bool {
		occurs := slices.ContainsFunc(s.Items, func(i fleet.Item) bool { return i.State == state })
		return state != status.StateReady && !occurs
	})
	rows := [][]string{{"KIND"}}
	for _, state := range states {
		rows[0] = append(rows[0], strings.ToUpper(string(state)))
	}
	for _, kind := range object.Kinds {
		if counts := s.Kinds[kind.Name]; counts != nil {
			row := []string{kind.Name}
			for _, state := range states {
				row = append(row, strconv.Itoa(counts[state]))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func countObjects(count int) string {
	if count == 1 {
		return "1 object"
	}
	return strconv.Itoa(count) + " objects"
}
