package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/operators/resolve"
)

// resolution is what `pawl resolve -o json` prints.
type resolution struct {
	Bundles     []resolvedBundle `json:"bundles"`
	Unsatisfied []unmetRequest   `json:"unsatisfied"`
}

type resolvedBundle struct {
	Package      string   `json:"package"`
	Version      string   `json:"version"`
	Image        string   `json:"image"`
	Name         string   `json:"name"`
	Catalog      string   `json:"catalog"`
	DependsOn    []string `json:"dependsOn,omitempty"`
	Note         string   `json:"note,omitempty"`
	Deprecations []string `json:"deprecations,omitempty"`
}

type unmetRequest struct {
	Package string `json:"package"`
	Message string `json:"message"`
}

func newResolution(result resolve.Result) resolution {
	report := resolution{Bundles: []resolvedBundle{}, Unsatisfied: []unmetRequest{}}
	for _, b := range result.Bundles {
		report.Bundles = append(report.Bundles, resolvedBundle{
			Package: b.Package, Version: b.Version, Image: b.Image, Name: b.Name, Catalog: b.Catalog,
			DependsOn: b.DependsOn, Note: b.Note, Deprecations: deprecationsOf(b.Package, result),
		})
	}
	for _, outcome := range result.Outcomes {
		if outcome.Failure != "" {
			report.Unsatisfied = append(report.Unsatisfied, unmetRequest{outcome.Package, outcome.Message})
		}
	}
	return report
}

func deprecationsOf(name string, result resolve.Result) (sentences []string) {
	for _, outcome := range result.Outcomes {
		for _, d := range outcome.Deprecations {
			if sentence := fmt.Sprintf("The %s %s is deprecated: %s", d.Kind, d.Name, d.Message); d.Package == name && !slices.Contains(sentences, sentence) {
				sentences = append(sentences, sentence)
			}
		}
	}
	return sentences
}

// bundleTree prints each bundle's dependencies once, which also ends a cycle.
type bundleTree struct {
	strings.Builder
	bundles      map[string]resolvedBundle
	shown        map[string]bool
	withCatalogs bool
}

func printResolution(out io.Writer, result resolve.Result, withCatalogs bool) error {
	tree := bundleTree{bundles: map[string]resolvedBundle{}, shown: map[string]bool{}, withCatalogs: withCatalogs}
	for _, b := range newResolution(result).Bundles {
		tree.bundles[b.Package] = b
	}
	for _, outcome := range result.Outcomes {
		if outcome.Failure == "" {
			tree.add(outcome.Package, "", "")
		} else {
			fmt.Fprintf(&tree, "%s cannot be met\n  %s\n", outcome.Package, outcome.Message)
		}
	}
	_, err := io.WriteString(out, tree.String())
	return err
}

func (t *bundleTree) add(name, branch, indent string) {
	b := t.bundles[name]
	line := branch + b.Package + " " + b.Version
	if t.withCatalogs {
		line += " from " + b.Catalog
	}
	remarks := b.Deprecations
	if b.Note != "" {
		remarks = append([]string{b.Note}, remarks...)
	}
	if t.shown[name] && len(remarks)+len(b.DependsOn) > 0 {
		fmt.Fprintln(t, line, "(see above)")
		return
	}
	t.shown[name] = true
	fmt.Fprintln(t, line)
	margin := "  "
	if len(b.DependsOn) > 0 {
		margin = "│ "
	}
	for _, remark := range remarks {
		fmt.Fprintln(t, indent+margin+remark)
	}
	for i, dependency := range b.DependsOn {
		if i < len(b.DependsOn)-1 {
			t.add(dependency, indent+"├── ", indent+"│   ")
		} else {
			t.add(dependency, indent+"└── ", indent+"    ")
		}
	}
}
