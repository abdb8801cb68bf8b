package steps

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/group"
)

// goodManifests has one of each kind that the examples lack. The test adds the examples.
var goodManifests = []string{
	`{kind: TenantTemplate, metadata: {name: default}, spec: {displayName: a, clusterTemplate: {tokenLifeTime: 1h}}}`,
	`{kind: GlobalTenantResource, metadata: {name: a, labels: {a: b}, annotations: {a: b}, finalizers: [a.b/c]},
	  spec: {tenantSelector: {matchLabels: {a: b}}, additionalResources: {copyFrom: [{kind: Secret, name: a}]}}}`,
	`{kind: MautrixSignal, metadata: {name: a}, spec: {synapse: {name: a}, storage: {size: 1Gi}}}`,
	`{kind: Bridge, metadata: {name: a}, spec: {synapse: {name: a}, image: a, port: 9000, env: [{name: A, value: b}]}}`,
	`{kind: AutomationRun, metadata: {name: a}, spec: {automation: a, revision: a, object: {kind: Namespace, name: a}}}`,
	`{kind: Approval, metadata: {name: a.b}, spec: {automation: a, run: a, plan: b, decision: Approved, by: admin}}`,
}

// writtenManifests have what no change of one value gives.
var writtenManifests = []string{
	"apiVersion: pawl.dev/v1alpha1\nkind: Tenant\nmetadata: {name: a}\nspec:\n  displayName: a\n  displayName: b\n",
	"apiVersion: pawl.dev/v1alpha1\nkind: Tenant\nmetadata: {name: a}\nspec: {displayName: no}\n",
	"apiVersion: pawl.dev/v1alpha1\nkind: Tenant\nmetadata: {generateName: a-, namespace: ignored}\n",
	"apiVersion: pawl.dev/v1alpha1\nkind: Tenant\nmetadata: {name: a}\nstatus: {observedGeneration: ignored}\n",
	"apiVersion: pawl.dev/v1alpha1\nkind: Tenant\nmetadata: {name: a}\nstatus: {unknown: a}\n",
	"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: b}\n",
	"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: 1}\n",
	"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nData: {a: b}\n",
	"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: A}\n",
	"apiVersion: v1\nkind: Namespace\nmetadata: {name: a.b}\n",
	"apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {a: '!'}\n",
	"apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: a}\nspec: {hard: {memory: 1GB}}\n",
	"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: 'A:b'}\n",
}

// variantsOf returns a value with each part in turn missing, of another type, out of range, doubled or added to.
func variantsOf(value any) (variants []any) {
	switch value := value.(type) {
	case map[string]any:
		with := func(key string, entry any) {
			variant := maps.Clone(value)
			variant[key] = entry
			variants = append(variants, variant)
		}
		with("unknown", "a")
		for _, key := range slices.Sorted(maps.Keys(value)) {
			with(key, nil)
			for _, entry := range variantsOf(value[key]) {
				with(key, entry)
			}
		}
		return append(variants, "a")
	case []any:
		for i := range value {
			for _, item := range variantsOf(value[i]) {
				variants = append(variants, slices.Replace(slices.Clone(value), i, i+1, item))
			}
		}
		return append(variants, slices.Concat(value, value))
	case string:
		return []any{"", "Not /a.. name", strings.Repeat("a", 300), int64(1)}
	}
	return []any{"a", int64(-1)}
}

func manifestsToCompare(t *testing.T) []string {
	var good []*unstructured.Unstructured
	documents := slices.Clone(goodManifests)
	files, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	for _, file := range append(files, "../../examples/automations/notifier.yaml") {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		if strings.Contains(string(content), "apiVersion: pawl.dev/") {
			documents = append(documents, strings.Split(string(content), "\n---\n")...)
		}
	}
	kinds := map[string]bool{"AutomationTest": true}
	for _, document := range documents {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(document, "\t", "")), &obj.Object))
		if obj.GetAPIVersion() == "" {
			obj.SetAPIVersion("pawl.dev/v1alpha1")
		}
		if strings.HasPrefix(obj.GetAPIVersion(), "pawl.dev/") && !kinds[obj.GetKind()] {
			obj.SetNamespace("")
			good, kinds[obj.GetKind()] = append(good, obj), true
		}
	}
	installed, err := deploy.Manifests(group.All())
	require.NoError(t, err)
	for _, crd := range installed {
		if kind, isCRD, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind"); isCRD {
			assert.True(t, kinds[kind], "add a %s to goodManifests", kind)
		}
	}
	manifests := slices.Clone(writtenManifests)
	for _, obj := range good {
		for _, part := range []string{"metadata", "spec"} {
			for _, variant := range append(variantsOf(obj.Object[part]), obj.Object[part]) {
				changed := maps.Clone(obj.Object)
				changed[part] = variant
				encoded, err := yaml.Marshal(changed)
				require.NoError(t, err)
				manifests = append(manifests, string(encoded))
			}
		}
	}
	return manifests
}

// refusalsOfValidate returns what `pawl validate` says that the API server would refuse, by the manifest's index.
func (s *scene) refusalsOfValidate(manifests []string) map[string][]string {
	folder, args := s.TempDir(), []string{"validate", "-o", "json"}
	for i, manifest := range manifests {
		require.NoError(s, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), []byte(manifest), 0o600))
		args = append(args, "-f", fmt.Sprint(i))
	}
	cmd := env.Command(s.Ctx, "pawl", args...)
	cmd.Dir, cmd.Env = folder, []string{}
	output, err := cmd.Output()
	require.EqualError(s, err, "exit status 1")
	var report struct {
		Problems []struct {
			File, Cause string
			Stalls      bool
		}
	}
	require.NoError(s, json.Unmarshal(output, &report))
	refusals := map[string][]string{}
	for _, problem := range report.Problems {
		if !problem.Stalls {
			refusals[problem.File] = append(refusals[problem.File], problem.Cause)
		}
	}
	return refusals
}

// createStrictly sends a manifest as it is written, in a dry run.
func (s *scene) createStrictly(api kubernetes.Interface, manifest string) error {
	var head runtime.TypeMeta
	require.NoError(s, yaml.Unmarshal([]byte(manifest), &head))
	kind := head.GroupVersionKind()
	mapping, err := env.kube.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	require.NoError(s, err)
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	return api.CoreV1().RESTClient().Post().AbsPath(root, head.APIVersion).
		NamespaceIfScoped("default", mapping.Scope == meta.RESTScopeNamespace).Resource(mapping.Resource.Resource).
		Param("dryRun", "All").Param("fieldValidation", "Strict").
		SetHeader("Content-Type", "application/yaml").Body([]byte(manifest)).Do(s.Ctx).Error()
}

func TestValidateAgreesWithTheAPIServer(t *testing.T) {
	s := parallel(t)
	config, err := env.RESTConfig()
	require.NoError(t, err)
	config.QPS = -1
	api, manifests := kubernetes.NewForConfigOrDie(config), manifestsToCompare(t)
	refusals, refused := s.refusalsOfValidate(manifests), 0
	for i, manifest := range manifests {
		causes, err := refusals[fmt.Sprint(i)], s.createStrictly(api, manifest)
		// These come after validation: a name that another test has taken, and the policy on who may approve.
		if err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) {
			assert.Empty(t, causes, manifest)
			continue
		}
		refused++
		status, _ := errors.AsType[*apierrors.StatusError](err)
		if !assert.NotEmpty(t, causes, "%v\n%s", err, manifest) || !apierrors.IsInvalid(err) {
			continue
		}
		for _, cause := range status.ErrStatus.Details.Causes {
			if cause.Field != "<nil>" && cause.Field != "" {
				assert.Contains(t, strings.Join(causes, "\n"), cause.Field, "%v\n%s", err, manifest)
			}
		}
	}
	t.Logf("The API server took %d manifests, and refused %d", len(manifests)-refused, refused)
	assert.Greater(t, min(refused, len(manifests)-refused), 100)
}
