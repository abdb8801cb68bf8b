package e2e

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/converttest"
	"pawl.dev/pawl/test/seeded"
	"pawl.dev/pawl/test/stack"
)

func TestImportJudgesAnObjectAsTheAPIServerDoes(t *testing.T) {
	s := parallel(t)
	manifests, err := deploy.Manifests(group.All())
	require.NoError(t, err)
	schemas, err := crd.Load(manifests)
	require.NoError(t, err)
	samples, err := converttest.Samples()
	require.NoError(t, err)
	var converted []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		result, err := convert.Convert(samples[name], convert.Options{Schemas: schemas, SystemNamespace: namespace})
		require.NoError(t, err)
		converted = append(converted, result.Objects...)
	}
	try := func(obj *unstructured.Unstructured) error {
		obj = obj.DeepCopy()
		if obj.GetNamespace() != "" {
			obj.SetNamespace("default")
		}
		return client.IgnoreAlreadyExists(
			env.kube.Create(s.Ctx, obj, client.DryRunAll, client.FieldValidation("Strict")))
	}
	for _, obj := range converted {
		require.NoError(t, try(obj))
	}
	seeded.Check(t, func(t *rapid.T) {
		for range 5 {
			obj := rapid.SampledFrom(converted).Draw(t, "object").DeepCopy()
			converttest.Damage(t, obj)
			// No null is left in a converted list.
			if !slices.ContainsFunc(converttest.Places(obj.Object),
				func(p converttest.Place) bool { return p.Value == nil }) {
				faults, refusal := schemas.Check(obj), try(obj)
				require.Equal(t, refusal == nil, len(faults) == 0, "%v\n%v\n%v", obj, refusal, faults)
			}
		}
	})
}

func TestMoveFromLieutenant(t *testing.T) {
	s := parallel(t)
	tenant := &v1alpha1.Tenant{ObjectMeta: byName(s.Uniq("t-moved"))}
	c, early := &v1alpha1.Cluster{
		ObjectMeta: byName(s.Uniq("c-moved")),
	}, &v1alpha1.Cluster{
		ObjectMeta: byName(s.Uniq("c-early")),
	}
	private, public := keyring.SSHKey(false)
	bootstrap := "bootstrap-token-of-" + c.Name
	variable := "variable-of-" + c.Name
	env.secrets.Add(bootstrap, variable, strings.Split(private, "\n")[2])
	s.serveOld("lieutenant/*.yaml")
	s.setUpOld("lieutenant", "TENANT", tenant.Name, "CLUSTER", c.Name, "EARLY", early.Name, "BOOTSTRAP", bootstrap,
		"VARIABLE", variable,
		"PRIVATE", base64.StdEncoding.EncodeToString([]byte(private)), "PUBLIC", strings.Fields(public)[1])
	repos := map[string]int64{}
	for _, name := range []string{tenant.Name, c.Name} {
		repo, _, err := s.Gitea().
			CreateOrgRepo(stack.GiteaOrg, gitea.CreateRepoOption{Name: name, Private: true, DefaultBranch: "master"})
		require.NoError(t, err)
		repos[name] = repo.ID
	}
	edited := base64.StdEncoding.EncodeToString([]byte("edited: true\n"))
	_, _, err := s.Gitea().
		CreateFile(stack.GiteaOrg, tenant.Name, c.Name+".yml", gitea.CreateFileOptions{Content: edited})
	require.NoError(t, err)
	key, _, err := s.Gitea().
		CreateDeployKey(stack.GiteaOrg, c.Name, gitea.CreateKeyOption{Title: "generated-ci", Key: public, ReadOnly: true})
	require.NoError(t, err)
	_, err = s.Gitea().CreateRepoActionVariable(stack.GiteaOrg, c.Name, "GH_PAT", variable)
	require.NoError(t, err)
	tokens := map[string]string{}
	for name, holder := range map[string]string{tenant.Name: tenant.Name, c.Name: c.Name, early.Name: early.Name + "-token-x7k2p"} {
		s.eventually(func(t *assert.CollectT) { require.NotEmpty(t, s.SecretValue(holder, "token")) })
		tokens[name] = s.SecretValue(holder, "token")
		if name != tenant.Name {
			s.Store(tenant.Name+"/"+name+"/steward", map[string]any{"token": tokens[name]})
		}
	}
	made := []client.Object{
		&corev1.ServiceAccount{
			ObjectMeta: inSystem(tenant.Name),
		},
		&corev1.ServiceAccount{ObjectMeta: inSystem(c.Name)},
		&corev1.ServiceAccount{ObjectMeta: inSystem(early.Name)},
		secret(tenant.Name),
		secret(c.Name),
		secret(c.Name + "-deploy-key-ci"),
	}
	uids := s.uidsOf(made...)

	manifests := s.imported(1, "lieutenant")
	dump := s.must("kubectl", "get", "tenants.syn.tools,clusters.syn.tools,gitrepos.syn.tools", "-A", "-o=yaml",
		"--show-managed-fields")
	assert.Equal(t, manifests, s.command(dump, "pawl", "import", "-f", "-").stdout, "a dump gives the same")
	planned := s.command(manifests, "pawl", "plan", "-f", "-")
	require.Equal(t, 6, planned.code, planned.stdout+planned.stderr)
	assert.Contains(t, planned.stdout, "adopted")
	assert.Contains(t, planned.stdout, `the variable GH_PAT needs the key "GH_PAT"`)
	s.createAll(manifests)

	t.Log("the host keeps the value that was not printed")
	s.awaitMessage(c, "SecretNotFound", c.Name+"-ci-variables")
	hosted, _, err := s.Gitea().GetRepoActionVariable(stack.GiteaOrg, c.Name, "GH_PAT")
	require.NoError(t, err)
	assert.Equal(t, variable, hosted.Value)
	s.must("kubectl", "create", "secret", "generic", c.Name+"-ci-variables", "-n", namespace,
		"--from-literal=GH_PAT="+variable)
	s.awaitReady(tenant, c, early)

	t.Log("a bootstrap token that was spent is not replaced")
	assert.True(t, c.Status.BootstrapToken.TokenValid)
	assert.False(t, early.Status.BootstrapToken != nil && early.Status.BootstrapToken.TokenValid)
	assert.True(t, s.Exists(secret(c.Name+"-bootstrap-token")))
	assert.False(t, s.Exists(secret(early.Name+"-bootstrap-token")))
	s.followManual("Lieutenant", 0)
	// Pawl has no use for these, so their end shows that the garbage collector has been by.
	s.awaitGone(&rbacv1.Role{ObjectMeta: inSystem(c.Name)})
	s.awaitGone(&rbacv1.Role{ObjectMeta: inSystem(tenant.Name)})
	s.must("pawl", "replay", id(c))

	nothingIsLost := func() {
		assert.Equal(t, uids, s.uidsOf(made...))
		for name, token := range tokens {
			assert.Contains(t, s.must("kubectl", "--token="+token, "auth", "whoami"),
				"system:serviceaccount:"+namespace+":"+name)
		}
		assert.Equal(t, tokens[c.Name], s.RequireTokenInVault(c, 1))
		assert.Equal(t, tokens[early.Name], s.RequireTokenInVault(early, 1))
		for name, id := range repos {
			assert.Equal(t, []any{id, false}, []any{s.Repo(name).ID, s.Repo(name).Archived})
		}
		keys, _, err := s.Gitea().ListDeployKeys(stack.GiteaOrg, c.Name, gitea.ListDeployKeysOptions{})
		require.NoError(t, err)
		require.Len(t, keys, 1)
		assert.Equal(t, []any{key.ID, private}, []any{keys[0].ID, s.SecretValue(c.Name+"-deploy-key-ci", "privateKey")})
		file, _, err := s.Gitea().GetFile(stack.GiteaOrg, tenant.Name, "master", c.Name+".yml")
		require.NoError(t, err)
		assert.Equal(t, "edited: true\n", string(file))
	}
	nothingIsLost()
	s.must("kubectl", "--token="+tokens[c.Name], "get", "clusters.pawl.dev/"+c.Name)

	t.Log("the way back")
	s.letGo(tenant, c, early)
	s.letTriggerCatchUp()
	nothingIsLost()
}

// It runs alone because to kubectl a tenant is Capsule's, for as long as it knows of that kind.
func TestMoveFromCapsuleAndTrustManager(t *testing.T) {
	s := alone(t)
	s.serveOld("capsule/*.yaml", "trust-manager/*.yaml")
	s.Cleanup(func() {
		for _, definition := range converttest.Definitions(t, "capsule/*.yaml") {
			s.must("kubectl", "delete", "crd/"+definition.GetName(), "--timeout=1m")
		}
		s.eventually(func(t *assert.CollectT) { require.NotContains(t, s.must("kubectl", "api-resources"), "capsule") })
	})
	e := estate{scene: s, owner: &v1alpha1.Tenant{ObjectMeta: byName(s.Uniq("oil"))}}
	name, root := e.owner.Name, certs.CA("moved", time.Now().Add(time.Hour))
	web, db := name+"-web", name+"-db"
	env.secrets.Add("password-of-" + name)
	s.setUpOld("capsule", "TENANT", name, "ROOT", strings.ReplaceAll(root.PEM, "\n", `\n`))
	in := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	whereami, roots, login := &corev1.ConfigMap{
		ObjectMeta: in(web, "whereami"),
	}, &corev1.ConfigMap{
		ObjectMeta: in(db, name),
	}, &corev1.Secret{
		ObjectMeta: in(db, "login"),
	}
	made := []client.Object{
		&corev1.Namespace{ObjectMeta: byName(web)}, &corev1.Namespace{ObjectMeta: byName(db)}, whereami, roots, login,
		&networkingv1.NetworkPolicy{ObjectMeta: in(web, "capsule-"+name+"-0")},
	}
	uids := s.uidsOf(made...)
	global, local, bundle := &v1alpha1.GlobalTenantResource{
		ObjectMeta: byName(name),
	}, &v1alpha1.TenantResource{
		ObjectMeta: in(web, "logins"),
	}, &v1alpha1.Bundle{
		ObjectMeta: byName(name),
	}

	s.followManual("Capsule", 0)
	assert.False(t, s.Exists(&rbacv1.ClusterRoleBinding{ObjectMeta: byName("capsule-namespace-provisioner")}))
	s.followManual("Capsule", 1)
	s.createAll(s.imported(1, "capsule", "trust-manager"))
	for _, obj := range []client.Object{e.owner, global, local, bundle} {
		e.retireAtEnd(obj)
	}
	e.awaitCounts(e.owner, 2, 14)
	e.awaitCounts(global, 2, 2)
	e.awaitCounts(local, 2, 1)
	e.awaitCounts(bundle, 2, 2)
	s.uidsOf(made...)
	for _, obj := range made[2:] {
		assert.Empty(t, obj.GetOwnerReferences(), obj.GetName())
	}
	s.followManual("Capsule", 2)
	s.followManual("trust-manager", 0)
	s.awaitGone(&corev1.ConfigMap{ObjectMeta: in(db, "collected")})

	assert.Equal(t, uids, s.uidsOf(made...))
	assert.Equal(t, map[string]string{"host": web + "." + name + ".example.com", "script": "echo ${HOME}"},
		whereami.Data)
	assert.Equal(t, root.PEM, roots.Data["roots.pem"])
	assert.Equal(t, "password-of-"+name, string(login.Data["password"]))
	// No ClusterRole of Capsule's exists here, as after its uninstall.
	for request, allowed := range map[string]bool{
		"create secrets --as=alice": true, "create secrets --as=matched": true, "list pods --as=in-status": true,
		"delete namespace/" + db + " --as=alice": true, "delete namespace/" + db + " --as=matched": true,
		"delete namespace/default --as=alice": false, "list pods --as=stranger": false,
	} {
		words := strings.Fields("auth can-i " + request)
		where := db
		if strings.Contains(request, "/default") {
			where = "default"
		}
		assert.Equal(t, allowed, s.command("", "kubectl", append(words, "-n", where)...).code == 0, request)
	}
	assert.NotContains(t, s.must("kubectl", "get", "rolebindings", "-n", web, "-o=name"), "capsule:managed")

	t.Log("the copies are wholly Pawl's: a key that goes is removed, and a namespace that leaves is pruned")
	s.Patch(bundle, `{"spec": {"target": {"configMap": {"key": "ca.crt"}}}}`)
	s.eventually(func(t *assert.CollectT) {
		now := &corev1.ConfigMap{ObjectMeta: in(db, name)}
		require.True(t, s.Exists(now))
		require.Equal(t, map[string]string{"ca.crt": root.PEM}, now.Data)
	})
	s.must("kubectl", "label", "namespace", db, v1alpha1.LabelTenant+"-", "trust-")
	s.awaitGone(roots)
	s.awaitGone(login)

	t.Log("the way back")
	left := []client.Object{
		whereami,
		&corev1.ConfigMap{ObjectMeta: in(web, name)},
		&networkingv1.NetworkPolicy{ObjectMeta: in(web, "capsule-"+name+"-0")},
	}
	uids = s.uidsOf(left...)
	s.letGo(e.owner, global, local, bundle)
	s.letTriggerCatchUp()
	assert.Equal(t, uids, s.uidsOf(left...))
}
