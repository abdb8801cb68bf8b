package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/certs"
)

const chaosOrg = "chaos"

var wordDelete = regexp.MustCompile(`, (deletionPolicy|crdDeletionPolicy|onDelete): Delete|deletionPolicy: Delete, `)

// member is one object of the fleet, with what the test has last asked of it.
type member struct {
	object.Ref
	team string
	// spec has EDITION wherever an edit shows.
	spec string
	// parent must be there before it, and takes it along when it is deleted.
	parent *member

	wanted bool
	// atDefaults leaves every Delete out of its spec.
	atDefaults bool
	// edition counts its edits, and lives how often it was created.
	edition, lives int
}

func (m *member) text() string { return fmt.Sprint("e", m.edition) }

// An Operator can only go up, so it stays at the last version once it is there.
func (m *member) version() string { return fmt.Sprintf("1.%d.0", min(m.edition, 2)) }

func (m *member) manifest() (*unstructured.Unstructured, error) {
	filled := strings.NewReplacer("EDITION", m.text(), "NUMBER", strconv.Itoa(m.edition), "VERSION", m.version(), "TEAM", m.team, "NAME", m.Name).
		Replace(m.spec)
	if m.atDefaults {
		filled = wordDelete.ReplaceAllString(filled, "")
	}
	obj := &unstructured.Unstructured{}
	err := yaml.Unmarshal(fmt.Appendf(nil,
		"{apiVersion: pawl.dev/v1alpha1, kind: %s, metadata: {name: %s, namespace: %q, labels: {team: %q}}, spec: %s}",
		m.Kind, m.Name, m.Namespace, m.team, filled),
		obj)
	return obj, err
}

const (
	chaosRepo = `apiSecretRef: {name: chaos-git}, path: chaos, repoName: NAME, deletionPolicy: Delete`

	chaosTenant = `{deletionPolicy: Delete, gitRepoTemplate: {` + chaosRepo + `},
  owners: [{kind: ServiceAccount, name: "system:serviceaccount:TEAM-a:default", clusterRoles: [edit]}],
  additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: of-tenant}, data: {text: EDITION}}]}}`
	chaosCluster = `{tenantRef: {name: TEAM}, displayName: EDITION, deletionPolicy: Delete, gitRepoTemplate: {` + chaosRepo + `},
  secrets: [{path: db, generate: {password: Password}}]}`
	chaosGitRepo = `{` + chaosRepo + `, displayName: EDITION, generatedDeployKeys: {ci: {}}, templateFiles: {README.md: hello}, ciVariables: [{name: TEXT, value: EDITION}]}`
	chaosCopies  = `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {text: EDITION}}]}`
	chaosBundle  = `{sources: [{inLine: %q}], target: {configMap: {key: EDITION}, namespaceSelector: {matchLabels: {pawl.dev/tenant: TEAM}}}}`

	chaosAutomation = `{for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {team: TEAM}}}, serviceAccountName: chaos, steps: [
  {name: password, onDelete: Delete, vaultSecret: {path: "automations/${object.metadata.name}", generate: [password]}},
  {name: beat, timeout: 5s, http: {connectionRef: {name: chaos-beats},
    look: {path: "/heartbeats/${object.metadata.name}", select: reply.data},
    create: {path: /heartbeats, body: {name: "${object.metadata.name}", interval: 1, intervalUnit: days}},
    update: {method: PATCH, path: "/heartbeats/${object.metadata.name}", body: {description: "EDITION ${object.spec.displayName}"}},
    delete: {path: "/heartbeats/${object.metadata.name}"}}},
  {name: login, after: [beat], apply: {apiVersion: v1, kind: Secret, metadata: {name: "${object.metadata.name}", namespace: TEAM-a},
    stringData: {password: "${steps.password.secrets.password}"}}}]}`

	chaosSynapse = `{deletionPolicy: Delete, homeserver: {values: {serverName: chat.test, reportStats: false}}, resources: {requests: {cpu: 1NUMBERm}}}`
	chaosBridged = `synapse: {name: chat}, resources: {requests: {cpu: 1NUMBERm}}`
	chaosBridge  = `{deletionPolicy: Delete, ` + chaosBridged + `, image: "dock.mau.dev/mautrix/signal:test", port: 29400, readinessPath: /_matrix/mau/live,
  command: [/usr/bin/mautrix-signal], args: [-c, /config/config.yaml, --no-update],
  namespaces: {users: [{regex: "@own_.*:${serverName}", exclusive: true}]}, config: {template: %q}}`

	chaosSetup = `
{apiVersion: v1, kind: Secret, metadata: {name: chaos-git, namespace: pawl-system}, stringData: {type: gitea, endpoint: %q, token: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: chaos-beats, namespace: pawl-system}, stringData: {url: "%s/v2", header: Authorization, value: "GenieKey %s"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: chaos},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: chaos, namespace: pawl-system}]}`
	chaosTeamSetup = `
---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s-a, labels: {pawl.dev/tenant: %[1]s}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s-b, labels: {pawl.dev/tenant: %[1]s}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s-catalog, namespace: pawl-system}, data: {all.json: %[2]q}}`
)

// prepareFleet makes what is not Pawl's, and lists the objects without creating them.
func (c *chaos) prepareFleet(size chaosSize) {
	_, _, err := c.Gitea().CreateOrg(gitea.CreateOrgOption{Name: chaosOrg})
	require.NoError(c, err)
	setup := fmt.Sprintf(chaosSetup, c.git.URL, env.GiteaToken(), c.beatsAPI.URL, c.beats.Key)
	c.fleet = []*member{{Ref: object.TheTenantTemplate, spec: `{gitRepoRevision: EDITION}`}}
	for i := range size.teams {
		team := fmt.Sprintf("team%02d", i)
		needs := map[string]string{team + "-base": ">=1.0.0"}
		setup += fmt.Sprintf(chaosTeamSetup, team,
			c.publish(offer{pkg: team + "-base", version: "1.0.0"}, offer{pkg: team, version: "1.0.0", needs: needs},
				offer{
					pkg:      team,
					version:  "1.1.0",
					replaces: "1.0.0",
					needs:    needs,
				},
				offer{pkg: team, version: "1.2.0", replaces: "1.1.0", skipRange: "<1.2.0", needs: needs}))
		c.addTeam(team, size.clusters, i < size.homeservers)
	}
	o := c.command(setup, "kubectl", "apply", "--server-side", "-f", "-")
	require.Zero(c, o.code, o.stderr)
	// Later, a refusal would be taken for an outage.
	var refusals []error
	for _, m := range c.fleet {
		refusals = append(refusals, c.send(m, client.DryRunAll))
	}
	require.NoError(c, errors.Join(refusals...))
}

func (c *chaos) addTeam(team string, clusters int, chats bool) {
	add := func(kind object.Kind, name, spec string, parent *member) *member {
		c.fleet = append(c.fleet, &member{Ref: kind.Ref(team+"-a", name), team: team, spec: spec, parent: parent})
		return c.fleet[len(c.fleet)-1]
	}
	tenant := add(object.Tenant, team, chaosTenant, nil)
	for i := range clusters {
		add(object.Cluster, fmt.Sprintf("%s-c%d", team, i), chaosCluster, tenant)
	}
	add(object.GitRepo, team+"-docs", chaosGitRepo, nil)
	add(object.TenantResource, "of-resource", "{"+chaosCopies+"}", tenant)
	add(object.GlobalTenantResource, team+"-global", "{tenantSelector: {matchLabels: {team: TEAM}}, "+chaosCopies+"}",
		tenant)
	add(object.Bundle, team+"-trust", fmt.Sprintf(chaosBundle, certs.CA(team, time.Now().AddDate(1, 0, 0)).PEM), nil)
	add(object.Automation, team+"-auto", chaosAutomation, nil)
	catalog := add(object.Catalog, team, `{source: {configMap: {name: TEAM-catalog}}, priority: NUMBER}`, nil)
	add(object.Operator, team,
		`{packageName: TEAM, version: VERSION, installNamespace: TEAM-b, crdDeletionPolicy: Delete}`, catalog)
	if chats {
		synapse := add(object.Synapse, "chat", chaosSynapse, nil)
		add(object.Heisenbridge, "irc", "{"+chaosBridged+"}", synapse)
		add(object.MautrixSignal, "signal", "{deletionPolicy: Delete, "+chaosBridged+"}", synapse)
		add(object.Bridge, "own", fmt.Sprintf(chaosBridge, mautrixTemplate), synapse)
	}
}

// live returns nil if the object is not there. The API server may only just be coming back.
func (c *chaos) live(m *member) (obj *unstructured.Unstructured) {
	c.eventually(func(t *assert.CollectT) {
		obj = &unstructured.Unstructured{}
		obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(m.Kind))
		if err := env.kube.Get(
			c.Ctx,
			client.ObjectKey{Namespace: m.Namespace, Name: m.Name},
			obj,
		); apierrors.IsNotFound(err) {
			obj = nil
		} else {
			require.NoError(t, err)
		}
	})
	return obj
}

func (c *chaos) send(m *member, options ...client.ApplyOption) error {
	obj, err := m.manifest()
	if err != nil {
		return fmt.Errorf("%s: %w", m.Ref, err)
	}
	return env.kube.Apply(
		c.Ctx,
		client.ApplyConfigurationFromUnstructured(obj),
		append(options, client.FieldOwner("chaos"), client.ForceOwnership)...)
}

func (c *chaos) write(m *member) {
	c.eventually(func(t *assert.CollectT) { require.NoError(t, c.send(m)) })
}

// bring creates an object, unless its forerunner or its parent's is still being torn down.
func (c *chaos) bring(m *member) bool {
	if !m.wanted && (m.parent == nil || c.bring(m.parent)) && c.live(m) == nil {
		m.wanted, m.edition, m.lives = true, 0, m.lives+1
		c.write(m)
	}
	return m.wanted
}

func (c *chaos) edit(m *member) {
	m.edition++
	c.write(m)
}

// remove deletes the parent first, as a prune may.
func (c *chaos) remove(m *member) {
	if !m.wanted {
		return
	}
	m.wanted = false
	c.onLive(m, func(obj client.Object) error { return env.kube.Delete(c.Ctx, obj) })
	for _, child := range c.fleet {
		if child.parent == m {
			c.remove(child)
		}
	}
}

// churn creates, edits and deletes objects at random.
func (c *chaos) churn(changes int) {
	for range changes {
		m, deletes := c.fleet[c.random.IntN(len(c.fleet))], c.random.IntN(4) == 0
		switch {
		case !m.wanted:
			c.bring(m)
		case deletes:
			c.remove(m)
		default:
			c.edit(m)
		}
	}
}

func (c *chaos) createAll() {
	for _, m := range c.fleet {
		c.eventually(func(t *assert.CollectT) { require.True(t, c.bring(m), "%s is still being torn down", m.Ref) })
	}
}

func (c *chaos) editAll() {
	for _, m := range c.fleet {
		c.edit(m)
	}
}

// wanted returns the members of some kinds that should be there.
func (c *chaos) wanted(kinds ...object.Kind) []*member {
	return slices.DeleteFunc(slices.Clone(c.fleet), func(m *member) bool {
		return !m.wanted || !slices.ContainsFunc(kinds, func(kind object.Kind) bool { return kind.Name == m.Kind })
	})
}

// automationOf returns the one that matches a Cluster, whether or not it is wanted.
func (c *chaos) automationOf(cluster *member) *member {
	return c.fleet[slices.IndexFunc(c.fleet, func(m *member) bool { return m.Kind == object.Automation.Name && m.team == cluster.team })]
}
