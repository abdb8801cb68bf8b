package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/text"
)

var (
	extremeSeed  = flag.Uint64("extreme.seed", 1, "the seed of the extreme specs")
	extremeCount = flag.Int("extreme.count", 3, "how many extreme specs of each kind to try")
)

const (
	ordinaryRepo  = `{apiSecretRef: {name: TENANT-gitlab}, path: acme/catalogs, repoName: NAME}`
	ordinaryItems = `additionalResources: {templates: [{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}]}`
	ourNamespaces = `{matchLabels: {pawl.dev/tenant: TENANT}}`
)

// ordinarySpecs are where the extreme specs start. AutomationRuns come from the Automations.
var ordinarySpecs = map[string]string{
	"Cluster": `{tenantRef: {name: TENANT}, facts: {a: b}, gitRepoTemplate: ` + ordinaryRepo + `}`,
	"Tenant":  `{clusterTemplate: {facts: {a: b}}, ` + ordinaryItems + `}`,
	"GitRepo": ordinaryRepo,

	"TenantResource":       `{` + ordinaryItems + `}`,
	"GlobalTenantResource": `{tenantSelector: {matchLabels: {scene: TENANT}}, ` + ordinaryItems + `}`,

	"Bundle": `{sources: [{useDefaultCAs: true}], target: {configMap: {key: a}, namespaceSelector: ` + ourNamespaces + `}}`,

	"Automation": `{for: {apiVersion: v1, kind: Namespace, selector: ` + ourNamespaces + `}, serviceAccountName: TENANT, steps: [
		{name: a, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME-a, namespace: TENANT-a}}},
		{name: b, vaultSecret: {path: TENANT-automations/NAME, generate: [a]}}, {name: c, wait: {duration: 1s}}]}`,
	"Notifier": `{type: Slack, connectionRef: {name: NAME}, tenants: [TENANT]}`,

	"Catalog":  `{priority: -2147483648, source: {http: {url: "http://HOST/a"}}}`,
	"Operator": `{packageName: NAME}`,

	"Synapse":       `{image: HOST/a, homeserver: {values: {serverName: HOST, reportStats: false}}}`,
	"Heisenbridge":  `{image: HOST/a, synapse: {name: TENANT-synapse-0}}`,
	"MautrixSignal": `{image: HOST/a, synapse: {name: TENANT-synapse-0}}`,
	"Bridge":        `{image: HOST/a, synapse: {name: TENANT-synapse-0}, port: 8080, config: {template: a}, namespaces: {users: [{regex: "@NAME"}]}}`,
}

func (s *scene) crdOfKind(kind object.Kind) *apiextensionsv1.CustomResourceDefinition {
	raw, crd := &unstructured.Unstructured{}, &apiextensionsv1.CustomResourceDefinition{}
	raw.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	raw.SetName(kind.Plural + ".pawl.dev")
	require.True(s, s.Exists(raw))
	require.NoError(s, runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, crd))
	return crd
}

// untyped returns an object that can hold what its Go type cannot.
func (s *scene) untyped(kind object.Kind, name, spec string) *unstructured.Unstructured {
	obj, fields := &unstructured.Unstructured{}, map[string]any{}
	require.NoError(s, yaml.Unmarshal([]byte(s.Expand(strings.ReplaceAll(spec, "\t", " "))), &fields))
	obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind.Name))
	obj.SetName(name)
	obj.SetNamespace(kind.Ref(s.NS("a"), name).Namespace)
	obj.Object["spec"] = fields
	return obj
}

// awaitOutcome waits until a run has reported on an object's spec, and returns the Ready condition's reason and message.
func (s *scene) awaitOutcome(raw *unstructured.Unstructured) (reason, message string) {
	s.Helper()
	kind, err := object.FindKind(raw.GetKind())
	require.NoError(s, err)
	s.eventually(func(t *assert.CollectT) {
		obj := kind.New()
		require.NoError(t, env.kube.Get(s.Ctx, client.ObjectKeyFromObject(raw), raw))
		require.NoError(t, object.Decode(raw.Object, obj))
		ready := status.Ready(*obj.GetRunStatus())
		reason, message = ready.Reason, ready.Message
		outcomes := []status.State{status.StateReady, status.StateBlocked, status.StateStalled}
		require.Contains(t, outcomes, status.StateOf(obj, kind.RefTo(obj)), "%s: %s", raw.GetName(), message)
	})
	return reason, message
}

// createExtreme makes up to three changes that the API server accepts, and creates the object.
func (s *scene) createExtreme(e extremes, schema props, obj *unstructured.Unstructured) {
	for tries, changes := 0, 1+e.IntN(3); tries < 30 && changes > 0; tries++ {
		changed := obj.DeepCopy()
		changed.Object["spec"] = e.change("", &schema, changed.Object["spec"])
		encoded, err := json.Marshal(changed)
		require.NoError(s, err)
		isNew := !reflect.DeepEqual(changed, obj)
		if isNew && len(encoded) < 1400_000 && env.kube.Create(s.Ctx, changed.DeepCopy(), client.DryRunAll) == nil {
			obj.Object, changes = changed.DeepCopy().Object, changes-1
		}
	}
	s.Create(obj)
}

func TestExtremeSpecsOfEveryKindEndWithACauseAndHoldUpNothing(t *testing.T) {
	s := withNamespaces(parallel(t))
	s.Namespace("a")
	s.GitLab()
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: odd, namespace: TENANT-a},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin},
  subjects: [{kind: ServiceAccount, name: TENANT, namespace: pawl-system}, {kind: ServiceAccount, name: default}]}`)
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	ours := func(label string) any { return map[string]any{"matchLabels": map[string]any{label: s.Tenant}} }
	pinned := map[string]any{
		"url":              server.URL,
		"gitRepoURL":       server.URL,
		"globalGitRepoURL": server.URL,
		"serverName":       host,
		"image":            host + "/a",
		"ref":              host + "/a",
		"owner":            "@a:" + host,
		"admins":           []any{host},
		// These could reach what other tests have made, or wait for what no test runs.
		"selector": ours(
			v1alpha1.LabelTenant,
		),
		"namespaceSelector":   ours(v1alpha1.LabelTenant),
		"tenantSelector":      ours("scene"),
		"priority":            int64(-2147483648),
		"suspend":             nil,
		"activity":            nil,
		"createNewPostgreSQL": nil,
	}

	var all []*unstructured.Unstructured
	for i, kind := range slices.DeleteFunc(slices.Clone(object.Kinds), func(k object.Kind) bool {
		return k.Name == object.AutomationRun.Name || !object.IsServed(k.Name, groups)
	}) {
		require.Contains(t, ordinarySpecs, kind.Name)
		schema := s.crdOfKind(kind).Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
		for n := range *extremeCount {
			name := fmt.Sprintf("%s-%s-%d", s.Tenant, strings.ToLower(kind.Name), n)
			obj := s.untyped(
				kind,
				name,
				strings.NewReplacer("NAME", name, "HOST", host).Replace(ordinarySpecs[kind.Name]),
			)
			random := rand.New(rand.NewPCG(*extremeSeed, uint64(n<<8+i)))
			s.createExtreme(
				extremes{Rand: random, pinned: pinned, namespace: s.NS("a"), name: name + "-odd"},
				schema,
				obj,
			)
			all = append(all, obj)
			if kind.Name == object.Tenant.Name { // Only a Cluster shows what a clusterTemplate does.
				all = append(all, s.untyped(object.Cluster, name+"-c", "tenantRef: {name: "+name+"}"))
				s.Create(all[len(all)-1])
			}
		}
	}
	s.awaitReady(s.Cluster("ordinary", noRepo))

	check := func(obj *unstructured.Unstructured) {
		reason, message := s.awaitOutcome(obj)
		t.Logf("%s %s: %s: %s", obj.GetKind(), obj.GetName(), reason, text.Line(message, 250))
		assert.NotEmpty(t, message, obj.GetName())
		assert.NotContains(
			t,
			[]string{"InternalError", "StepTimedOut", "KubernetesUnavailable", "StatusRefused"},
			reason,
			"%s: %s",
			obj.GetName(),
			message,
		)
	}
	for _, obj := range all {
		check(obj)
	}
	runs := &unstructured.UnstructuredList{}
	runs.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(object.AutomationRun.Name + "List"))
	if object.IsServed(object.AutomationRun.Name, groups) {
		require.NoError(t, env.kube.List(s.Ctx, runs))
	}
	for _, run := range runs.Items {
		if automation, _, _ := unstructured.NestedString(
			run.Object,
			"spec",
			"automation",
		); strings.HasPrefix(
			automation,
			s.NS(""),
		) {
			check(&run)
		}
	}
	for _, obj := range all {
		s.Delete(obj)
	}
	for _, obj := range all {
		s.eventually(func(t *assert.CollectT) {
			require.False(t, s.Exists(obj), "%s: %.1000s", obj.GetName(), fmt.Sprint(obj.Object["status"]))
		})
	}
}

// storeUnchecked creates objects as the CRD of an earlier release would have let them in.
func (s *scene) storeUnchecked(kind object.Kind, field string, objects ...*unstructured.Unstructured) {
	checked := s.crdOfKind(kind).Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties[field]
	setSchema := func(schema props, accepts bool) {
		patch, err := json.Marshal([]any{
			map[string]any{
				"op":    "replace",
				"path":  "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/" + field,
				"value": schema,
			},
		})
		require.NoError(s, err)
		s.must("kubectl", "patch", "crd", kind.Plural+".pawl.dev", "--type=json", "--patch="+string(patch))
		probe := objects[0].DeepCopy()
		probe.SetName("probe")
		probe.SetResourceVersion("")
		s.eventually(func(t *assert.CollectT) {
			require.Equal(t, accepts, env.kube.Create(s.Ctx, probe.DeepCopy(), client.DryRunAll) == nil)
		})
	}
	setSchema(props{Type: "object", XPreserveUnknownFields: new(true)}, true)
	defer setSchema(checked, false)
	for _, obj := range objects {
		s.Create(obj)
	}
}

func TestStoredObjectPastALimitStallsAloneAndCanBeFixedOrDeleted(t *testing.T) {
	s := withNamespaces(alone(t))
	s.Namespace("a")
	withMemory := func(name, quantity string) *unstructured.Unstructured {
		return s.untyped(
			object.Heisenbridge,
			name,
			`{synapse: {name: chat}, resources: {limits: {memory: "`+quantity+`"}}}`,
		)
	}
	withFacts := func(stem string, size int) *unstructured.Unstructured {
		return s.untyped(
			object.Cluster,
			s.Uniq(stem),
			`{tenantRef: {name: TENANT}, facts: {a: `+strings.Repeat("x", size)+`}}`,
		)
	}
	endless, malformed, held := withMemory(
		"endless",
		"1e-999999999",
	), withMemory(
		"malformed",
		"1e1.5",
	), withMemory(
		"held",
		"1e-999999999",
	)
	held.SetFinalizers([]string{v1alpha1.Finalizer})
	s.storeUnchecked(object.Heisenbridge, "resources", endless, malformed, held)
	large, huge := withFacts("large", 880_000), withFacts("huge", 1_400_000)
	s.storeUnchecked(object.Cluster, "facts", large, huge)

	for obj, want := range map[*unstructured.Unstructured]string{
		endless:   "InvalidSpec: spec.resources.limits.memory must be a quantity",
		malformed: "InvalidSpec: spec.resources.limits.memory must be a quantity",
		held:      "InvalidSpec: spec.resources.limits.memory must be a quantity",
		large:     "TooLarge: .*spec.facts has 859 KiB as JSON, and the limit is 256 KiB",
		huge:      "TooLarge: The spec has 1367 KiB, and the limit is 1024 KiB: shorten spec.facts.a",
	} {
		reason, message := s.awaitOutcome(obj)
		assert.Regexp(t, want, reason+": "+message)
		s.AwaitEvent(obj, reason)
		require.True(t, s.Exists(obj))
		// The limit on facts includes the template's, so only a step finds it, after the pass has begun.
		assert.Equal(t, obj == held || obj == large, len(obj.GetFinalizers()) > 0, "the finalizer of %s", obj.GetName())
	}
	s.awaitReady(s.Cluster("ordinary", noRepo))
	assert.Contains(t, s.tryPawl("status", "-n", s.NS("a")).stdout, "stalled: InvalidSpec (3 objects)")
	assert.Contains(t, s.tryPawl("describe", "heisenbridge/endless", "-n", s.NS("a")).stdout, "limits.memory must be")

	s.Set(malformed, `resources: {limits: {memory: 1Gi}}`)
	reason, _ := s.awaitOutcome(malformed)
	assert.Equal(t, "WaitingForSynapse", reason)
	s.Set(huge, `facts: {a: small}`)
	reason, _ = s.awaitOutcome(huge)
	assert.Equal(t, "Succeeded", reason)
	for _, obj := range []client.Object{endless, malformed, held, large, huge} {
		s.deleteAndWait(obj)
	}
}
