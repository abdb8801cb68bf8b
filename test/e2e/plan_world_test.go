package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/stack"
)

// world is the content of each thing, under the name that a plan has for it.
type world map[string]string

func (r *rehearsal) look() world {
	w := world{}
	r.lookAtKubernetes(w)
	r.lookAtVault(w, r.Tenant+"/")
	for _, name := range r.reposOf(stack.GiteaOrg) {
		if r.own.MatchString(name) {
			r.lookAtGitea(w, name)
		}
	}
	for _, name := range r.fakeRepos {
		if repo := r.fake.Repo(name); repo != nil {
			w["repo "+name] = fmt.Sprint(repo.Archived)
			for range repo.Tokens {
				w["access token in repo "+name] += "one "
			}
		}
	}
	return w
}

func (r *rehearsal) lookAtKubernetes(w world) {
	var pawls []string
	for _, kind := range object.Kinds {
		pawls = append(pawls, kind.Name)
	}
	for version, kinds := range map[string][]string{
		"v1":                              {"Namespace", "Secret", "ConfigMap", "ServiceAccount", "Service", "PersistentVolumeClaim"},
		"apps/v1":                         {"Deployment"},
		"rbac.authorization.k8s.io/v1":    {"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"},
		"apiextensions.k8s.io/v1":         {"CustomResourceDefinition"},
		"admissionregistration.k8s.io/v1": {"ValidatingWebhookConfiguration"},
		"operators.coreos.com/v2":         {"OperatorCondition"},
		v1alpha1.GroupVersion.String():    append(pawls, object.TenantTemplate.Name),
	} {
		for _, kind := range kinds {
			list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": kind + "List"}}
			// The first Operator of a stack brings the kind OperatorCondition.
			if err := env.kube.List(r.Ctx, list); !meta.IsNoMatchError(err) {
				require.NoError(r, err)
			}
			for _, obj := range list.Items {
				name := object.RefOf(&obj).String()
				isKubernetes := kind == "ServiceAccount" && obj.GetName() == "default" ||
					obj.GetName() == "kube-root-ca.crt"
				// With no controller for volumes in the stack, a claim that was deleted stays.
				isGone := kind == "PersistentVolumeClaim" && object.Deleting(&obj)
				if catalog, ok := strings.CutPrefix(obj.GetName(), operators.CatalogRecord("")); ok &&
					r.own.MatchString(catalog) {
					w["the content of Catalog "+catalog] = fmt.Sprint(obj.Object["data"])
				}
				isRecord := strings.HasSuffix(obj.GetLabels()[v1alpha1.LabelManaged], object.ManagedAsRecord) ||
					obj.GetLabels()[v1alpha1.LabelContentOf] != ""
				isKept := kind == "Secret" && slices.Contains([]string{object.ManagedAsBackup, object.ManagedAsArchive},
					obj.GetLabels()[v1alpha1.LabelManaged])
				if r.own.MatchString(name) && !isKubernetes && !isGone && !isRecord && !isKept {
					obj.Object["metadata"], obj.Object["status"] = []any{obj.GetUID(), obj.GetLabels()}, nil
					content, err := json.Marshal(obj.Object)
					require.NoError(r, err)
					w[name] = string(content)
				}
			}
		}
	}
}

func (r *rehearsal) lookAtVault(w world, folder string) {
	listing, err := env.vault.Logical().ListWithContext(r.Ctx, "kv/metadata/"+folder)
	require.NoError(r, err)
	if listing == nil {
		return
	}
	for _, key := range listing.Data["keys"].([]any) {
		if path := folder + key.(string); strings.HasSuffix(path, "/") {
			r.lookAtVault(w, path)
		} else if stored := r.Stored(path); stored != nil {
			w["Vault secret kv/"+path] = fmt.Sprint(stored.VersionMetadata.Version, stored.Data)
			for _, value := range stored.Data {
				if text := value.(string); len(text) > len("a-user-name") {
					env.secrets.Add(text)
				}
			}
		}
	}
}

// lookAtGitea takes an error for an absence, as the repo may be going. One that lasts fails the comparison.
func (r *rehearsal) lookAtGitea(w world, name string) {
	api, repo, in := r.Gitea(), r.Repo(name), " in repo "+stack.GiteaOrg+"/"+name
	if repo == nil {
		return
	}
	w["repo "+repo.FullName] = fmt.Sprint(repo.Description, repo.Archived)
	keys, _, _ := api.ListDeployKeys(stack.GiteaOrg, name, gitea.ListDeployKeysOptions{})
	for _, key := range keys {
		w[fmt.Sprintf("deploy key %q", key.Title)+in] = fmt.Sprint(key.Key, key.ReadOnly)
	}
	variables, _, _ := api.ListRepoActionVariable(stack.GiteaOrg, name, gitea.ListRepoActionVariableOption{})
	for _, variable := range variables {
		w["variable "+variable.Name+in] = variable.Value
	}
	secrets, _, _ := api.ListRepoActionSecret(stack.GiteaOrg, name, gitea.ListRepoActionSecretOption{})
	for _, secret := range secrets {
		w["secret "+secret.Name+in] = "there"
	}
	files, _, _ := api.ListContents(stack.GiteaOrg, name, "", "")
	for _, file := range files {
		w["file "+file.Path+in] = file.SHA
	}
}

// changesTo leaves out what has gone along with its repo.
func (w world) changesTo(later world) (changes []string) {
	for name, content := range later {
		if before, was := w[name]; !was {
			changes = append(changes, "create "+name)
		} else if before != content {
			changes = append(changes, "update "+name)
		}
	}
	for name := range w {
		_, repo, inRepo := strings.Cut(name, " in repo ")
		if _, stays := later[name]; !stays && (!inRepo || later["repo "+repo] != "") {
			changes = append(changes, "delete "+name)
		}
	}
	return changes
}
