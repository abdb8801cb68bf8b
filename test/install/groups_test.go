package install

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/stack"
)

// job is some work of one group, from its plan to its teardown.
type job struct {
	values string
	// given is there before the release.
	given, manifests string
	// objects get Ready, and are deleted in this order.
	objects []string
	// made is deleted, and must come back.
	made string
	// input is patched with edit, after which `kubectl get` of result prints wanted.
	input, edit, result, wanted string
	// denied are questions for `kubectl auth can-i`, to which both accounts get a no.
	denied []string
}

const home = `{apiVersion: v1, kind: Namespace, metadata: {name: HOME}}` + "\n---\n"

var jobs = map[group.Name]job{
	group.Onboarding: {
		values: `{settings: {secret-namespaces: [HOME]}, vault: {address: "VAULT", auth: {method: token, token: {secret: {name: vault}}}}}`,
		given: home + `{apiVersion: v1, kind: Secret, metadata: {name: source, namespace: HOME}, stringData: {word: first}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: c-HOME, namespace: pawl-system}}`,
		manifests: `
{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-HOME}, spec: {deletionPolicy: Delete, gitRepoTemplate: {apiSecretRef: {name: gitea}, path: catalogs, repoName: t-HOME}}}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: c-HOME}
spec:
  tenantRef: {name: t-HOME}
  creationPolicy: Adopt
  secrets: [{path: copied, fromSecret: {name: source, namespace: HOME}}]
---
{apiVersion: pawl.dev/v1alpha1, kind: GitRepo, metadata: {name: HOME}, spec: {apiSecretRef: {name: gitea}, path: catalogs, repoName: HOME, generatedDeployKeys: {ci: {}}}}`,
		objects: []string{"cluster/c-HOME", "gitrepo/HOME", "tenant/t-HOME"},
		made:    "clusterrolebinding/pawl:cluster:c-HOME",
		input:   "secret/source -n HOME",
		edit:    `{"stringData": {"word": "edited"}}`,
		result:  "cluster/c-HOME -o=jsonpath={.status.lastRun}",
		wanted:  "Secret HOME/source was created or changed",
		denied: []string{
			"list secrets -A",
			"get secrets -n default",
			"list namespaces",
			"escalate clusterroles",
			"bind clusterroles",
			"impersonate serviceaccounts -n pawl-system",
		},
	},
	group.Replication: {
		values: `{rbac: {bindableRoles: [edit]}}`,
		given: `{apiVersion: v1, kind: Namespace, metadata: {name: HOME, labels: {pawl.dev/tenant: t-HOME}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: HOME, namespace: pawl-system}, data: {word: first}}`,
		manifests: `
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: t-HOME}
spec:
  owners: [{kind: ServiceAccount, name: "system:serviceaccount:HOME:default", clusterRoles: [edit]}]
  additionalResources: {items: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}]}
---
{apiVersion: pawl.dev/v1alpha1, kind: GlobalTenantResource, metadata: {name: HOME}, spec: {additionalResources: {copyFrom: [{kind: ConfigMap, name: HOME}]}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: TenantResource, metadata: {name: own, namespace: HOME}, spec: {additionalResources: {items: [{apiVersion: v1, kind: Secret, metadata: {name: own}}]}}}`,
		objects: []string{"tenantresource/own -n HOME", "globaltenantresource/HOME", "tenant/t-HOME"},
		made:    "networkpolicy/deny -n HOME",
		input:   "configmap/HOME -n pawl-system",
		edit:    `{"data": {"word": "edited"}}`,
		result:  "configmap/HOME -n HOME -o=yaml",
		wanted:  "edited",
		denied: []string{
			"bind clusterroles/cluster-admin",
			"escalate clusterroles",
			"create deployments -n HOME",
			"create serviceaccounts --subresource=token -n HOME",
		},
	},
	group.Trust: {
		values: `{settings: {trust-namespace: HOME}}`,
		given:  home + `{apiVersion: v1, kind: Secret, metadata: {name: root, namespace: HOME}, stringData: {ca.crt: FIRST_CA}}`,
		manifests: `{apiVersion: pawl.dev/v1alpha1, kind: Bundle, metadata: {name: HOME},
  spec: {sources: [{secret: {name: root, key: ca.crt}}], target: {configMap: {key: ca.crt}}}}`,
		objects: []string{"bundle/HOME"},
		made:    "configmap/HOME -n default",
		input:   "secret/root -n HOME",
		edit:    `{"stringData": {"ca.crt": SECOND_CA}}`,
		result:  "bundle/HOME -o=jsonpath={.status.lastRun}",
		wanted:  "spec.sources[0]",
		denied: []string{
			"list secrets -A",
			"create secrets -n HOME",
			"list clusterroles",
			"impersonate serviceaccounts -n pawl-system",
		},
	},
	group.Matrix: {
		values: `{rbac: {matrixNamespaces: [HOME]}, settings: {anyuid-namespaces: [HOME]}}`,
		given:  home,
		manifests: `
{apiVersion: pawl.dev/v1alpha1, kind: Synapse, metadata: {name: chat, namespace: HOME},
  spec: {isOpenshift: true, deletionPolicy: Delete, homeserver: {values: {serverName: chat.example.test, reportStats: false}}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Heisenbridge, metadata: {name: irc, namespace: HOME}, spec: {synapse: {name: chat}}}`,
		objects: []string{"synapse/chat -n HOME"},
		made:    "rolebinding/chat-anyuid -n HOME",
		denied: []string{
			"create deployments -n default",
			"create secrets -n default",
			"create clusterroles",
			"impersonate serviceaccounts -n HOME",
		},
	},
	group.Automations: {
		values: `{rbac: {automationKinds: [{apiGroups: [""], resources: [configmaps]}]}}`,
		given: home + `{apiVersion: v1, kind: ConfigMap, metadata: {name: subject, namespace: HOME, labels: {subject: HOME}}, data: {word: first}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: automation, namespace: HOME},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: HOME, namespace: pawl-system}]}`,
		manifests: `
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: HOME}
spec:
  for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {subject: HOME}}}
  serviceAccountName: HOME
  steps: [{name: note, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {word: "${object.data.word}"}}}]`,
		objects: []string{"automation/HOME"},
		made:    "configmap/note -n HOME",
		input:   "configmap/subject -n HOME",
		edit:    `{"data": {"word": "edited"}}`,
		result:  "configmap/note -n HOME -o=yaml",
		wanted:  "edited",
		denied: []string{
			"list secrets -A",
			"create configmaps -n HOME",
			"impersonate serviceaccounts -n kube-system",
			"create approvals.pawl.dev",
		},
	},
	group.Operators: {
		given: home,
		manifests: `
{apiVersion: pawl.dev/v1alpha1, kind: Catalog, metadata: {name: HOME}, spec: {source: {configMap: {name: example-catalog}}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Operator, metadata: {name: HOME}, spec: {packageName: postcard, installNamespace: HOME-new}}`,
		objects: []string{"operator/HOME", "catalog/HOME"},
		made:    "deployment/postcard -n HOME-new",
		denied:  []string{"impersonate serviceaccounts -n HOME", "delete namespaces"},
	},
}

func TestEachGroupRunsAloneWithOnlyItsCRDsAndRights(t *testing.T) {
	storeSecret(t, "vault", map[string]string{"token": env.VaultToken()})
	for _, name := range group.All() {
		t.Run(string(name), func(t *testing.T) { jobs[name].do(t, name) })
	}
}

func (j job) do(t *testing.T, name group.Name) {
	fill := strings.NewReplacer("HOME", "only-"+string(name), "VAULT", env.VaultURL(), "FIRST_CA", newCA(),
		"SECOND_CA", newCA()).Replace
	removeAllAfter(t)
	apply(t, fill(j.given))
	release(t, group.Set{name}, fill(j.values))
	for kind := range strings.FieldsSeq(kubectl(t, "get crd -l app.kubernetes.io/name=pawl -o=jsonpath={.items[*].spec.names.kind}")) {
		assert.Contains(t, object.GroupsOf(kind), name, kind)
	}
	startPods(t)

	planned, _ := try(t, "---\n"+fill(j.manifests), stack.Pawl, "plan", "-f", "-")
	assert.Regexp(t, `[1-9]\d* to create`, planned)
	assert.NotContains(t, planned, "does not serve")
	apply(t, fill(j.manifests))
	for _, object := range j.objects {
		awaitReady(t, fill(object))
	}
	must(t, "", stack.Pawl, append([]string{"describe"}, strings.Fields(fill(j.objects[0]))...)...)
	must(t, "", stack.Pawl, "runs")

	await(t, fill(j.made), "NAME")
	remove(t, fill(j.made)+" --wait=false")
	await(t, fill(j.made), "NAME")
	if j.input != "" {
		must(t, "", "kubectl", append(strings.Fields("patch "+fill(j.input)), "--patch", fill(j.edit))...)
		await(t, fill(j.result), fill(j.wanted))
	}
	for _, object := range j.objects {
		remove(t, fill(object))
	}
	assert.Empty(t, kubectl(t, "get --ignore-not-found "+fill(j.made)))

	lendRights(t, "asker")
	for _, question := range j.denied {
		answer, _ := try(t, "", "kubectl", strings.Fields("auth can-i --as=asker "+fill(question))...)
		assert.Regexp(t, `(?m)^no$`, answer, question)
	}
	assert.Contains(t, kubectl(t, "auth can-i --as=asker list configmaps -n pawl-system"), "yes")
}

// newCA returns a root as a quoted string.
func newCA() string { return strconv.Quote(certs.CA("root", time.Now().AddDate(1, 0, 0)).PEM) }

// lendRights adds a user to every binding of the release, since a refusal to the accounts themselves counts as a missing right.
func lendRights(t *testing.T, user string) {
	listed := kubectl(
		t,
		`get clusterrolebindings,rolebindings -A -l app.kubernetes.io/name=pawl -o=jsonpath={range.items[*]}{.kind}/{.metadata.name},--namespace={.metadata.namespace};{end}`,
	)
	for binding := range strings.SplitSeq(strings.TrimSuffix(listed, ";"), ";") {
		must(
			t,
			"",
			"kubectl",
			append(
				[]string{
					"patch",
					"--type=json",
					`--patch=[{"op": "add", "path": "/subjects/-", "value": {"kind": "User", "name": "` + user + `"}}]`,
				},
				strings.Split(binding, ",")...)...)
	}
}

func TestTenantSaysWhenItNeedsAGroupThatIsOff(t *testing.T) {
	removeAllAfter(t)
	switchTo := func(groups ...group.Name) {
		stopPods(t)
		release(t, groups, "")
		startPods(t)
	}
	switchTo(group.Onboarding)
	apply(t, `
{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-both}, spec: {owners: [{kind: Group, name: admins}]}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Cluster, metadata: {name: c-left}, spec: {tenantRef: {name: t-both}}}`)
	awaitReason(t, "tenant/t-both",
		"GroupOff:Do without the group replication: spec.owners takes the group replication")
	awaitReady(t, "cluster/c-left")
	printed, err := try(t, "", stack.Pawl, "describe", "bundle/any")
	require.Error(t, err)
	assert.Contains(t, printed, "switch on the group trust")
	printed, err = try(t, "", stack.Pawl, "worker")
	require.Error(t, err)
	assert.Contains(t, printed, "leave the group replication out of --groups")

	switchTo(group.Replication)
	awaitReady(t, "tenant/t-both")
	kubectl(t, "delete --wait=false tenant/t-both cluster/c-left")
	awaitReason(t, "tenant/t-both", "GroupOff:Do without the group onboarding: the group onboarding is off")
	kubectl(t, "get -n pawl-system cluster/c-left serviceaccount/c-left serviceaccount/t-both")
	assert.NotRegexp(t, `Orphaned.*(t-both|c-left)`, kubectl(t, "get events -A"))

	switchTo(group.Onboarding, group.Replication)
	kubectl(t, "wait --for=delete --timeout="+patience.String()+" tenant/t-both cluster/c-left")
	assert.Empty(t,
		kubectl(t,
			"get --ignore-not-found -n pawl-system secret/c-left secret/t-both clusterrole/pawl:tenant-owner:t-both"))
}
