package synapse

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/seeded"
)

func TestAccountFollowsTheListThroughAnyCrash(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		claim, sso := Claim{Name: "anna", Intent: "abc"}, ExternalID{Provider: "oidc", ID: "42"}
		lockedByOthers := rapid.Bool().Draw(t, "locked")
		account := Account{
			DisplayName: claim.FirstDisplayName(),
			Locked:      lockedByOthers,
			ExternalIDs: []ExternalID{sso},
		}
		apply := func(edits []AccountEdit) {
			for _, edit := range edits {
				encoded, err := json.Marshal(map[string]any{edit.Field: edit.Value})
				require.NoError(t, err)
				require.NoError(t, json.Unmarshal(encoded, &account))
				require.True(t, claim.Owns(account))
			}
		}
		users := rapid.SampledFrom([]*v1alpha1.SynapseUser{nil, {Name: "anna"}, {Name: "anna", Admin: true}})
		for _, user := range rapid.SliceOfN(users, 0, 5).Draw(t, "interrupted") {
			edits := claim.Edits(account, user)
			apply(edits[:rapid.IntRange(0, len(edits)).Draw(t, "done")])
		}
		user := users.Draw(t, "last")
		apply(claim.Edits(account, user))

		assert.Empty(t, claim.Edits(account, user))
		assert.Equal(t, user == nil || lockedByOthers, account.Locked)
		assert.Equal(t, lockedByOthers, claim.LockedByOthers(account))
		assert.Equal(t, "anna", account.DisplayName)
		assert.Contains(t, account.ExternalIDs, sso)
		if user != nil {
			assert.Equal(t, user.Admin, account.Admin)
		}
	})
}

func TestAnIntentDoesNotMakeAStrangersAccountOurs(t *testing.T) {
	claim := Claim{Name: "anna", Intent: "abc"}
	for _, name := range []string{"", "anna", "anna ()", "anna (xyz)"} {
		assert.False(t, claim.Owns(Account{DisplayName: name, ExternalIDs: []ExternalID{{"oidc", "anna"}}}), name)
	}
}

func TestSharedSecretIsUnknownWhileTheVolumesApplies(t *testing.T) {
	files := Files{Secret: map[string][]byte{secretsFile: []byte("registration_shared_secret: ours\n")}}
	assert.Equal(t, "ours", Base{}.SharedSecret(files))
	assert.Equal(t, "ours", Base{OnVolume: &OnVolume{Settings: []string{keyForm}}}.SharedSecret(files))
	assert.Empty(t, Base{OnVolume: &OnVolume{Settings: []string{keyRegistration}}}.SharedSecret(files))
	assert.Empty(t, Base{}.SharedSecret(Files{}))
}
