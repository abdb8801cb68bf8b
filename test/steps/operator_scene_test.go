package steps

import (
	"fmt"
	"io/fs"
	"math"
	"strings"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/registry"
)

// release is a bundle of a catalog, which can follow any other of its package.
type release struct {
	pkg, version string
	files        fs.FS
	// needs names a package.
	needs string
}

const plainCSV = `
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: PKG.vVERSION}
spec:
  version: VERSION
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions: {owned: [{name: things.PKG.example.com}]}
  install:
    strategy: deployment
    spec:
      permissions: [{serviceAccountName: PKG, rules: []}]
      deployments:
        - name: PKG
          spec:
            selector: {matchLabels: {app: PKG}}
            template:
              metadata: {labels: {app: PKG}}
              spec: {serviceAccountName: PKG, containers: [{name: PKG, image: registry.k8s.io/pause}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.PKG.example.com}
spec:
  group: PKG.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions: [{name: SERVED, served: true, storage: true, schema: {openAPIV3Schema: {type: object, SCHEMA}}}]
`

// plainRelease has one Deployment, and the kind Thing with that version and schema.
func plainRelease(pkg, version, api, schema string) release {
	fill := strings.NewReplacer("PKG", pkg, "VERSION", version, "SERVED", api, "SCHEMA", schema).Replace
	return release{pkg: pkg, version: version, files: fstest.MapFS{
		"manifests/all.yaml": {Data: []byte(fill(plainCSV))},
		"metadata/annotations.yaml": {
			Data: []byte(fill("annotations: {operators.operatorframework.io.bundle.package.v1: PKG}")),
		},
	}}
}

// offer loads a Catalog of the releases. With its priority, it waits for no other test's Catalog.
func (s *scene) offer(releases ...release) {
	s.Helper()
	r, err := registry.Start(registry.Options{})
	require.NoError(s, err)
	s.Cleanup(r.Close)
	var content strings.Builder
	for _, each := range releases {
		image, err := r.PushBundle(each.pkg+":v"+each.version, each.files)
		require.NoError(s, err)
		var needs string
		if each.needs != "" {
			needs = fmt.Sprintf(
				"{type: olm.package.required, value: {packageName: %s, versionRange: '>0.0.0'}}",
				each.needs,
			)
		}
		fmt.Fprintf(&content, `---
schema: olm.channel
package: %[1]s
name: v%[2]s
entries: [{name: %[1]s.v%[2]s, skipRange: '>0.0.0'}]
---
schema: olm.bundle
package: %[1]s
name: %[1]s.v%[2]s
image: %[3]s
properties: [{type: olm.package, value: {packageName: %[1]s, version: %[2]s}}, %[4]s]
`, each.pkg, each.version, image, needs)
	}
	name := s.Uniq("offers")
	s.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      name,
		},
		Data: map[string]string{"all.yaml": content.String()},
	})
	c := &v1alpha1.Catalog{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.createWith(c, fmt.Sprintf("{source: {configMap: {name: %s}}, priority: %d}", name, math.MaxInt32))
	s.awaitReady(c)
}

// operator creates an Operator that installs in the namespace of the scene's name.
func (s *scene) operator(name, pkg, more string) *v1alpha1.Operator {
	s.Helper()
	o := &v1alpha1.Operator{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.createWith(o, fmt.Sprintf("{packageName: %s, installNamespace: TENANT, %s}", pkg, more))
	return o
}

// awaitOperator stands in for the resolution's workflow and the kubelet, until the Operator has the reason.
func (s *scene) awaitOperator(o *v1alpha1.Operator, reason string) string {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		_, err := recorded(
			s.activities.Operators.ResolveOperators(s.Ctx, step.Input{Target: step.Target{Ref: object.TheResolution}}),
		)
		require.NoError(t, err)
		var pods corev1.PodList
		require.NoError(t, env.kube.List(s.Ctx, &pods, client.InNamespace(s.Tenant)))
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			require.NoError(t, env.kube.Status().Update(s.Ctx, &pod))
		}
		outcome := s.pass(s.ref(o))
		require.Equal(t, reason, outcome.Reason, outcome.Message)
	})
	require.True(s, s.Exists(o))
	return status.Ready(o.Status.RunStatus).Message
}

// moveTo asks for a version, and requires that it gets installed.
func (s *scene) moveTo(o *v1alpha1.Operator, version string) {
	s.Helper()
	s.Set(o, "version: "+version)
	s.awaitOperator(o, "Succeeded")
	require.Equal(s, version, o.Status.InstalledVersion)
}

// store creates an object in the scene's namespace.
func (s *scene) store(apiVersion, kind, name, fields string) *unstructured.Unstructured {
	s.Helper()
	obj := &unstructured.Unstructured{}
	require.NoError(
		s,
		yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}",
			apiVersion, kind, s.Tenant, name, fields), obj),
	)
	s.Create(obj)
	return obj
}

func (s *scene) podOf(pkg string) corev1.PodSpec {
	s.Helper()
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.Tenant, Name: pkg}}
	require.True(s, s.Exists(d))
	return d.Spec.Template.Spec
}

// awaitRight waits for the answer of `kubectl auth can-i` in the scene's namespace.
func (s *scene) awaitRight(user, right string, granted bool) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		args := strings.Fields("auth can-i " + right + " --as=" + user + " -n " + s.Tenant)
		answer, _ := env.Command(s.Ctx, "kubectl", args...).Output() // It exits with 1 for a no.
		require.Equal(t, map[bool]string{true: "yes\n", false: "no\n"}[granted], string(answer), "%s %s", user, right)
	})
}
