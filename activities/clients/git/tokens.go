package git

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	day           = 24 * time.Hour
	tokenLife     = 30 * day
	renewalMargin = 10 * day
)

// AccessToken may push to one repo.
type AccessToken struct {
	ID      int64
	Value   string
	Expires time.Time
	// Created is zero if it is not known.
	Created time.Time
}

// RenewAt returns the time from which the token is replaced. For a short-lived token that is halfway.
func (t AccessToken) RenewAt() time.Time {
	return t.Expires.Add(-min(renewalMargin, t.Expires.Sub(t.Created)/2)).Truncate(time.Second)
}

// ExpiryTooLateError is a host's refusal of a token that would live longer than the host allows.
type ExpiryTooLateError struct {
	Latest  time.Time
	Refusal error
}

func (e ExpiryTooLateError) Error() string { return e.Refusal.Error() }
func (e ExpiryTooLateError) Unwrap() error { return e.Refusal }

// TokenStore keeps the present access token, which its host shows only once.
type TokenStore interface {
	// Load returns the zero token if there is none.
	Load(ctx context.Context) (AccessToken, error)
	Save(ctx context.Context, token AccessToken) error
}

// TokenSpec asks for a valid access token in a store.
type TokenSpec struct {
	Name  string
	Store TokenStore
	Now   time.Time
	// Rotate asks for a new token, and revokes all earlier ones.
	Rotate bool
}

// TokenOrder is the intent to issue an access token. It is recorded first, so that a retry can find the token.
type TokenOrder struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	// Mark becomes the token's description.
	Mark string `json:"mark"`
	// After is the highest token id that the repo had before.
	After   int64     `json:"after,omitempty"`
	LandsBy time.Time `json:"landsBy"`
}

// HostedToken is an access token that works, as its host lists it.
type HostedToken struct {
	ID               int64
	Name             string
	Created, Expires time.Time
	// Description is nil on a host that is too old to keep one.
	Description *string
}

// TokenHost is a Host that has access tokens for single repos.
type TokenHost interface {
	// AccessTokens returns the tokens that are neither revoked nor expired.
	AccessTokens(ctx context.Context, repo *Repo) ([]HostedToken, error)
	IssueAccessToken(ctx context.Context, repo *Repo, order TokenOrder) (AccessToken, error)
	// RevokeAccessToken succeeds if the token is already revoked or gone.
	RevokeAccessToken(ctx context.Context, repo *Repo, id int64) error
}

func (o TokenOrder) ledTo(token HostedToken) bool {
	if token.Description != nil {
		return *token.Description == o.Mark
	}
	return token.ID > o.After && token.Name == o.Name && token.Expires.Equal(o.Expires)
}

// SyncAccessToken keeps a valid token in the spec's store, and returns that token even beside an error.
// It returns the zero token if there is none that works.
func (m ManagedRepo) SyncAccessToken(
	ctx context.Context, repo *Repo, ledger step.Ledger, spec TokenSpec,
) (AccessToken, step.Result, error) {
	host, supported := m.Host.(TokenHost)
	if !supported {
		return AccessToken{}, step.Result{}, Unsupported(m.Host.Traits().Product, "access tokens for a single repo",
			"remove accessToken, and use a deploy key with writeAccess")
	}
	k, err := m.loadInventory(ctx, repo, ledger)
	if err != nil {
		return AccessToken{}, step.Result{}, err
	}
	stored, err := spec.Store.Load(ctx)
	if err != nil {
		return AccessToken{}, step.Result{}, err
	}
	s := tokenSync{inventorySync: k, host: host}
	if err := s.observe(ctx); err != nil {
		return AccessToken{}, step.Result{}, err
	}
	current := s.verify(stored)
	s.settleOrders(ctx, current.ID)
	// An unfinished rotation counts as well, so that a request to rotate is never forgotten.
	if spec.Rotate || current.ID <= s.owned.RotateThrough || !spec.Now.Before(current.RenewAt()) {
		current = s.replace(ctx, current, spec)
	}
	if current.ID > s.owned.RotateThrough && s.revokeThrough(ctx, s.owned.RotateThrough, "rotated") {
		s.owned.RotateThrough = 0
	}
	result, err := s.finish(ctx)
	return current, result, err
}

// RevokeAccessTokens revokes all tokens that Pawl issued or adopted. It waits while an order may still yield a token.
func (m ManagedRepo) RevokeAccessTokens(ctx context.Context, repo *Repo, ledger step.Ledger) (step.Result, error) {
	k, err := m.loadInventory(ctx, repo, ledger)
	if err != nil {
		return step.Result{}, err
	}
	if host, supported := m.Host.(TokenHost); supported && k.owned.listsAnything() {
		s := tokenSync{inventorySync: k, host: host}
		if err := s.observe(ctx); err != nil {
			return step.Result{}, err
		}
		s.settleOrders(ctx, 0)
		revoked := s.revokeThrough(ctx, s.lastID(), "revoked")
		if orders := s.owned.Orders; revoked && len(orders) > 0 && len(s.problems) == 0 && s.fatal == nil {
			s.result.Waiting = step.AwaitLanding(s.what("an access token"), orders[len(orders)-1].LandsBy).Waiting
		}
	}
	return k.finish(ctx)
}

type tokenSync struct {
	*inventorySync
	host    TokenHost
	working []HostedToken
	// observedAt is taken before the listing, so the listing shows every token that had landed by then.
	observedAt time.Time
}

func (s *tokenSync) observe(ctx context.Context) (err error) {
	if s.repo == nil {
		return nil
	}
	s.observedAt = time.Now()
	if s.working, err = s.host.AccessTokens(ctx, s.repo); err != nil {
		return err
	}
	s.owned.Tokens = slices.DeleteFunc(s.owned.Tokens, func(id int64) bool { return s.find(id) == nil })
	return nil
}

func (s *tokenSync) find(id int64) *HostedToken {
	if i := slices.IndexFunc(s.working, func(token HostedToken) bool { return token.ID == id }); i >= 0 {
		return &s.working[i]
	}
	return nil
}

func (s *tokenSync) lastID() (last int64) {
	for _, token := range s.working {
		last = max(last, token.ID)
	}
	return last
}

// verify returns the stored token with the host's own expiry, or the zero token if it does not work.
func (s *tokenSync) verify(stored AccessToken) AccessToken {
	hosted := s.find(stored.ID)
	if hosted == nil || stored.Value == "" {
		return AccessToken{}
	}
	stored.Created, stored.Expires = hosted.Created, hosted.Expires
	return stored
}

// settleOrders revokes the tokens whose values never reached the store, and notes the one that did.
func (s *tokenSync) settleOrders(ctx context.Context, storedID int64) {
	var open []TokenOrder
	for _, order := range s.owned.Orders {
		issued := func(t HostedToken) bool { return order.ledTo(t) && !slices.Contains(s.owned.Tokens, t.ID) }
		i := slices.IndexFunc(s.working, issued)
		switch {
		case i < 0 && s.observedAt.After(order.LandsBy):
		case i >= 0 && s.working[i].ID == storedID:
			s.owned.Tokens = append(s.owned.Tokens, storedID)
		case i < 0 || !s.revoke(ctx, s.working[i].ID, "a spare from an interrupted attempt"):
			open = append(open, order)
		}
	}
	s.owned.Orders = open
	if storedID != 0 && !slices.Contains(s.owned.Tokens, storedID) {
		s.owned.Tokens = append(s.owned.Tokens, storedID)
	}
}

// replace issues and stores a new token, and returns the one that is in the store afterwards.
func (s *tokenSync) replace(ctx context.Context, current AccessToken, spec TokenSpec) AccessToken {
	order := TokenOrder{
		Name: text.Line(spec.Name, 255), Expires: spec.Now.UTC().Add(tokenLife).Truncate(day),
		Mark: "[pawl:" + text.Hash(rand.Text()) + "]", After: s.lastID(), LandsBy: step.LandsBy(WriteTimeout),
	}
	done := s.apply(ctx, step.Change{Action: step.Create, What: s.what("access token")}, func() error {
		issued, err := s.issue(ctx, order, spec)
		if late, ok := errors.AsType[ExpiryTooLateError](err); ok && late.Latest.After(spec.Now) {
			order.Expires, order.LandsBy = late.Latest, step.LandsBy(WriteTimeout)
			issued, err = s.issue(ctx, order, spec)
		}
		if err == nil {
			current = issued
		}
		return err
	})
	if done {
		s.result.Changes[len(s.result.Changes)-1].Detail = "valid until " + order.Expires.Format(time.DateOnly)
	}
	if s.dry() && (spec.Rotate || s.owned.RotateThrough != 0) {
		s.revokeThrough(ctx, order.After, "rotated")
	}
	return current
}

// issue records the order, has the host fill it, and stores the token.
func (s *tokenSync) issue(ctx context.Context, order TokenOrder, spec TokenSpec) (AccessToken, error) {
	before := s.owned
	s.owned.Orders = append(slices.Clone(before.Orders), order)
	if spec.Rotate {
		s.owned.RotateThrough = order.After
	}
	if err := s.save(ctx); err != nil {
		s.owned = before
		return AccessToken{}, err
	}
	issued, err := s.host.IssueAccessToken(ctx, s.repo, order)
	if step.WasRefused(err) {
		s.owned = before
	}
	if err != nil {
		return AccessToken{}, err
	}
	// The value is shown only once, so a cancellation must not lose it.
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	if err := spec.Store.Save(ctx, issued); err != nil {
		return AccessToken{}, err
	}
	s.owned.Orders, s.owned.Tokens = before.Orders, append(s.owned.Tokens, issued.ID)
	return issued, nil
}

// revokeThrough reports whether all of Pawl's tokens up to that id are now revoked.
func (s *tokenSync) revokeThrough(ctx context.Context, last int64, why string) bool {
	due := func(id int64) bool { return id <= last }
	s.owned.Tokens = slices.DeleteFunc(s.owned.Tokens, func(id int64) bool { return due(id) && s.revoke(ctx, id, why) })
	return !slices.ContainsFunc(s.owned.Tokens, due)
}

func (s *tokenSync) revoke(ctx context.Context, id int64, why string) bool {
	change := step.Change{Action: step.Delete, What: s.what(fmt.Sprintf("access token %d", id)), Detail: why}
	if !s.apply(ctx, change, func() error { return s.host.RevokeAccessToken(ctx, s.repo, id) }) {
		return false
	}
	s.working = slices.DeleteFunc(s.working, func(token HostedToken) bool { return token.ID == id })
	return true
}
