package kubelet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var serviceName = regexp.MustCompile(`[a-z0-9-]+\.[a-z0-9-]+\.svc(\.cluster\.local)?\b`)

// loopback returns an address that follows from a name, so that it is known before the thing exists, and differs between stacks.
func (n *node) loopback(name string) string {
	sum := sha256.Sum256([]byte(n.Data + "\x00" + name))
	return fmt.Sprintf("127.%d.%d.%d", 1+sum[0]%254, sum[1], 1+sum[2]%254)
}

func (n *node) podIP(pod *corev1.Pod) string { return n.loopback(string(pod.UID)) }

func (n *node) serviceIP(host string) string {
	return n.loopback(strings.TrimSuffix(host, ".cluster.local"))
}

func hostOf(service *corev1.Service) string { return service.Name + "." + service.Namespace + ".svc" }

// syncService listens on the Service's address, anew whenever the Service has changed.
func (n *node) syncService(ctx context.Context, service *corev1.Service, gone bool) {
	if stop, listening := n.workers.LoadAndDelete(service.UID); listening {
		stop.(context.CancelFunc)()
	}
	if gone || len(service.Spec.Selector) == 0 && service.Annotations[Target] == "" {
		return
	}
	ip := n.serviceIP(hostOf(service))
	var listeners []net.Listener
	for _, port := range service.Spec.Ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(int(port.Port))))
		logFailure("listen for "+hostOf(service), err)
		if err == nil {
			listeners = append(listeners, listener)
			go n.forwardAll(ctx, listener, service, port)
		}
	}
	n.workers.Store(service.UID, context.CancelFunc(func() {
		for _, listener := range listeners {
			logFailure("close a listener", listener.Close())
		}
	}))
	if service.Annotations[Address] != ip {
		_, err := n.api.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, Address, ip), metav1.PatchOptions{})
		logFailure("annotate a Service", err)
	}
}

func (n *node) forwardAll(
	ctx context.Context,
	listener net.Listener,
	service *corev1.Service,
	port corev1.ServicePort,
) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close() //nolint:errcheck // Its peer notices.
			backend, err := new(net.Dialer).DialContext(ctx, "tcp", n.endpoint(service, port))
			if err != nil {
				_ = client.(*net.TCPConn).SetLinger(0) // A reset is the nearest to a refusal.
				return
			}
			go func() {
				_, _ = io.Copy(backend, client)
				_ = backend.Close()
			}()
			_, _ = io.Copy(client, backend)
		}()
	}
}

// endpoint returns where a connection goes, or "". Like kube-proxy, it leaves out pods that are not ready unless told otherwise.
func (n *node) endpoint(service *corev1.Service, port corev1.ServicePort) string {
	if n.lists(service.Namespace, Unreachable, service.Name) {
		return ""
	}
	if target := service.Annotations[Target]; strings.HasPrefix(target, "127.") {
		return target
	}
	pods, _ := n.pods.Pods(service.Namespace).
		List(labels.SelectorFromSet(service.Spec.Selector))
		// A cache in memory cannot fail.
	for _, pod := range pods {
		statuses := pod.Status.ContainerStatuses
		if pod.DeletionTimestamp == nil &&
			(service.Spec.PublishNotReadyAddresses || len(statuses) > 0 && statuses[0].Ready) {
			return n.podAddress(pod, port.TargetPort)
		}
	}
	return ""
}

func (n *node) podAddress(pod *corev1.Pod, port intstr.IntOrString) string {
	number := port.IntValue()
	for _, named := range pod.Spec.Containers[0].Ports {
		if named.Name == port.StrVal && port.Type == intstr.String {
			number = int(named.ContainerPort)
		}
	}
	return net.JoinHostPort(n.podIP(pod), strconv.Itoa(number))
}

// proxy is how a program outside the pods reaches a Service by its name. It leads nowhere else.
func (n *node) proxy() http.Handler {
	toService := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				host, port, err := net.SplitHostPort(address)
				if err != nil || serviceName.FindString(host) != host {
					return nil, errors.New(address + " is not the name of a Service")
				}
				return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(n.serviceIP(host), port))
			},
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != n.Listen || r.URL.Path != "/readyz" {
			toService.ServeHTTP(w, r)
		}
	})
}
