package onboarding

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

const (
	generatedPrefix = "generated-"
	rsaKey          = "ssh-rsa"
	publicKey       = "publicKey"
	privateKey      = "privateKey"
)

// SyncDeployKeys generates the keys that are missing, and makes the repo have those that the spec names.
func (a *Activities) SyncDeployKeys(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inRepo(ctx, in, func(s subject, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		made, err := s.loadInventory(ctx, entryGenerated)
		if err != nil {
			return step.Result{}, err
		}
		keys, total, unread := s.generateKeys(ctx, made)
		for title, key := range s.Repo.DeployKeys {
			unknown := keys[title].Unknown
			keys[title] = git.DeployKey{Title: title, Key: lineOf(key), Write: key.WriteAccess, Unknown: unknown}
		}
		byTitle := func(a, b git.DeployKey) int { return cmp.Compare(a.Title, b.Title) }
		wanted := slices.SortedFunc(maps.Values(keys), byTitle)
		// The Secret of a key that has left the spec stays until the teardown, so that the key can be put back.
		ledger := s.record().Entry(entryKeys)
		result, err := managed.SyncDeployKeys(ctx, repo, ledger, wanted)
		total.Add(result)
		next, unscheduled := managed.NextKeyCheck(ctx, ledger, time.Now())
		if unscheduled == nil {
			total.Status = total.Status.With(nextKeyCheckField(next))
		}
		return total, step.FirstToRetry(err, unread, unscheduled)
	})
}

// nextKeyCheckField returns the status field from which the trigger starts a run. The zero time removes it.
func nextKeyCheckField(next time.Time) step.Status {
	var status v1alpha1.RepoStatus
	if !next.IsZero() {
		status.NextKeyCheck = &metav1.Time{Time: next}
	}
	return step.StatusOf(&status, &status.NextKeyCheck)
}

// keySecrets names the Secrets of the keys that the spec asks to have generated.
func (s subject) keySecrets() (names []string) {
	for key := range cmp.Or(s.Repo, &v1alpha1.GitRepoTemplate{}).GeneratedDeployKeys {
		// A teardown must get past a name that was refused.
		if name := s.KeySecret(key); len(validation.IsDNS1123Subdomain(name)) == 0 {
			names = append(names, name)
		}
	}
	return names
}

// lineOf returns the key as a line of authorized_keys. The key may repeat its type, as one pasted from a file does.
func lineOf(key v1alpha1.DeployKey) string {
	keyType, line := strings.TrimSpace(key.Type), strings.TrimSpace(key.Key)
	if strings.HasPrefix(line, keyType) {
		return line
	}
	return keyType + " " + line
}

// generateKeys returns the keys by title. A key that fails does not stop the others, and keeps its place in the status.
func (s subject) generateKeys(ctx context.Context, made *inventory) (map[string]git.DeployKey, step.Result, error) {
	var total step.Result
	var failed error
	keys := map[string]git.DeployKey{}
	generated := map[string]v1alpha1.GeneratedDeployKeyStatus{}
	for _, name := range slices.Sorted(maps.Keys(s.Repo.GeneratedDeployKeys)) {
		title := generatedPrefix + name
		key, result, err := s.generateKey(ctx, name, made)
		total.Add(result)
		line := lineOf(key.DeployKey)
		keys[title] = git.DeployKey{Title: title, Key: line, Write: key.WriteAccess, Unknown: err != nil}
		if err != nil {
			failed, key = step.FirstToRetry(failed, err), s.RepoStatus.GeneratedDeployKeys[title]
		}
		if key.Key != "" {
			generated[title] = key
		}
	}
	var status v1alpha1.RepoStatus
	if len(generated) > 0 {
		status.GeneratedDeployKeys = generated
	}
	total.Status = step.StatusOf(&status, &status.GeneratedDeployKeys)
	return keys, total, failed
}

// isInUse is false for a generated key that the spec has dropped and now names again. Its Secret need not exist.
func (s subject) isInUse(ctx context.Context, title string) (bool, error) {
	if _, published := s.RepoStatus.GeneratedDeployKeys[title]; published {
		return true, nil
	}
	return git.HasKey(ctx, s.record().Entry(entryKeys), title)
}

func (s subject) generateKey(
	ctx context.Context, name string, made *inventory,
) (key v1alpha1.GeneratedDeployKeyStatus, _ step.Result, _ error) {
	spec, secret := s.Repo.GeneratedDeployKeys[name], s.secret(s.KeySecret(name))
	title, field := generatedPrefix+name, s.RepoField+".generatedDeployKeys."+name
	if _, taken := s.Repo.DeployKeys[title]; taken {
		return key, step.Result{}, step.Permanent("InvalidSpec",
			"%s has the title %s, and so has one of deployKeys: rename one", field, title)
	}
	inUse, err := s.isInUse(ctx, title)
	if err != nil {
		return key, step.Result{}, err
	}
	owned := s.owned()
	owned.Adopt = s.Repo.CreationPolicy == v1alpha1.CreationPolicyAdopt
	mustExist := inUse && slices.Contains(made.list, secret.Name)
	result, err := owned.KeepKeys(ctx, secret, mustExist, func(stored keyring.Keys) error {
		if len(stored) == 0 {
			stored[privateKey], stored[publicKey] = keyring.SSHKey(spec.Type == rsaKey)
			plan.MarkPlaceholder(ctx, strings.Fields(stored[publicKey])[1])
		}
		words := strings.Fields(stored[publicKey])
		if len(words) == 1 {
			words = []string{cmp.Or(spec.Type, "ssh-ed25519"), words[0]}
		}
		if len(words) < 2 || stored[privateKey] == "" {
			return step.Permanent("DataLost", "Secret %s/%s lacks %s or %s: restore it",
				secret.Namespace, secret.Name, publicKey, privateKey)
		}
		if (words[0] == rsaKey) != (spec.Type == rsaKey) {
			return step.Permanent("InvalidSpec", "%s was generated as %s, and is never generated again: "+
				"change the type back, or give the entry another name", field, words[0])
		}
		key.DeployKey = v1alpha1.DeployKey{Type: words[0], Key: words[1], WriteAccess: spec.WriteAccess}
		return nil
	})
	if step.HasReason(err, "DataLost") {
		err = step.WithWayOut(err, "For a new key, give "+field+" another name")
	}
	if err == nil {
		err = made.add(ctx, secret.Name)
	}
	key.SecretRef = v1alpha1.NamespacedReference{Name: secret.Name, Namespace: secret.Namespace}
	return key, result, err
}

// RemoveRepoSecrets moves the generated deploy keys to the archive, and deletes the access token, which is revoked.
func (a *Activities) RemoveRepoSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.archiveKeys(ctx) },
			func() (step.Result, error) { return s.pruneSecrets(ctx, entryToken, nil) },
		)
	})
}

func (s subject) archiveKeys(ctx context.Context) (step.Result, error) {
	made, err := s.loadInventory(ctx, entryGenerated)
	if err != nil {
		return step.Result{}, err
	}
	var secrets []*corev1.Secret
	// A key's Secret is listed only once it is made, so the pass may have ended in between.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(made.list, s.keySecrets())))) {
		secrets = append(secrets, s.secret(name))
	}
	result, err := s.retireCredentials(ctx, secrets...)
	if err == nil {
		// The inventory is restored with the keys, including the keys that have left the spec.
		err = s.record().Archive().StowCredentialEntry(ctx, entryGenerated)
	}
	return result, err
}
