package replication

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/test/seeded"
)

var (
	member    = Namespace{Metadata: Metadata{Name: "ns"}, Tenant: &Metadata{Name: "t"}}
	configMap = schema.GroupKind{Kind: "ConfigMap"}
)

func planOf(t require.TestingT, spec string, items ...any) *Plan {
	plan, err := parse(t, spec, items...)
	require.NoError(t, err)
	return plan
}

func parse(t require.TestingT, spec string, items ...any) (*Plan, error) {
	tenant := &v1alpha1.Tenant{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: t}, spec: "+spec+"}"), tenant))
	for _, item := range items {
		raw, err := json.Marshal(item)
		require.NoError(t, err)
		tenant.Spec.AdditionalResources.Items = append(tenant.Spec.AdditionalResources.Items,
			apiextensionsv1.JSON{Raw: raw})
	}
	return Parse(tenant, "pawl-system")
}

const noItemsYet = `{additionalResources: {}}`

// bodies returns each copy as the API server would read it, which is as YAML.
func bodies(t require.TestingT, p *Plan) []map[string]any {
	require.Empty(t, p.Problems)
	var all []map[string]any
	for _, content := range p.For(member).Copies {
		body, err := object.Encode(Placed{Content: content, Owner: p.Owner, Namespace: member.Name}.Object())
		require.NoError(t, err)
		var decoded map[string]any
		require.NoError(t, yaml.Unmarshal(body, &decoded))
		all = append(all, decoded)
	}
	return all
}

func TestItemsAreCopiedVerbatimInAnyOrderAndForm(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"${x}", "{{x}}", "no", "---", "\u0085\x7f\uFFFE"})), 1, 4).
			Draw(t, "values")
		var objects []any
		var documents []string
		for i, value := range values {
			obj := map[string]any{
				"apiVersion": "v1",
				"kind":       "ConfigMap",
				"metadata":   map[string]any{"name": fmt.Sprint("c", i)},
				"data":       map[string]any{"v": value},
			}
			encoded, err := object.Encode(obj)
			require.NoError(t, err)
			objects, documents = append(objects, obj), append(documents, "# a comment\n"+string(encoded)+"\n")
		}
		want := bodies(t, planOf(t, noItemsYet, objects...))
		for i, body := range want {
			require.Equal(t, map[string]any{"v": values[i]}, body["data"])
		}
		file := rapid.SampledFrom([]string{"", "\uFEFF", "---\n", "\n\n"}).Draw(t, "start") +
			strings.Join(rapid.Permutation(documents).Draw(t, "order"),
				rapid.SampledFrom([]string{"---\n", "--- # next\n", "---\n---\n", "---\n\uFEFF"}).Draw(t, "between"))
		file = strings.ReplaceAll(file, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
		require.Equal(t, want, bodies(t, planOf(t, noItemsYet, file)))
		require.Equal(t, want,
			bodies(t, planOf(t, noItemsYet, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})))
	})
}

func TestLastLineOfAnItemIsReadAtAnyLength(t *testing.T) {
	last := "data: {v: kept}"
	item := "apiVersion: v1\nkind: ConfigMap\n" + last + strings.Repeat(" ", 4096-len(last))
	assert.Equal(t, map[string]any{"v": "kept"}, bodies(t, planOf(t, noItemsYet, item))[0]["data"])
}

func TestNoErrorRepeatsAValue(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		signs := rapid.StringOfN(rapid.RuneFrom([]rune("*&!{}[]:,'\"|>%@`?-\t \n")), 0, 3, -1)
		value := signs.Draw(t, "before") + "hunter2" + signs.Draw(t, "after")
		for _, problem := range planOf(t, noItemsYet, "apiVersion: v1\nkind: Secret\ndata:\n  password: "+value+"\n").Problems {
			require.NotContains(t, problem.Error(), "hunter")
		}
	})
}

func TestItemWithAnEndlessQuantityIsRefused(t *testing.T) {
	problems := planOf(
		t,
		noItemsYet,
		`{apiVersion: v1, kind: ResourceQuota, spec: {hard: {cpu: "1e-999999999"}}}`,
	).Problems
	require.Len(t, problems, 1)
	assert.Regexp(t, `items\[0\].* spec.hard.cpu must be a quantity`, problems[0].Error())
}

func TestItemsPastALimitAreRefused(t *testing.T) {
	small := "apiVersion: v1\nkind: ConfigMap\na: &a " + strings.Repeat(
		"x",
		2000,
	) + "\nb: [" + strings.Repeat("*a,", 500) + "]\n---\n"
	var kinds string
	for i := range maxKinds + 1 {
		kinds += fmt.Sprintf("{apiVersion: g%d.test/v1, kind: K}\n---\n", i)
	}
	for item, want := range map[string]string{
		strings.Repeat(small, 600): "limit of 4 MiB", "a: &a [*a]": "limit of 4 MiB", kinds: "limit of 50 kinds",
		strings.Repeat("{apiVersion: v1, kind: ConfigMap}\n---\n", maxObjects+1): "limit of 1000 objects",
	} {
		_, err := parse(t, noItemsYet, item)
		assert.ErrorContains(t, err, want)
	}
	_, err := parse(t,
		`{additionalResources: {templates: [{apiVersion: v1, kind: ConfigMap, a: "`+strings.Repeat("${1}",
			maxExpressions+1)+`"}]}}`)
	assert.ErrorContains(t, err, "limit of 1000 expressions")
	_, err = parse(t, `{additionalResources: {namespaceSelector: {matchExpressions: [{key: a, operator: In, values: [`+
		strings.Repeat("a,", maxSelectorValues)+`a]}]}}}`)
	assert.ErrorContains(t, err, "spec.additionalResources.namespaceSelector has 2001 labels and values")
}

func TestSecretsTemplateKeepsItsWordsToItself(t *testing.T) {
	for _, value := range []string{"pass${hunter2}", "${ns.hunter2}", "${'hunter2' 'x'}"} {
		p := planOf(t,
			`{additionalResources: {templates: [{apiVersion: v1, kind: Secret, stringData: {a: "`+value+`"}}]}}`)
		problems := slices.Concat(p.Problems, p.For(member).Problems)
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Error(), "stringData.a: an expression fails")
		assert.NotContains(t, problems[0].Error(), "hunter2")
	}
}

func TestWhatIsUnknownKeepsOnlyWhatItMayStandFor(t *testing.T) {
	a, b, secret := Key{configMap, "a"}, Key{configMap, "b"}, Key{schema.GroupKind{Kind: "Secret"}, "a"}
	grant := planOf(t, `{owners: [{kind: User, name: u}]}`).For(member).Copies[0].Key
	kept := func(p *Plan, ns Namespace) (keys []Key) {
		for _, key := range []Key{a, b, secret, grant} {
			if p.For(ns).Keeps(key) {
				keys = append(keys, key)
			}
		}
		return keys
	}
	broken := planOf(t, noItemsYet, "{")
	assert.Equal(t, []Key{a, b, secret}, kept(broken, member))
	assert.Empty(t, kept(broken, Namespace{Metadata: member.Metadata}), "a namespace that has left keeps nothing")
	assert.Equal(t, []Key{a, b},
		kept(planOf(t,
			`{additionalResources: {templates: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "${ns.x}"}}]}}`),
			member))

	awaited := planOf(
		t,
		`{additionalResources: {templates: [{apiVersion: a.test/v1, kind: Widget, metadata: {name: "${ns.metadata.name}"}}]}}`,
	)
	awaited.Withhold(awaited.Kinds()[0], func(string) error { return assert.AnError })
	assert.Empty(t, kept(awaited, member))

	named := planOf(t, `{additionalResources: {copyFrom: [{kind: ConfigMap, name: a}]}}`)
	named.AddUnread(named.Sources[0], assert.AnError)
	assert.Equal(t, []Key{a}, kept(named, member))

	mistyped := planOf(t, `{additionalResources: {items: [{apiVersion: v1, kind: Configmap, metadata: {name: b}}]}}`)
	mistyped.Withhold(mistyped.Kinds()[0], func(string) error { return assert.AnError })
	assert.Equal(t, []Key{b}, kept(mistyped, member))
}

func TestBindingsDependOnWhoIsBoundAndNotOnTheOrder(t *testing.T) {
	name := func(subjects string) string {
		return planOf(t, `{clusterRoles: {items: [{name: view, subjects: [`+subjects+`]}]}}`).For(member).Copies[0].Name
	}
	assert.Equal(t, name(`{kind: User, name: a}, {kind: Group, name: b}`),
		name(`{kind: Group, name: b, apiGroup: rbac.authorization.k8s.io}, {kind: User, name: a}`))
	assert.NotEqual(t, name(`{kind: ServiceAccount, namespace: a, name: bc}`),
		name(`{kind: ServiceAccount, namespace: ab, name: c}`))
	assert.Empty(t, planOf(t, `{owners: [{kind: User, name: u, clusterRoles: []}]}`).For(member).Copies)
}

func TestCopyOfALiveObjectLosesWhatTiesItToItsPlace(t *testing.T) {
	live := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: v1, kind: Service, status: {a: b},
  metadata: {name: s, namespace: home, uid: u, finalizers: [f], ownerReferences: [{name: o}], labels: {app.kubernetes.io/instance: argo, team: a},
    annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", meta.helm.sh/release-name: r}},
  spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{port: 80, nodePort: 30080}]}}`), live))
	p := planOf(t, `{additionalResources: {copyFrom: [{kind: Service, namespace: home, name: s}]}}`)
	require.NoError(t, p.AddSource(p.Sources[0], live))
	content := p.For(member).Copies[0]
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}}`,
		string(content.Encoded))
	assert.Equal(t, map[string]any{"labels": map[string]any{"team": "a"}}, content.metadata)
	atHome := p.For(Namespace{Metadata: Metadata{Name: "home"}, Tenant: member.Tenant})
	assert.Empty(t, atHome.Copies)
	assert.True(t, atHome.Keeps(content.Key))
}

func TestSystemNamespacesBelongToNoTenant(t *testing.T) {
	s := settings.Default()
	s.SecretNamespaces, s.ProtectedNamespaces, s.Trust.Namespace = []string{
		"credentials",
	}, []string{
		"monitoring",
	}, "cert-manager"
	tenantOf := func(name string) string {
		return TenantNameOf(Metadata{Name: name, Labels: map[string]string{v1alpha1.LabelTenant: "t"}}, s)
	}
	for _, name := range []string{"default", "kube-system", "openshift", "openshift-etcd", "pawl-system", "credentials", "monitoring", "cert-manager"} {
		assert.Empty(t, tenantOf(name), name)
	}
	assert.Equal(t, "t", tenantOf("kubeflow"))
}
