package convert

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/converttest"
	"pawl.dev/pawl/test/seeded"
)

var loadSchemas = sync.OnceValues(func() (*crd.Schemas, error) {
	manifests, err := deploy.Manifests(group.All())
	if err != nil {
		return nil, err
	}
	return crd.Load(manifests)
})

func options(t *testing.T) Options {
	schemas, err := loadSchemas()
	require.NoError(t, err)
	return Options{Schemas: schemas, SystemNamespace: "pawl-system"}
}

// samples returns a generator of one operator's objects, which the test may change.
func samples(t *testing.T) func(*rapid.T) []*unstructured.Unstructured {
	all, err := converttest.Samples()
	require.NoError(t, err)
	return func(t *rapid.T) (objects []*unstructured.Unstructured) {
		for _, obj := range all[rapid.SampledFrom(slices.Sorted(maps.Keys(all))).Draw(t, "file")] {
			objects = append(objects, obj.DeepCopy())
		}
		return objects
	}
}

func encoded(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func pathOf(steps []any) (path string) {
	for _, step := range steps {
		if key, isKey := step.(string); isKey {
			path = pathTo(path, key)
		} else {
			path += fmt.Sprintf("[%d]", step)
		}
	}
	return path
}

// weightAt returns that of the heaviest finding about a field or what holds it, or -1.
func weightAt(result Result, obj *unstructured.Unstructured, path string) Weight {
	weight := Weight(-1)
	for _, f := range result.Findings {
		rest, within := strings.CutPrefix(path, f.Field)
		within = within && (f.Field == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
		if within && f.Weight != Advice &&
			f.Object == idOf(obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()) {
			weight = max(weight, f.Weight)
		}
	}
	return weight
}

func isOld(obj *unstructured.Unstructured) bool { return OriginOf(obj.GroupVersionKind().Group) != "" }

// Each field of each sample is tried: if changing it changes no output, a finding names it.
func TestEveryFieldHasAnEffectOrIsNamed(t *testing.T) {
	all, err := converttest.Samples()
	require.NoError(t, err)
	chosen := options(t)
	for _, objects := range all {
		before, err := Convert(objects, chosen)
		require.NoError(t, err)
		require.NotEmpty(t, before.Objects)
		for _, obj := range slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool { return !isOld(obj) }) {
			for _, place := range converttest.Places(obj.Object) {
				var other any
				switch value := place.Value.(type) {
				case string:
					other = value + "x"
				case bool:
					other = !value
				case int64:
					other = value + 1
				}
				if path := pathOf(place.Path); other != nil && path != "apiVersion" && weightAt(before, obj, path) < 0 {
					place.Set(other)
					after, _ := Convert(objects, chosen)
					place.Set(place.Value)
					assert.False(t,
						assert.ObjectsAreEqual(before.Objects, after.Objects) && weightAt(after, obj, path) < Lost,
						"%s %s: %s", obj.GetKind(), obj.GetName(), path)
				}
			}
		}
	}
}

func TestAnyAddedFieldIsCarriedOverOrNamed(t *testing.T) {
	draw, chosen := samples(t), options(t)
	seeded.Check(t, func(t *rapid.T) {
		objects := draw(t)
		damage := rapid.IntRange(0, 2).Draw(t, "damage")
		for range damage {
			converttest.Damage(t, rapid.SampledFrom(objects).Draw(t, "damaged"))
		}
		type addition struct {
			obj         *unstructured.Unstructured
			path, value string
		}
		var added []addition
		for _, obj := range objects {
			for _, place := range append(converttest.Places(obj.Object), converttest.Place{Value: obj.Object}) {
				if within, isMap := place.Value.(map[string]any); isMap && isOld(obj) &&
					rapid.IntRange(0, 9).Draw(t, "add") == 0 {
					key, value := rapid.SampledFrom([]string{"novel", "a.b", "secrets", "suspend"}).
						Draw(t, "key"),
						fmt.Sprintf("marker-%d-end", len(added))
					within[key], added = value, append(added, addition{obj, pathOf(append(place.Path, key)), value})
				}
			}
		}
		result, err := Convert(objects, chosen)
		require.NoError(t, err)
		output := encoded(t, result.Objects)
		// Damage can take away what tells a secret, such as the kind Secret.
		require.False(t, damage == 0 && strings.Contains(output, converttest.Secret))
		require.NotContains(t, fmt.Sprint(result.Findings), converttest.Secret)
		require.NotContains(t, fmt.Sprint(result.Findings), "marker-", "a finding repeats no value")
		for _, a := range added {
			require.True(t,
				result.Count(Refused) > 0 || strings.Contains(output, a.value) || weightAt(result, a.obj, a.path) >= 0,
				"%s %s", a.obj.GetName(), a.path)
		}
	})
}

func TestOutputFitsTheTypesWhateverTheInputAndItsOrder(t *testing.T) {
	draw, chosen, scheme := samples(t), options(t), runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	seeded.Check(t, func(t *rapid.T) {
		objects := draw(t)
		converttest.Damage(t, rapid.SampledFrom(objects).Draw(t, "damaged"))
		given := encoded(t, objects)
		result, err := Convert(objects, chosen)
		require.NoError(t, err)
		require.Equal(t, given, encoded(t, objects), "the input is not changed")
		shuffled, _ := Convert(rapid.Permutation(slices.Concat(objects, objects[:1])).Draw(t, "order"), chosen)
		require.Equal(t, result, shuffled)
		for _, obj := range result.Objects {
			typed, err := scheme.New(obj.GroupVersionKind())
			require.NoError(t, err)
			require.NoError(t, yaml.UnmarshalStrict([]byte(encoded(t, obj)), typed))
		}
	})
}

func TestTemplateGivesWhatCapsuleMadeOfTheText(t *testing.T) {
	env, err := expr.NewPlainEnv("tenant", "ns")
	require.NoError(t, err)
	named := func(name string) any { return fields{"metadata": fields{"name": name}} }
	capsule := strings.NewReplacer("{{namespace}}", "web", "{{ tenant.name }}", "oil")
	pieces := rapid.SampledFrom(
		[]string{"$", "{", "}", "${", "$${", "'", "a", "\n", "{{namespace}}", "{{ tenant.name }}"})
	seeded.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		template, err := env.Compile(toExpressions(text))
		require.NoError(t, err)
		filled, err := template(
			&expr.Scope{Variables: fields{"tenant": named("oil"), "ns": named("web")}, Room: 1 << 20})
		require.NoError(t, err)
		require.Equal(t, capsule.Replace(text), filled)
	})
}

func parse(t *testing.T, documents ...string) (objects []*unstructured.Unstructured) {
	for _, document := range documents {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), obj))
		objects = append(objects, obj)
	}
	return objects
}

func old(apiVersion, kind, namespace, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}, spec: {%s}}", apiVersion, kind,
		namespace, name, spec)
}

func cluster(namespace, name, spec string) string {
	return old("syn.tools/v1alpha1", "Cluster", namespace, name, "tenantRef: {name: t}, "+spec)
}

var (
	lieutenantTenant = old("syn.tools/v1alpha1", "Tenant", "pawl-system", "acme", "displayName: Acme")
	capsuleTenant    = old("capsule.clastix.io/v1beta2", "Tenant", "", "acme",
		"owners: [{kind: User, name: alice, clusterRoles: []}]")
)

func TestWhatIsRefused(t *testing.T) {
	subscription := func(namespace, name string) string {
		return old("operators.coreos.com/v1alpha1", "Subscription", namespace, name, "name: etcd")
	}
	for says, documents := range map[string][]string{
		"collides with cluster.syn.tools/a/c, as both need Pawl's Cluster c": {cluster("a", "c", ""), cluster("b", "c", "")},
		"pass --merge-tenants":                    {lieutenantTenant, capsuleTenant},
		"both need Pawl's ServiceAccount acme":    {capsuleTenant, cluster("a", "acme", "")},
		`one installation of the package "etcd"`:  {subscription("a", "one"), subscription("b", "two")},
		"Pawl has a Tenant acme already":          {capsuleTenant, old("pawl.dev/v1alpha1", "Tenant", "", "acme", "")},
		"it is given twice":                       {cluster("a", "c", ""), cluster("a", "c", "displayName: x")},
		"shorten it to 63 characters":             {cluster("a", strings.Repeat("c", 64), "")},
		"for 7 days write 168h":                   {cluster("a", "c", "tokenLifeTime: 7d")},
		"spec.facts.year Pawl's Cluster would be": {cluster("a", "c", "facts: {year: 2024}")},
		"must not hold a password or token":       {cluster("a", "c", `gitRepoURL: "https://hush-token@host/x"`)},
		"in the namespace of its Synapse":         {old("synapse.opdev.io/v1alpha1", "Heisenbridge", "a", "irc", "synapse: {name: s, namespace: b}")},
	} {
		result, err := Convert(parse(t, documents...), options(t))
		require.NoError(t, err)
		assert.Empty(t, result.Objects, says)
		assert.Contains(t, fmt.Sprint(result.Findings), says)
		assert.NotContains(t, fmt.Sprint(result.Findings), converttest.Secret)
	}
}

func TestWaysPastACollision(t *testing.T) {
	objects, chosen := parse(t, lieutenantTenant, capsuleTenant), options(t)
	chosen.MergeTenants = true
	merged, err := Convert(objects, chosen)
	require.NoError(t, err)
	require.Equal(t, parse(t, `{apiVersion: pawl.dev/v1alpha1, kind: Tenant,
		metadata: {name: acme, annotations: {pawl.dev/imported-from: "tenant.syn.tools/pawl-system/acme,tenant.capsule.clastix.io/acme"}},
		spec: {displayName: Acme, creationPolicy: Adopt, owners: [{kind: User, name: alice, clusterRoles: []}]}}`), merged.Objects)

	again, _ := Convert(append(objects, merged.Objects...), chosen)
	assert.Equal(t, merged, again, "an earlier import of the same is in nobody's way")
	half, _ := Convert(append(objects[:1:1], merged.Objects...), chosen)
	assert.Empty(t, half.Objects, "it would take the owners away")

	chosen.MergeTenants, chosen.Except = false, []string{"tenant.capsule.clastix.io/acme"}
	one, _ := Convert(objects, chosen)
	assert.Len(t, one.Objects, 1)
	_, err = Convert(objects[:1], chosen)
	assert.ErrorContains(t, err, "not among the objects")
}

func convertAll(t *testing.T, documents ...string) Result {
	result, err := Convert(parse(t, documents...), options(t))
	require.NoError(t, err)
	require.NotEmpty(t, result.Objects, result.Findings)
	return result
}

func TestOnlyARepoThatWasLieutenantsIsAdopted(t *testing.T) {
	for status, policy := range map[string]string{
		`phase: created, url: "ssh://git@host/a/b/repo.git"`:  "Adopt",
		`phase: failed, url: "ssh://git@host/a/b/repo.git"`:   "Adopt",
		`phase: failed, url: "ssh://git@host/a/b/former.git"`: "Create",
		`phase: failed`: "Create",
	} {
		result := convertAll(t, `{apiVersion: syn.tools/v1alpha1, kind: GitRepo, metadata: {name: r},
			spec: {apiSecretRef: {name: git}, path: a/b, repoName: repo}, status: {`+status+`}}`)
		assert.Equal(t, policy, result.Objects[0].Object["spec"].(fields)["creationPolicy"], status)
	}
}

func TestSecretVariablesComeFromSecrets(t *testing.T) {
	for _, variable := range []string{
		`{name: A, value: hush-value, gitlabOptions: {protected: true}}`,
		`{name: A, value: "postgres://app:hush-url@db/app"}`,
		`{name: A, value: "users:\n- user: {token: hush-token}"}`,
	} {
		repo := "gitRepoTemplate: {apiSecretRef: {name: git}, path: a, repoName: b, ciVariables: [" + variable + "]}"
		output := encoded(t,
			convertAll(t, old("syn.tools/v1alpha1", "Tenant", "", "t", repo+", clusterTemplate: {"+repo+"}")))
		assert.NotContains(t, output, converttest.Secret, variable)
		assert.NotContains(t, output, withheld, "the Clusters would inherit that, and write it to the host")
		assert.Contains(t, output, `{"key":"A","name":"t-ci-variables"}`, variable)
		assert.Contains(t, output, `{"key":"A","name":"t-cluster-ci-variables"}`, variable)
	}
}

func TestAConfigThatWouldGoWithTheOldObjectIsNamed(t *testing.T) {
	for name, goes := range map[string]bool{"chat": true, "own": false} {
		result := convertAll(t,
			old("synapse.opdev.io/v1alpha1", "Synapse", "a", "chat", "homeserver: {configMap: {name: "+name+"}}"))
		assert.Equal(t, goes, strings.Contains(fmt.Sprint(result.Findings), "deleted with the old object"), name)
	}
}

func TestSynapseOnOpenShiftIsToldToKeepItsUser(t *testing.T) {
	for _, isOpenshift := range []bool{true, false} {
		result := convertAll(t, old("synapse.opdev.io/v1alpha1", "Synapse", "a", "chat",
			fmt.Sprintf("isOpenshift: %t, homeserver: {configMap: {name: own}}", isOpenshift)))
		assert.Equal(t, isOpenshift, strings.Contains(fmt.Sprint(result.Findings), "--anyuid-namespaces"))
	}
}

func TestClusterBundleNeverNarrowsTrustInSilence(t *testing.T) {
	next := old("trust-manager.io/v1alpha2", "ClusterBundle", "", "roots", `defaultCAs: {provider: System},
		sourceRefs: [{kind: Secret, name: a, key: "*.crt"}],
		target: {namespaceSelector: {}, secret: {data: [{key: a}, {key: b}, {key: c, format: PKCS12, password: hush-store}]}}`)
	result := convertAll(t, next)
	assert.Equal(t, 3, result.Count(Lost), result.Findings)
	assert.Equal(t, true, result.Objects[0].Object["spec"].(fields)["suspend"])
	assert.NotContains(t, encoded(t, result), converttest.Secret)

	both := convertAll(t, next,
		old("trust.cert-manager.io/v1alpha1", "Bundle", "", "roots", "sources: [{useDefaultCAs: true}]"))
	assert.Len(t, both.Objects, 1)
	assert.Zero(t, both.Count(Lost))
}
