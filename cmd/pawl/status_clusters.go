package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/text"
)

// An agent counts as silent once it has missed the hourly refresh of status.lastReport by a wide margin.
const silentAfter = 90 * time.Minute

const maxConnectionMessage = 500

// printClusters shows the Clusters that have a kubeconfig or an agent. Those that are cut off come first.
func printClusters(out io.Writer, items []fleet.Item, limit int) {
	clusters := slices.DeleteFunc(slices.Clone(items), func(i fleet.Item) bool {
		return i.Connection == nil && i.LastReport == nil
	})
	if len(clusters) == 0 {
		return
	}
	slices.SortFunc(clusters, func(a, b fleet.Item) int {
		return cmp.Or(cmp.Compare(contactRank(a), contactRank(b)), cmp.Compare(a.Name, b.Name))
	})
	shown := clusters
	if limit > 0 {
		shown = clusters[:min(limit, len(clusters))]
	}
	rows := [][]string{{"CLUSTER", "ANSWERS", "VERSION", "AGENT REPORTED"}}
	for _, c := range shown {
		row := []string{c.Name, "no kubeconfig", "-", "never"}
		if connection := c.Connection; connection != nil {
			row[1], row[2] = "yes", cmp.Or(connection.Version, "-")
			if !connection.Reachable {
				row[1] = "NO, since " + ago(connection.Since.Time, time.Now())
			}
		}
		if c.LastReport != nil {
			row[3] = ago(c.LastReport.Time, time.Now())
		}
		rows = append(rows, row)
	}
	fmt.Fprint(out, table(rows))
	for _, c := range shown {
		if contactRank(c) == unreachable {
			fmt.Fprintf(out, "  %s\n", text.Line(c.Connection.Message, maxConnectionMessage))
		}
	}
	if rest := clusters[len(shown):]; len(rest) > 0 {
		well := len(
			slices.DeleteFunc(slices.Clone(rest), func(i fleet.Item) bool { return contactRank(i) < inContact }),
		)
		fmt.Fprintf(out, "and %d more, %d of them out of contact, which --limit 0 shows\n", len(rest), len(rest)-well)
	}
	fmt.Fprintln(out)
}

const unreachable, silent, inContact = 0, 1, 2

func contactRank(c fleet.Item) int {
	switch {
	case c.Connection != nil && !c.Connection.Reachable:
		return unreachable
	case c.LastReport != nil && time.Since(c.LastReport.Time) > silentAfter:
		return silent
	}
	return inContact
}
