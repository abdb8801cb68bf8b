package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
)

// The API server's users. Three have the names of the chart's accounts. PawlUser has the trigger's and the worker's rights.
const (
	AdminUser      = "admin"
	PawlUser       = "pawl"
	TriggerUser    = "system:serviceaccount:pawl-system:pawl-trigger"
	WorkerUser     = "system:serviceaccount:pawl-system:pawl-worker"
	APIUser        = "system:serviceaccount:pawl-system:pawl-api"
	controllerUser = "controller-manager"
)

var (
	pawlUsers = []string{PawlUser, TriggerUser, WorkerUser, APIUser}
	users     = append([]string{AdminUser, controllerUser}, pawlUsers...)
)

const etcdPeer = "etcd-peer"

// Kubeconfig returns the path of a user's kubeconfig.
func (s *Stack) Kubeconfig(user string) string {
	return s.path("kubernetes", user[strings.LastIndex(user, ":")+1:]+".kubeconfig")
}

// RESTConfig returns an administrator's connection, with no rate limit.
func (s *Stack) RESTConfig() (*rest.Config, error) { return s.RESTConfigOf(AdminUser) }

// RESTConfigOf returns a user's connection, with no rate limit.
func (s *Stack) RESTConfigOf(user string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig(user))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// KubeClient returns an administrator's client that knows Pawl's kinds.
func (s *Stack) KubeClient() (client.WithWatch, error) {
	config, err := s.RESTConfig()
	if err != nil {
		return nil, err
	}
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: kinds})
}

func (s *Stack) startKubernetes(ctx context.Context) error {
	if err := s.startControlPlane(ctx); err != nil {
		return err
	}
	return s.startKubelet(ctx)
}

func (s *Stack) startControlPlane(ctx context.Context) error {
	// A server that starts afresh may take another port, so its clients restart with it.
	if !s.Running(Etcd) {
		if err := errors.Join(s.Kill(APIServer), s.launchEtcd(ctx)); err != nil {
			return err
		}
	}
	if err := s.await(ctx, Etcd, answers(s.EtcdURL()+"/health")); err != nil {
		return err
	}
	if !s.Running(APIServer) {
		if err := errors.Join(s.Kill(Kubelet), s.Kill(ControllerManager), s.markDenials(denialsIgnored),
			s.launchAPIServer(ctx)); err != nil {
			return err
		}
	}
	if err := s.await(ctx, APIServer, s.askKubernetes("/readyz")); err != nil {
		return err
	}
	if err := s.markDenials(denialsCount); err != nil {
		return err
	}
	if !s.Running(ControllerManager) {
		if err := s.launchControllerManager(ctx); err != nil {
			return err
		}
	}
	return s.await(ctx, ControllerManager,
		s.askKubernetes("/api/v1/namespaces/"+metav1.NamespaceDefault+"/serviceaccounts/default"))
}

// EtcdURL returns the address of etcd.
func (s *Stack) EtcdURL() string { return "http://" + s.address(Etcd) }

func (s *Stack) launchEtcd(ctx context.Context) error {
	if err := s.reservePorts(ctx, Etcd, etcdPeer); err != nil {
		return err
	}
	client, peer := "http://"+s.address(Etcd), "http://"+s.address(etcdPeer)
	return s.launch(Etcd, s.daemon(ctx, Etcd, "--data-dir="+s.path("etcd"), "--logger=zap", "--log-level=warn",
		fmt.Sprint("--unsafe-no-fsync=", s.isThrifty()),
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
}

func (s *Stack) launchAPIServer(ctx context.Context) error {
	if err := errors.Join(s.reservePorts(ctx, APIServer), s.generateSecrets(users...)); err != nil {
		return err
	}
	if err := s.writeKubernetesFiles(); err != nil {
		return err
	}
	key := s.path("kubernetes", "accounts.key")
	return s.launch(APIServer, s.daemon(ctx, APIServer,
		"--etcd-servers=http://"+s.address(Etcd),
		"--bind-address=127.0.0.1", "--secure-port="+s.port(APIServer),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--cert-dir="+s.path("kubernetes"),
		"--token-auth-file="+s.path("kubernetes", "tokens.csv"), "--authorization-mode=RBAC", s.logDenials(),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--audit-policy-file="+s.path("kubernetes", "audit.yaml"), "--audit-log-path="+s.LogFile("audit"),
		"--audit-log-maxsize=10000")) // In megabytes. Writes reads one file.
}

func (s *Stack) launchControllerManager(ctx context.Context) error {
	return s.launch(ControllerManager, s.daemon(ctx, ControllerManager,
		"--kubeconfig="+s.Kubeconfig(controllerUser), "--secure-port=0", "--leader-elect=false",
		"--controllers=garbage-collector-controller,namespace-controller,serviceaccount-controller,"+
			"serviceaccount-token-controller,clusterrole-aggregation-controller,validatingadmissionpolicy-status-controller,"+
			"deployment-controller,replicaset-controller,persistentvolumeclaim-protection-controller",
		"--service-account-private-key-file="+s.path("kubernetes", "accounts.key"),
		"--root-ca-file="+s.path("kubernetes", "apiserver.crt"),
		// At the default rate, filling 200 token Secrets takes 19 s.
		"--kube-api-qps=1000", "--kube-api-burst=2000"))
}

func (s *Stack) writeKubernetesFiles() error {
	if err := os.MkdirAll(s.path("kubernetes"), 0o700); err != nil {
		return err
	}
	if _, _, err := keyutil.LoadOrGenerateKeyFile(s.path("kubernetes", "accounts.key")); err != nil {
		return err
	}
	var tokens []byte
	for _, user := range users {
		memberOf := "system:masters"
		if slices.Contains(pawlUsers, user) {
			memberOf = "system:serviceaccounts" // That gives the share of the API server that a pod has.
		}
		tokens = fmt.Appendf(tokens, "%s,%s,%s,%s\n", s.secret(user), user, user, memberOf)
		config := clientcmdapi.Config{
			Clusters: map[string]*clientcmdapi.Cluster{"pawl": {
				Server: "https://" + s.address(APIServer), CertificateAuthority: s.path("kubernetes", "apiserver.crt"),
			}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: s.secret(user)}},
			Contexts:       map[string]*clientcmdapi.Context{"pawl": {Cluster: "pawl", AuthInfo: user}},
			CurrentContext: "pawl",
		}
		if err := clientcmd.WriteToFile(config, s.Kubeconfig(user)); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(s.path("kubernetes", "tokens.csv"), tokens, 0o600),
		os.WriteFile(s.path("kubernetes", "audit.yaml"), s.audit.policy(), 0o600))
}

// askKubernetes returns a check that passes once the API server answers a GET of path.
func (s *Stack) askKubernetes(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		config, err := s.RESTConfig()
		if err != nil {
			return err
		}
		clients, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		return clients.RESTClient().Get().AbsPath(path).Do(ctx).Error()
	}
}
