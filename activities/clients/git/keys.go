package git

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// DeployKey is a public SSH key that may reach a repo.
// Key is "<type> <base64>", or a whole line of authorized_keys, with any white space.
type DeployKey struct {
	Title, Key string
	Write      bool
	// Unknown is set if the key cannot be read just now. What the host has under the title stays.
	Unknown bool
}

// HostedKey is a deploy key as its host has it.
type HostedKey struct {
	DeployKey
	ID int64
	// Fault is set for a key that the host lists but does not let in. It names the cause and the fix.
	Fault string

	// line is the key as the host spells it, with its comment.
	line string
}

// KeyHost is the part of Host for deploy keys.
type KeyHost interface {
	DeployKeys(ctx context.Context, repo *Repo) ([]HostedKey, error)
	AddDeployKey(ctx context.Context, repo *Repo, key DeployKey) (HostedKey, error)
	// RemoveDeployKey succeeds if the key is already gone.
	RemoveDeployKey(ctx context.Context, repo *Repo, key HostedKey) error
}

// SharedKeyHost is a Host on which a key belongs to a user and may serve several repos. Pawl may be unable to add a
// shared key again, so there it edits keys in place, and removes a key only once its successor is added.
type SharedKeyHost interface {
	// EditDeployKey sets the title and the write access of the key with that id.
	EditDeployKey(ctx context.Context, repo *Repo, id int64, key DeployKey) error
	// UserID returns the id of the sign-in's user.
	UserID(ctx context.Context) (int64, error)
	IsBlocked(ctx context.Context, user int64) (bool, error)
}

// normalized returns the key as it is compared, and keeps the host's spelling.
func (k HostedKey) normalized() HostedKey {
	k.DeployKey, k.line = k.DeployKey.normalized(), k.Key
	return k
}

// Name describes the key in a message.
func (k DeployKey) Name() string { return fmt.Sprintf("deploy key %q", text.Line(k.Title, 100)) }

func (k DeployKey) planFields() map[string]any {
	return map[string]any{"key": k.Key, "writeAccess": k.Write}
}

// normalized returns the key as it is compared and sent. Its Key is empty if the text is not a public key.
func (k DeployKey) normalized() DeployKey {
	fields := strings.Fields(text.Trim(k.Key))
	k.Title, k.Key = text.Trim(k.Title), ""
	for start := range fields {
		// Options may stand before the key and a comment after it, and an editor may have wrapped it.
		encoded := ""
		for _, field := range fields[start:] {
			encoded += field
			if !strings.HasPrefix(encoded, "AAAA") {
				break
			}
			if key := parsePublicKey(encoded); key != nil {
				k.Key = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
				return k
			}
		}
	}
	return k
}

func parsePublicKey(encoded string) ssh.PublicKey {
	wire, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil
	}
	key, _ := ssh.ParsePublicKey(wire) // An error leaves it nil.
	return key
}

// SyncDeployKeys makes the repo have the wanted keys, and removes those that were wanted before.
func (m ManagedRepo) SyncDeployKeys(
	ctx context.Context, repo *Repo, ledger step.Ledger, wanted []DeployKey,
) (step.Result, error) {
	k, err := m.loadInventory(ctx, repo, ledger)
	if err != nil {
		return step.Result{}, err
	}
	s := keySync{inventorySync: k}
	s.sharing, _ = m.Host.(SharedKeyHost)
	s.validate(wanted)
	if err := s.observe(ctx); err != nil {
		return step.Result{}, err
	}
	s.wanted = slices.DeleteFunc(s.wanted, func(key DeployKey) bool {
		exists := slices.ContainsFunc(s.present, func(other HostedKey) bool { return other.Title == key.Title })
		return !s.claim(key.Title, key.Name(), exists)
	})
	s.noteSignIn()
	if err := s.save(ctx); err != nil {
		return step.Result{}, err
	}
	if s.sharing == nil {
		s.prune(ctx) // A key that gets a new title cannot be there twice.
	}
	for _, key := range s.wanted {
		s.put(ctx, key)
	}
	if s.sharing != nil {
		s.prune(ctx)
	}
	s.checkUsable(ctx)
	return s.finish(ctx)
}

type keySync struct {
	*inventorySync
	// sharing is nil unless the host shares keys.
	sharing SharedKeyHost
	wanted  []DeployKey
	// named has the titles of the invalid keys too, so that those are not pruned.
	named   map[string]bool
	present []HostedKey
}

// validate puts the valid keys in wanted.
func (s *keySync) validate(keys []DeployKey) {
	s.named = map[string]bool{}
	for _, key := range keys {
		key = key.normalized()
		clashes := func(other DeployKey) bool { return other.Key == key.Key || other.Title == key.Title }
		twin := slices.IndexFunc(s.wanted, clashes)
		switch {
		case key.Unknown:
		case key.Title == "" || len(key.Title) > 255 || strings.ContainsFunc(key.Title, unicode.IsControl):
			s.fail(step.Refusal("InvalidSpec", "the title of %s must be one line of 1 to 255 bytes", key.Name()))
		case key.Key == "":
			s.fail(step.Refusal("InvalidSpec",
				"%s is not a public SSH key: give its type and its part in base64, as in the .pub file", key.Name()))
		case twin >= 0:
			s.fail(step.Refusal("InvalidSpec", "%s has the title or the key of %s, and a repo can have each only "+
				"once: remove one", key.Name(), s.wanted[twin].Name()))
		default:
			s.wanted = append(s.wanted, key)
		}
		s.named[key.Title] = true
	}
}

func (s *keySync) observe(ctx context.Context) (err error) {
	if s.repo == nil || len(s.owned.Names)+len(s.wanted) == 0 {
		return nil
	}
	s.present, err = s.Host.DeployKeys(ctx, s.repo)
	for i, key := range s.present {
		s.present[i] = key.normalized()
	}
	return err
}

func (s *keySync) prune(ctx context.Context) {
	for _, title := range slices.Sorted(maps.Keys(s.owned.Names)) {
		keys := s.matching(func(key HostedKey) bool { return key.Title == title })
		if s.named[title] || slices.ContainsFunc(keys, s.awaitsEdit) {
			continue
		}
		change := step.Change{Action: step.Delete, What: s.what(DeployKey{Title: title}.Name())}
		if len(keys) == 0 || s.apply(ctx, change, func() error { return s.remove(ctx, keys) }) {
			s.forget(keys)
			delete(s.owned.Names, title)
		}
	}
}

// awaitsEdit reports whether the spec wants the key under another title, which the host can set in place.
func (s *keySync) awaitsEdit(key HostedKey) bool {
	retitles := func(wanted DeployKey) bool { return wanted.Key == key.Key && wanted.Title != key.Title }
	return s.sharing != nil && slices.ContainsFunc(s.wanted, retitles)
}

// mayTakeKeyOf reports whether the title is Pawl's, and is to get another key or to go.
func (s *keySync) mayTakeKeyOf(title string) bool {
	_, owned := s.owned.Names[title]
	return (owned && !s.named[title]) ||
		slices.ContainsFunc(s.wanted, func(key DeployKey) bool { return key.Title == title })
}

func (s *keySync) put(ctx context.Context, key DeployKey) {
	isThere := slices.ContainsFunc(s.present, func(other HostedKey) bool { return other.DeployKey == key })
	inTheWay := s.matching(func(other HostedKey) bool {
		if other.Key == key.Key {
			return other.DeployKey != key && (other.Title == key.Title || !isThere)
		}
		return other.Title == key.Title && !s.awaitsEdit(other)
	})
	if isThere && len(inTheWay) == 0 {
		return
	}
	change := step.Change{Action: step.Create, What: s.what(key.Name())}
	var before map[string]any
	for _, other := range inTheWay {
		if !s.mayTakeKeyOf(other.Title) {
			s.fail(step.Refusal("Conflict", "the key of %s is already there as %s: use that title, or remove it on "+
				"the host", change.What, other.Name()))
			return
		}
		if other.Title == key.Title || s.sharing != nil {
			change.Action, before = step.Update, other.planFields()
		}
	}
	if s.Step.DryRun {
		change.Before, change.After = plan.Fields(before, key.planFields())
	}
	write := s.removeThenAdd
	switch {
	case isThere:
		write = func(ctx context.Context, _ DeployKey, old []HostedKey) error { return s.remove(ctx, old) }
	case s.sharing != nil:
		write = s.putThenRemove
	}
	if s.apply(ctx, change, func() error { return write(ctx, key, inTheWay) }) {
		s.forget(inTheWay)
	}
}

// removeThenAdd restores the replaced keys if the host refuses the new key, which may be weak or in use elsewhere.
func (s *keySync) removeThenAdd(ctx context.Context, key DeployKey, replaced []HostedKey) error {
	if err := s.remove(ctx, replaced); err != nil {
		return err
	}
	_, err := s.add(ctx, key)
	if !step.WasRefused(err) {
		return err
	}
	for _, old := range replaced {
		old.Key = old.line
		if _, err := s.Host.AddDeployKey(ctx, s.repo, old.DeployKey); err != nil {
			s.result.Add(step.Changed(step.Delete, s.what(old.Name()), "its successor was refused"))
		}
	}
	if len(replaced) > 0 {
		s.fail(s.observe(ctx)) // What was put back has a new id.
	}
	return err
}

// putThenRemove is for a SharedKeyHost.
func (s *keySync) putThenRemove(ctx context.Context, key DeployKey, replaced []HostedKey) error {
	same := slices.IndexFunc(replaced, func(old HostedKey) bool { return old.Key == key.Key })
	if same < 0 {
		if _, err := s.add(ctx, key); err != nil {
			return err
		}
		return s.remove(ctx, replaced)
	}
	edited := replaced[same]
	err := s.sharing.EditDeployKey(ctx, s.repo, edited.ID, key)
	s.wrote(key.Title, err)
	if err != nil {
		return err
	}
	edited.DeployKey = key
	s.present = append(s.present, edited)
	return s.remove(ctx, slices.Delete(slices.Clone(replaced), same, same+1))
}

func (s *keySync) add(ctx context.Context, key DeployKey) (HostedKey, error) {
	added, err := s.Host.AddDeployKey(ctx, s.repo, key)
	s.wrote(key.Title, err)
	if err == nil {
		s.present = append(s.present, added.normalized())
	}
	return added, err
}

func (s *keySync) remove(ctx context.Context, keys []HostedKey) error {
	for _, key := range keys {
		if err := s.Host.RemoveDeployKey(ctx, s.repo, key); err != nil {
			return err
		}
	}
	return nil
}

func (s *keySync) matching(matches func(HostedKey) bool) []HostedKey {
	return slices.DeleteFunc(slices.Clone(s.present), func(key HostedKey) bool { return !matches(key) })
}

func (s *keySync) forget(keys []HostedKey) {
	s.present = s.matching(func(key HostedKey) bool { return !slices.Contains(keys, key) })
}
