package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
)

// secretsSeen holds every secret that any test or Pawl has used, and every status that an object has had.
type secretsSeen struct {
	fixture.Secrets
	mu       sync.Mutex
	statuses []byte
	// made holds every ConfigMap and Deployment that Pawl has written.
	made []byte
}

// collect watches Secrets and Pawl's objects until ctx ends, so that those which are deleted meanwhile count too.
func (s *secretsSeen) collect(ctx context.Context) error {
	config, err := env.RESTConfig()
	if err != nil {
		return err
	}
	note := func(obj any) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch obj := obj.(type) {
		case *corev1.ConfigMap:
			if object.OwnerOf(obj) != "" {
				s.made = fmt.Appendln(s.made, obj.Data)
			}
		case *appsv1.Deployment:
			s.made = fmt.Appendln(s.made, obj)
		case *corev1.Secret:
			s.AddFrom(obj)
		case *unstructured.Unstructured:
			s.statuses = fmt.Appendln(s.statuses, obj.Object["status"])
		}
	}
	core := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	watched := []cache.SharedIndexInformer{
		core.Core().V1().Secrets().Informer(),
		core.Core().V1().ConfigMaps().Informer(),
		core.Apps().V1().Deployments().Informer(),
	}
	own := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
	for _, kind := range object.Kinds {
		informer := own.ForResource(kind.Resource()).Informer()
		if _, err := informer.AddEventHandler(&env.changes); err != nil {
			return err
		}
		watched = append(watched, informer)
	}
	for _, informer := range watched {
		if _, err := informer.AddEventHandler(
			cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, obj any) { note(obj) }}); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	return nil
}

func everythingPawlWrote(ctx context.Context) (map[string][]byte, error) {
	env.secrets.mu.Lock()
	sources := map[string][]byte{
		"statuses":                   bytes.Clone(env.secrets.statuses),
		"ConfigMaps and Deployments": bytes.Clone(env.secrets.made),
	}
	env.secrets.mu.Unlock()

	histories, err := allHistories(ctx)
	if err != nil {
		return nil, err
	}
	sources["histories"] = histories
	for name, list := range map[string]client.ObjectList{
		"events": &corev1.EventList{}, "Clusters": &v1alpha1.ClusterList{},
	} {
		if err := env.kube.List(ctx, list); err != nil {
			return nil, err
		}
		if sources[name], err = json.Marshal(list); err != nil {
			return nil, err
		}
	}
	logs, err := filepath.Glob(env.LogFile("pawl*"))
	for _, log := range logs {
		lines, readErr := os.ReadFile(log)
		sources["logs"], err = append(sources["logs"], lines...), errors.Join(err, readErr)
	}
	return sources, err
}

func allHistories(ctx context.Context) ([]byte, error) {
	runs, err := allRuns(ctx, "")
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(runs))
	var fetches errgroup.Group
	fetches.SetLimit(8)
	for i, run := range runs {
		fetches.Go(func() error {
			recorded, err := historyOf(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
			if err == nil {
				encoded[i], err = proto.Marshal(recorded)
			}
			return err
		})
	}
	err = fetches.Wait()
	return slices.Concat(encoded...), err
}

func TestNoSecretLeavesItsStore(t *testing.T) {
	s := alone(t)
	// A host that repeats the token in its error, and an admission policy that repeats a Secret's values in its own.
	proxy, viaProxy := s.GiteaProxy()
	proxy.Always(http.MethodGet, "/",
		faults.Answer(http.StatusInternalServerError, `{"message": "bad header: token `+env.GiteaToken()+`"}`,
			"Content-Type", "application/json"))
	policy := fmt.Sprintf(echoingPolicy, s.Uniq("echo"), s.Uniq("denied")+"-bootstrap-token")
	require.Zero(t, s.command(policy, "kubectl", "apply", "-f", "-").code)
	s.eventually(func(t *assert.CollectT) {
		probe := s.command("", "kubectl", "-n", namespace, "create", "secret", "generic",
			s.Uniq("denied")+"-bootstrap-token", "--from-literal=token=x", "--dry-run=server")
		require.Contains(t, probe.stderr, "ECHO eA==")
	})

	good, echoed, denied := s.Cluster("good"), s.Cluster("echoed", viaProxy), s.Cluster("denied", noRepo)
	assert.Contains(t, s.await(echoed, "GitHostUnavailable"), "bad header: token [redacted]")
	assert.Contains(t, s.await(denied, "KubernetesRefused"), "cannot create Secret")
	s.settle(good)
	bootstrap := secret(good.Status.BootstrapToken.SecretRef.Name)
	require.True(t, s.Exists(bootstrap))
	token := s.RequireTokenInVault(good, 1)
	printed := s.must("pawl", "describe", id(good), "-o=yaml") + s.must("pawl", "describe", id(echoed))

	var sources map[string][]byte
	s.eventually(func(t *assert.CollectT) {
		require.True(t, env.secrets.Has(token) && env.secrets.Has(string(bootstrap.Data["token"])))
		var err error
		sources, err = everythingPawlWrote(s.Ctx)
		require.NoError(t, err)
		// Each source really holds what Pawl wrote, in a form that the search would find.
		for _, name := range []string{"histories", "statuses", "events", "logs"} {
			require.True(t, bytes.Contains(sources[name], []byte("created repo catalogs/"+good.Name)), name)
			require.True(t, bytes.Contains(sources[name], []byte("bad header: token [redacted]")), name)
		}
	})
	sources["CLI's output"] = []byte(printed)
	require.NoError(t, env.secrets.LeaksIn(sources))
	for name, content := range sources {
		assert.False(t, bytes.Contains(content, []byte("ECHO")), "the API server's words about a Secret are in the %s",
			name)
	}
	require.Error(t,
		env.secrets.LeaksIn(map[string][]byte{"control": base64.StdEncoding.AppendEncode(nil, []byte("x"+token))}))
}

const echoingPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets], resourceNames: [%[2]s]}]
  validations: [{expression: "false", messageExpression: "'ECHO ' + string(object.data.token)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`
