package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/text"
)

var importLimits = manifest.Limits{Objects: 50_000, Bytes: 128 << 20, Of: "an import", Cure: "import fewer at once"}

type importOptions struct {
	origins, files, except    []string
	recursive, verbose, merge bool
	showValues                bool
	format                    format
	settings                  settings.Settings
}

func newImportCommand(g *globals) *cobra.Command {
	o := importOptions{settings: settings.Default()}
	var origins []string
	for _, origin := range convert.Origins {
		origins = append(origins, origin.Name)
	}
	cmd := &cobra.Command{
		Use:   "import [OPERATOR...] [-f FILE]",
		Short: "Convert the objects of another operator into Pawl's",
		Long: `Print Pawl's manifests for the objects of other operators, from the cluster or from files. Nothing is
written, and no secret is printed: the value of a CI variable counts as one, unless you pass --show-values.
Each field that cannot be carried over is named on standard error.

The operators are ` + strings.Join(origins, ", ") + `; by default all of them.
Read docs/how-to/import.md before you delete an old object: it may take namespaces, volumes or CRDs with it.

Exit codes:
  0  everything is carried over
  1  the manifests are printed, but something is not carried over
  2  the command line or a file is wrong
  3  Kubernetes cannot be reached, or refused
  4  there is nothing to import
  6  names collide, or an object would be refused; nothing is printed`,
		Example: `  # From the cluster. Pawl's system namespace has to be Lieutenant's.
  pawl import lieutenant --system-namespace lieutenant > imported.yaml
  pawl plan -f imported.yaml

  # From files, with no cluster
  pawl import -R -f tenants/
  kubectl get bundles.trust.cert-manager.io -o yaml | pawl import -f -

  # Past two names that collide
  pawl import --merge-tenants --except cluster.syn.tools/staging/c-prod`,
		Args: func(_ *cobra.Command, args []string) error {
			for _, arg := range args {
				if !slices.Contains(origins, arg) {
					return fmt.Errorf("%q is none of %s. Name a file with -f", arg, strings.Join(origins, ", "))
				}
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			unnamed := slices.DeleteFunc(slices.Clone(origins), func(name string) bool { return slices.Contains(args, name) })
			return startingWith(typed, unnamed), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.origins = args; len(args) == 0 {
				o.origins = origins
			}
			return g.importObjects(cmd.Context(), cmd.InOrStdin(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A file or folder to read in place of the cluster, or - for standard input; may be repeated")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "Also read the folders in a folder")
	flags.StringSliceVar(&o.except, "except", nil, "Old objects to leave out, named as in the report")
	flags.BoolVar(&o.merge, "merge-tenants", false, "Make one Tenant of Lieutenant's and Capsule's of the same name")
	flags.BoolVar(&o.showValues, "show-values", false,
		"Print the values of CI and environment variables, except those that are masked or protected")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "Also name the fields that are not needed, such as uid and status")
	addSystemNamespaceFlag(flags, &o.settings)
	o.format.addFlag(cmd)
	return cmd
}

func (g *globals) importObjects(ctx context.Context, stdin io.Reader, o importOptions) error {
	if err := o.settings.Validate(); err != nil {
		return exitCodeError{error: err, code: exitUsage}
	}
	objects, err := g.readOldObjects(ctx, stdin, o)
	if err != nil {
		return err
	}
	manifests, err := deploy.Manifests(group.All())
	if err != nil {
		return err
	}
	schemas, err := crd.Load(manifests)
	if err != nil {
		return err
	}
	result, err := convert.Convert(objects, convert.Options{
		Schemas: schemas, SystemNamespace: o.settings.SystemNamespace, Namespace: g.kubeOverrides.Context.Namespace, MergeTenants: o.merge, Except: o.except,
		ShowValues: o.showValues, Now: time.Now(),
	})
	if err != nil {
		return exitCodeError{error: err, code: exitUsage}
	}
	printFindings(g.stderr, result, o.verbose)
	switch {
	case result.Count(convert.Refused) > 0:
		return fail(exitProblems, "nothing is printed, because of what is refused above")
	case len(result.Objects) == 0:
		return fail(exitNotFound, "there is nothing to import from %s", strings.Join(o.origins, ", "))
	}
	if err := printManifests(g.stdout, result.Objects, o.format); err != nil {
		return err
	}
	fmt.Fprintf(g.stderr, "Converted: %d. Not carried over: %d. Notes: %d.\n", len(result.Objects), result.Count(convert.Lost), result.Count(convert.Advice))
	if result.Count(convert.Lost) > 0 {
		return exitCodeError{error: errSaid, code: exitNo}
	}
	return nil
}

// readOldObjects also returns those that a conversion consults.
func (g *globals) readOldObjects(ctx context.Context, stdin io.Reader, o importOptions) ([]*unstructured.Unstructured, error) {
	if len(o.files) == 0 {
		return g.listOldObjects(ctx, o.origins)
	}
	var passedOver []string
	reader := manifest.Reader{Stdin: stdin, Recursive: o.recursive, Limits: importLimits, Keep: func(kind schema.GroupKind) bool {
		keep := slices.Contains(o.origins, convert.OriginOf(kind.Group)) || kind.Group == v1alpha1.GroupVersion.Group || kind == deploymentKind.GroupKind()
		if name := text.Line(kind.String(), 100); !keep && !slices.Contains(passedOver, name) {
			passedOver = append(passedOver, name)
		}
		return keep
	}}
	objects, err := reader.Read(o.files...)
	if err != nil {
		return nil, exitCodeError{error: err, code: exitUsage}
	}
	if len(passedOver) > 0 {
		fmt.Fprintf(g.stderr, "Passed over, as other kinds: %s.\n", strings.Join(slices.Sorted(slices.Values(passedOver)), ", "))
	}
	return objects, nil
}

var weightNames = map[convert.Weight]string{
	convert.Unneeded: "not needed", convert.Advice: "note", convert.Lost: "not carried over", convert.Refused: "refused",
}

func printFindings(out io.Writer, result convert.Result, verbose bool) {
	var object string
	for _, finding := range result.Findings {
		if finding.Weight == convert.Unneeded && !verbose {
			continue
		}
		if finding.Object != object {
			object = finding.Object
			fmt.Fprintln(out, object)
		}
		fmt.Fprintf(out, "  %s: %s\n", weightNames[finding.Weight], text.Line(strings.TrimPrefix(finding.Field+": "+finding.Text, ": "), 2000))
	}
}

func printManifests(out io.Writer, objects []*unstructured.Unstructured, f format) error {
	if f.value == "json" {
		return f.print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}, nil)
	}
	f.value = "yaml"
	for _, obj := range objects {
		fmt.Fprintln(out, "---")
		if err := f.print(out, obj, nil); err != nil {
			return err
		}
	}
	return nil
}
