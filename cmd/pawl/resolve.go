package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/resolve"
)

func newResolveCommand(g *globals) *cobra.Command {
	var output format
	var catalogs []string
	cmd := &cobra.Command{
		Use:   "resolve --catalog DIR PACKAGE[@RANGE][:CHANNEL]...",
		Short: "Show which bundles some Operators would get, offline",
		Long: `Solve requests for operators together, as Pawl would on a cluster that has none installed, and print
each with its dependencies. An earlier request counts as older, and wins a conflict.

Exit codes:
  0  every request is met
  1  a request is not met
  2  the command line is wrong
  3  a catalog cannot be read`,
		Example: `  pawl resolve --catalog ./catalog cert-manager
  pawl resolve --catalog ./ours --catalog ./community 'cert-manager@>=1.14 <2:stable' kube-green -o json`,
		RunE: func(cmd *cobra.Command, args []string) error { return g.resolve(cmd.Context(), args, catalogs, output) },
	}
	cmd.Flags().StringArrayVar(&catalogs, "catalog", nil,
		"Folder or file with a file-based catalog. Repeat it for several; an earlier one has the higher priority")
	output.addFlag(cmd)
	return cmd
}

func (g *globals) resolve(ctx context.Context, args, catalogs []string, output format) error {
	requests, err := parseRequests(args)
	if err != nil {
		return err
	}
	sources, err := g.loadCatalogs(ctx, catalogs)
	if err != nil {
		return err
	}
	result, err := resolve.Solver{}.Resolve(ctx, resolve.Problem{Catalogs: sources, Requests: requests})
	if err != nil {
		return err
	}
	report := newResolution(result)
	err = output.print(g.stdout, report, resolutionTree(result, len(sources) > 1))
	if err == nil && len(report.Unsatisfied) > 0 {
		return fail(exitNo, "%d of %d requests cannot be met", len(report.Unsatisfied), len(requests))
	}
	return err
}

func parseRequests(args []string) (requests []resolve.Request, _ error) {
	if len(args) == 0 {
		return nil, fail(exitUsage, "name at least one package, as PACKAGE[@RANGE][:CHANNEL]")
	}
	seen := map[string]int{}
	for i, arg := range args {
		rest, channel, hasChannel := strings.Cut(arg, ":")
		name, version, hasVersion := strings.Cut(rest, "@")
		if name == "" || hasChannel && channel == "" || hasVersion && version == "" || strings.Contains(channel, "@") {
			return nil, fail(exitUsage,
				"%q is not a request: write PACKAGE[@RANGE][:CHANNEL], as in cert-manager@1.14.x:stable", arg)
		}
		if err := resolve.CheckRange(version); err != nil {
			return nil, fail(exitUsage, "%s: %w", name, err)
		}
		created := time.Unix(int64(i), 0)
		request := resolve.Request{Name: name, Package: name, Version: version, Channel: channel, Created: created}
		seen[name]++
		if seen[name] > 1 {
			request.Name = fmt.Sprintf("%s#%d", name, seen[name])
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func (g *globals) loadCatalogs(ctx context.Context, paths []string) (sources []resolve.Source, _ error) {
	if len(paths) == 0 || slices.Contains(paths, "") {
		return nil, fail(exitUsage, "name a catalog's folder with --catalog")
	}
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		content, err := loadCatalog(ctx, path)
		if err != nil {
			return nil, fmt.Errorf("read the catalog %s: %w", path, err)
		}
		for _, warning := range content.Warnings() {
			fmt.Fprintf(g.stderr, "warning: %s: %s\n", path, warning)
		}
		sources = append(sources, resolve.Source{Name: path, Priority: int32(-i), Content: content})
	}
	return sources, nil
}

func loadCatalog(ctx context.Context, path string) (*catalog.Catalog, error) {
	file, err := os.Open(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, cause.Err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return catalog.LoadFS(ctx, os.DirFS(path))
	}
	return catalog.Load(ctx, filepath.Base(path), file)
}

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
			sentence := fmt.Sprintf("The %s %s is deprecated: %s", d.Kind, d.Name, d.Message)
			if d.Package == name && !slices.Contains(sentences, sentence) {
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

func resolutionTree(result resolve.Result, withCatalogs bool) string {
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
	return tree.String()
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
