package onboarding

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// The annotations of an access token's Secret: Pawl's own, and those that Lieutenant has left on an adopted Secret.
const (
	annotationTokenID           = "pawl.dev/access-token-id"
	annotationTokenExpiry       = "pawl.dev/access-token-expires-at"
	annotationLieutenantTokenID = "lieutenant.syn.tools/accessTokenUID"
	annotationLieutenantExpiry  = "lieutenant.syn.tools/accessTokenExpiresAt"
)

// SyncAccessToken issues, renews or rotates the repo's access token, or revokes it once the spec asks for none.
func (a *Activities) SyncAccessToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inRepo(ctx, in, func(s subject, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		secret := s.TokenSecret()
		if s.Bare {
			secret = cmp.Or(secret, s.issuedTokenSecret()) // The template that asked for it is gone.
		}
		return step.Sequence(
			func() (step.Result, error) {
				if secret != "" {
					return s.issueToken(ctx, managed, repo, secret)
				}
				result, err := managed.RevokeAccessTokens(ctx, repo, s.record().Entry(entryTokens))
				if err == nil {
					var status v1alpha1.RepoStatus
					result.Status = step.StatusOf(&status, &status.AccessToken)
				}
				return result, err
			},
			func() (step.Result, error) { return s.pruneSecrets(ctx, entryToken, []string{secret}) },
		)
	})
}

// issuedTokenSecret names the access token's Secret. A restored object has no status, so the record is the fallback.
func (s subject) issuedTokenSecret() string {
	if issued := s.RepoStatus.AccessToken; issued != nil {
		return issued.SecretRef.Name
	}
	var made []string
	if json.Unmarshal([]byte(s.recorded[entryToken]), &made) != nil || len(made) == 0 {
		return ""
	}
	return made[0]
}

func (s subject) issueToken(ctx context.Context, m git.ManagedRepo, repo *git.Repo, name string) (step.Result, error) {
	if err := s.checkTokenSecret(ctx, s.secret(name)); err != nil {
		return step.Result{}, err
	}
	store := &tokenStore{owned: s.owned(), rotation: s.rotation(), secret: s.secret(name)}
	store.owned.Adopt = s.Repo.CreationPolicy == v1alpha1.CreationPolicyAdopt
	made, err := s.loadInventory(ctx, entryToken)
	if err == nil {
		err = store.open(ctx, made)
	}
	if err != nil {
		return store.result, err
	}
	rotate := s.rotation() != "" && s.rotation() != object.RotationRequest(store.secret)
	spec := git.TokenSpec{Name: s.Ref.Name, Store: store, Now: time.Now(), Rotate: rotate}
	token, result, err := m.SyncAccessToken(ctx, repo, s.record().Entry(entryTokens), spec)
	isCreate := func(c step.Change) bool { return c.Action == step.Create }
	if s.in.DryRun && err == nil && slices.ContainsFunc(result.Changes, isCreate) {
		token, err = store.savePlaceholder(ctx)
	}
	result.Add(store.result)
	if err == nil && token.ID != 0 {
		status := v1alpha1.RepoStatus{AccessToken: &v1alpha1.AccessTokenStatus{
			SecretRef: v1alpha1.NamespacedReference{Name: store.secret.Name, Namespace: store.secret.Namespace},
			ID:        token.ID, ExpiresAt: metav1.NewTime(token.Expires), RenewAt: metav1.NewTime(token.RenewAt()),
		}}
		result.Status = step.StatusOf(&status, &status.AccessToken)
	}
	return result, err
}

// tokenStore is a git.TokenStore on a Secret, whose other keys stay.
type tokenStore struct {
	owned    kube.Owned
	rotation string
	secret   *corev1.Secret
	result   step.Result
}

// open reads the Secret, so that a conflict is found before the host issues a token that could not be stored.
func (t *tokenStore) open(ctx context.Context, made *inventory) error {
	ref := kube.SecretRef(t.secret)
	found, err := t.owned.Client.Get(ctx, ref, t.secret)
	if err != nil {
		return err
	}
	if cmp.Or(t.secret.Annotations[annotationTokenID], t.secret.Annotations[annotationLieutenantTokenID]) == "" {
		// Listed Secrets are deleted with the token, so a Secret that Pawl made for another purpose must not be listed.
		hasOtherUse := object.OwnerOf(t.secret) == t.owned.Step.Target.ID() && !slices.Contains(made.list, ref.Name)
		if hasOtherUse || len(t.secret.Data[onboarding.TokenKey]) > 0 {
			return step.Permanent("Conflict", "%s holds another token or key, which would be lost: "+
				"name another Secret in accessToken.secretRef", ref)
		}
	}
	if err := made.add(ctx, ref.Name); err != nil || !found {
		t.result.Watched = []v1alpha1.WatchedObject{object.Missing(ref)}
		return err
	}
	t.result, err = t.owned.Keep(ctx, t.emptySecret(), true)
	return err
}

func (t *tokenStore) emptySecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.secret.Namespace, Name: t.secret.Name}}
}

// savePlaceholder stores a made-up token, so that a plan goes on to show what would hold the real token.
func (t *tokenStore) savePlaceholder(ctx context.Context) (git.AccessToken, error) {
	expires := time.Unix(math.MaxInt32, 0).UTC()
	token := git.AccessToken{ID: math.MaxInt64, Value: "a-token-yet-to-be-issued", Expires: expires}
	plan.MarkPlaceholder(ctx, strconv.FormatInt(token.ID, 10))
	plan.MarkPlaceholder(ctx, token.Expires.Format(time.RFC3339))
	return token, t.Save(ctx, token)
}

func (t *tokenStore) Load(context.Context) (git.AccessToken, error) {
	annotations := t.secret.Annotations
	// A token whose annotations cannot be read is replaced, as a missing one is.
	id, _ := strconv.ParseInt(cmp.Or(annotations[annotationTokenID], annotations[annotationLieutenantTokenID]), 10, 64)
	expiry := cmp.Or(annotations[annotationTokenExpiry], annotations[annotationLieutenantExpiry])
	expires, _ := time.Parse(time.RFC3339, expiry)
	if value := string(t.secret.Data[onboarding.TokenKey]); id != 0 && value != "" {
		return git.AccessToken{ID: id, Value: value, Expires: expires}, nil
	}
	return git.AccessToken{}, nil
}

func (t *tokenStore) Save(ctx context.Context, token git.AccessToken) error {
	secret := t.emptySecret()
	secret.Data = map[string][]byte{onboarding.TokenKey: []byte(token.Value)}
	secret.Annotations = map[string]string{
		annotationTokenID:     strconv.FormatInt(token.ID, 10),
		annotationTokenExpiry: token.Expires.UTC().Format(time.RFC3339),
	}
	object.MarkRotated(secret, t.rotation)
	result, err := t.owned.Apply(ctx, secret)
	t.result.Add(result)
	return err
}
