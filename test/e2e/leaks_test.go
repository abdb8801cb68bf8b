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
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
)

// secretsSeen holds every secret that any test or Pawl has used, and every status that an object has had.
type secretsSeen struct {
	values   sync.Map
	mu       sync.Mutex
	statuses []byte
	// made holds every ConfigMap and Deployment that Pawl has written.
	made []byte
}

func (s *secretsSeen) add(values ...string) {
	for _, value := range values {
		if value != "" {
			s.values.Store(value, true)
		}
	}
}

func (s *secretsSeen) has(value string) bool {
	_, ok := s.values.Load(value)
	return ok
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
			for key, value := range obj.Data {
				if words := bytes.Fields(value); len(words) > 0 && key == "signing.key" {
					s.add(string(words[len(words)-1])) // That is the seed.
				} else if key == "token" || key == "password" || strings.HasSuffix(obj.Name, "-keys") {
					s.add(string(bytes.TrimSpace(value)))
				}
			}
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
	for _, kind := range object.Kinds {
		watched = append(watched,
			dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0).
				ForResource(kind.Resource()).
				Informer())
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

// leaksIn looks for each secret as it is, and in base64 at each of the three alignments.
func (s *secretsSeen) leaksIn(sources map[string][]byte) error {
	var leaks []error
	for value := range s.values.Range {
		secret := []byte(value.(string))
		forms := [][]byte{secret}
		for skip := range 3 {
			whole := secret[skip:]
			forms = append(forms, base64.StdEncoding.AppendEncode(nil, whole[:len(whole)/3*3]))
		}
		for name, content := range sources {
			for _, form := range forms {
				if at := bytes.Index(content, form); at >= 0 {
					leaks = append(leaks,
						fmt.Errorf("a secret is in the %s, after %q", name, content[max(0, at-200):at]))
				}
			}
		}
	}
	return errors.Join(leaks...)
}

func everythingPawlWrote(ctx context.Context) (map[string][]byte, error) {
	env.secrets.mu.Lock()
	sources := map[string][]byte{
		"statuses":                   bytes.Clone(env.secrets.statuses),
		"ConfigMaps and Deployments": bytes.Clone(env.secrets.made),
	}
	env.secrets.mu.Unlock()

	runs, err := allRuns(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		recorded, err := historyOf(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
		if err != nil {
			return nil, err
		}
		if sources["histories"], err = (proto.MarshalOptions{}).MarshalAppend(
			sources["histories"],
			recorded,
		); err != nil {
			return nil, err
		}
	}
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

func TestNoSecretLeavesItsStore(t *testing.T) {
	s := alone(t)
	// A host that repeats the token in its error, and an admission policy that repeats a Secret's values in its own.
	proxy, viaProxy := s.giteaProxy()
	proxy.Always(http.MethodGet, "/",
		faults.Answer(http.StatusInternalServerError, `{"message": "bad header: token `+env.GiteaToken()+`"}`,
			"Content-Type", "application/json"))
	policy := fmt.Sprintf(echoingPolicy, s.name("echo"), s.name("denied")+"-bootstrap-token")
	require.Zero(t, s.command(policy, "kubectl", "apply", "-f", "-").code)
	s.eventually(func(t *assert.CollectT) {
		probe := s.command("", "kubectl", "-n", namespace, "create", "secret", "generic",
			s.name("denied")+"-bootstrap-token", "--from-literal=token=x", "--dry-run=server")
		require.Contains(t, probe.stderr, "ECHO eA==")
	})

	good, echoed, denied := s.cluster("good"), s.cluster("echoed", viaProxy), s.cluster("denied", noRepo)
	assert.Contains(t, s.await(echoed, "GitHostUnavailable"), "bad header: token [redacted]")
	assert.Contains(t, s.await(denied, "KubernetesRefused"), "cannot create Secret")
	s.settle(good)
	bootstrap := secret(good.Status.BootstrapToken.SecretRef.Name)
	require.True(t, s.exists(bootstrap))
	token := s.requireTokenInVault(good, 1)
	printed := s.must("pawl", "describe", id(good), "-o=yaml") + s.must("pawl", "describe", id(echoed))

	var sources map[string][]byte
	s.eventually(func(t *assert.CollectT) {
		require.True(t, env.secrets.has(token) && env.secrets.has(string(bootstrap.Data["token"])))
		var err error
		sources, err = everythingPawlWrote(s.ctx)
		require.NoError(t, err)
		// Each source really holds what Pawl wrote, in a form that the search would find.
		for _, name := range []string{"histories", "statuses", "events", "logs"} {
			require.True(t, bytes.Contains(sources[name], []byte("created repo catalogs/"+good.Name)), name)
			require.True(t, bytes.Contains(sources[name], []byte("bad header: token [redacted]")), name)
		}
	})
	sources["CLI's output"] = []byte(printed)
	require.NoError(t, env.secrets.leaksIn(sources))
	for name, content := range sources {
		assert.False(t, bytes.Contains(content, []byte("ECHO")), "the API server's words about a Secret are in the %s",
			name)
	}
	require.Error(t,
		env.secrets.leaksIn(map[string][]byte{"control": base64.StdEncoding.AppendEncode(nil, []byte("x"+token))}))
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
