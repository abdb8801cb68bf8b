package trigger

import (
	"context"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
)

// byAutomation finds the runs of an Automation, by its name.
const byAutomation = "automation"

// subjects watches the objects that each Automation may match. It keeps of them only what the match reads.
type subjects struct {
	mu sync.Mutex
	// running is by the name of the Automation.
	running map[string]*subjectCache
}

// subjectCache is for one revision of one Automation.
type subjectCache struct {
	cache.SharedIndexInformer
	program  *automation.Program
	resource schema.GroupVersionResource
	// stored is when the revision was.
	stored metav1.Time
	stop   context.CancelFunc
}

// subject is all that is kept of an object.
type subject struct {
	metav1.ObjectMeta
	run string
	// matches leaves the namespace's labels aside. undecided is set if spec.for.when fails.
	matches, undecided bool
}

func (s *subjects) get(name string) *subjectCache {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[name]
}

// stopIf ends the caches that a test picks.
func (s *subjects) stopIf(picks func(name string, c *subjectCache) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.running, func(name string, c *subjectCache) bool {
		if picks(name, c) {
			c.stop()
			return true
		}
		return false
	})
}

func (s *subjects) stop(name string) {
	s.stopIf(func(other string, _ *subjectCache) bool { return other == name })
}

// watchSubjects returns nil if the kind is not served.
func (c *caches) watchSubjects(name string, program *automation.Program, stored metav1.Time) (*subjectCache, error) {
	mapping, err := c.kinds.mappingOf(program.Kind.GroupKind(), program.Kind.Version)
	if mapping == nil {
		return nil, err
	}
	owner := object.Automation.Ref("", name)
	informer := c.whole(watched{resource: mapping.Resource, selector: program.Selector(), optional: true})
	err = handle(informer, keepSubject(name, program), func(before, after metav1.Object, _ bool) {
		was, existed := before.(*subject)
		is, exists := after.(*subject)
		if !existed || !exists || was.matches != is.matches || was.undecided != is.undecided {
			c.changed(owner)
		}
	})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(c.kinds.ctx)
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			c.changed(owner)
		}
	}()
	started := &subjectCache{SharedIndexInformer: informer, program: program, resource: mapping.Resource, stored: stored, stop: stop}
	c.subjects.mu.Lock()
	defer c.subjects.mu.Unlock()
	if c.subjects.running == nil {
		c.subjects.running = map[string]*subjectCache{}
	}
	c.subjects.running[name] = started
	return started, nil
}

func keepSubject(name string, program *automation.Program) cache.TransformFunc {
	return func(obj any) (any, error) {
		raw, ok := obj.(*unstructured.Unstructured)
		if !ok {
			return obj, nil
		}
		mismatch, err := program.OwnMismatch(name, raw)
		return &subject{
			ObjectMeta: metav1.ObjectMeta{Namespace: raw.GetNamespace(), Name: raw.GetName(), ResourceVersion: raw.GetResourceVersion(), CreationTimestamp: raw.GetCreationTimestamp()},
			run:        automation.RunName(name, automation.Matched(raw)),
			matches:    mismatch == "" && err == nil && !object.Deleting(raw), undecided: err != nil,
		}, nil
	}
}

// lookAtAutomations is for a change to a namespace or a CRD, which any of them may depend on.
func (c *caches) lookAtAutomations() {
	for _, name := range c.objects[object.Automation.Name].GetStore().ListKeys() {
		c.changed(object.Automation.Ref("", name))
	}
}

func automationOf(cached any) ([]string, error) {
	if r, ok := cached.(*v1alpha1.AutomationRun); ok {
		return []string{r.Spec.Automation}, nil
	}
	return nil, nil
}
