// Package kubelet stands in for a node: its scheduler, kubelet, kube-proxy and DNS.
//
// For a pod whose image it knows, it lays out the mounts in a folder, runs the program with the pod's arguments,
// runs the probes and reports the status. Each pod and each Service gets a loopback address of its own.
// Paths and addresses in arguments and mounted files are mapped to those; nothing else is changed.
// It enforces no security context and no resource limit.
package kubelet

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

// Annotations with which a test steers the stand-in, or learns from it.
const (
	// Hold, on a namespace, lists the containers that are not started yet, by name and with commas between.
	Hold = "stand-in.pawl.dev/hold"
	// Idle, on a namespace, has its pods reported as ready with nothing running, if it is "true".
	Idle = "stand-in.pawl.dev/idle"
	// Unreachable, on a namespace, lists the Services that refuse connections, whatever their pods do.
	Unreachable = "stand-in.pawl.dev/unreachable"
	// Target, on a Service, is the loopback address that it leads to in place of a pod.
	Target = "stand-in.pawl.dev/target"
	// Address is set on each Service, to where it listens.
	Address = "stand-in.pawl.dev/address"
)

const nodeName = "stand-in"

// Options are the flags of the command.
type Options struct{ Kubeconfig, Listen, Data, Logs, Programs string }

type node struct {
	Options
	api        kubernetes.Interface
	pods       listers.PodLister
	services   listers.ServiceLister
	namespaces listers.NamespaceLister

	// workers holds a context.CancelFunc for each pod's and each Service's UID.
	workers sync.Map
	running sync.WaitGroup
}

// Run serves until ctx ends, and then waits for the pods' processes to end.
func Run(ctx context.Context, options Options) error {
	config, err := clientcmd.BuildConfigFromFlags("", options.Kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	n := &node{Options: options}
	if n.api, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(n.Logs, 0o700), n.writePythonGuard()); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(n.api, 0)
	core := factory.Core().V1()
	n.pods, n.services, n.namespaces = core.Pods().Lister(), core.Services().Lister(), core.Namespaces().Lister()
	claims := core.PersistentVolumeClaims().Informer()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	err = errors.Join(watch(core.Pods().Informer(), func(pod *corev1.Pod, gone bool) { n.syncPod(ctx, pod, gone) }),
		watch(core.Services().Informer(),
			func(service *corev1.Service, gone bool) { n.syncService(ctx, service, gone) }),
		watch(claims, func(claim *corev1.PersistentVolumeClaim, gone bool) { n.syncClaim(ctx, claim, gone) }))
	if err != nil {
		return err
	}
	server := &http.Server{Addr: n.Listen, Handler: n.proxy(), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // Its error is that of ListenAndServe.
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	n.running.Wait()
	return nil
}

func watch[T any](informer cache.SharedIndexInformer, changed func(obj T, gone bool)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(obj.(T), false) },
		UpdateFunc: func(_, obj any) { changed(obj.(T), false) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			changed(obj.(T), true)
		},
	})
	return err
}

// syncPod gives each pod one worker, whose context ends when the pod is deleted.
func (n *node) syncPod(ctx context.Context, pod *corev1.Pod, gone bool) {
	podCtx, cancel := context.WithCancel(ctx)
	stored, known := n.workers.LoadOrStore(pod.UID, cancel)
	if known {
		cancel()
	} else {
		n.running.Go(func() { n.runPod(ctx, podCtx, pod) })
	}
	if gone || pod.DeletionTimestamp != nil {
		stored.(context.CancelFunc)()
	}
	if gone {
		n.workers.Delete(pod.UID)
	}
}

// syncClaim binds each claim to a folder, which goes when the claim does.
func (n *node) syncClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim, gone bool) {
	if gone {
		logFailure("remove a volume", os.RemoveAll(n.volumeDir(claim.UID)))
	} else if claim.Status.Phase != corev1.ClaimBound {
		_, err := n.api.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType,
			[]byte(`{"status": {"phase": "Bound"}}`), metav1.PatchOptions{}, "status")
		logFailure("bind a claim", err)
	}
}

func (n *node) volumeDir(claim types.UID) string {
	return filepath.Join(n.Data, "volumes", string(claim))
}

// lists reports whether an annotation of the namespace lists the name.
func (n *node) lists(namespace, annotation, name string) bool {
	found, err := n.namespaces.Get(namespace)
	return err == nil && slices.Contains(strings.Split(found.Annotations[annotation], ","), name)
}

func logFailure(what string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.Warn("Cannot "+what, "error", err)
	}
}
