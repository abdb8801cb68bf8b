package trust

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/trust"
	"pawl.dev/pawl/trigger"
)

const (
	pollInterval = 10 * time.Second
	longestRetry = time.Hour
)

// publicRoots asks for a run of each Bundle that has other public roots than the trigger's own file.
type publicRoots struct {
	trigger *trigger.Trigger
	// version is that of the last readable file.
	version atomic.Value
	// lagging has a lag for each Bundle whose roots differ.
	lagging sync.Map
}

// lag is how long a Bundle has lacked a version, and when to ask for it again.
type lag struct {
	version        string
	since, retryAt time.Time
}

// advance reports whether to ask for the version now, and if so sets the next time.
func (l *lag) advance(version string, now time.Time) bool {
	if l.version != version {
		*l = lag{version: version, since: now}
	}
	if now.Before(l.retryAt) {
		return false
	}
	l.retryAt = now.Add(min(max(now.Sub(l.since), pollInterval), longestRetry))
	return true
}

func (p *publicRoots) poll(ctx context.Context) {
	if !p.trigger.Settings.Serves(object.Bundle.Name) {
		return
	}
	wait.UntilWithContext(ctx, func(context.Context) {
		var users []object.Ref
		for _, obj := range p.trigger.View().List(object.Bundle.Name, "") {
			if b, ok := obj.(*v1alpha1.Bundle); ok && b.Status.DefaultCAVersion != "" {
				users = append(users, object.Bundle.RefTo(b))
			}
		}
		if len(users) == 0 {
			p.version.Store("")
			return
		}
		// The runs report a file that cannot be read.
		roots, err := trust.LoadDefaults(p.trigger.Settings.Trust.DefaultPackage)
		if err == nil && roots.Version() != "" && p.version.Swap(roots.Version()) != roots.Version() {
			for _, ref := range users {
				p.trigger.Enqueue(ref)
			}
		}
	}, pollInterval)
}

// compare keeps asking, ever more slowly, because a worker may get the new file later than the trigger. The version is
// in no fingerprint, which would count the first run as the answer.
func (p *publicRoots) compare(ctx context.Context, r *trigger.Request, n trigger.Need) (time.Time, error) {
	b, isBundle := r.Object.(*v1alpha1.Bundle)
	if !isBundle || n != (trigger.Need{}) {
		return time.Time{}, nil
	}
	version, _ := p.version.Load().(string)
	built := b.Status.DefaultCAVersion
	if version == "" || built == "" || built == version || r.Held || object.Deleting(b) && !r.Inputs.Serving {
		p.lagging.Delete(r.Ref)
		return time.Time{}, nil
	}
	stored, _ := p.lagging.Load(r.Ref)
	behind, _ := stored.(lag)
	if behind.advance(version, r.Now) {
		if err := r.Nudge(ctx, "the public roots changed"); err != nil {
			return time.Time{}, err
		}
		p.lagging.Store(r.Ref, behind)
	}
	return behind.retryAt, nil
}
