package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestBadRegistrationsAreRefusedWithSynapseUntouched(t *testing.T) {
	m := withMatrix(parallel(t))
	s, irc := m.synapse(), m.heisenbridge("irc")
	m.settled(irc, s)
	starts := m.starts("chat")
	m.files("null-list", "heisenbridge.yaml",
		"id: other\nnamespaces:\n  users: [{regex: '@other_.*', exclusive: true}]\n  rooms:\n")
	m.files(
		"signald",
		"config.yaml",
		"homeserver: {domain: x}\nappservice:\n  database: sqlite:////data/sqlite.db\nsignal:\n  socket_path: /signald/signald.sock\n",
	)
	from := func(name string) *v1alpha1.LocalReference { return &v1alpha1.LocalReference{Name: name} }

	for _, c := range []struct {
		bridge          v1alpha1.Object
		reason, message string
	}{
		{m.heisenbridge("no-input", func(h *v1alpha1.Heisenbridge) { h.Spec.ConfigMap = from("absent") }), "ConfigMapNotFound", "absent does not exist"},
		{m.heisenbridge("null-list", func(h *v1alpha1.Heisenbridge) { h.Spec.ConfigMap = from("null-list") }), "InvalidConfig", "line 4: namespaces.rooms must be a list"},
		{m.signal("signald", func(s *v1alpha1.MautrixSignal) { s.Spec.ConfigMap = from("signald") }), "LegacyConfig", "old layout from the time of signald"},
		{m.bridge("same-id", func(b *v1alpha1.Bridge) { b.Spec.ID = "irc" }), "RegistrationRefused", `its id "irc" is already that of Heisenbridge irc`},
		{m.bridge("overlap", withUsers("@irc_libera_.*")), "RegistrationRefused", "overlaps `@irc_.*` of Heisenbridge irc"},
		{m.bridge("regex", withUsers("@(open")), "InvalidSpec", "namespaces.users[0].regex is not a Python regular expression"},
		{m.bridge("template", func(b *v1alpha1.Bridge) { b.Spec.Config.Template = "a: 1\nb: ${typo}" }), "InvalidSpec", "spec.config.template: line 2"},
		{m.bridge("far", func(b *v1alpha1.Bridge) { b.Spec.Synapse.Namespace = "default" }), "InvalidSpec", "spec.synapse.namespace is default"},
	} {
		assert.Contains(t, m.await(c.bridge, c.reason), c.message)
	}
	m.settled(s)
	assert.Equal(t, starts, m.starts("chat"))

	// A bridge that runs keeps its registration when an edit is refused.
	other := m.bridge("other")
	m.awaitReady(other)
	m.Patch(other, `{"spec": {"botName": "irc-bot"}}`)
	m.await(other, "RegistrationRefused")
	m.requirePing(other, "other")
	assert.Equal(t, starts+1, m.starts("chat"))

	// The next in line gets the id when the incumbent goes.
	m.deleteAndWait(irc)
	m.awaitReady(&v1alpha1.Bridge{ObjectMeta: m.meta("same-id")})
}

func TestLastGoodRevisionComesBack(t *testing.T) {
	m := withMatrix(parallel(t))
	s, working := m.synapse(), m.bridge("working")
	m.settled(working, s)
	revision := s.Status.Revision

	bad := m.bridge("bad", withUsers(breaksSynapse))
	assert.Contains(t, m.await(bad, "RegistrationRefused"), "look-behind requires fixed-width pattern")
	m.settled(s)
	assert.Equal(t, revision, s.Status.Revision)
	m.requirePing(working, "working")
	assert.Zero(t, m.starts("bad-bridge"))

	starts := m.starts("chat")
	m.restartPod("chat")
	m.tryPawl("replay", "bridge/bad", "-n", m.namespace)
	innocent := m.bridge("innocent")
	m.awaitReady(innocent)
	assert.Equal(t, starts+2, m.starts("chat"), "it is not tried again")

	m.Patch(bad, `{"spec": {"namespaces": {"users": [{"regex": "@odd_.*"}]}}}`)
	m.awaitReady(bad)
}

func TestOneBadRegistrationInABatchFailsAlone(t *testing.T) {
	m := withMatrix(parallel(t))
	// Not even a Synapse that has no good revision yet is kept from starting.
	bad, good := m.bridge("bad", withUsers(breaksSynapse)), m.bridge("good")
	s := m.synapse()
	m.await(bad, "RegistrationRefused")
	m.awaitReady(good, s)
	assert.Equal(t, http.StatusUnauthorized, m.whoami(m.token(bad)))
}

func TestBridgeThatNeverGetsReadySaysWhyAndHarmsNothing(t *testing.T) {
	m := withMatrix(parallel(t))
	edited := func(from, to string) func(*v1alpha1.Bridge) {
		return func(b *v1alpha1.Bridge) { b.Spec.Config.Template = strings.Replace(mautrixTemplate, from, to, 1) }
	}
	s, working := m.synapse(), m.bridge("working")
	noImage := m.bridge("no-image", func(b *v1alpha1.Bridge) { b.Spec.Image = "example.test/absent:1" })
	exiting := m.bridge("exiting", edited("${asToken}", "wrong"))
	deaf := m.bridge("deaf", edited("${hsToken}", "wrong"))

	m.awaitMessage(noImage, "WaitingForPod", "cannot pull its image example.test/absent:1")
	assert.Contains(t, m.await(exiting, "BridgeFailing"),
		"keeps exiting with code 16: FTL the as_token was not accepted")
	assert.Contains(t, m.await(deaf, "M_BAD_STATUS"), "check the hs_token")
	m.awaitReady(working, s)
	require.Equal(t, http.StatusOK, m.whoami(m.token(exiting)), "it stays registered")

	starts := m.starts("chat")
	m.Patch(exiting, `{"spec": {"config": {"template": %q}}}`, mautrixTemplate)
	m.awaitReady(exiting)
	assert.Equal(t, starts, m.starts("chat"))
}
