package trigger

import (
	"context"
	"maps"
	"reflect"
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
	automation string
	program    *automation.Program
	resource   schema.GroupVersionResource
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

	// written is kept if templates can decide the match. The two verdicts are then those under judgedWith.
	written    *unstructured.Unstructured
	judgedWith *automation.Templates
}

func (s *subject) judge(name string, program *automation.Program, obj *unstructured.Unstructured) {
	mismatch, err := program.OwnMismatch(name, obj)
	s.matches, s.undecided = mismatch == "" && err == nil && !object.Deleting(obj), err != nil
}

// differs reads no verdict that rematch may be writing.
func (s *subject) differs(other *subject) bool {
	if s.written != nil {
		return !reflect.DeepEqual(s.written, other.written)
	}
	return s.matches != other.matches || s.undecided != other.undecided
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
	keep := keepSubject(name, program, program.DependsOnTemplates(c.settings.Groups))
	err = handle(informer, keep, func(before, after metav1.Object, _ bool) {
		was, existed := before.(*subject)
		is, exists := after.(*subject)
		if !existed || !exists || was.differs(is) {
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
	started := &subjectCache{
		SharedIndexInformer: informer, automation: name, program: program,
		resource: mapping.Resource, stored: stored, stop: stop,
	}
	c.subjects.mu.Lock()
	defer c.subjects.mu.Unlock()
	if c.subjects.running == nil {
		c.subjects.running = map[string]*subjectCache{}
	}
	c.subjects.running[name] = started
	return started, nil
}

func keepSubject(name string, program *automation.Program, inherits bool) cache.TransformFunc {
	needed := append(automation.Fields{{"apiVersion"}, {"kind"}, {"metadata"}, {"spec"}}, program.Reads()...)
	return func(obj any) (any, error) {
		raw, ok := obj.(*unstructured.Unstructured)
		if !ok {
			return obj, nil
		}
		s := &subject{
			ObjectMeta: metav1.ObjectMeta{Namespace: raw.GetNamespace(), Name: raw.GetName(), ResourceVersion: raw.GetResourceVersion(), CreationTimestamp: raw.GetCreationTimestamp()},
			run:        automation.RunName(name, automation.Matched(raw)),
		}
		if inherits {
			s.written = &unstructured.Unstructured{Object: needed.Pick(automation.Visible(raw)).(map[string]any)}
		} else {
			s.judge(name, program, raw)
		}
		return s, nil
	}
}

// lookAtAutomations is for a change to a namespace, a CRD or a template, which any of them may depend on.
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
