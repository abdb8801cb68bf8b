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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name at least one package, as PACKAGE[@RANGE][:CHANNEL]")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			requests, err := parseRequests(args)
			if err != nil {
				return err
			}
			sources, err := g.loadCatalogs(cmd.Context(), catalogs)
			if err != nil {
				return err
			}
			result, err := resolve.Solver{}.Resolve(cmd.Context(), resolve.Problem{Catalogs: sources, Requests: requests})
			if err != nil {
				return err
			}
			report := newResolution(result)
			if err := output.print(g.stdout, report, func() error { return printResolution(g.stdout, result, len(sources) > 1) }); err != nil {
				return err
			}
			if len(report.Unsatisfied) > 0 {
				return fail(exitNo, "%d of %d requests cannot be met", len(report.Unsatisfied), len(requests))
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&catalogs, "catalog", nil, "Folder or file with a file-based catalog. Repeat it for several; an earlier one has the higher priority")
	output.addFlag(cmd)
	return cmd
}

func parseRequests(args []string) ([]resolve.Request, error) {
	var requests []resolve.Request
	seen := map[string]int{}
	for i, arg := range args {
		rest, channel, hasChannel := strings.Cut(arg, ":")
		name, version, hasVersion := strings.Cut(rest, "@")
		if name == "" || (hasChannel && channel == "") || (hasVersion && version == "") || strings.Contains(channel, "@") {
			return nil, fail(exitUsage, "%q is not a request: write PACKAGE[@RANGE][:CHANNEL], as in cert-manager@1.14.x:stable", arg)
		}
		if err := resolve.CheckRange(version); err != nil {
			return nil, fail(exitUsage, "%s: %w", name, err)
		}
		request := resolve.Request{Name: name, Package: name, Version: version, Channel: channel, Created: time.Unix(int64(i), 0)}
		if seen[name]++; seen[name] > 1 {
			request.Name = fmt.Sprintf("%s#%d", name, seen[name])
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func (g *globals) loadCatalogs(ctx context.Context, paths []string) ([]resolve.Source, error) {
	if len(paths) == 0 || slices.Contains(paths, "") {
		return nil, fail(exitUsage, "name a catalog's folder with --catalog")
	}
	var sources []resolve.Source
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
