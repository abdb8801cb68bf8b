package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/stack"
)

const dataKey = "ca.pem"

var ofTenant = map[string]string{v1alpha1.LabelTenant: tenant}

// fleet is a Tenant with many namespaces, and about 1 kB to copy to them.
type fleet struct {
	*environment
	b          *testing.B
	namespaces []string
	content    string
	// tidy stops Pawl, and removes what the last round has left. The next round does that first.
	tidy func()
}

func newFleet(b *testing.B) *fleet {
	f := &fleet{
		environment: start(b),
		b:           b,
		tidy:        func() {},
		content:     certs.CA(strings.Repeat("n", 200), time.Now().AddDate(1, 0, 0)).PEM,
	}
	f.createTenant(b, tenant)
	return f
}

func (f *fleet) grow(size int) {
	all := names("ns", size)
	require.NoError(f.b, inParallel(all[len(f.namespaces):], f.createNamespace))
	f.namespaces = all
}

func (f *fleet) createNamespace(name string) error {
	return f.kube.Create(f.b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: ofTenant}})
}

func (f *fleet) createBallast(name string, size int) error {
	meta, value := metav1.ObjectMeta{
		Namespace: f.namespaces[0],
		Name:      name,
	}, map[string]string{
		"value": strings.Repeat("x", size),
	}
	return errors.Join(f.kube.Create(f.b.Context(), &corev1.Secret{ObjectMeta: meta, StringData: value}),
		f.kube.Create(f.b.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: value}))
}

type round struct {
	namespaces                   int
	plain, applied, bundle, item measurement
	peakMB                       float64
	historyEvents, statusBytes   int
}

// round has the plain clients write while Pawl is stopped, so that its watches do not slow them.
func (f *fleet) round(name string) round {
	b, ctx := f.b, f.b.Context()
	f.tidy()
	r := round{namespaces: len(f.namespaces)}
	r.plain = f.timeCopies(name+"-plain", func() {
		require.NoError(b, inParallel(f.namespaces, func(namespace string) error {
			return f.kube.Create(ctx,
				&corev1.ConfigMap{
					ObjectMeta: markedLikeACopy(namespace, name+"-plain"),
					Data:       map[string]string{dataKey: f.content},
				})
		}))
	})
	r.applied = f.timeCopies(name+"-applied", func() { f.applyCopies(name + "-applied") })
	f.deleteCopies(name + "-applied")

	require.NoError(b, f.StartPawl(ctx, stack.PawlProcess{}))
	owner := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: tenant}}
	f.awaitCopies(owner, 0, func() {})
	var bundle *v1alpha1.Bundle
	r.bundle = f.timeCopies(name+"-bundle", func() { bundle = f.rollOutBundle(name + "-bundle") })
	r.item = f.timeCopies(name+"-item", func() { f.rollOutItem(name + "-item") })
	r.peakMB, r.historyEvents = f.peakMB(f.b), f.historyLength(bundle)
	encoded, err := json.Marshal(bundle.Status)
	require.NoError(b, err)
	r.statusBytes = len(encoded)
	f.tidy = sync.OnceFunc(func() { f.undoRound(name, bundle, owner) })
	return r
}

// applyCopies is the floor's work done as Pawl has to do it, by server-side apply. That is how Pawl later tells an
// edited copy from its metadata alone.
func (f *fleet) applyCopies(name string) {
	require.NoError(f.b, inParallel(f.namespaces, func(namespace string) error {
		marks := markedLikeACopy(namespace, name)
		desired := corev1apply.ConfigMap(name, namespace).WithLabels(marks.Labels).WithAnnotations(marks.Annotations).
			WithData(map[string]string{dataKey: f.content})
		return f.kube.Apply(f.b.Context(), desired, client.FieldOwner("plain"))
	}))
}

// undoRound sees that each round finds Pawl with the same work. To find its copies, Pawl lists by label, and the API
// server goes through all ConfigMaps for that.
func (f *fleet) undoRound(name string, owners ...client.Object) {
	b, ctx := f.b, f.b.Context()
	for _, obj := range owners {
		require.NoError(b,
			errors.Join(f.kube.Patch(ctx, obj, mergePatch(`{"spec": {"deletionPolicy": "Retain"}}`)),
				f.kube.Delete(ctx, obj)))
		require.Eventually(b, func() bool { return f.kube.Get(ctx, client.ObjectKeyFromObject(obj), obj) != nil },
			time.Minute, 50*time.Millisecond)
	}
	require.NoError(b, f.Stop(stack.Pawl))
	for _, writer := range []string{"-plain", "-bundle", "-item"} {
		f.deleteCopies(name + writer)
	}
	f.createTenant(b, tenant)
}

// markedLikeACopy has the labels and annotations of a copy, with values of their length that name no owner.
func markedLikeACopy(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace,
		Name:      name,
		Labels:    map[string]string{v1alpha1.LabelManaged: "copy", v1alpha1.LabelCopiedFor: strings.Repeat("0", 24)},
		Annotations: map[string]string{
			v1alpha1.AnnotationOwner: "plain/" + name,
			v1alpha1.AnnotationStamp: strings.Repeat("0", 25),
		},
	}
}

func (f *fleet) deleteCopies(name string) {
	require.NoError(f.b, inParallel(f.namespaces, func(namespace string) error {
		return f.kube.Delete(f.b.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	}))
}

// timeCopies also checks that every namespace got the content, with one write.
func (f *fleet) timeCopies(name string, work func()) measurement {
	f.awaitIdle(f.b)
	started, cpuBefore := time.Now(), f.cpuSince(nil)
	work()
	m := measurement{seconds: time.Since(started).Seconds(), cpu: f.cpuSince(cpuBefore)}

	var copies corev1.ConfigMapList
	require.NoError(f.b, f.kube.List(f.b.Context(), &copies, client.MatchingFields{"metadata.name": name}))
	require.Len(f.b, copies.Items, len(f.namespaces))
	for _, configMap := range copies.Items {
		require.Equal(f.b, f.content, configMap.Data[dataKey])
	}
	writes := slices.DeleteFunc(f.allWrites(f.b),
		func(w stack.Write) bool { return w.Resource != "configmaps" || w.Name != name })
	require.Len(f.b, writes, len(f.namespaces))
	return m
}

func (f *fleet) rollOutBundle(name string) *v1alpha1.Bundle {
	bundle := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.BundleSpec{
		Sources: []v1alpha1.BundleSource{{InLine: &f.content}},
		Target: v1alpha1.BundleTarget{
			ConfigMap:         &v1alpha1.BundleTargetObject{Key: dataKey},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: ofTenant},
		},
	}}
	f.awaitCopies(bundle, len(f.namespaces), func() { require.NoError(f.b, f.kube.Create(f.b.Context(), bundle)) })
	return bundle
}

func (f *fleet) rollOutItem(name string) {
	owner := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: tenant}}
	f.awaitCopies(owner, len(f.namespaces), func() { f.setItem(owner, name, f.content) })
}

func (f *fleet) setItem(owner *v1alpha1.Tenant, name, content string) {
	require.NoError(f.b, f.kube.Patch(f.b.Context(), owner, mergePatch(fmt.Sprintf(
		`{"spec": {"additionalResources": {"items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {%q: %q}}]}}}`,
		name,
		dataKey,
		content,
	))))
}

// awaitCopies does something, and returns once the owner is Ready with that many copies.
func (f *fleet) awaitCopies(owner v1alpha1.Replicator, copies int, do func()) {
	var list client.ObjectList = &v1alpha1.TenantList{}
	if _, ok := owner.(*v1alpha1.Bundle); ok {
		list = &v1alpha1.BundleList{}
	}
	f.awaitEvent(list, client.MatchingFields{"metadata.name": owner.GetName()}, do, func(event watch.Event) bool {
		seen := event.Object.(v1alpha1.Replicator)
		ready, counts := status.Ready(*seen.GetRunStatus()), seen.GetReplicationStatus()
		done := ready.Status == metav1.ConditionTrue && ready.ObservedGeneration >= owner.GetGeneration() &&
			counts.Copies != nil &&
			int(*counts.Copies) >= copies
		if done {
			*owner.GetRunStatus(), *owner.GetReplicationStatus() = *seen.GetRunStatus(), *counts
		}
		return done
	})
}

// awaitEvent opens a watch, does something, and returns the seconds from then until an event is the last.
func (f *fleet) awaitEvent(
	list client.ObjectList,
	filter client.ListOption,
	do func(),
	isLast func(watch.Event) bool,
) float64 {
	events, err := f.kube.Watch(f.b.Context(), list, filter,
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(600))}})
	require.NoError(f.b, err)
	defer events.Stop()
	started := time.Now()
	do()
	for event := range events.ResultChan() {
		if event.Type != watch.Error && isLast(event) {
			return time.Since(started).Seconds()
		}
	}
	f.b.Fatalf("the watch ended\n%s", f.LogTail(stack.Pawl))
	return 0
}

// timeFill includes the request that creates the namespace.
func (f *fleet) timeFill(namespace string, missing ...string) float64 {
	return f.awaitEvent(&corev1.ConfigMapList{}, client.InNamespace(namespace),
		func() { require.NoError(f.b, f.createNamespace(namespace)) },
		func(event watch.Event) bool {
			missing = slices.DeleteFunc(missing,
				func(name string) bool { return name == event.Object.(client.Object).GetName() })
			return len(missing) == 0
		})
}

// timeRepair includes the request that does the damage.
func (f *fleet) timeRepair(namespace, name string, deleted bool) float64 {
	damaged, hasShown := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, false
	return f.awaitEvent(&corev1.ConfigMapList{}, client.InNamespace(namespace), func() {
		if deleted {
			require.NoError(f.b, f.kube.Delete(f.b.Context(), damaged))
		} else {
			require.NoError(f.b,
				f.kube.Patch(f.b.Context(), damaged, mergePatch(fmt.Sprintf(`{"data": {%q: "edited"}}`, dataKey))))
		}
	}, func(event watch.Event) bool {
		seen := event.Object.(*corev1.ConfigMap)
		intact := event.Type != watch.Deleted && seen.Data[dataKey] == f.content
		hasShown = hasShown || seen.Name == name && !intact
		return seen.Name == name && hasShown && intact
	})
}

// timeFillDuringRollout returns how long the fill took, and how much longer the rollout did.
func (f *fleet) timeFillDuringRollout(namespace, bundle string) (fill, rest float64) {
	owner := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: tenant}}
	updated := func(event watch.Event) bool { return event.Object.(*corev1.ConfigMap).Data[dataKey] == "next" }
	inOrder := slices.Sorted(slices.Values(f.namespaces))
	f.awaitIdle(f.b)
	f.awaitEvent(&corev1.ConfigMapList{}, client.InNamespace(inOrder[0]), func() { f.setItem(owner, "item", "next") },
		updated)
	fill = f.timeFill(namespace, bundle, "item")
	last := &corev1.ConfigMap{}
	require.NoError(f.b,
		f.kube.Get(f.b.Context(), client.ObjectKey{Namespace: inOrder[len(inOrder)-1], Name: "item"}, last))
	if last.Data[dataKey] != "next" {
		rest = f.awaitEvent(&corev1.ConfigMapList{}, client.InNamespace(last.Namespace), func() {}, updated)
	}
	return fill, rest
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMB returns the most memory that Pawl's process has had resident.
func (e *environment) peakMB(b *testing.B) float64 {
	pid, _ := e.PID(stack.Pawl)
	report, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	kibibytes, err := strconv.ParseFloat(string(highWaterMark.FindSubmatch(report)[1]), 64)
	require.NoError(b, err)
	return kibibytes * 1024 / 1e6
}

func (f *fleet) historyLength(bundle *v1alpha1.Bundle) int {
	temporal, err := f.DialTemporal(f.b.Context())
	require.NoError(f.b, err)
	defer temporal.Close()
	described, err := temporal.DescribeWorkflow(f.b.Context(), "bundle/"+bundle.Name, bundle.Status.LastRun.RunID)
	require.NoError(f.b, err)
	return int(described.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength())
}
