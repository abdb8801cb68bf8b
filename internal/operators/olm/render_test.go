package olm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/internal/operators/olm"
)

// The names are a promise: other ones would make an upgrade of Pawl replace every operator's roles.
func TestStagesAndNames(t *testing.T) {
	plan := render(t, example(t, "postcard.v0.1.0"), olm.Options{})
	assert.Equal(t, []string{
		"0 Secret ops/postcard-webhook-cert-7842c7e32fcf",
		"1 CustomResourceDefinition postcards.postcard.example.com",
		"2 OperatorCondition ops/postcard.v0.1.0",
		"2 ServiceAccount ops/postcard",
		"2 ClusterRole postcard-cluster-postcard-8a5c64b070b3",
		"2 ClusterRole postcard-edit-12e1fc791e5d",
		"2 ClusterRole postcard-view-be97e76fd861",
		"2 ClusterRole postcard-watch-postcard-df01da227ddf",
		"2 Role ops/postcard-condition-postcard-8fa3b20fad24",
		"2 ClusterRoleBinding postcard-cluster-postcard-8a5c64b070b3",
		"2 ClusterRoleBinding postcard-watch-postcard-df01da227ddf",
		"2 RoleBinding ops/postcard-condition-postcard-8fa3b20fad24",
		"2 Service ops/postcard-service",
		"3 Deployment ops/postcard",
		"4 ValidatingWebhookConfiguration postcard-85cfd2a7f970",
	}, outline(plan))
	for _, obj := range plan.Objects() {
		assert.Equal(t, "postcard", obj.GetLabels()[olm.LabelPackage])
		assert.NotContains(t, obj.Object, "status")
		assert.NotContains(t, fmt.Sprint(obj.Object), "<nil>")
	}
	assert.Equal(t, lasting(render(t, example(t, "greeter.v1.0.0"), olm.Options{})),
		lasting(render(t, example(t, "greeter.v1.1.0"), olm.Options{})))
}

// lasting leaves out the one object that is named after the version.
func lasting(plan *olm.Plan) []string {
	return slices.DeleteFunc(
		outline(plan),
		func(line string) bool { return strings.Contains(line, "OperatorCondition") },
	)
}

func TestNamesOfPackagesDoNotCollide(t *testing.T) {
	long, seen := strings.Repeat("x", 60), map[string]bool{}
	for pkg, account := range map[string]string{"a-cluster-b": "c", "a": "b-cluster-c", long + "1": "c", long + "2": "c"} {
		plan := render(t,
			example(t, "greeter.v1.0.0", edit{"metadata/annotations.yaml", "greeter", pkg},
				edit{csvFile, "Name: greeter", "Name: " + account}),
			olm.Options{})
		for _, role := range ofKind(plan, "ClusterRole") {
			assert.Empty(t, validation.IsDNS1123Label(role.GetName()))
			seen[role.GetName()] = true
		}
	}
	assert.Len(t, seen, 16)
}

func TestRenderLeavesTheBundleAlone(t *testing.T) {
	files := example(t, "postcard.v0.1.0", asConversion, edit{extraFile, "", configMap})
	want := render(t, files, olm.Options{})
	bundle, err := olm.Parse(files)
	require.NoError(t, err)
	for range 20 {
		plan, err := olm.Render(bundle,
			olm.Options{
				Namespace:   "ops",
				Now:         now.AddDate(0, 1, 0),
				Certificate: last[corev1.Secret](t, want, "Secret").Data,
			})
		require.NoError(t, err)
		require.Equal(t, want, plan)
		for _, obj := range plan.Objects() {
			obj.SetName("changed")
		}
	}
}

func TestInstallModes(t *testing.T) {
	for _, c := range []struct{ supported, watch, targets, roles, lacks string }{
		{supported: "All|Own"},
		{supported: "Own|Single", targets: "ops", roles: "ops"},
		{supported: "Single", watch: "a a", targets: "a", roles: "a ops"},
		{supported: "Multi", watch: "b a", targets: "a,b", roles: "a b ops"},
		{supported: "Multi|Own", watch: "ops a", targets: "a,ops", roles: "a ops"},
		{supported: "Single", lacks: "AllNamespaces. Have it watch one other namespace"},
		{supported: "All", watch: "a", lacks: "SingleNamespace"},
		{supported: "Single", watch: "ops", lacks: "OwnNamespace"},
		{supported: "Single|Own", watch: "a b", lacks: "MultiNamespace"},
		{supported: "Multi", watch: "a ops", lacks: "OwnNamespace"},
		{supported: "Single", watch: "a,b", lacks: "not a valid name"},
	} {
		files := example(t, "postcard.v0.1.0", edit{csvFile, "supported: true", "supported: false"})
		files[csvFile].Data = regexp.MustCompile(`((?:`+c.supported+`)Namespaces?\s+supported:) false`).
			ReplaceAll(files[csvFile].Data, []byte("$1 true"))
		bundle, err := olm.Parse(files)
		require.NoError(t, err)
		plan, err := olm.Render(bundle,
			olm.Options{Namespace: "ops", WatchNamespaces: strings.Fields(c.watch), Now: now})
		if c.lacks != "" {
			assert.ErrorContains(t, err, c.lacks)
			continue
		}
		require.NoError(t, err, "%+v", c)
		annotations := last[appsv1.Deployment](t, plan, "Deployment").Spec.Template.Annotations
		assert.Subset(t, annotations,
			map[string]string{"olm.targetNamespaces": c.targets, "olm.operatorNamespace": "ops"})
		var roles []string
		for _, binding := range ofKind(plan, "RoleBinding") {
			if strings.HasPrefix(binding.GetName(), "postcard-watch-") {
				roles = append(roles, binding.GetNamespace())
			}
		}
		assert.Equal(t, c.roles, strings.Join(roles, " "))
		selector := last[admissionv1.ValidatingWebhookConfiguration](t, plan, "ValidatingWebhookConfiguration").Webhooks[0].NamespaceSelector
		if c.targets == "" {
			assert.Nil(t, selector)
			assert.Equal(t, []string{"namespaces"}, last[rbacv1.ClusterRole](t, plan, "ClusterRole").Rules[1].Resources)
		} else {
			assert.Equal(t, c.targets, strings.Join(selector.MatchExpressions[0].Values, ","))
			assert.Equal(t, []rbacv1.Subject{{Kind: "ServiceAccount", Name: "postcard", Namespace: "ops"}},
				last[rbacv1.RoleBinding](t, plan, "RoleBinding").Subjects)
			assert.NotContains(t, fmt.Sprint(outline(plan)), "ClusterRole postcard-watch-")
		}
	}
}

func TestExtras(t *testing.T) {
	plan := render(t, example(t, "postcard.v0.1.0", edit{extraFile, "", `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: postcard, namespace: theirs, uid: x}, imagePullSecrets: [{name: pull}]}
---
{apiVersion: v1, kind: Service, metadata: {name: postcard-service}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: z, namespace: theirs}, subjects: [{kind: ServiceAccount, name: postcard}]}
---
{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: metrics}}
`}), olm.Options{})
	assert.Len(t, ofKind(plan, "ServiceAccount"), 1)
	account := last[corev1.ServiceAccount](t, plan, "ServiceAccount")
	assert.Len(t, account.ImagePullSecrets, 1)
	assert.Empty(t, account.UID)
	assert.Subset(t, outline(plan),
		[]string{
			"2 ServiceAccount ops/postcard",
			"2 ClusterRoleBinding z",
			"2 Service ops/postcard-service",
		})
	assert.Equal(t, "ops", last[rbacv1.ClusterRoleBinding](t, plan, "ClusterRoleBinding").Subjects[0].Namespace)
	assert.Regexp(t, "^webhooks-postcard-postcard-", last[corev1.Service](t, plan, "Service").Name,
		"the usual name is taken")
	for _, obj := range plan.Objects() {
		assert.Equal(t, obj.GetKind() == "ServiceMonitor", olm.Optional(obj.GroupVersionKind().GroupKind()))
	}

	unnamed := render(t,
		example(t, "greeter.v1.0.0", edit{csvFile, "serviceAccountName: greeter", "serviceAccountName:"}),
		olm.Options{})
	assert.Empty(t, ofKind(unnamed, "ServiceAccount"))
	assert.Equal(t, "default", last[rbacv1.ClusterRoleBinding](t, unnamed, "ClusterRoleBinding").Subjects[0].Name)
}

func TestWebhookIsWiredUp(t *testing.T) {
	plan := render(t,
		example(t, "postcard.v0.1.0", edit{csvFile, "containerPort", "targetPort"},
			edit{csvFile, "pause:3.10\n", `pause:3.10
                    volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs/}, {name: cert, mountPath: /certs}, {name: tmp, mountPath: /tmp}]
                volumes: [{name: cert, secret: {secretName: from-cert-manager}}, {name: tmp, emptyDir: {}}]
`}),
		olm.Options{})
	secret, service := last[corev1.Secret](t, plan, "Secret"), last[corev1.Service](t, plan, "Service")
	webhook := last[admissionv1.ValidatingWebhookConfiguration](t, plan, "ValidatingWebhookConfiguration").Webhooks[0]
	assert.Equal(t,
		&admissionv1.ServiceReference{
			Namespace: "ops",
			Name:      service.Name,
			Path:      new("/validate"),
			Port:      new(int32(443)),
		},
		webhook.ClientConfig.Service)
	assert.NoError(t, verify(secret.Data, webhook.ClientConfig.CABundle, service.Name+".ops.svc", now))
	assert.Empty(t, webhook.MatchConditions)
	assert.Equal(t,
		[]corev1.ServicePort{{Name: "https-443", Protocol: "TCP", Port: 443, TargetPort: intstr.FromInt32(9443)}},
		service.Spec.Ports)

	pod := last[appsv1.Deployment](t, plan, "Deployment").Spec.Template
	assert.Subset(t, pod.Labels, service.Spec.Selector)
	mounted := map[string]string{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		mounted[mount.MountPath] = mount.Name
	}
	assert.Equal(t, map[string]string{
		"/tmp":                                  "tmp",
		"/certs":                                "webhook-cert",
		"/tmp/k8s-webhook-server/serving-certs": "webhook-cert",
		"/apiserver.local.config/certificates":  "apiservice-cert",
	}, mounted)
	require.Len(t, pod.Spec.Volumes, 3)
	for _, volume := range pod.Spec.Volumes[1:] {
		assert.Equal(t, olm.CertificateSecret("postcard"), volume.Secret.SecretName)
		assert.NotEmpty(t, volume.Secret.Items)
		assert.NotContains(t, fmt.Sprint(volume.Secret.Items), "ca.key")
	}
	renewed := last[appsv1.Deployment](t, render(t, example(t, "postcard.v0.1.0"), olm.Options{}), "Deployment")
	assert.NotEqual(t, pod.Annotations, renewed.Spec.Template.Annotations, "a new certificate restarts the pods")
}

func TestMutatingWebhookOnPodsSparesItsOwn(t *testing.T) {
	plan := render(t,
		example(t, "postcard.v0.1.0", edit{csvFile, "Validating", "Mutating"},
			edit{csvFile, "validate.postcard.example.com", "inject"},
			edit{
				csvFile,
				"",
				`        - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}`,
			}),
		olm.Options{})
	webhook := last[admissionv1.MutatingWebhookConfiguration](t, plan, "MutatingWebhookConfiguration").Webhooks[0]
	assert.Empty(t, validation.IsFullyQualifiedName(nil, webhook.Name))
	require.Len(t, webhook.MatchConditions, 1)

	env, err := cel.NewEnv(cel.Variable("request", cel.DynType), cel.Variable("object", cel.DynType),
		cel.Variable("oldObject", cel.DynType))
	require.NoError(t, err)
	compiled, issues := env.Compile(webhook.MatchConditions[0].Expression)
	require.NoError(t, issues.Err())
	program, err := env.Program(compiled)
	require.NoError(t, err)
	called := func(namespace, group string, labels map[string]string) any {
		result, _, err := program.Eval(map[string]any{
			"request":   map[string]any{"namespace": namespace, "resource": map[string]any{"group": group}},
			"oldObject": nil,
			"object":    map[string]any{"metadata": map[string]any{"labels": labels}},
		})
		require.NoError(t, err)
		return result.Value()
	}
	own := last[appsv1.Deployment](t, plan, "Deployment").Spec.Template.Labels
	assert.Equal(t, []any{false, true, true},
		[]any{called("ops", "", own), called("ops", "", nil), called("other", "", own)})
	assert.Equal(t, []any{false, true, true},
		[]any{called("", rbacv1.GroupName, own), called("", "", own), called("other", rbacv1.GroupName, own)})
}

func TestConversionWebhook(t *testing.T) {
	plan := render(t, example(t, "postcard.v0.1.0", asConversion), olm.Options{})
	conversion := last[apiextensionsv1.CustomResourceDefinition](t, plan, "CustomResourceDefinition").Spec.Conversion
	assert.Equal(t,
		&apiextensionsv1.CustomResourceConversion{Strategy: "Webhook", Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				CABundle: last[corev1.Secret](t, plan, "Secret").Data["ca.crt"],
				Service: &apiextensionsv1.ServiceReference{
					Namespace: "ops",
					Name:      "postcard-service",
					Path:      new("/validate"),
					Port:      new(int32(9443)),
				},
			},
		}},
		conversion)
	assert.Empty(t, ofKind(plan, "ValidatingWebhookConfiguration"))
}

func TestRealBundles(t *testing.T) {
	root := os.Getenv("PAWL_TEST_CATALOGS")
	if root == "" {
		t.Skip("PAWL_TEST_CATALOGS is not set")
	}
	plans := map[string]*olm.Plan{}
	for name, want := range map[string]struct{ objects, crds, webhooks int }{
		"limitador-operator.v0.10.0":                   {15, 1, 0},
		"limitador-operator.v0.11.0":                   {15, 1, 0},
		"rabbitmq-cluster-operator.v2.22.3":            {16, 1, 2},
		"rabbitmq-messaging-topology-operator.v1.19.3": {27, 13, 13},
	} {
		plan := render(t, os.DirFS(filepath.Join(root, "bundles", name)), olm.Options{})
		plans[name] = plan
		assert.Len(t, plan.Objects(), want.objects, name)
		assert.Len(t, ofKind(plan, "CustomResourceDefinition"), want.crds, name)
		var webhooks []any
		for _, obj := range plan.Objects() {
			own, _ := obj.Object["webhooks"].([]any)
			webhooks = append(webhooks, own...)
		}
		assert.Len(t, webhooks, want.webhooks, name)
		assert.NotContains(t, fmt.Sprint(ofKind(plan, "Deployment")[0]), "webhook-server-cert",
			"cert-manager is not there to make it")
		for _, crd := range ofKind(plan, "CustomResourceDefinition") {
			risks, err := olm.CRDRisks(crd, crd)
			assert.NoError(t, err)
			assert.Empty(t, risks)
		}
	}
	older, newer := plans["limitador-operator.v0.10.0"], plans["limitador-operator.v0.11.0"]
	assert.Equal(t, lasting(older), lasting(newer))
	up, err := olm.CRDRisks(older.Objects()[0], newer.Objects()[0])
	require.NoError(t, err)
	assert.Empty(t, up)
	down, err := olm.CRDRisks(newer.Objects()[0], older.Objects()[0])
	require.NoError(t, err)
	require.Len(t, down, 1)
	assert.Equal(t, "In v1alpha1, spec.imagePullSecrets is removed, so its stored values would be dropped.",
		down[0].Change)
}
