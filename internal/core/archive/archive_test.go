package archive

import (
	"crypto/rand"
	"encoding/base64"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/seeded"
)

var (
	now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ref = object.Cluster.Ref("", "c")
)

func clusterNamed(displayName string) *v1alpha1.Cluster {
	c := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: ref.Name, UID: "uid"}}
	c.Spec.TenantRef.Name, c.Spec.DisplayName = "t", displayName
	return c
}

func TestEntryComesBackAsItWasStored(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		e, err := EntryOf(ref, clusterNamed(rapid.String().Draw(t, "displayName")))
		require.NoError(t, err)
		e.Record = Record{
			Entries: rapid.MapOfN(rapid.StringMatching(`[a-z.-]{1,20}`), rapid.String(), 1, 5).Draw(t, "record"),
			Holds:   map[string]string{object.HoldsLabel("repo"): "repo"},
		}
		e.Credentials = []object.Ref{{Kind: "Secret", Namespace: "pawl-system", Name: "c"}}
		e.Policy, e.DeletedAt, e.CredentialsUntil, e.ExpiresAt = v1alpha1.DeletionPolicyRetain, now, now.Add(
			time.Hour,
		), now.AddDate(0, 0, 7)
		var secret corev1.Secret
		e.Encode(&secret, object.ManagedAsArchive)
		assert.Equal(t, e, Decode(&secret))
	})
}

func TestManifestHasOnlyWhatAUserWrote(t *testing.T) {
	c := clusterNamed("Prod")
	c.Labels = map[string]string{"env": "prod"}
	c.Annotations = map[string]string{v1alpha1.AnnotationProtectedDelete: "true"}
	want := c.DeepCopy()
	want.APIVersion, want.Kind = "pawl.dev/v1alpha1", "Cluster"

	c.Finalizers, c.OwnerReferences, c.DeletionTimestamp = []string{
		v1alpha1.Finalizer,
	}, []metav1.OwnerReference{
		{Name: "gone"},
	}, &metav1.Time{
		Time: now,
	}
	c.Status.VaultPath = "kv/t/c/steward"
	object.ConfirmTeardown(c)
	object.Cancel(c)
	object.Confirm(c, []v1alpha1.HeldAction{{ID: "id"}})
	e, err := EntryOf(ref, c)
	require.NoError(t, err)
	got, err := e.Object()
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestManifestThatDoesNotFitIsLeftOutAndTheRecordStays(t *testing.T) {
	noise := make([]byte, MaxSize)
	rand.Read(noise)
	e, err := EntryOf(ref, clusterNamed(base64.StdEncoding.EncodeToString(noise)))
	require.NoError(t, err)
	e.Record.Entries = map[string]string{"repo": "{}"}
	var secret corev1.Secret
	e.EncodeBackup(&secret, now)

	stored := Decode(&secret)
	assert.Nil(t, stored.Manifest)
	assert.Equal(t, e.Record.Entries, stored.Record.Entries)
	obj, err := stored.Object()
	require.NoError(t, err)
	assert.Equal(t, "t", object.TenantOf(obj))
}

func TestBackupKnowsThatItWasRestored(t *testing.T) {
	e, secret := &Entry{Ref: ref, UID: "uid"}, &corev1.Secret{}
	e.EncodeBackup(secret, now)
	secret.CreationTimestamp.Time = now.Add(time.Second)
	assert.False(t, WasRestored(secret))
	secret.CreationTimestamp.Time = now.AddDate(0, 0, 1)
	assert.True(t, WasRestored(secret))
	e.EncodeBackup(secret, now.AddDate(0, 0, 2))
	assert.False(t, WasRestored(secret), "it has met its object")
}

func TestOnlyWhatHasExpiredOrLostItsHeadIsSwept(t *testing.T) {
	var all []*corev1.Secret
	add := func(name string, encode func(*corev1.Secret)) {
		all = append(all, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}})
		encode(all[len(all)-1])
	}
	for tenant, expiry := range map[string]time.Time{"open": {}, "kept": now.Add(time.Second), "expired": now, "taken": now.Add(time.Hour)} {
		e := &Entry{Ref: ref, Tenant: tenant, UID: "uid", ExpiresAt: expiry}
		if tenant != "taken" {
			add(tenant+" head", func(s *corev1.Secret) { e.Encode(s, object.ManagedAsArchive) })
		}
		add(tenant+" part", func(s *corev1.Secret) { e.EncodePart(s, &corev1.Secret{}) })
		add(tenant+" file", func(s *corev1.Secret) { e.EncodeFile(s, "content") })
	}
	for name, closed := range map[string]time.Time{"just deleted": now, "long deleted": now.Add(-emptyHeadGrace)} {
		e := &Entry{Ref: ref, Tenant: name, UID: "uid", Policy: v1alpha1.DeletionPolicyDelete, ExpiresAt: closed}
		add(name, func(s *corev1.Secret) { e.Encode(s, object.ManagedAsArchive) })
	}
	var swept []string
	for _, secret := range Expired(all, now) {
		swept = append(swept, secret.Name)
	}
	assert.ElementsMatch(t, []string{"expired head", "expired part", "expired file", "taken part", "long deleted"},
		swept)
}
