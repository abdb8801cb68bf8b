package steps

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/test/upstream"
)

func TestCRDUpgradeIsJudgedByTheStoredObjects(t *testing.T) {
	s := parallel(t)
	pkg := s.Uniq("judged")
	const size, name = "size: {x-kubernetes-int-or-string: true}", "name: {type: string}"
	s.offer(
		plainRelease(pkg, "1.0.0", "v1", "properties: {"+size+", "+name+", old: {type: string}}"),
		plainRelease(pkg, "2.0.0", "v1", "properties: {"+size+", "+name+"}"),
		plainRelease(pkg, "3.0.0", "v1", "properties: {size: {type: integer}, "+name+"}"),
		plainRelease(pkg, "4.0.0", "v1", "properties: {size: {type: integer}, "+name+"}, required: [name]"),
		plainRelease(pkg, "5.0.0", "v2", "properties: {size: {type: integer}}"))
	o := s.operator(pkg, pkg, "version: 1.0.0")
	s.awaitOperator(o, "Succeeded")
	api := pkg + ".example.com/v1"
	for i := range 60 { // They fill the first page.
		s.store(api, "Thing", fmt.Sprint("fine-", i), "size: 1, name: a")
	}
	const hush = "a-value-of-a-stored-object"
	env.secrets.Add(hush)
	for _, c := range []struct{ version, fields, harm string }{
		{"2.0.0", "old: " + hush, "old: would be dropped."},
		{"3.0.0", "size: " + hush, "size: must be of type integer."},
		{"4.0.0", "size: 1", "name: is required."},
	} {
		affected, before := s.store(api, "Thing", "odd", c.fields), o.Status.InstalledVersion
		s.Set(o, "version: "+c.version)
		assert.Contains(t, s.awaitOperator(o, "UnsafeCRDUpgrade"), "Thing "+s.Tenant+"/odd is affected: "+c.harm)
		assert.Equal(t, before, o.Status.InstalledVersion)
		stored := affected.DeepCopy()
		require.True(t, s.Exists(stored))
		assert.Equal(t, affected, stored)
		s.Delete(affected)
		s.moveTo(o, c.version)
	}

	s.Set(o, "version: 5.0.0")
	assert.Contains(t, s.awaitOperator(o, "UnsafeCRDUpgrade"), "/fine-0 is affected: The version v1 is removed")
	s.kubectl("delete", "--raw", "/apis/"+api+"/namespaces/"+s.Tenant+"/things")
	s.moveTo(o, "5.0.0")
	assert.Equal(
		t,
		"v2",
		s.kubectl("get", "crd", "things."+pkg+".example.com", "-o=jsonpath={.status.storedVersions[*]}"),
	)
}

func TestRealOperatorIsUpgradedWithAnObjectStored(t *testing.T) {
	const pkg = "limitador-operator"
	var releases []release
	for _, version := range []string{"0.10.0", "0.11.0"} {
		files := os.DirFS(upstream.CatalogPath(t, "bundles/"+pkg+".v"+version))
		releases = append(releases, release{pkg: pkg, version: version, files: files})
	}
	s := parallel(t)
	s.offer(releases...)
	o := s.operator(pkg, pkg, "version: 0.10.0")
	s.awaitOperator(o, "Succeeded")
	stored := s.store("limitador.kuadrant.io/v1alpha1", "Limitador", "limits", `spec: {listener: {http: {port: 8080}},
		limits: [{conditions: [], max_value: 2, namespace: shop, seconds: 30, variables: []}]}`)
	before := stored.DeepCopy()
	s.moveTo(o, "0.11.0")
	require.True(t, s.Exists(stored))
	assert.Equal(t, before, stored)

	// The way back drops a field.
	s.eventually(func(t *assert.CollectT) {
		s.Set(stored, "imagePullSecrets: [{name: login}]")
		require.Contains(t, stored.Object["spec"], "imagePullSecrets")
	})
	s.Set(o, "version: 0.10.0")
	assert.Contains(t, s.awaitOperator(o, "UnsafeCRDUpgrade"),
		"Limitador "+s.Tenant+"/limits is affected: spec.imagePullSecrets: would be dropped.")
	s.Set(stored, "imagePullSecrets: null")
	s.moveTo(o, "0.10.0")
}

func TestConfigComesFromTheOperatorThatNamesThePackage(t *testing.T) {
	s := parallel(t)
	lib, app := s.Uniq("lib"), s.Uniq("app")
	dependant := plainRelease(app, "1.0.0", "v1", "")
	dependant.needs = lib
	s.offer(plainRelease(lib, "1.0.0", "v1", ""), dependant)
	const hush = "a-value-of-a-variable"
	env.secrets.Add(hush)
	user := s.operator(app, app, "config: {env: [{name: A, value: "+hush+"}]}")
	s.awaitOperator(user, "Succeeded")
	assert.Contains(t, s.podOf(app).Containers[0].Env, corev1.EnvVar{Name: "A", Value: hush})
	plain := s.podOf(lib)
	assert.Len(t, plain.Containers[0].Env, 1, "a dependency has no config")

	own := s.operator(lib, lib, "config: {nodeSelector: {pool: infra}}")
	s.awaitOperator(own, "Succeeded")
	s.awaitOperator(user, "Succeeded")
	configured := s.podOf(lib)
	assert.Equal(t, map[string]string{"pool": "infra"}, configured.NodeSelector)
	twin := s.operator(s.Uniq("twin"), lib, "config: {nodeSelector: {pool: other}}")
	assert.Contains(
		t,
		s.awaitOperator(twin, "Conflict"),
		"Operator "+lib+" installs the package too, with another spec.config",
	)
	s.deleteAndWait(twin)

	s.Set(own, "config: {volumeMounts: [{name: absent, mountPath: /a}]}")
	assert.Contains(t, s.awaitOperator(own, "KubernetesRefused"), "volumeMounts[0].name: Not found")
	assert.Equal(t, configured, s.podOf(lib))

	// The dependant takes over from an Operator that has vanished, and leaves its config in place.
	s.Patch(own, `{"metadata": {"finalizers": null}}`)
	s.Delete(own)
	s.awaitOperator(user, "Succeeded")
	assert.Equal(t, configured, s.podOf(lib))
	s.awaitOperator(s.operator(lib, lib, ""), "Succeeded")
	assert.Equal(t, plain, s.podOf(lib))
}

func TestSchemaRefusesABadConfig(t *testing.T) {
	s := parallel(t)
	for spec, want := range map[string]string{
		`config: {resources: {limits: {memory: "1e-999999999"}}}`:               "spec.config.resources.limits.memory",
		`config: {volumes: [{name: a, emptyDir: {sizeLimit: "1e-999999999"}}]}`: "spec.config.volumes[0].emptyDir.sizeLimit",
		`config: {}, installer: BundleDeployment`:                               "leave out config",
	} {
		assert.ErrorContains(t, s.tryCreate("Operator", "refused", "packageName: a, "+spec), want)
	}
}

func TestUsersOfANamespaceCanUseAnOperatorsKindsWhileItIsInstalled(t *testing.T) {
	s := parallel(t)
	pkg := s.Uniq("shared")
	s.offer(plainRelease(pkg, "1.0.0", "v1", ""))
	o := s.operator(pkg, pkg, "")
	s.awaitOperator(o, "Succeeded")
	things := " things." + pkg + ".example.com"
	for _, role := range []string{"admin", "edit", "view"} {
		s.kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role, "-n", s.Tenant)
		s.awaitRight(role, "list"+things, true)
		s.awaitRight(role, "create"+things, role != "view")
	}
	s.awaitRight("admin", "impersonate"+things, false)
	s.awaitRight("stranger", "list"+things, false)
	s.deleteAndWait(o)
	s.awaitRight("admin", "list"+things, false)
}

func TestOperatorCanReportItsCondition(t *testing.T) {
	olmsCRD := upstream.Path(t, "olm/operators.coreos.com_operatorconditions.yaml")
	s := parallel(t)
	pkg := s.Uniq("reporting")
	s.offer(
		plainRelease(pkg, "1.0.0", "v1", ""),
		plainRelease(pkg, "2.0.0", "v1", ""),
		plainRelease(pkg, "3.0.0", "v1", ""),
	)
	o := s.operator(pkg, pkg, "version: 1.0.0")
	api := olm.Condition.GroupVersion().String()
	say := func(version, list, upgradeable string, flags ...string) {
		patch := fmt.Sprintf(`-p={"spec": {%q: [{"type": "Upgradeable", "status": %q, "reason": "Busy",
			"message": "the data is being migrated", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`, list, upgradeable)
		s.kubectl(append([]string{
			"patch",
			"operatorconditions.v2.operators.coreos.com",
			pkg + ".v" + version,
			"-n",
			s.Tenant,
			"--type=merge",
			patch,
		}, flags...)...)
	}
	asPod := "--as=system:serviceaccount:" + s.Tenant + ":" + pkg
	// This is what operator-lib does, with the pod's rights.
	report := func(version string) {
		s.moveTo(o, version)
		name := pkg + ".v" + version
		require.Equal(
			t,
			[]corev1.EnvVar{{Name: "OPERATOR_CONDITION_NAME", Value: name}},
			s.podOf(pkg).Containers[0].Env,
		)
		say(version, "conditions", "True", asPod)
		s.awaitOperator(o, "Succeeded")
		condition := operators.Entry{
			APIVersion: api,
			Kind:       olm.Condition.Kind,
			Namespace:  s.Tenant,
			Name:       name,
		}.Object()
		require.True(t, s.Exists(condition))
		assert.Contains(t, condition.Object["spec"], "conditions")
	}
	report("1.0.0")
	s.awaitRight(
		"system:serviceaccount:"+s.Tenant+":"+pkg,
		"update operatorconditions.operators.coreos.com/other",
		false,
	)

	// An operator that is not upgradeable keeps running, until it says otherwise or an administrator does.
	requireHeld := func(version, next string) {
		say(version, "conditions", "False", asPod)
		s.awaitOperator(o, "Succeeded")
		s.Set(o, "version: "+next)
		assert.Contains(t, s.awaitOperator(o, "NotUpgradeable"), "Upgradeable=False (the data is being migrated)")
		assert.Equal(t, pkg+".v"+version, s.podOf(pkg).Containers[0].Env[0].Value)
	}
	requireHeld("1.0.0", "2.0.0")
	say("1.0.0", "conditions", "True", asPod)

	// OLM's own CRD can take the place of Pawl's, and a condition that OLM has left behind is no conflict.
	s.kubectl("apply", "-f", olmsCRD)
	report("2.0.0")
	requireHeld("2.0.0", "3.0.0")
	say("2.0.0", "overrides", "True")
	s.store(api, olm.Condition.Kind, pkg+".v3.0.0", "spec: {}")
	report("3.0.0")
	assert.Equal(
		t,
		pkg+".v3.0.0",
		s.kubectl("get", "operatorconditions", "-n", s.Tenant, "-o=jsonpath={..metadata.name}"),
	)
}
