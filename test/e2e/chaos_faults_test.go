package e2e

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// mishap is a kind of fault. It returns once that has struck, with what mends it, or reports that it has found nothing to strike.
type mishap struct {
	name   string
	strike func(*chaos) (mend func(), struck bool)
}

var mishaps = []mishap{
	{
		"kill -9 trigger a",
		killPawl(0),
	},
	{"kill -9 trigger b", killPawl(1)},
	{"kill -9 worker a", killPawl(2)},
	{"kill -9 worker b", killPawl(3)},
	{"kill -9 both workers", killPawl(2, 3)},
	{
		"kill -9 Temporal",
		killServer(stack.Temporal),
	},
	{"kill -9 Vault", killServer(stack.Vault)},
	{"kill -9 Gitea", killServer(stack.Gitea)},
	{"kill -9 the controller manager", killServer(stack.ControllerManager)},
	{"kill -9 the API server", killKubernetes(stack.APIServer)},
	{"kill -9 etcd", killKubernetes(stack.Etcd)},
	{
		"git answers 503",
		atProxy(ofGit, unavailable, http.MethodGet),
	},
	{"Vault answers 503", atProxy(ofVault, unavailable, http.MethodGet)},
	{
		"git's replies to writes are lost",
		atProxy(ofGit, faults.LoseReply),
	},
	{"Vault's replies to writes are lost", atProxy(ofVault, faults.LoseReply)},
	{
		"an API's replies to writes are lost",
		atProxy(func(c *chaos) *faults.Proxy { return c.beatsAPI }, faults.LoseReply),
	},
	{
		"Kubernetes' replies to writes are lost",
		atProxy(func(c *chaos) *faults.Proxy { return c.kubernetes }, loseSomeReplies),
	},
}

var unavailable = faults.Answer(http.StatusServiceUnavailable, "")

// loseSomeReplies lets most through, or no run would come further than its first write.
func loseSomeReplies(w http.ResponseWriter, forward func(http.ResponseWriter)) {
	if kubernetesWrites.Add(1)%3 == 1 {
		faults.LoseReply(w, forward)
	} else {
		forward(w)
	}
}

var kubernetesWrites atomic.Int64

func ofGit(c *chaos) *faults.Proxy   { return c.git }
func ofVault(c *chaos) *faults.Proxy { return c.vault }

// endure changes the fleet under that many faults. It deals them from a shuffled deck, so every kind comes up, and each overlaps the next.
func (c *chaos) endure(count int) {
	deck, dealer := []mishap(nil), c.newDealer()
	mendLast := func() {}
	for struck := 0; struck < count; {
		if len(deck) == 0 {
			deck = slices.Clone(mishaps)
			dealer.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		// Over the first half, the whole fleet comes into being.
		for _, m := range c.fleet[:min(len(c.fleet), 2*len(c.fleet)*(struck+1)/count)] {
			if m.lives == 0 {
				c.bring(m)
			}
		}
		c.churn(3)
		c.awaitActivity()
		mend, didStrike := deck[0].strike(c)
		mendLast()
		mendLast = mend
		if didStrike {
			struck++
			c.Logf("fault %d: %s", struck, deck[0].name)
		} else {
			deck = append(deck, deck[0])
		}
		deck = deck[1:]
	}
	c.churn(3)
	mendLast()
}

// newDealer keeps the order of the faults from depending on how many changes the timing has allowed.
func (c *chaos) newDealer() *rand.Rand { return rand.New(rand.NewPCG(*chaosSeed, 1)) }

// awaitActivity returns once Pawl is seen at work, so that the next fault strikes in the middle of something. Under the last one it may be unable to.
func (c *chaos) awaitActivity() {
	until := c.witness.changes.Load() + 1 + c.random.Int64N(10)
	c.atMost(3*time.Second, func() bool { return c.witness.changes.Load() >= until })
}

func (c *chaos) atMost(limit time.Duration, condition func() bool) bool {
	return wait.PollUntilContextTimeout(c.Ctx, 10*time.Millisecond, limit, true,
		func(context.Context) (bool, error) { return condition(), nil }) == nil
}

func killPawl(which ...int) func(*chaos) (func(), bool) {
	return func(c *chaos) (func(), bool) {
		var killed []stack.PawlProcess
		for _, i := range which {
			if p := c.processes()[i]; env.Running(p.Name()) {
				require.NoError(c, env.Kill(p.Name()))
				killed = append(killed, p)
			}
		}
		return func() {
			for _, p := range killed {
				require.NoError(c, env.LaunchPawl(c.Ctx, configured(p)))
			}
		}, len(killed) > 0
	}
}

func killServer(name string) func(*chaos) (func(), bool) {
	return func(c *chaos) (func(), bool) {
		wasRunning := env.Running(name)
		require.NoError(c, env.Kill(name))
		return func() { require.NoError(c, env.Up(c.Ctx)) }, wasRunning
	}
}

// killKubernetes brings it back at once, since the fleet cannot be changed without it.
func killKubernetes(name string) func(*chaos) (func(), bool) {
	return func(c *chaos) (func(), bool) {
		mend, struck := killServer(name)(c)
		mend()
		return func() {}, struck
	}
}

// atProxy sets a fault for all writes and some other methods, and changes objects until a request has met it.
func atProxy(proxyOf func(*chaos) *faults.Proxy, fault faults.Fault, also ...string) func(*chaos) (func(), bool) {
	return func(c *chaos) (func(), bool) {
		var met atomic.Bool
		for _, method := range append([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, also...) {
			proxyOf(c).Always(method, "/", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				met.Store(true)
				fault(w, forward)
			})
		}
		for range 4 {
			c.churn(2)
			if c.atMost(time.Second, met.Load) {
				break
			}
		}
		return proxyOf(c).Heal, met.Load()
	}
}
