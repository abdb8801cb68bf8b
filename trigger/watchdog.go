package trigger

import (
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// longestTask is far more than any task of the trigger takes, even on a starved CPU.
const longestTask = 2 * time.Minute

// watchdog notices a task that never ends. Go cannot stop it, so the process has to be restarted.
type watchdog struct {
	// tasks has each *task that is under way as a key.
	tasks sync.Map
}

type task struct {
	what  string
	began time.Time
}

// watch notes that a task has begun, and returns what to call at its end.
func (w *watchdog) watch(what string) (end func()) {
	t := &task{what, time.Now()}
	w.tasks.Store(t, nil)
	return func() { w.tasks.Delete(t) }
}

func (w *watchdog) check(now time.Time) error {
	for key := range w.tasks.Range {
		if t := key.(*task); now.Sub(t.began) > longestTask {
			return fmt.Errorf("makes no progress: it has been busy with %s for over %s", t.what, longestTask)
		}
	}
	return nil
}

// guard returns the Watch with its callbacks under the watchdog.
func (w *watchdog) guard(of Watch) Watch {
	reduce, changed, what := of.Reduce, of.Changed, "the cache of "+of.Resource.Resource
	of.Reduce = func(obj metav1.Object) metav1.Object {
		defer w.watch(what)()
		return reduce(obj)
	}
	of.Changed = func(before, after metav1.Object, listed bool) {
		defer w.watch(what)()
		changed(before, after, listed)
	}
	return of
}

// CheckProgress fails while a reconciliation or a cache is stuck.
func (t *Trigger) CheckProgress() error { return t.Informers.watchdog.check(time.Now()) }
