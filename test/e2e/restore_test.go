package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestApplyingAgainBringsEverythingBack(t *testing.T) {
	s := parallel(t)
	c, tenant := s.Cluster("c", withValuables), &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	s.awaitReady(c, tenant)
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "pawl:tenant:" + s.Tenant}}
	require.True(t, s.Exists(binding))
	binding.Subjects = append(binding.Subjects,
		rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: "auditor"})
	require.NoError(t, env.kube.Update(s.Ctx, binding))
	before, subjects, tenantsToken := s.valuablesOf(c), binding.DeepCopy().Subjects, s.SecretValue(s.Tenant, "token")

	s.Delete(tenant)
	s.deleteAndWait(c)
	s.awaitGone(tenant)
	s.awaitTokenRefused(c, before.credentials.token)
	assert.Empty(t, s.deployKeysOf(c))
	assert.Contains(t, s.AwaitEvent(c, "Deleted").Message, "`pawl restore "+id(c)+"`")

	tenant = &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	s.Create(tenant)
	c = s.Cluster("c", withValuables)
	s.awaitReady(c, tenant)
	assert.Equal(t, before, s.valuablesOf(c))
	assert.Equal(t, tenantsToken, s.SecretValue(s.Tenant, "token"))
	require.True(t, s.Exists(binding))
	assert.Equal(t, subjects, binding.Subjects)
	s.awaitTokenWorks(c, before.credentials.token)
	assert.False(t, s.Exists(archiveOf(c)))

	t.Log("kubectl replace --force is the same mistake")
	uid := c.UID
	s.kubectlWith(s.Draft("c", withValuables), "replace", "--force")
	s.awaitReady(c)
	assert.NotEqual(t, uid, c.UID)
	assert.Equal(t, before, s.valuablesOf(c))
}

func TestLateNamesakeGetsTheDataAndNewCredentials(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", withValuables)
	s.awaitReady(c)
	before := s.valuablesOf(c)
	s.deleteAndWait(c)
	s.ageArchive(c, archive.AnnotationCredentialsUntil)

	t.Log("pawl restore brings the credentials at any time")
	assert.Equal(t, id(c)+" would be restored\n", s.must("pawl", "restore", id(c), "--dry-run"))
	require.False(t, s.Exists(c))
	assert.Equal(t, id(c)+" restored\n", s.must("pawl", "restore", id(c)))
	s.awaitReady(c)
	assert.Equal(t, before, s.valuablesOf(c))

	s.deleteAndWait(c)
	s.ageArchive(c, archive.AnnotationCredentialsUntil)
	c = s.Cluster("c", withValuables)
	s.awaitReady(c)
	after := s.valuablesOf(c)
	assert.Equal(t, before.data, after.data)
	assert.NotEqual(t, before.credentials.token, after.credentials.token)
	assert.NotEqual(t, before.credentials.bootstrapToken, after.credentials.bootstrapToken)
	assert.NotEqual(t, before.credentials.privateKey, after.credentials.privateKey)
	s.awaitTokenRefused(c, before.credentials.token)
}

func TestNamesakeInAnotherTenantGetsNothing(t *testing.T) {
	s := parallel(t)
	other := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("other")}}
	s.Create(other)
	moved := func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = other.Name }
	for stem, remove := range map[string]func(*v1alpha1.Cluster){
		"deleted":  func(c *v1alpha1.Cluster) { s.deleteAndWait(c) },
		"vanished": s.vanish,
		"long-vanished": func(c *v1alpha1.Cluster) {
			s.vanish(c)
			s.awaitGone(backupOf(c))
		},
	} {
		c := s.Cluster(stem, withValuables)
		s.awaitReady(c)
		before := s.valuablesOf(c)
		remove(c)

		namesake := s.Cluster(stem, withValuables, moved)
		assert.Contains(t, s.await(namesake, "Conflict"), "repo catalogs/"+c.Name, stem)
		assert.NotEqual(t, before.credentials.token, s.SecretValue(c.Name, "token"), stem)
		assert.NotEqual(t, before.data.password, s.Stored(vaultPath(namesake, "backup")).Data["password"], stem)
		assert.Contains(t, s.tryPawl("restore", id(c)).stderr, "its namesake in Tenant "+other.Name)
		s.deleteAndWait(namesake)
		assert.Contains(t, s.tryPawl("restore", id(c)).stderr, "Choose one with")

		s.must("pawl", "restore", id(c), "--tenant", s.Tenant)
		s.Patch(c, `{"spec": {"suspend": false}}`)
		s.awaitReady(c)
		after := s.valuablesOf(c)
		assert.Equal(t, []any{before.data, before.credentials.privateKey},
			[]any{after.data, after.credentials.privateKey}, stem)
	}
}

func TestRestoreRescuesWhatIsProtectedOrStuck(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	protected, stuck := s.Cluster(
		"protected",
		withValuables,
		protecting,
		deleting,
	), s.Cluster("stuck", withValuables, viaProxy)
	s.awaitReady(protected, stuck)
	before := []valuables{s.valuablesOf(protected), s.valuablesOf(stuck)}
	assert.Equal(t, 1, s.tryPawl("restore", id(stuck)).code, "it is not deleted")
	assert.Equal(t, 4, s.tryPawl("restore", "cluster/"+s.Uniq("unknown")).code)

	proxy.Always(http.MethodPatch, "/", faults.Answer(http.StatusServiceUnavailable, ""))
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	for _, obj := range []v1alpha1.Object{tenant, protected, stuck} {
		s.Delete(obj)
	}
	assert.Regexp(t, "`pawl restore "+id(protected)+"`.*kubectl annotate", s.await(protected, "DeletionProtected"))
	s.await(stuck, "GitHostUnavailable")
	assert.Regexp(t, `(?s)tenant/`+s.Tenant+` +Deleting.*`+id(protected)+` +`+s.Tenant+` +Deleting`,
		s.must("pawl", "restore", "--tenant", s.Tenant))

	assert.Equal(t, "tenant/"+s.Tenant+" restored\n"+id(stuck)+" restored\n", s.must("pawl", "restore", id(stuck)))
	s.must("pawl", "restore", id(protected))
	proxy.Heal()
	s.awaitReady(tenant, protected, stuck)
	after := []valuables{s.valuablesOf(protected), s.valuablesOf(stuck)}
	assert.Equal(t, before, after)
	assert.Nil(t, protected.DeletionTimestamp)
	assert.Equal(t, "true", protected.Annotations[v1alpha1.AnnotationProtectedDelete])
}

func TestExpiryRemovesTheArchiveAlone(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Args: []string{"--archive-retention=3s"}})
	c := s.Cluster("c", withValuables)
	s.awaitReady(c)
	before := s.valuablesOf(c)
	s.deleteAndWait(c)
	s.awaitNothingLeftOf(c)
	assert.Equal(t, 4, s.tryPawl("restore", id(c)).code)
	assert.True(t, s.Repo(c.Name).Archived)

	c = s.Cluster("c", withValuables)
	s.await(c, "Conflict")
	assert.Equal(t, 1, s.Stored(vaultPath(c, "backup")).VersionMetadata.Version,
		"nothing is written over the archived password")
	s.Patch(c, `{"spec": {"creationPolicy": "Adopt"}}`)
	s.awaitReady(c)
	assert.Equal(t, before.data, s.valuablesOf(c).data)
}

func TestDeleteLeavesNoArchive(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", withValuables, deleting)
	s.awaitReady(c)
	s.deleteAndWait(c)
	assert.NotRegexp(t, "archive|restore", s.AwaitEvent(c, "Deleted").Message)
	s.awaitNothingLeftOf(c)
}

func TestClustersFileOutlivesItsTeardown(t *testing.T) {
	s := parallel(t)
	s.Patch(&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}},
		`{"spec": {"gitRepoTemplate": {"apiSecretRef": {"name": %q}, "path": %q, "repoName": %q}}}`, stack.GiteaSecret,
		stack.GiteaOrg, s.Tenant)
	awaitFile := func(c *v1alpha1.Cluster, want string) {
		s.eventually(func(t *assert.CollectT) {
			content, response, err := s.Gitea().GetFile(stack.GiteaOrg, s.Tenant, "", c.Name+".yml")
			if want == "" {
				require.Equal(t, http.StatusNotFound, response.StatusCode)
				return
			}
			require.NoError(t, err)
			require.Equal(t, want, string(content))
		})
	}
	const edited = "parameters: {région: eu}\r\n"
	retained := s.Cluster("retained", noRepo,
		func(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	archived := s.Cluster("archived", noRepo)
	for _, c := range []*v1alpha1.Cluster{retained, archived} {
		awaitFile(c, "classes:\n- "+s.Tenant+".common\n")
		file, _, err := s.Gitea().GetContents(stack.GiteaOrg, s.Tenant, "", c.Name+".yml")
		require.NoError(t, err)
		edit := gitea.UpdateFileOptions{SHA: file.SHA, Content: base64.StdEncoding.EncodeToString([]byte(edited))}
		_, _, err = s.Gitea().UpdateFile(stack.GiteaOrg, s.Tenant, c.Name+".yml", edit)
		require.NoError(t, err)
		s.awaitReady(c)
	}
	s.deleteAndWait(retained)
	s.deleteAndWait(archived)
	awaitFile(archived, "")
	awaitFile(retained, edited)

	s.Cluster("archived", noRepo)
	s.Cluster("retained", noRepo)
	awaitFile(archived, edited)
	awaitFile(retained, edited)
}

func TestRetainedFileOutlivesItsClustersArchive(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Args: []string{"--archive-retention=3s"}})
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	s.Patch(tenant, `{"spec": {"gitRepoTemplate": {"apiSecretRef": {"name": %q}, "path": %q, "repoName": %q}}}`,
		stack.GiteaSecret, stack.GiteaOrg, s.Tenant)
	awaitFile := func(c *v1alpha1.Cluster, status int) {
		s.eventually(func(t *assert.CollectT) {
			_, response, err := s.Gitea().GetFile(stack.GiteaOrg, s.Tenant, "", c.Name+".yml")
			require.NotNil(t, response, err)
			require.Equal(t, status, response.StatusCode)
		})
	}
	retain := func(c *v1alpha1.Cluster) { c.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain }
	retained, archived := s.Cluster("retained", noRepo, retain), s.Cluster("archived", noRepo)
	awaitFile(retained, http.StatusOK)
	awaitFile(archived, http.StatusOK)
	s.awaitReady(retained, archived, tenant)

	s.Patch(tenant, `{"spec": {"suspend": true}}`)
	s.await(tenant, "Suspended")
	s.deleteAndWait(retained)
	s.deleteAndWait(archived)
	s.awaitGone(archiveOf(retained))
	s.awaitGone(archiveOf(archived))
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pawl-record.tenant." + s.Tenant},
	}
	require.True(t, s.Exists(record))
	assert.Contains(t, record.Data, "retained-file."+retained.Name+".yml")
	assert.NotContains(t, record.Data, "retained-file."+archived.Name+".yml")

	s.Patch(tenant, `{"spec": {"suspend": false}}`)
	awaitFile(archived, http.StatusNotFound)
	s.awaitReady(tenant)
	awaitFile(retained, http.StatusOK)
	record.Data = nil
	require.True(t, s.Exists(record))
	assert.NotContains(t, fmt.Sprint(record.Data), retained.Name, "the mark is dropped, and the file is not Pawl's")
}

func TestPlanOfANamesakeShowsWhatItTakesBack(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", withValuables)
	s.awaitReady(c)
	s.deleteAndWait(c)
	again := s.Draft("c", withValuables)
	again.APIVersion, again.Kind = v1alpha1.GroupVersion.String(), "Cluster"
	o := s.command(asJSON(t, again), "pawl", "plan", "-f", "-")
	assert.Equal(t, 1, o.code, o.stdout+o.stderr)
	assert.Contains(t, o.stdout, "the archive of Cluster "+c.Name)
	assert.NotContains(t, o.stdout, "create repo")
	assert.True(t, s.Exists(archiveOf(c)))
	assert.False(t, s.Exists(secret(c.Name)))
}

func TestEveryTokenOfTheAccountEndsAndComesBack(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", noRepo)
	s.awaitReady(c)
	second := secret(c.Name + "-token-x7k2p")
	second.Type, second.Annotations = corev1.SecretTypeServiceAccountToken, map[string]string{
		corev1.ServiceAccountNameKey: c.Name,
	}
	s.Create(second)
	s.eventually(func(t *assert.CollectT) { require.NotEmpty(t, s.SecretValue(second.Name, "token")) })
	token := s.SecretValue(second.Name, "token")
	s.awaitTokenWorks(c, token)

	s.deleteAndWait(c)
	s.awaitTokenRefused(c, token)
	s.must("pawl", "restore", id(c))
	s.awaitTokenWorks(c, token)
}

func TestKeyThatHadLeftTheSpecGoesWithEachTeardown(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", withValuables)
	s.awaitReady(c)
	s.Patch(c, `{"spec": {"gitRepoTemplate": {"generatedDeployKeys": null}}}`)
	s.awaitReady(c)
	s.deleteAndWait(c)
	s.must("pawl", "restore", id(c))
	s.awaitReady(c)
	key := secret(c.Name + "-deploy-key-agent")
	require.True(t, s.Exists(key))
	s.deleteAndWait(c)
	assert.False(t, s.Exists(key))
}

func TestRestoreLeavesToAnAutomationWhatThatApplied(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.must("kubectl", "create", "clusterrole", w.home, "--verb=*", "--resource=clusters.pawl.dev")
	w.must("kubectl", "create", "clusterrolebinding", w.home, "--clusterrole", w.home, "--serviceaccount",
		namespace+":"+w.home)
	w.automate(`
- name: cluster
  apply: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, metadata: {name: HOME-c}, spec: {tenantRef: {name: ` + w.Tenant + `}}}`)
	subject, run := w.subject("a", "text")
	c := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: w.home + "-c"}}
	w.awaitReady(run, c)
	token := w.SecretValue(c.Name, "token")
	w.Delete(subject)
	w.awaitGone(run)
	w.awaitGone(c)

	assert.Contains(t, w.must("pawl", "restore", "--since", "10m", "--tenant", w.Tenant),
		"comes back when its Automation applies it")
	require.False(t, w.Exists(c))
	_, run = w.subject("a", "text")
	w.awaitReady(run, c)
	assert.Equal(t, token, w.SecretValue(c.Name, "token"))
}

func TestRestoreSaysWhatItDoesNotBringBack(t *testing.T) {
	s := parallel(t)
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	c := s.Cluster("c",
		func(c *v1alpha1.Cluster) { c.Spec.GitRepoTemplate.DeletionPolicy = v1alpha1.DeletionPolicyDelete })
	s.awaitReady(c)
	s.Delete(tenant)
	assert.Contains(t, s.await(tenant, "WaitingForClusters"), "`pawl restore tenant/"+s.Tenant+"`")
	s.deleteAndWait(c)
	s.awaitGone(tenant)

	assert.Contains(t, s.tryPawl("restore", id(c), "--tenant", "mistyped").stderr, "--tenant leaves it out")
	assert.Contains(t, s.tryPawl("restore", "tenant/"+s.Tenant).stderr, "Still deleted: "+id(c)+".")
	assert.Contains(t, s.tryPawl("restore", id(c), "--dry-run").stderr, "its repo was deleted")
}
