// Package steps tests Pawl's steps in the test's own process, where the race detector sees them. They call a real API
// server, Vault and Gitea, with only the rights that the chart and the manual give a worker.
//
// No Temporal server, trigger or kubelet runs, so nothing happens to an object until a test asks for it.
// All tests run in parallel, but for those that set an environment variable.
package steps

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	vault "github.com/hashicorp/vault/api"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/worker"
	"pawl.dev/pawl/workflows"
)

var env struct {
	*stack.Stack
	kube  client.Client
	vault *vault.Client

	// The steps have these credentials.
	asWorker   *rest.Config
	vaultToken string
	activities workflows.Activities

	// None of the secrets may be in the output.
	secrets fixture.Secrets
	output  transcript
}

func TestMain(m *testing.M) {
	flag.Parse()
	log.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&env.output, &slog.HandlerOptions{Level: slog.LevelDebug})))
	// These tests mostly wait, so more of them than there are cores can run at once.
	if parallel := flag.Lookup("test.parallel"); parallel.Value.String() == parallel.DefValue {
		_ = parallel.Value.Set("6")
	}
	if err := stack.WithTemporary("steps", func(s *stack.Stack) error { return runOn(s, m) }); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runOn(s *stack.Stack, m *testing.M) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	env.Stack = s
	if err := setUp(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("a test failed")
	}
	leaks := env.secrets.LeaksIn(map[string][]byte{"output of the steps": env.output.bytes()})
	return errors.Join(err, leaks, env.MissingRights())
}

func setUp(ctx context.Context) (err error) {
	if err := env.UpForSteps(ctx); err != nil {
		return err
	}
	if env.kube, err = env.KubeClient(); err != nil {
		return err
	}
	if env.vault, err = env.VaultClient(); err != nil {
		return err
	}
	if env.asWorker, err = env.RESTConfigOf(stack.WorkerUser); err != nil {
		return err
	}
	if env.vaultToken, err = fixture.PawlsVaultToken(ctx, env.Stack, env.vault); err != nil {
		return err
	}
	env.secrets.Add(env.vaultToken, env.VaultToken(), env.GiteaToken(), env.GiteaPassword())
	if err := errors.Join(os.Setenv("VAULT_TOKEN", env.vaultToken), watchForLeaks(ctx)); err != nil {
		return err
	}
	env.activities, err = worker.NewActivities(env.asWorker, workerSettings())
	return err
}

func workerSettings() settings.Settings {
	chosen := settings.Default()
	chosen.VaultAddress, chosen.TeardownLimit = env.VaultURL(), 1000
	return chosen
}

// watchForLeaks notes the credentials in every Secret, and adds statuses, events and Pawl's ConfigMaps to the output.
func watchForLeaks(ctx context.Context) error {
	config, err := env.RESTConfig()
	if err != nil {
		return err
	}
	note := func(obj any) {
		switch obj := obj.(type) {
		case *corev1.Secret:
			env.secrets.AddFrom(obj)
		case *unstructured.Unstructured:
			env.output.add(obj.Object["status"])
		case *corev1.Event:
			env.output.add(obj.Message)
		case *corev1.ConfigMap:
			if object.OwnerOf(obj) != "" {
				env.output.add(obj.Data)
			}
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, obj any) { note(obj) }}
	core := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0).Core().V1()
	watched := []cache.SharedIndexInformer{
		core.Secrets().Informer(), core.Events().Informer(), core.ConfigMaps().Informer(),
	}
	own := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
	for _, kind := range object.Kinds {
		watched = append(watched, own.ForResource(kind.Resource()).Informer())
	}
	for _, informer := range watched {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	return nil
}

// transcript holds what a real Pawl would put in a history, a status, a plan or a log.
type transcript struct {
	mu   sync.Mutex
	text []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	return len(p), nil
}

// add writes each value both as text and as JSON, since either form leaves something out.
func (t *transcript) add(values ...any) {
	for _, value := range values {
		encoded, _ := json.Marshal(value) // The text is still there.
		fmt.Fprintf(t, "%v\n%s\n", value, encoded)
	}
}

func (t *transcript) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text
}

// recorded adds what a step has returned to the output. Wrap every direct call of a step in it.
func recorded(result step.Result, err error) (step.Result, error) {
	env.output.add(result, err)
	for _, change := range result.Changes {
		env.output.add(change.Before, change.After)
	}
	return result, err
}
