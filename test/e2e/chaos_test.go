package e2e

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/fakes/heartbeats"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/registry"
	"pawl.dev/pawl/test/stack"
)

// The defaults are the short form. `make chaos` raises them.
var (
	chaosSeed     = flag.Uint64("chaos.seed", 1, "decides the faults and the changes")
	chaosFaults   = flag.Int("chaos.faults", len(mishaps), "how many faults to cause")
	chaosMistakes = flag.Int("chaos.mistakes", 2, "how often each of people's mistakes is made")
	chaosTeams    = flag.Int("chaos.teams", 2, "how many Tenants there are, each with objects of every kind")
	chaosClusters = flag.Int("chaos.clusters", 3, "how many Clusters a Tenant has")
	chaosChats    = flag.Int("chaos.homeservers", 1,
		"how many of the Tenants have a real Synapse, with a bridge of each kind")
)

// chaos is a stack of its own, with two triggers and two workers that reach every outside system through a proxy.
type chaos struct {
	shop
	random *rand.Rand
	fleet  []*member
	// others are the IDs of objects that are there beside the fleet.
	others []string

	triggers, workers                []stack.PawlProcess
	beats                            *heartbeats.Server
	git, vault, beatsAPI, kubernetes *faults.Proxy
	witness                          *witness
}

type chaosSize struct{ teams, clusters, homeservers int }

// newChaos runs another binary than today's, if one is given.
func newChaos(t *testing.T, size chaosSize, binary string) *chaos {
	c := &chaos{
		shop:   withRegistry(alone(t), registry.Options{}),
		random: rand.New(rand.NewPCG(*chaosSeed, 0)),
		beats:  heartbeats.NewOpsgenie(t),
	}
	c.git, c.vault, c.beatsAPI = faults.NewProxy(
		t,
		env.GiteaURL(),
	), faults.NewProxy(t, env.VaultURL()), faults.NewProxy(t, c.beats.URL)
	env.secrets.Add(c.beats.Key)
	var kubeconfig string
	c.kubernetes, kubeconfig = c.kubernetesProxy(stack.WorkerUser)
	ofTriggers := []string{"VAULT_ADDR=" + c.vault.URL}
	ofWorkers := append([]string{"KUBECONFIG=" + kubeconfig}, ofTriggers...)
	for _, instance := range []string{"a", "b"} {
		c.triggers = append(c.triggers,
			stack.PawlProcess{
				Command:  "trigger",
				Instance: instance,
				Args:     []string{"--leader-elect"},
				Env:      ofTriggers,
				Binary:   binary,
			})
		c.workers = append(c.workers,
			stack.PawlProcess{Command: "worker", Instance: instance, Env: ofWorkers, Binary: binary})
	}
	if binary != "" {
		c.forgetTodaysPawl()
		c.must(binary, "install")
	}
	c.restartPawl(c.processes()...)
	c.witness = c.startWitness()
	c.prepareFleet(size)
	return c
}

func (c *chaos) processes() []stack.PawlProcess { return slices.Concat(c.triggers, c.workers) }

// phase runs a subtest on the same fleet. One that fails leaves nothing for the next to show.
func (c *chaos) phase(name string, run func()) {
	outer := c.T
	passed := outer.Run(name, func(t *testing.T) {
		c.T = t
		run()
	})
	c.T = outer
	require.True(outer, passed)
}

func TestChaos(t *testing.T) {
	c := newChaos(t, chaosSize{*chaosTeams, *chaosClusters, *chaosChats}, "")
	t.Logf("seed %d, %d objects and their AutomationRuns", *chaosSeed, len(c.fleet))

	c.phase("Faults", func() {
		c.endure(*chaosFaults)
		c.requireOrder()
	})

	c.phase("Mistakes", func() {
		c.leaveDeletionPolicies(true)
		c.createAll()
		c.requireOrder()
		repos := c.repoIDs()
		c.witness.takeChanged()
		c.blunder(*chaosMistakes)
		require.Equal(c, repos, c.repoIDs())
		require.Empty(c, c.witness.takeChanged(), "no mistake may change a password, key or token")
		c.leaveDeletionPolicies(false)
		c.requireOrder()
	})

	c.phase("TemporalIsWiped", func() {
		c.requireCleanHistories()
		c.createAll()
		c.churn(len(c.fleet) / 3)
		c.awaitActivity()
		require.NoError(c, env.WipeTemporal(c.Ctx))
		c.churn(len(c.fleet) / 10)
		c.requireOrder()
	})

	c.phase("BackupIsRestored", func() {
		c.createAll()
		c.requireOrder()
		c.restoreFromBackup()
		c.editAll()
		c.requireOrder()
	})

	c.phase("AllIsDeleted", func() {
		for _, m := range c.fleet {
			c.remove(m)
		}
		c.requireOrder()
	})
}

// requireCleanHistories does what TestMain does at the end, for the histories that will be gone by then.
func (c *chaos) requireCleanHistories() {
	c.must("pawl", "replay", "--verify", "--limit=0")
	sources, err := everythingPawlWrote(c.Ctx)
	require.NoError(c, err)
	require.NoError(c, env.secrets.LeaksIn(sources))
}
