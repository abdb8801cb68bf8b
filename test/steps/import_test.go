package steps

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/converttest"
)

// asWritten has the empty structs that each operator's Go types write, and into which the CRDs put their defaults.
var asWritten = map[string]string{
	"lieutenant": `
apiVersion: syn.tools/v1alpha1
kind: Tenant
metadata: {name: written}
spec: {clusterTemplate: {tenantRef: {}}, gitRepoTemplate: {apiSecretRef: {name: git}, path: a, repoName: b, accessToken: {}}}
---
apiVersion: syn.tools/v1alpha1
kind: TenantTemplate
metadata: {name: default}
spec: {clusterTemplate: {tenantRef: {}}}`,
	"capsule": `
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: {name: written}
spec:
  owners: [{kind: User, name: alice}]
  permissions: {}
  ingressOptions: {}
  resourceQuotas: {}
  namespaceOptions: {forbiddenLabels: {}, forbiddenAnnotations: {}}
  serviceOptions: {allowedServices: {}}
  rules: [{enforce: {}, permissions: {}}]
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantResource
metadata: {name: written}
spec: {resources: [{namespacedItems: [{apiVersion: v1, kind: Secret, name: login}]}]}
---
apiVersion: capsule.clastix.io/v1beta2
kind: CapsuleConfiguration
metadata: {name: default}
spec: {protectedNamespaceRegex: "", impersonation: {}, nodeMetadata: {forbiddenLabels: {deniedRegex: ""}}}`,
	"trust-manager": `
apiVersion: trust-manager.io/v1alpha2
kind: ClusterBundle
metadata: {name: written}
spec: {defaultCAs: {provider: System}, target: {namespaceSelector: {}, configMap: {data: [{key: ca.crt}]}}}`,
	"olm": `
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: written}
spec: {name: written, source: operatorhubio-catalog, sourceNamespace: olm, config: {resources: {}}}`,
}

func TestImportLosesNoDefaultOfTheRealCRDs(t *testing.T) {
	s := parallel(t)
	manifests, err := deploy.Manifests(group.All())
	require.NoError(t, err)
	schemas, err := crd.Load(manifests)
	require.NoError(t, err)
	importAll := func(objects []*unstructured.Unstructured) (result convert.Result, lost []string) {
		result, err := convert.Convert(objects, convert.Options{Schemas: schemas, SystemNamespace: namespace})
		require.NoError(t, err)
		require.NotEmpty(t, result.Objects, result.Findings)
		for _, finding := range result.Findings {
			if finding.Weight >= convert.Lost {
				lost = append(lost, finding.Object+" "+finding.Field)
			}
		}
		return result, lost
	}
	for _, origin := range convert.Origins {
		patterns := []string{"*.yaml"}
		if origin.Name == "olm" {
			// Another test needs a cluster with no OperatorConditions.
			patterns = []string{"olm.*.yaml", "*_catalogsources.yaml", "*_operatorgroups.yaml", "*_subscriptions.yaml"}
		}
		for _, pattern := range patterns {
			converttest.Serve(t, env.kube, origin.Name+"/"+pattern)
		}
		written := converttest.Decode(t, asWritten[origin.Name])
		var files, live []*unstructured.Unstructured
		for _, obj := range slices.Concat(converttest.Upstream(t, origin.Name+"/samples/*"), written) {
			// The second is from a proposal, and fits no CRD.
			if obj.GetKind() == "Namespace" || obj.GetAPIVersion() == "trust-manager.io/v1alpha1" {
				continue
			}
			if namespaced, _ := env.kube.IsObjectNamespaced(obj); namespaced {
				obj.SetNamespace(namespace)
			}
			// A dry run returns the object as it would be stored.
			files, live = append(files, obj.DeepCopy()), append(live, obj)
			require.NoError(t, env.kube.Create(s.Ctx, obj, client.DryRunAll), obj.GetName())
		}
		fromFiles, lostInFiles := importAll(files)
		fromCluster, lost := importAll(live)
		assert.Subset(t, lostInFiles, lost, origin.Name)
		assert.NotRegexp(t, "/written |/default ", fmt.Sprint(lost))
		for _, obj := range slices.Concat(fromFiles.Objects, fromCluster.Objects) {
			err := env.kube.Create(s.Ctx, obj, client.DryRunAll, client.FieldValidation("Strict"))
			assert.NoError(t, client.IgnoreAlreadyExists(err), obj.GetName())
		}
	}
}
