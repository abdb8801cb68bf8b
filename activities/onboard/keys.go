package onboard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/keyring"
	"pawl.dev/pawl/internal/step"
)

const (
	generatedPrefix = "generated-"
	rsaKey          = "ssh-rsa"
	publicKey       = "publicKey"
	privateKey      = "privateKey"
)

// SyncDeployKeys generates the keys that are missing, and makes the repo have those that the spec names.
func (a *Activities) SyncDeployKeys(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inRepo(ctx, in, func(s Subject, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		keys := map[string]v1alpha1.DeployKey{}
		maps.Copy(keys, s.Repo.DeployKeys)
		var secrets []string
		return step.Sequence(
			func() (step.Result, error) {
				generated, result, err := s.generateKeys(ctx)
				for title, key := range generated {
					keys[title], secrets = key.DeployKey, append(secrets, key.SecretRef.Name)
				}
				return result, err
			},
			func() (step.Result, error) {
				var wanted []git.DeployKey
				for _, title := range slices.Sorted(maps.Keys(keys)) {
					wanted = append(wanted, git.DeployKey{Title: title, Key: lineOf(keys[title]), Write: keys[title].WriteAccess})
				}
				return managed.SyncDeployKeys(ctx, repo, s.Record().Entry(entryKeys), wanted)
			},
			func() (step.Result, error) { return s.keepSecrets(ctx, entryGenerated, secrets) },
		)
	})
}

// lineOf also takes a key that repeats its type, as one pasted from a file does.
func lineOf(key v1alpha1.DeployKey) string {
	keyType, line := strings.TrimSpace(key.Type), strings.TrimSpace(key.Key)
	if strings.HasPrefix(line, keyType) {
		return line
	}
	return keyType + " " + line
}

func (s Subject) generateKeys(ctx context.Context) (map[string]v1alpha1.GeneratedDeployKeyStatus, step.Result, error) {
	var total step.Result
	made, err := s.loadNames(ctx, entryGenerated)
	if err != nil {
		return nil, total, err
	}
	var generated map[string]v1alpha1.GeneratedDeployKeyStatus
	for _, name := range slices.Sorted(maps.Keys(s.Repo.GeneratedDeployKeys)) {
		key, result, err := s.generateKey(ctx, name, made)
		if total.Add(result); err != nil {
			return nil, total, err
		}
		if generated == nil {
			generated = map[string]v1alpha1.GeneratedDeployKeyStatus{}
		}
		generated[generatedPrefix+name] = key
	}
	total.Status = map[string]any{"generatedDeployKeys": generated}
	return generated, total, nil
}

func (s Subject) generateKey(ctx context.Context, name string, made *names) (v1alpha1.GeneratedDeployKeyStatus, step.Result, error) {
	var key v1alpha1.GeneratedDeployKeyStatus
	wish, secret, field := s.Repo.GeneratedDeployKeys[name], s.secret(s.KeySecret(name)), s.RepoField+".generatedDeployKeys."+name
	if _, taken := s.Repo.DeployKeys[generatedPrefix+name]; taken {
		return key, step.Result{}, step.Permanent("InvalidSpec", "%s has the title %s, and so has one of deployKeys: rename one", field, generatedPrefix+name)
	}
	owned := s.Owned()
	owned.Adopt = s.Repo.CreationPolicy == v1alpha1.CreationPolicyAdopt
	result, err := owned.KeepKeys(ctx, secret, slices.Contains(made.list, secret.Name), func(stored keyring.Keys) error {
		if len(stored) == 0 {
			stored[privateKey], stored[publicKey] = keyring.SSHKey(wish.Type == rsaKey)
		}
		words := strings.Fields(stored[publicKey])
		if len(words) == 1 {
			words = []string{cmp.Or(wish.Type, "ssh-ed25519"), words[0]}
		}
		if len(words) < 2 || stored[privateKey] == "" {
			return step.Permanent("DataLost", "Secret %s/%s lacks %s or %s: restore it", secret.Namespace, secret.Name, publicKey, privateKey)
		}
		if (words[0] == rsaKey) != (wish.Type == rsaKey) {
			return step.Permanent("InvalidSpec", "%s was generated as %s, and is never generated again: change the type back, or give the entry another name", field, words[0])
		}
		key.DeployKey = v1alpha1.DeployKey{Type: words[0], Key: words[1], WriteAccess: wish.WriteAccess}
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
