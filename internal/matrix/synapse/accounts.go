package synapse

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

// The keys of the Secrets of accounts.
const (
	KeyUser     = "user"
	KeyPassword = "password"
	KeyToken    = "token"
)

// DeclaresAccounts reports whether the spec asks for anything that takes Synapse's admin API.
func DeclaresAccounts(spec *v1alpha1.SynapseSpec) bool {
	return len(spec.Users) > 0 || spec.RegistrationToken != nil
}

// AccountLabels select the Secrets of a Synapse's users, of its registration token, and of Pawl's own account.
func AccountLabels(n workload.Names) map[string]string {
	labels := n.Selector()
	labels["app.kubernetes.io/component"] = "account"
	return labels
}

// UserSecret holds a user's first password.
func UserSecret(n workload.Names, user string) *corev1.Secret { return accountSecret(n, "-user-"+user) }

// TokenSecret holds the registration token.
func TokenSecret(n workload.Names) *corev1.Secret { return accountSecret(n, "-registration-token") }

// OwnAccountSecret holds the account with which Pawl uses the admin API.
func OwnAccountSecret(n workload.Names) *corev1.Secret { return accountSecret(n, "-pawl-account") }

func accountSecret(n workload.Names, suffix string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: n.Meta(suffix)}
	secret.Labels = AccountLabels(n)
	return secret
}

// SharedSecret returns the secret with which a revision registers accounts, or "" if Pawl cannot know it.
func (b Base) SharedSecret(f Files) string {
	doc, err := yamldoc.Parse(f.Secret[secretsFile])
	if err != nil || b.OnVolume != nil && slices.Contains(b.OnVolume.Settings, keyRegistration) {
		return ""
	}
	return doc.Get(keyRegistration).Text()
}

// Account is an account as the admin API has it.
type Account struct {
	Admin       bool         `json:"admin"`
	Locked      bool         `json:"locked"`
	Deactivated bool         `json:"deactivated"`
	Appservice  string       `json:"appservice_id"`
	DisplayName string       `json:"displayname"`
	ExternalIDs []ExternalID `json:"external_ids"`
}

// ExternalID ties an account to another system. Only an administrator can set one.
type ExternalID struct {
	Provider string `json:"auth_provider"`
	ID       string `json:"external_id"`
}

// An external ID marks an account as Pawl's, so the mark is backed up and restored with the account. The ID is the
// account's name, with a suffix while the lock on the account is Pawl's.
const (
	markProvider = "pawl.dev"
	lockedByPawl = " (locked)"
)

// Claim is an account that Pawl has made, adopted or set out to make.
type Claim struct {
	Name string
	// Intent is random, and on record before the account is made.
	Intent string
}

// FirstDisplayName proves that Pawl made an account which has no mark yet. Synapse stores the display name together
// with the account, and an external ID only afterwards.
func (c Claim) FirstDisplayName() string { return c.Name + " (" + c.Intent + ")" }

// Owns reports whether the account is Pawl's.
func (c Claim) Owns(a Account) bool { return a.mark() != "" || a.DisplayName == c.FirstDisplayName() }

func (a Account) mark() string {
	for _, id := range a.ExternalIDs {
		if id.Provider == markProvider {
			return id.ID
		}
	}
	return ""
}

// AccountEdit is one request to the admin API. Synapse stores each field by itself, so an edit has only one.
type AccountEdit struct {
	Field string
	Value any
	// Detail says what the edit means, and is empty for bookkeeping.
	Detail string
}

func (a Account) marked(id string) AccountEdit {
	others := slices.DeleteFunc(slices.Clone(a.ExternalIDs), func(e ExternalID) bool {
		return e.Provider == markProvider
	})
	return AccountEdit{Field: "external_ids", Value: append(others, ExternalID{Provider: markProvider, ID: id})}
}

// Edits returns what makes the account as the spec has it, or locks it if user is nil. After a crash between any two
// edits, it returns the rest. A lock that is not Pawl's stays.
func (c Claim) Edits(a Account, user *v1alpha1.SynapseUser) (edits []AccountEdit) {
	if a.mark() == "" {
		edit := a.marked(c.Name)
		if !c.Owns(a) {
			edit.Detail = "adopted"
		}
		edits = append(edits, edit)
	}
	if a.DisplayName == c.FirstDisplayName() {
		edits = append(edits, AccountEdit{Field: "displayname", Value: c.Name})
	}
	hasOurLock := a.mark() == c.Name+lockedByPawl
	if user == nil {
		if !a.Locked && !hasOurLock {
			edits = append(edits, a.marked(c.Name+lockedByPawl))
		}
		if !a.Locked {
			edits = append(edits, AccountEdit{Field: "locked", Value: true, Detail: "locked"})
		}
		return edits
	}
	// The rights change first, so that an account never comes back with more than the spec gives it.
	if user.Admin && !a.Admin {
		edits = append(edits, AccountEdit{Field: "admin", Value: true, Detail: "now an administrator"})
	} else if !user.Admin && a.Admin {
		edits = append(edits, AccountEdit{Field: "admin", Value: false, Detail: "no longer an administrator"})
	}
	if hasOurLock && a.Locked {
		edits = append(edits, AccountEdit{Field: "locked", Value: false, Detail: "unlocked"})
	}
	if hasOurLock {
		edits = append(edits, a.marked(c.Name))
	}
	return edits
}

// LockedByOthers reports whether the account has a lock that Pawl will not lift.
func (c Claim) LockedByOthers(a Account) bool { return a.Locked && a.mark() != c.Name+lockedByPawl }
