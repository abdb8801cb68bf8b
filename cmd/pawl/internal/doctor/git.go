package doctor

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
)

const parallelChecks = 16

func (d Doctor) checkGit(ctx context.Context, c *cluster, r *report) {
	const check = "credentials"
	switch {
	case !d.Settings.Groups.Has(group.Onboarding, group.Automations):
		r.add(check, Skipped, "no group that is on uses git")
		return
	case c == nil:
		r.add(check, Skipped, "they are in Kubernetes, which has not answered")
		return
	}
	users, err := d.namedSecrets(ctx, c)
	if err == nil {
		err = d.addUnnamedSecrets(ctx, c, users)
	}
	if !r.failed(check, err) && len(users) == 0 {
		r.add(check, Skipped, "no object names any, and no Secret in %s has an endpoint and a token",
			d.Settings.SystemNamespace)
	}
	secrets := slices.SortedFunc(maps.Keys(users), func(a, b object.Ref) int { return strings.Compare(a.ID(), b.ID()) })
	reports := make([]report, len(secrets))
	workqueue.ParallelizeUntil(ctx, parallelChecks, len(secrets), func(i int) {
		reports[i].system = r.system
		d.checkSecret(ctx, c, &reports[i], secrets[i], users[secrets[i]])
	})
	for _, one := range reports {
		r.findings = append(r.findings, one.findings...)
	}
}

// credentialsUser has each place in which a spec can name git credentials.
type credentialsUser struct {
	Metadata struct{ Name string }
	Spec     struct {
		secretRef
		GitRepoTemplate secretRef
		ClusterTemplate struct{ GitRepoTemplate secretRef }
		Steps           []struct{ GitRepo, GitFile secretRef }
	}
}

type secretRef struct{ APISecretRef v1alpha1.NamespacedReference }

// namedSecrets returns the IDs of the objects that name each Secret. It leaves out a name that is a template.
func (d Doctor) namedSecrets(ctx context.Context, c *cluster) (map[object.Ref][]string, error) {
	users := map[object.Ref][]string{}
	kinds := []object.Kind{object.TenantTemplate, object.Tenant, object.Cluster, object.GitRepo, object.Automation}
	for _, kind := range kinds {
		if !d.Settings.Serves(kind.Name) {
			continue
		}
		_, err := fleet.ForEach(ctx, c.fleet, fleet.Path(kind.Plural, ""), "", func(user *credentialsUser) {
			spec := user.Spec
			places := []secretRef{spec.secretRef, spec.GitRepoTemplate, spec.ClusterTemplate.GitRepoTemplate}
			for _, step := range spec.Steps {
				places = append(places, step.GitRepo, step.GitFile)
			}
			for _, place := range places {
				if ref := place.APISecretRef; ref.Name != "" && !strings.Contains(ref.Name+ref.Namespace, "{{") {
					namespace := cmp.Or(ref.Namespace, d.Settings.SystemNamespace)
					secret := object.Ref{Kind: "Secret", Namespace: namespace, Name: ref.Name}
					users[secret] = slices.Compact(append(users[secret], kind.Ref("", user.Metadata.Name).ID()))
				}
			}
		})
		if err != nil {
			return users, err
		}
	}
	return users, nil
}

// addUnnamedSecrets finds the credentials that are not in use yet, or only through a template.
func (d Doctor) addUnnamedSecrets(ctx context.Context, c *cluster, users map[object.Ref][]string) error {
	path := "/api/v1/namespaces/" + d.Settings.SystemNamespace + "/secrets"
	_, err := fleet.ForEach(ctx, c.fleet, path, "!"+v1alpha1.LabelManaged, func(secret *corev1.Secret) {
		ref, data := object.Ref{Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}, secret.Data
		if data["endpoint"] != nil && (data["token"] != nil || data["appID"] != nil) && users[ref] == nil {
			users[ref] = []string{}
		}
	})
	return err
}

func (d Doctor) checkSecret(ctx context.Context, c *cluster, r *report, ref object.Ref, users []string) {
	check := ref.Namespace + "/" + ref.Name
	if !slices.Contains(d.Settings.CredentialNamespaces(), ref.Namespace) {
		r.add(check, Failed, "Pawl may not read credentials in %s: move the Secret to %s, or add its namespace to "+
			"--secret-namespaces. Named by %s", ref.Namespace, d.Settings.SystemNamespace, some(users))
		return
	}
	var secret corev1.Secret
	switch err := c.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); {
	case apierrors.IsNotFound(err):
		r.add(check, Failed, "%s does not exist: create it with the keys type, endpoint and token, "+
			"or correct the apiSecretRef of %s", ref, some(users))
		return
	case r.failed(check, err):
		return
	}
	switch host, err := d.signInTo(ctx, ref, secret.Data); {
	case err == nil:
		r.add(check, OK, "%s accepts it", host)
	case len(users) == 0:
		r.add(check, Warning, "%v. No object names it outright", err)
	default:
		r.add(check, Failed, "%v. Named by %s", err, some(users))
	}
}

// signInTo looks up a repo that need not exist. That tests the sign-in, the right to read repos, and the host's type.
func (d Doctor) signInTo(ctx context.Context, ref object.Ref, data map[string][]byte) (string, error) {
	credentials, err := git.ParseCredentials(ref, data)
	if err != nil {
		return "", err
	}
	host, done, err := d.GitHosts.Open(ctx, credentials)
	if err != nil {
		return "", err
	}
	defer done()
	_, err = host.FindByID(ctx, math.MaxInt32, "")
	return host.Traits().Product + " at " + credentials.Endpoint, err
}
