package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/replication"
)

// witness watches Secrets and ConfigMaps throughout, for what a look at the end could not tell.
type witness struct {
	changes atomic.Int64
	mu      sync.Mutex
	// generated holds every value that a key has had, by its owner's ID and then by the Secret and the key.
	generated map[string]map[string]map[string]bool
	// latest holds each key's last value, and changed the keys for which that has replaced another.
	latest  map[string]string
	changed []string
	// restores is how often the accounts were restored, each of which voids their tokens.
	restores int
}

func (c *chaos) startWitness() *witness {
	config, err := env.RESTConfig()
	require.NoError(c, err)
	w := &witness{generated: map[string]map[string]map[string]bool{}, latest: map[string]string{}}
	core := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0).Core().V1()
	for _, informer := range []cache.SharedIndexInformer{core.Secrets().Informer(), core.ConfigMaps().Informer()} {
		_, err := informer.AddEventHandler(
			cache.ResourceEventHandlerFuncs{AddFunc: w.note, UpdateFunc: func(_, obj any) { w.note(obj) }})
		require.NoError(c, err)
		go informer.RunWithContext(c.Context())
	}
	return w
}

func (w *witness) note(obj any) {
	w.changes.Add(1)
	secret, isSecret := obj.(*corev1.Secret)
	if !isSecret || object.OwnerOf(secret) == "" || object.IsArchived(secret) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	owner := object.OwnerOf(secret)
	for key, value := range secret.Data {
		if !slices.Contains([]string{"token", "password", "privateKey"}, key) &&
			!strings.HasSuffix(secret.Name, "-keys") {
			continue
		}
		if w.generated[owner] == nil {
			w.generated[owner] = map[string]map[string]bool{}
		}
		place := fmt.Sprint(secret.Type, " ", secret.Name, " ", key)
		if w.generated[owner][place] == nil {
			w.generated[owner][place] = map[string]bool{}
		}
		w.generated[owner][place][string(value)] = true
		place = secret.Namespace + " " + place
		if last, known := w.latest[place]; known && last != string(value) {
			w.changed = append(w.changed, place)
		}
		w.latest[place] = string(value)
	}
}

// takeChanged returns the keys that have got another value since it was last called.
func (w *witness) takeChanged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed := w.changed
	w.changed = nil
	return changed
}

// requireOrder waits until all is Ready or gone, and then requires that nothing is missing, doubled, left over or made anew.
func (c *chaos) requireOrder() {
	c.Helper()
	began := time.Now()
	// A status can be Ready a moment before a change of what it depends on is acted on, so the checks may have to wait too.
	require.EventuallyWithT(c, func(t *assert.CollectT) {
		if c.checkStatuses(t) {
			c.checkRepos(t)
			c.checkVault(t)
			c.checkHeartbeats(t)
			c.checkKubernetes(t)
			c.checkGeneratedOnce(t)
		}
	}, *longestWait, time.Second)
	c.Logf("in order after %s, with %d objects and %d AutomationRuns", time.Since(began).Round(time.Second),
		len(c.wanted(object.Kinds...)), len(c.automated()))
}

func runFor(cluster, of *member) object.Ref {
	return object.AutomationRun.Ref("",
		automations.RunName(of.Name,
			v1alpha1.MatchedObject{Group: v1alpha1.GroupVersion.Group, Kind: cluster.Kind, Name: cluster.Name}))
}

// automated returns the Clusters that should have a run.
func (c *chaos) automated() []*member {
	return slices.DeleteFunc(c.wanted(object.Cluster), func(m *member) bool { return !c.automationOf(m).wanted })
}

// owners returns the IDs of all that may own something.
func (c *chaos) owners() map[string]bool {
	ids := map[string]bool{}
	for _, m := range c.wanted(object.Kinds...) {
		ids[m.ID()] = true
	}
	for _, id := range c.others {
		ids[id] = true
	}
	for _, m := range c.automated() {
		ids[runFor(m, c.automationOf(m)).ID()] = true
	}
	return ids
}

func (c *chaos) pawlClient(t require.TestingT) *kube.Client {
	config, err := env.RESTConfig()
	require.NoError(t, err)
	api, err := kube.New(config)
	require.NoError(t, err)
	return api
}

func (c *chaos) checkStatuses(t *assert.CollectT) bool {
	missing, api := c.owners(), c.pawlClient(t)
	missing[object.Tenant.Ref("", c.Tenant).ID()] = true
	var unsettled []string
	for _, kind := range object.Kinds {
		objects, err := api.ListObjects(c.Ctx, kind, "")
		require.NoError(t, err)
		for _, obj := range objects {
			id, ready := kind.Ref(obj.GetNamespace(), obj.GetName()).ID(), status.Ready(*obj.GetRunStatus())
			if !missing[id] || ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != obj.GetGeneration() {
				unsettled = append(unsettled,
					fmt.Sprintf("\n%s (wanted: %t, generation %d of %d) %s: %s", id, missing[id],
						ready.ObservedGeneration, obj.GetGeneration(), ready.Reason, ready.Message))
			}
			delete(missing, id)
		}
	}
	return assert.Empty(t, unsettled) && assert.Empty(t, missing)
}

func (c *chaos) checkRepos(t *assert.CollectT) {
	api, err := env.GiteaClient(c.Ctx)
	require.NoError(t, err)
	wanted, found := map[string]string{}, map[string]string{}
	for _, m := range c.wanted(object.Cluster, object.GitRepo) {
		wanted[m.Name] = m.text()
	}
	for _, m := range c.wanted(object.Tenant) {
		wanted[m.Name] = ""
		files, _, err := api.ListContents(chaosOrg, m.Name, "", "")
		require.NoError(t, err)
		var clusters, listed []string
		for _, cluster := range c.wanted(object.Cluster) {
			if cluster.parent == m {
				clusters = append(clusters, cluster.Name+".yml")
			}
		}
		for _, file := range files {
			if strings.HasPrefix(file.Name, m.Name) {
				listed = append(listed, file.Name)
			}
		}
		assert.ElementsMatch(t, clusters, listed, "the files of %s", m.Ref)
	}
	for _, name := range c.reposOf(chaosOrg) {
		repo, _, err := api.GetRepo(chaosOrg, name)
		require.NoError(t, err)
		found[name] = repo.Description
	}
	assert.Equal(t, wanted, found, "repos")
	for _, m := range c.wanted(object.GitRepo) {
		keys, _, err := api.ListDeployKeys(chaosOrg, m.Name, gitea.ListDeployKeysOptions{})
		require.NoError(t, err)
		require.Len(t, keys, 1, m.Name)
		assert.Contains(t, string(c.secretIn(t, namespace, m.Name+"-deploy-key-ci")["publicKey"]),
			strings.Fields(keys[0].Key)[1])
	}
}

func (c *chaos) secretIn(t *assert.CollectT, namespace, name string) map[string][]byte {
	var secret corev1.Secret
	require.NoError(t, env.kube.Get(c.Ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret))
	return secret.Data
}

// checkVault goes by versions: a teardown destroys all of a secret's, so only a second value for one object makes a second.
func (c *chaos) checkVault(t *assert.CollectT) {
	var wanted []string
	expect := func(path string, version int, key string, value []byte) {
		wanted = append(wanted, path)
		stored, err := env.vault.KVv2("kv").Get(c.Ctx, path)
		require.NoError(t, err, path)
		assert.Equal(t, version, stored.VersionMetadata.Version, path)
		assert.True(t, stored.Data[key] != nil && (value == nil || stored.Data[key] == string(value)),
			"%s holds another %s", path, key)
	}
	for _, m := range c.wanted(object.Cluster) {
		expect(m.team+"/"+m.Name+"/steward", 1+c.witness.restores, "token", c.secretIn(t, namespace, m.Name)["token"])
		expect(m.team+"/"+m.Name+"/db", 1, "password", nil)
	}
	for _, m := range c.automated() {
		expect("automations/"+m.Name, 1, "password", c.secretIn(t, m.team+"-a", m.Name)["password"])
	}
	assert.ElementsMatch(t, wanted, c.vaultPaths(t, ""), "Vault's secrets")
}

func (c *chaos) vaultPaths(t *assert.CollectT, folder string) (paths []string) {
	listed, err := env.vault.Logical().ListWithContext(c.Ctx, "kv/metadata/"+folder)
	require.NoError(t, err)
	if listed == nil {
		return nil
	}
	for _, key := range listed.Data["keys"].([]any) {
		if path := folder + key.(string); strings.HasSuffix(path, "/") {
			paths = append(paths, c.vaultPaths(t, path)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

func (c *chaos) checkHeartbeats(t *assert.CollectT) {
	wanted, found := map[string]any{}, map[string]any{}
	for _, m := range c.automated() {
		wanted[m.Name] = c.automationOf(m).text() + " " + m.text()
	}
	for name, beat := range c.beats.Snapshot() {
		found[name] = beat["description"]
	}
	assert.Equal(t, wanted, found, "heartbeats")
}

func (c *chaos) checkKubernetes(t *assert.CollectT) {
	owners := c.owners()
	for _, id := range []object.Ref{object.TheResolution, object.Tenant.Ref("", c.Tenant), object.TenantReplication.Ref("", c.Tenant)} {
		owners[id.ID()] = true
	}
	for _, m := range c.wanted(object.Tenant) {
		owners[replication.RunFor(m.Ref).ID()] = true
	}
	for _, m := range c.wanted(object.Operator) {
		owners[operators.Owner(m.team).ID()], owners[operators.Owner(m.team+"-base").ID()] = true, true
		assert.Contains(t, fmt.Sprint(c.objectIn(t, deploymentOf(m.team, m.team+"-b"))), "[v"+m.version()+"]")
		c.objectIn(t, deploymentOf(m.team+"-base", m.team+"-b"))
	}
	var orphans []string
	unlisted, err := c.pawlClient(t).VisitMarked(c.Ctx, func(ref object.Ref, obj metav1.Object) {
		if owner := object.OwnerOf(obj); owner != "" && !owners[owner] && !mayBeArchived(obj) {
			orphans = append(orphans, ref.String()+" of "+owner)
		}
	})
	require.NoError(t, err)
	assert.Empty(t, unlisted)
	assert.Empty(t, orphans, "orphans")

	for _, m := range c.wanted(object.Tenant, object.TenantResource, object.GlobalTenantResource, object.Bundle) {
		name := m.Name
		if m.Kind == object.Tenant.Name {
			name = "of-tenant"
		}
		for _, home := range []string{m.team + "-a", m.team + "-b"} {
			copied := c.objectIn(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name}}).(*corev1.ConfigMap)
			if m.Kind == object.Bundle.Name {
				assert.Equal(t, []string{m.text()}, slices.Collect(maps.Keys(copied.Data)), "%s in %s", m.Ref, home)
			} else {
				assert.Equal(t, map[string]string{"text": m.text()}, copied.Data, "%s in %s", m.Ref, home)
			}
		}
	}
}

// mayBeArchived is true of an archive, unless its owner is of a kind that the fleet deletes only under Delete.
// Even then a crash may leave the empty head of one, which a worker deletes an hour later.
func mayBeArchived(obj metav1.Object) bool {
	if head := archive.Describe(obj); head != nil && head.Policy == v1alpha1.DeletionPolicyDelete {
		return true
	}
	kind, _, _ := strings.Cut(object.OwnerOf(obj), "/")
	return object.IsArchived(obj) && !slices.Contains([]string{"cluster", "tenant", "gitrepo", "synapse"}, kind)
}

func (c *chaos) objectIn(t *assert.CollectT, obj client.Object) client.Object {
	require.NoError(t, env.kube.Get(c.Ctx, client.ObjectKeyFromObject(obj), obj))
	return obj
}

// checkGeneratedOnce allows a key one value for each life of its owner.
func (c *chaos) checkGeneratedOnce(t *assert.CollectT) {
	lives := map[string]int{}
	for _, m := range c.fleet {
		lives[m.ID()] = m.lives
		if m.Kind == object.Cluster.Name {
			lives[runFor(m, c.automationOf(m)).ID()] = m.lives + c.automationOf(m).lives - 1
		}
	}
	c.witness.mu.Lock()
	defer c.witness.mu.Unlock()
	assert.NotEmpty(t, c.witness.generated)
	for owner, places := range c.witness.generated {
		for place, values := range places {
			allowed, known := lives[owner]
			if strings.HasPrefix(place, string(corev1.SecretTypeServiceAccountToken)) {
				allowed += c.witness.restores
			}
			assert.False(t, known && len(values) > allowed, "%s of %s has had %d values, and its owner %d lives",
				place, owner, len(values), lives[owner])
		}
	}
}
