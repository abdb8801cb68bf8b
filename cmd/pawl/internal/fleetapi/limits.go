package fleetapi

import (
	"crypto/sha256"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
)

// The limits of one server. docs/reference/fleet-api.md states them.
const (
	maxBody        = 1 << 20
	maxCallsAtOnce = 256

	callsPerSecond, callBurst             = 20, 200
	wrongTokensPerSecond, wrongTokenBurst = 5, 100
	joinsPerSecond, joinBurst             = 1, 20
	maxBuckets                            = 50_000
)

var (
	errTooLarge = refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxBody>>20)
	errBusy     = refuse(http.StatusTooManyRequests, "this server has %d calls under way: try again", maxCallsAtOnce)
	errTooFast  = refuse(
		http.StatusTooManyRequests,
		"this token is over its limit of %d calls a second",
		callsPerSecond,
	)
	errTooManyJoins = refuse(
		http.StatusTooManyRequests,
		"this token is over its limit of %d join a second",
		joinsPerSecond,
	)
	errGuessing = refuse(http.StatusTooManyRequests,
		"the bootstrap token is not known, and this server gets over %d wrong ones a second", wrongTokensPerSecond)
)

// limits go by token and not by address, because behind an Ingress all callers have one address. So no caller can use
// up another's share.
type limits struct {
	calls       *semaphore.Weighted
	byToken     *cache.LRUExpireCache
	wrongTokens *rate.Limiter
}

func newLimits() *limits {
	return &limits{
		calls: semaphore.NewWeighted(maxCallsAtOnce), byToken: cache.NewLRUExpireCache(maxBuckets),
		wrongTokens: rate.NewLimiter(wrongTokensPerSecond, wrongTokenBurst),
	}
}

func (l *limits) allow(token string) bool { return l.take("call "+token, callsPerSecond, callBurst) }

// allowConnection is for a join, whose connection can occupy a call for seconds without spending the token.
func (l *limits) allowConnection(token string) bool {
	return l.take("join "+token, joinsPerSecond, joinBurst)
}

func (l *limits) take(name string, perSecond, burst int) bool {
	key := sha256.Sum256([]byte(name))
	bucket, known := l.byToken.Get(key)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(perSecond), burst)
	}
	// A bucket that has not been used for this long is full again.
	l.byToken.Add(key, bucket, time.Duration(burst/perSecond)*time.Second)
	return bucket.(*rate.Limiter).Allow()
}
