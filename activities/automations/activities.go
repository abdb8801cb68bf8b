// Package automations holds the steps of Automations and of their runs.
package automations

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

const (
	cachedPrograms = 256
	cachedFor      = time.Hour
)

// Systems is what the steps work with.
type Systems struct {
	Kube   *kube.Client
	Reader kube.Reader
	Git    *git.Hosts
	// Vault is nil when none is configured.
	Vault    *vault.Client
	Settings settings.Settings

	web      *web.Client
	programs *cache.LRUExpireCache
	actors   *cache.LRUExpireCache
}

// Activities are registered under their method names, which histories record.
type Activities struct{ Systems *Systems }

// New returns the activities, ready for use.
func New(y Systems) *Activities {
	y.web = &web.Client{Limiter: limiter.PerHost{MaxQueue: y.Settings.StepsPerServer()}}
	y.programs, y.actors = cache.NewLRUExpireCache(cachedPrograms), cache.NewLRUExpireCache(cachedPrograms)
	return &Activities{Systems: &y}
}

func (y *Systems) revisionRef(name, revision string) object.Ref {
	secret := automations.RevisionName(name, revision)
	return object.Ref{Kind: "Secret", Namespace: y.Settings.SystemNamespace, Name: secret}
}

// program returns a revision of an Automation, or nil if it is not stored.
func (y *Systems) program(ctx context.Context, name, revision string) (*automations.Program, error) {
	ref := y.revisionRef(name, revision)
	if known, ok := y.programs.Get(ref); ok || revision == "" {
		program, _ := known.(*automations.Program)
		return program, nil
	}
	var secret corev1.Secret
	if found, err := y.Kube.Get(ctx, ref, &secret); !found {
		return nil, err
	}
	program, err := automations.FromRevision(&secret, revision)
	if err == nil && kube.OverlayIn(ctx) == nil {
		y.programs.Add(ref, program, cachedFor)
	}
	return program, err
}

// actor impersonates a ServiceAccount of the system namespace. With "" it has Pawl's own rights.
func (y *Systems) actor(account string) (*kube.Actor, error) {
	if known, ok := y.actors.Get(account); ok {
		return known.(*kube.Actor), nil
	}
	var user string
	if account != "" {
		user = object.AccountUser(y.Settings.SystemNamespace, account)
	}
	actor, err := y.Kube.As(user)
	if err == nil {
		y.actors.Add(account, actor, cachedFor)
	}
	return actor, err
}

// visit goes through a list with Pawl's own rights.
func (y *Systems) visit(ctx context.Context, query kube.Query, visit func(metav1.Object)) error {
	actor, err := y.actor("")
	if err == nil {
		_, err = actor.Visit(ctx, query, visit)
	}
	return err
}
