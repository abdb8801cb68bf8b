package steps

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
)

// tryCreate asks the API server whether it would take an object whose spec has those fields, in YAML.
func (s *scene) tryCreate(kind, name, fields string) error {
	s.Helper()
	const manifest = "{apiVersion: pawl.dev/v1alpha1, kind: %s, metadata: {name: %s, namespace: default}, spec: {%s}}"
	obj := &unstructured.Unstructured{}
	require.NoError(s, yaml.UnmarshalStrict(fmt.Appendf(nil, manifest, kind, name, fields), &obj.Object))
	return s.strictDryRun().Create(s.Ctx, obj)
}

// tryPatch asks the API server whether it would merge JSON into an object's spec.
func (s *scene) tryPatch(obj client.Object, spec string) error {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`))
	return s.strictDryRun().Patch(s.Ctx, obj, patch)
}

// strictDryRun returns a client that stores nothing, refuses unknown fields, and fails the test on a warning.
func (s *scene) strictDryRun() client.Client {
	config, err := env.RESTConfig()
	require.NoError(s, err)
	config.WarningHandler = failOnWarning{s}
	api, err := client.New(config, client.Options{
		Scheme: env.kube.Scheme(), Mapper: env.kube.RESTMapper(),
		DryRun: new(true), FieldValidation: metav1.FieldValidationStrict,
	})
	require.NoError(s, err)
	return api
}

type failOnWarning struct{ *scene }

func (s failOnWarning) HandleWarningHeader(_ int, _, message string) {
	s.Errorf("the API server warns: %s", message)
}

func TestSchemaRefusesWithCauseAndCure(t *testing.T) {
	s := parallel(t)
	repo := func(path, name string) string {
		return fmt.Sprintf(
			"tenantRef: {name: t}, gitRepoTemplate: {apiSecretRef: {name: gitea}, path: %q, repoName: %q}", path, name)
	}
	for spec, says := range map[string]string{
		"displayName: no tenant":                            "spec.tenantRef: Required value",
		"tenantRef: {name: ../other}":                       "becomes part of a Vault path: use lower-case letters",
		"tenantRef: {name: a/b}":                            "becomes part of a Vault path",
		"tenantRef: {name: ''}":                             "becomes part of a Vault path",
		"tenantRef: {name: t}, tokenLifeTime: 7d":           "for 7 days write 168h",
		"tenantRef: {name: t}, tokenLifeTime: '24'":         "must be a positive duration",
		"tenantRef: {name: t}, tokenLifeTime: 0s":           "must be a positive duration",
		"tenantRef: {name: t}, tokenLifeTime: -1h":          "must be a positive duration",
		"tenantRef: {name: t}, tokenLifeTime: 99999999999h": "must be a positive duration",
		"tenantRef: {name: t}, deletionPolicy: archive":     `supported values: "Archive", "Delete", "Retain"`,

		"tenantRef: {name: t}, gitRepoURL: 'https://u:p@h/r'":     "must not hold a password or token",
		"tenantRef: {name: t}, gitRepoURL: 'HTTPS://token@h/r'":   "must not hold a password or token",
		"tenantRef: {name: t}, gitRepoURL: 'https://h/r?token=t'": "must not hold a password or token",

		repo("catalogs", "my repo"): "is not a valid repo name: use only up to 100 letters",
		repo("catalogs", "../x"):    "is not a valid repo name",
		repo("catalogs", "x.git"):   "leave out the ending .git",
		repo("../admin", "x"):       "must name an organisation, group or user",
		repo("catalogs/", "x"):      "must name an organisation, group or user",
	} {
		assert.ErrorContains(t, s.tryCreate("Cluster", "c", spec), says, spec)
	}
	assert.ErrorContains(t, s.tryCreate("Cluster", strings.Repeat("c", 64), "tenantRef: {name: t}"),
		"shorten it to 63 characters")
	for _, spec := range []string{
		repo("a/b.c", "My_repo-1.x"),
		"tenantRef: {name: t.x}, tokenLifeTime: 1h30m",
		"tenantRef: {name: t}, gitRepoURL: 'ssh://git@h:22/r.git'",
	} {
		assert.NoError(t, s.tryCreate("Cluster", strings.Repeat("c", 63), spec), spec)
	}

	c := s.Cluster("c", noRepo)
	assert.ErrorContains(t, s.tryPatch(c, `{"tenantRef": {"name": "other"}}`), "tenantRef cannot change")
}

func TestSchemaRefusesBadSynapsesAndBridges(t *testing.T) {
	s := parallel(t)
	const values = "homeserver: {values: {serverName: a.test, reportStats: no}}"
	for _, c := range [][4]string{
		{"Synapse", "a", "homeserver: {}", "exactly one of values and configMap"},
		{"Synapse", "a", "homeserver: {secret: {name: a}, settingsFrom: [{}]}", "exactly one of secretKeyRef"},
		{"Synapse", "a", "homeserver: {secret: {name: a}, settings: [a]}", "must be of type object"},
		{"MautrixSignal", "a", "synapse: {name: a}, configMap: {name: a}, secret: {name: a}", "not both"},
		{"Bridge", "a", "synapse: {name: a}, port: 1, image: a, config: {}", "or name a secret"},
		{"Synapse", "a.b", values, "part of a Service's name"},
		{"Synapse", strings.Repeat("a", 32), values + ", createNewPostgreSQL: true", "31 characters"},
		{"Synapse", "a", "homeserver: {values: {serverName: 'https://a', reportStats: no}}", "must be a host name"},
		{
			"Synapse", "a", values + ", createNewPostgreSQL: true, database: {secretRef: {name: db}}",
			"keep one or the other",
		},
		{"Synapse", "a", values + ", deletionPolicy: Archive", "use Retain or Delete"},
		{"Synapse", "a", values + ", storage: {size: 0}", "positive size"},
		{"Heisenbridge", "a", "synapse: {name: a}, verboseLevel: 4", "verboseLevel"},
		{"Heisenbridge", "a", "synapse: {name: a}, owner: alice", "owner"},
		{"Bridge", "a", "synapse: {name: a}, port: 1", "image is required"},
		{"Bridge", "a", "synapse: {name: a}, port: 1, image: a, config: {fileName: ../a, template: a}", "fileName"},
	} {
		assert.ErrorContains(t, s.tryCreate(c[0], c[1], c[2]), c[3])
	}
	home := s.restrictedNamespace()
	chat, irc := s.synapse(home), &v1alpha1.Heisenbridge{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "irc"}}
	s.createWith(irc, ofChat)
	assert.ErrorContains(t, s.tryPatch(chat, `{"homeserver": {"values": {"serverName": "b.test"}}}`), "cannot change")
	assert.ErrorContains(t, s.tryPatch(irc, `{"synapse": {"name": "b"}}`), "cannot change")
}

func TestSchemaRefusesBadCatalogsAndOperators(t *testing.T) {
	s := parallel(t)
	for _, c := range [][3]string{
		{"Catalog", `source: {}`, "set exactly one of"},
		{"Catalog", `source: {image: {ref: a}, configMap: {name: b}}`, "set exactly one of"},
		{"Catalog", `source: {type: HTTP, configMap: {name: b}}`, "type must name the source"},
		{"Catalog", `source: {image: {ref: "oci://a"}}`, "must be an image"},
		{"Catalog", `source: {http: {url: "https://a:b@example.com/all"}}`, "hold no user or password"},
		{"Catalog", `source: {configMap: {name: b}}, pollInterval: 1d`, "at least a second"},
		{"Catalog", `source: {configMap: {name: b}}, pollInterval: 0s`, "at least a second"},
		{"Catalog", `source: {image: {ref: a, pollIntervalMinutes: 1}}, pollInterval: 1m`, "set either pollInterval"},
		{"Operator", `packageName: Upper`, "spec.packageName"},
		{"Operator", `packageName: a, version: latest`, "must be a version or a range"},
		{"Operator", `packageName: a, installNamespace: a.b`, "spec.installNamespace"},
		{
			"Operator", `packageName: a, installer: BundleDeployment, watchNamespaces: [a]`,
			"RukPak ignores watchNamespaces",
		},
	} {
		assert.ErrorContains(t, s.tryCreate(c[0], "refused", c[1]), c[2], c[1])
	}
	o := &v1alpha1.Operator{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("typo")}}
	s.createWith(o, `{packageName: a, version: "1.2.3.4"}`)
	assert.ErrorContains(t, s.tryPatch(o, `{"packageName": "other"}`), "packageName cannot change")
}
