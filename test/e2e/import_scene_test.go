package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/converttest"
)

// serveOld installs an old operator's own CRDs. No other test may use their kinds: the manual deletes all such objects.
func (s *scene) serveOld(patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		converttest.Serve(s.T, env.kube, pattern)
	}
}

func (s *scene) createAll(manifests string, flags ...string) {
	s.Helper()
	o := s.command(manifests, "kubectl", append([]string{"create", "--save-config", "-f", "-"}, flags...)...)
	require.Zero(s, o.code, o.stderr)
}

var ownerInFile = regexp.MustCompile(`OWNER\(([^)]*)\)`)

// setUpOld creates the objects of a file, with some words replaced. A line "# Then", or "# Then, by MANAGER", begins a part in which
// OWNER(arguments of kubectl get) becomes a reference to that object.
func (s *scene) setUpOld(name string, oldAndNew ...string) {
	s.Helper()
	file, err := os.ReadFile(filepath.Join("testdata", "import", name+".yaml"))
	require.NoError(s, err)
	owners := map[string]string{}
	for document := range strings.SplitSeq("\n"+strings.NewReplacer(oldAndNew...).Replace(string(file)), "\n# Then") {
		heading, document, _ := strings.Cut(document, "\n")
		document = ownerInFile.ReplaceAllStringFunc(document, func(owner string) string {
			if owners[owner] == "" {
				const reference = `-o=jsonpath=apiVersion: {.apiVersion}, kind: {.kind}, name: {.metadata.name}, uid: {.metadata.uid}`
				owners[owner] = s.must(
					"kubectl",
					append(strings.Fields("get "+ownerInFile.FindStringSubmatch(owner)[1]), reference)...)
			}
			return "ownerReferences: [{controller: true, blockOwnerDeletion: true, " + owners[owner] + "}]"
		})
		s.createAll(document, "--field-manager="+cmp.Or(strings.TrimPrefix(heading, ", by "), "manager"))
		for _, obj := range converttest.Decode(s.T, document) {
			// A create ignores the status, which the old operator would have written.
			if status := obj.Object["status"]; status != nil {
				require.True(s, s.Exists(obj))
				obj.Object["status"] = status
				require.NoError(s, env.kube.Status().Update(s.Ctx, obj))
			}
		}
	}
}

// imported runs the import, and returns the manifests.
func (s *scene) imported(code int, args ...string) string {
	s.Helper()
	o := s.tryPawl(append([]string{"import"}, args...)...)
	require.Equal(s, code, o.code, o.stderr)
	require.NoError(s, env.secrets.LeaksIn(map[string][]byte{"output of the import": []byte(o.stdout + o.stderr)}))
	return o.stdout
}

// followManual runs a block of shell commands from a section of the page on moving. The first has the number 0.
// Each variable is written NAME=VALUE.
func (s *scene) followManual(section string, block int, variables ...string) {
	s.Helper()
	page, err := os.ReadFile(filepath.Join(env.Root(), "docs", "how-to", "import.md"))
	require.NoError(s, err)
	_, text, found := strings.Cut(string(page), "\n## "+section+"\n")
	require.True(s, found, section)
	script, _, _ := strings.Cut(strings.Split(text, "```sh\n")[block+1], "```")
	kubectl := env.Command(s.Ctx, "kubectl")
	shell := exec.CommandContext(s.Ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Env = slices.Concat(kubectl.Env, variables)
	output, err := shell.CombinedOutput()
	require.NoError(s, err, "%s\n%s", script, output)
}

// uidsOf requires that the objects exist, and are not being deleted.
func (s *scene) uidsOf(objects ...client.Object) (uids []types.UID) {
	s.Helper()
	for _, obj := range objects {
		require.True(s, s.Exists(obj), "%T %s", obj, obj.GetName())
		assert.Nil(s, obj.GetDeletionTimestamp(), "%T %s", obj, obj.GetName())
		uids = append(uids, obj.GetUID())
	}
	return uids
}

// letGo takes the first two steps of the way back.
func (s *scene) letGo(objects ...v1alpha1.Object) {
	s.Helper()
	for _, obj := range objects {
		s.Patch(obj, `{"spec": {"suspend": true}}`)
		s.await(obj, "Suspended")
	}
	for _, obj := range objects {
		s.Delete(obj)
		kind, err := env.kube.GroupVersionKindFor(obj)
		require.NoError(s, err)
		s.must("pawl", "release", "--keep-record", kind.Kind+"/"+obj.GetName(), "--namespace="+obj.GetNamespace())
		s.awaitGone(obj)
	}
}

func byName(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}
