package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/test/registry"
)

// shop is a scene with a registry. All Operators of a stack are resolved together, so each scene names its packages for itself.
type shop struct {
	*scene
	registry *registry.Registry
}

func withRegistry(s *scene, options registry.Options) shop {
	r, err := registry.Start(options)
	require.NoError(s, err)
	s.Cleanup(r.Close)
	s.Cleanup(s.removeOperators)
	return shop{scene: s, registry: r}
}

func (s *scene) removeOperators() {
	for _, kind := range []string{"operators", "catalogs"} {
		s.must("kubectl", "delete", kind+".pawl.dev", "--selector=scene="+s.Tenant, "--wait=false")
		s.eventually(func(t *assert.CollectT) {
			var left metav1.PartialObjectMetadataList
			found, _ := object.FindKind(kind)
			left.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(found.Name + "List"))
			require.NoError(t, env.kube.List(s.Ctx, &left, client.MatchingLabels{"scene": s.Tenant}))
			require.Empty(t, left.Items)
		})
	}
}

// offer is a bundle. Its package has the CRD things.<api>.example.com, and a Deployment of its own name.
type offer struct {
	pkg, version        string
	replaces, skipRange string
	// channel defaults to stable, and api to the package.
	channel, api string
	// needs has a range for each package, and needsAPI names an api.
	needs    map[string]string
	needsAPI string
	// field is the one that its CRD has, "size" by default. extra names a ConfigMap.
	field, extra string
	// webhooks adds one for admission and one for conversion.
	webhooks   bool
	deprecated string
}

func (o offer) name() string  { return o.pkg + ".v" + o.version }
func (o offer) group() string { return cmp.Or(o.api, o.pkg) + ".example.com" }

const offeredCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%[1]s}
spec:
  group: %[1]s
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%[2]s: {type: string}}}}}
`

const olderVersion = "    - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}\n"

const offeredCSV = `
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: %[1]s.v%[2]s}
spec:
  version: %[2]s
  installModes: [{type: AllNamespaces, supported: true}, {type: SingleNamespace, supported: %[4]t}]
  customresourcedefinitions: {owned: [{name: things.%[3]s, kind: Thing, version: v1}]}
  install:
    strategy: deployment
    spec:
      permissions: [{serviceAccountName: %[1]s, rules: [{apiGroups: [""], resources: [events], verbs: [create]}]}]
      deployments:
        - name: %[1]s
          spec:
            selector: {matchLabels: {app: %[1]s}}
            template:
              metadata: {labels: {app: %[1]s}}
              spec:
                serviceAccountName: %[1]s
                containers:
                  - {name: %[1]s, image: "registry.k8s.io/pause:3.10", args: [v%[2]s], resources: {limits: {cpu: 1000m}}}
`

// No test writes what these are for, so the API server never calls them.
const offeredWebhooks = `
  webhookdefinitions:
    - {type: ValidatingAdmissionWebhook, generateName: check.%[2]s, deploymentName: %[1]s, admissionReviewVersions: [v1], sideEffects: None,
       rules: [{apiGroups: [%[2]s], apiVersions: [v1], operations: [UPDATE], resources: [things]}]}
    - {type: ConversionWebhook, generateName: convert.%[2]s, deploymentName: %[1]s, admissionReviewVersions: [v1], sideEffects: None,
       webhookPath: /convert, conversionCRDs: [things.%[2]s]}
`

func (o offer) files() fstest.MapFS {
	crd, csv := fmt.Sprintf(
		offeredCRD,
		o.group(),
		cmp.Or(o.field, "size"),
	), fmt.Sprintf(offeredCSV, o.pkg, o.version, o.group(), !o.webhooks)
	if o.webhooks {
		crd, csv = crd+olderVersion, csv+fmt.Sprintf(offeredWebhooks, o.pkg, o.group())
	}
	const prefix = "operators.operatorframework.io.bundle."
	files := fstest.MapFS{
		"manifests/crd.yaml": {Data: []byte(crd)},
		"manifests/csv.yaml": {Data: []byte(csv)},
		"metadata/annotations.yaml": {
			Data: []byte(
				"annotations: {" + prefix + "package.v1: " + o.pkg + ", " + prefix + "mediatype.v1: registry+v1}"),
		},
	}
	if o.extra != "" {
		files["manifests/extra.yaml"] = &fstest.MapFile{
			Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + o.extra + "}, data: {a: b}}"),
		}
	}
	return files
}

type fields = map[string]any

// publish pushes the bundles, and returns a catalog of them. A package's first channel is its default.
func (s shop) publish(offers ...offer) []byte {
	var stream bytes.Buffer
	add := func(value fields) { require.NoError(s, json.NewEncoder(&stream).Encode(value)) }
	entries, packages := map[[2]string][]fields{}, map[string]bool{}
	for _, o := range offers {
		image, err := s.registry.PushBundle(o.pkg+":v"+o.version, o.files())
		require.NoError(s, err)
		channel, entry := [2]string{
			o.pkg,
			cmp.Or(o.channel, "stable"),
		}, fields{
			"name":      o.name(),
			"skipRange": o.skipRange,
		}
		if !packages[o.pkg] {
			packages[o.pkg] = true
			add(fields{"schema": "olm.package", "name": o.pkg, "defaultChannel": channel[1]})
		}
		if o.replaces != "" {
			entry["replaces"] = o.pkg + ".v" + o.replaces
		}
		entries[channel] = append(entries[channel], entry)
		properties := []fields{
			{"type": "olm.package", "value": fields{"packageName": o.pkg, "version": o.version}},
			{"type": "olm.gvk", "value": fields{"group": o.group(), "version": "v1", "kind": "Thing"}},
		}
		for pkg, versions := range o.needs {
			properties = append(properties,
				fields{"type": "olm.package.required", "value": fields{"packageName": pkg, "versionRange": versions}})
		}
		if o.needsAPI != "" {
			properties = append(properties,
				fields{
					"type":  "olm.gvk.required",
					"value": fields{"group": o.needsAPI + ".example.com", "version": "v1", "kind": "Thing"},
				})
		}
		add(fields{
			"schema":     "olm.bundle",
			"package":    o.pkg,
			"name":       o.name(),
			"image":      image,
			"properties": properties,
		})
		if o.deprecated != "" {
			add(fields{
				"schema":  "olm.deprecations",
				"package": o.pkg,
				"entries": []fields{{"reference": fields{"schema": "olm.package"}, "message": o.deprecated}},
			})
		}
	}
	for channel, listed := range entries {
		add(fields{"schema": "olm.channel", "package": channel[0], "name": channel[1], "entries": listed})
	}
	return stream.Bytes()
}

// publicCatalog returns one of the real ones, or nil if they are not at hand. Its images are moved to this scene's registry.
func (s shop) publicCatalog(name string, imageOf func(bundle string) string) []byte {
	folder := os.Getenv("PAWL_TEST_CATALOGS")
	if folder == "" {
		return nil
	}
	content, err := catalog.LoadFS(s.Ctx, os.DirFS(filepath.Join(folder, name)))
	require.NoError(s, err)
	var original, moved bytes.Buffer
	require.NoError(s, content.Write(&original))
	for decoder := json.NewDecoder(&original); decoder.More(); {
		var value fields
		require.NoError(s, decoder.Decode(&value))
		if value["schema"] == "olm.bundle" {
			value["image"] = s.registry.Host() + "/" + imageOf(value["name"].(string))
		}
		require.NoError(s, json.NewEncoder(&moved).Encode(value))
	}
	return moved.Bytes()
}

// catalogServer serves a catalog as catalogd does, or an error.
type catalogServer struct {
	*httptest.Server
	mu      sync.Mutex
	content []byte
	failure int
	// requests counts all of them, and downloads those that got the content.
	requests, downloads int
	authorization       string
}

func (s *scene) serveCatalog(content []byte) *catalogServer {
	server := &catalogServer{content: content}
	server.Server = httptest.NewServer(server)
	s.Cleanup(server.Close)
	return server
}

func (c *catalogServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	tag := `"` + text.Hash(string(c.content)) + `"`
	if failure := c.failure; failure != 0 || r.Header.Get("Authorization") != c.authorization {
		w.WriteHeader(cmp.Or(failure, http.StatusUnauthorized))
		return
	}
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") != tag {
		c.downloads++
	}
	http.ServeContent(w, r, "all", time.Time{}, bytes.NewReader(c.content))
}

func (c *catalogServer) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (s *scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{"scene": s.Tenant}}
}

func (s *scene) catalog(stem, spec string, args ...any) *v1alpha1.Catalog {
	s.Helper()
	c := &v1alpha1.Catalog{ObjectMeta: s.meta(s.Uniq(stem))}
	require.NoError(s, yaml.UnmarshalStrict(fmt.Appendf(nil, spec, args...), &c.Spec))
	s.Create(c)
	return c
}

// stock makes a Catalog that is read from a ConfigMap of its own name, or changes that.
func (s shop) stock(offers ...offer) *v1alpha1.Catalog {
	s.Helper()
	source := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.Uniq("stock")}}
	c, known := &v1alpha1.Catalog{ObjectMeta: s.meta(source.Name)}, s.Exists(source)
	source.Data = map[string]string{"all.json": string(s.publish(offers...))}
	if known {
		require.NoError(s, env.kube.Update(s.Ctx, source))
	} else {
		s.Create(source)
		s.catalog("stock", `source: {configMap: {name: %s}}`, source.Name)
	}
	s.eventually(func(t *assert.CollectT) {
		requireReason(t, s.scene, c, "Succeeded")
		require.EqualValues(t, len(offers), c.Status.Content.Bundles)
	})
	return c
}

// request creates an Operator. Its name is that of the package, unless the spec names that.
func (s *scene) request(name, spec string, args ...any) *v1alpha1.Operator {
	s.Helper()
	o := &v1alpha1.Operator{ObjectMeta: s.meta(name), Spec: v1alpha1.OperatorSpec{PackageName: name}}
	require.NoError(s, yaml.UnmarshalStrict(fmt.Appendf(nil, spec, args...), &o.Spec))
	s.Create(o)
	return o
}

// awaitVersion waits until the Operator is Ready with that version, and its run has closed.
func (s *scene) awaitVersion(o *v1alpha1.Operator, version string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		var now v1alpha1.Operator
		now.Name = o.Name
		requireReason(t, s, &now, "Succeeded")
		require.Equal(t, []string{version, version}, []string{now.Status.ResolvedVersion, now.Status.InstalledVersion})
		*o = now
	})
	s.awaitRun("operator/"+o.Name, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
}

// conditionOf returns "<status> <reason>: <message>".
func conditionOf(obj v1alpha1.Object, name string) string {
	c := cmp.Or(meta.FindStatusCondition(obj.GetRunStatus().Conditions, name), &metav1.Condition{})
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func bundlesOf(o *v1alpha1.Operator) (bundles []string) {
	for _, bundle := range o.Status.Bundles {
		bundles = append(bundles, bundle.Package+" "+bundle.Version)
	}
	return bundles
}

func deploymentOf(pkg, namespace string) *unstructured.Unstructured {
	return operators.Entry{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: pkg}.Object()
}

func crdOf(pkg string) *unstructured.Unstructured {
	return operators.Entry{
		APIVersion: "apiextensions.k8s.io/v1",
		Kind:       operators.CRD.Kind,
		Name:       "things." + pkg + ".example.com",
	}.Object()
}

// storeThing creates an object of a package's kind that has a size, so that a CRD without that field would harm it.
func (s *scene) storeThing(pkg, namespace string) *unstructured.Unstructured {
	s.Helper()
	thing := operators.Entry{
		APIVersion: pkg + ".example.com/v1",
		Kind:       "Thing",
		Namespace:  namespace,
		Name:       "stored",
	}.Object()
	thing.Object["size"] = "big"
	s.Create(thing)
	return thing
}

// contentOf returns the selector for the pieces that an owner has stored.
func contentOf(owner object.Ref) string { return v1alpha1.LabelContentOf + "=" + text.Hash(owner.ID()) }

// objectsOf returns "<kind>/<name> <uid> <generation>" of all that the packages have in the cluster.
func (s *scene) objectsOf(packages ...string) []string {
	s.Helper()
	const kinds = "crd,deploy,sa,svc,cm,secret,role,rolebinding,clusterrole,clusterrolebinding,validatingwebhookconfigurations,mutatingwebhookconfigurations"
	listed := s.must("kubectl", "get", kinds, "-A",
		"--selector="+olm.LabelPackage+" in ("+strings.Join(packages, ",")+")",
		`-o=jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.uid} {.metadata.generation}{"\n"}{end}`)
	return slices.Sorted(strings.Lines(listed))
}

// requireOnlyCRDsLeft also requires that the packages' records and stored bundles are gone.
func (s *scene) requireOnlyCRDsLeft(crds int, packages ...string) {
	s.Helper()
	left := s.objectsOf(packages...)
	require.Len(s, left, crds, "%s", left)
	require.Equal(s, crds, strings.Count(strings.Join(left, ""), operators.CRD.Kind+"/"))
	stored := s.must("kubectl", "get", "cm,secret", "-n", namespace, "-o=name")
	for _, pkg := range packages {
		require.NotRegexp(s, `package\.`+pkg+`\b`, stored)
	}
}

// awaitResolved waits until the resolution has answered all that there is, and its run has closed.
func (s *scene) awaitResolved() {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		w := operators.World{
			Records:   operators.NewRecords(),
			Operators: map[string]*v1alpha1.Operator{},
			Catalogs:  map[string]*v1alpha1.Catalog{},
		}
		var (
			requests v1alpha1.OperatorList
			catalogs v1alpha1.CatalogList
			records  corev1.ConfigMapList
		)
		require.NoError(t, cmp.Or(env.kube.List(s.Ctx, &requests), env.kube.List(s.Ctx, &catalogs),
			env.kube.List(s.Ctx, &records, client.MatchingLabels{v1alpha1.LabelManaged: operators.ManagedAs})))
		for _, o := range requests.Items {
			w.Operators[o.Name] = &o
		}
		for _, c := range catalogs.Items {
			w.Catalogs[c.Name] = &c
		}
		for _, record := range records.Items {
			w.Add(record.Name, operators.Decode(&record))
		}
		require.Equal(t, w.Question().Digest(), w.Resolution.Question)
	})
	s.awaitRun(object.TheResolution.ID(), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
}

// parsesOf counts how often any Pawl has parsed a Catalog.
func (s *scene) parsesOf(c *v1alpha1.Catalog) (count int) {
	logs, err := filepath.Glob(env.LogFile("pawl*"))
	require.NoError(s, err)
	for _, file := range logs {
		log, err := os.ReadFile(file)
		require.NoError(s, err)
		for line := range strings.Lines(string(log)) {
			if strings.Contains(line, "Parsed a catalog") && strings.Contains(line, "catalog="+c.Name+" ") {
				count++
			}
		}
	}
	return count
}
