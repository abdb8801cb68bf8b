package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/text"
)

var importLimits = manifest.Limits{Objects: 50_000, Bytes: 128 << 20, Of: "an import", Fix: "import fewer at once"}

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

A folder may be a whole GitOps repo. Kustomizations are built, and other tools' files are passed over.

The operators are ` + strings.Join(origins, ", ") + `; by default all of them.
Read docs/how-to/import.md before you delete an old object: it may take namespaces, volumes or CRDs with it.

Exit codes:
  0  everything that matters is carried over
  1  the manifests are printed, but a field, an object or a file in a folder is not carried over
  2  the command line, or a file that it names, is wrong
  3  Kubernetes cannot be reached, or refused
  4  there is nothing to import
  6  names collide, or an object would be refused; nothing is printed`,
		Example: `  # From the cluster. Pawl's system namespace has to be Lieutenant's.
  pawl import lieutenant --system-namespace lieutenant > imported.yaml
  pawl plan -f imported.yaml

  # From files, with no cluster
  pawl import -f clusters/production/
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
			isNamed := func(name string) bool { return slices.Contains(args, name) }
			unnamed := slices.DeleteFunc(slices.Clone(origins), isNamed)
			return startingWith(typed, unnamed), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			o.origins = args
			if len(args) == 0 {
				o.origins = origins
			}
			return g.importObjects(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil,
		"A file or folder to read in place of the cluster, or - for standard input; may be repeated")
	flags.BoolVarP(&o.recursive, "recursive", "R", true, "Also read the folders in a folder")
	flags.StringSliceVar(&o.except, "except", nil, "Old objects to leave out, named as in the report")
	flags.BoolVar(&o.merge, "merge-tenants", false, "Make one Tenant of Lieutenant's and Capsule's of the same name")
	flags.BoolVar(&o.showValues, "show-values", false,
		"Print the values of CI and environment variables, except those that are masked or protected")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "Also name the fields that are not needed, such as uid")
	addSystemNamespaceFlag(flags, &o.settings)
	o.format.addFlag(cmd)
	return cmd
}

func (g *globals) importObjects(ctx context.Context, o importOptions) error {
	if err := o.settings.Validate(); err != nil {
		return usageError(err)
	}
	found, err := g.readOldObjects(ctx, o)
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
	result, err := convert.Convert(found.Objects, convert.Options{
		Schemas: schemas, SystemNamespace: o.settings.SystemNamespace, Namespace: g.kubeOverrides.Context.Namespace,
		MergeTenants: o.merge, Except: o.except, ShowValues: o.showValues, Now: time.Now(), Files: found.Files,
	})
	if err != nil {
		return usageError(err)
	}
	result.Findings = append(findingsAbout(found.Remarks), result.Findings...)
	printFindings(g.stderr, result, o.verbose)
	switch {
	case result.Count(convert.Refused) > 0:
		return fail(exitProblems, "nothing is printed, because of what is refused above")
	case len(result.Objects) == 0 && result.Count(convert.Lost) == 0:
		return fail(exitNotFound, "there is nothing to import from %s", strings.Join(o.origins, ", "))
	}
	if err := printManifests(g.stdout, result.Objects, o.format); err != nil {
		return err
	}
	fmt.Fprintf(g.stderr, "Converted: %d. Not carried over: %d. Notes: %d.\n",
		len(result.Objects), result.Count(convert.Lost), result.Count(convert.Advice))
	if result.Count(convert.Lost) > 0 {
		return exitWith(exitNo)
	}
	return nil
}

// readOldObjects also returns the objects that a conversion consults: Pawl's own, and Deployments.
func (g *globals) readOldObjects(ctx context.Context, o importOptions) (found manifest.Found, err error) {
	if len(o.files) == 0 {
		found.Objects, err = g.listOldObjects(ctx, o.origins)
		return found, err
	}
	search := manifest.Search{
		Stdin: g.stdin, Recursive: o.recursive, Limits: importLimits,
		Groups: convert.GroupsOf(o.origins), Kinds: convert.KindsOf(o.origins),
		Consults: func(kind schema.GroupKind) bool {
			return kind.Group == v1alpha1.GroupVersion.Group || kind == deploymentKind.GroupKind()
		},
	}
	found, err = search.In(o.files...)
	if err != nil {
		return found, usageError(err)
	}
	if len(found.OtherKinds) > 0 {
		kinds := text.Line(strings.Join(found.OtherKinds, ", "), 2000)
		fmt.Fprintf(g.stderr, "Passed over, as other kinds: %s.\n", kinds)
	}
	return found, nil
}

func findingsAbout(remarks []manifest.Remark) (findings []convert.Finding) {
	for _, remark := range remarks {
		finding := convert.Finding{Weight: convert.Advice, Object: text.Line(remark.File, 600), Text: remark.Text}
		if remark.Lost {
			finding.Weight = convert.Lost
		}
		findings = append(findings, finding)
	}
	return findings
}

var weightNames = map[convert.Weight]string{
	convert.Unneeded: "not needed", convert.Advice: "note",
	convert.Lost: "not carried over", convert.Refused: "refused",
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
		message := text.Line(strings.TrimPrefix(finding.Field+": "+finding.Text, ": "), 2000)
		fmt.Fprintf(out, "  %s: %s\n", weightNames[finding.Weight], message)
	}
}

func printManifests(out io.Writer, objects []*unstructured.Unstructured, f format) error {
	if f.value == "json" && len(objects) > 0 {
		return f.print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}, "")
	}
	f.value = "yaml"
	for _, obj := range objects {
		fmt.Fprintln(out, "---")
		if err := f.print(out, obj, ""); err != nil {
			return err
		}
	}
	return nil
}

var deploymentKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}

// importLister collects the objects to import from a cluster.
type importLister struct {
	discovery *discovery.DiscoveryClient
	dynamic   dynamic.Interface
	// namespace narrows the namespaced kinds, unless it is "".
	namespace string
	objects   []*unstructured.Unstructured
}

func (g *globals) listOldObjects(ctx context.Context, origins []string) ([]*unstructured.Unstructured, error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NoWarnings{} // Some of the old kinds are deprecated.
	l := importLister{namespace: g.kubeOverrides.Context.Namespace}
	if l.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	if l.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	err = l.readGroups(ctx, origins)
	if err == nil {
		err = l.readDeployments(ctx)
	}
	return l.objects, explainKubernetes(config, err)
}

// readGroups reads every kind of the old operators, so that the report also names the kinds that Pawl lacks.
func (l *importLister) readGroups(ctx context.Context, origins []string) error {
	groups, err := l.discovery.ServerGroups()
	if err != nil {
		return err
	}
	for _, group := range groups.Groups {
		isPawls := group.Name == v1alpha1.GroupVersion.Group
		if !isPawls && !slices.Contains(origins, convert.OriginOf(group.Name)) {
			continue
		}
		seen := map[string]bool{}
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			served, err := l.discovery.ServerResourcesForGroupVersion(version.GroupVersion)
			if err != nil {
				return err
			}
			for _, resource := range served.APIResources {
				unrelated := isPawls && !convert.Gives(resource.Kind, origins)
				if unrelated || seen[resource.Name] || strings.Contains(resource.Name, "/") {
					continue
				}
				seen[resource.Name] = true
				groupVersion := schema.GroupVersion{Group: group.Name, Version: version.Version}
				if err := l.list(ctx, groupVersion.WithResource(resource.Name), resource.Namespaced); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *importLister) list(ctx context.Context, resource schema.GroupVersionResource, namespaced bool) error {
	var api dynamic.ResourceInterface = l.dynamic.Resource(resource)
	if namespaced {
		api = l.dynamic.Resource(resource).Namespace(l.namespace)
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return api.List(ctx, options)
	})
	// OLM copies each ClusterServiceVersion into every namespace.
	options := metav1.ListOptions{LabelSelector: "!olm.copiedFrom"}
	err := pages.EachListItem(ctx, options, func(obj runtime.Object) error {
		l.objects = append(l.objects, obj.(*unstructured.Unstructured))
		return nil
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", resource.GroupResource(), err)
	}
	return nil
}

// readDeployments reads the Deployments of synapse-operator, for their images.
func (l *importLister) readDeployments(ctx context.Context) error {
	deployments := l.dynamic.Resource(deploymentKind.GroupVersion().WithResource("deployments"))
	for _, obj := range l.objects {
		if obj.GroupVersionKind().Group != object.GroupSynapseOperator {
			continue
		}
		deployment, err := deployments.Namespace(obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{})
		if err == nil {
			l.objects = append(l.objects, deployment)
		} else if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
