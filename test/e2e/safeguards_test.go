package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

func TestLostFinalizerIsPutBack(t *testing.T) {
	s := parallel(t)
	suspending := func(c *v1alpha1.Cluster) { c.Spec.Suspend = true }
	c := s.cluster("c", noRepo, protecting)
	s.settle(c)
	for _, options := range [][]option{{noRepo, protecting}, {noRepo, protecting, suspending}, {noRepo}} {
		s.kubectlWith(s.draft("c", options...), "replace")
		s.eventually(func(t *assert.CollectT) {
			require.True(t, s.exists(c))
			require.Equal(t, []string{v1alpha1.Finalizer}, c.Finalizers)
		})
	}
	s.patch(c, `{"spec": {"suspend": false}}`)
	s.delete(c)
	s.await(c, "DeletionProtected")
}

func TestObjectThatGetsAwayLosesItsAccessAndNothingElse(t *testing.T) {
	s := alone(t)
	c := s.cluster("c", withValuables, protecting, deleting)
	s.settle(c)
	before := s.valuablesOf(c)
	s.kill(stack.Pawl)
	s.kubectlWith(s.draft("c", withValuables, protecting, deleting), "replace")
	s.deleteAndWait(c)

	s.revive()
	assert.Contains(t, s.awaitEvent(c, "Vanished").Message, "`pawl restore "+id(c)+"`")
	s.awaitTokenRefused(c, before.credentials.token)
	assert.Empty(t, s.deployKeysOf(c))
	assert.False(t, s.exists(secret(c.Name+"-bootstrap-token")) || s.repo(c.Name).Archived)
	assert.Equal(t, before.data.password, s.stored(vaultPath(c, "backup")).Data["password"])

	s.must("pawl", "restore", id(c))
	s.awaitReady(c)
	assert.Equal(t, before, s.valuablesOf(c))
}

func TestLostRecordIsRebuilt(t *testing.T) {
	s := parallel(t)
	c := s.cluster("c", withValuables, deleting)
	s.settle(c)
	record, rebuilt := recordOf(c), recordOf(c)
	require.True(t, s.exists(record))
	s.delete(record)
	s.awaitEvent(record, "RecordRebuilt")
	require.True(t, s.exists(rebuilt))
	assert.Equal(t, []any{record.Data, record.Labels}, []any{rebuilt.Data, rebuilt.Labels})

	s.delete(recordOf(c))
	s.deleteAndWait(c)
	assert.Nil(t, s.repo(c.Name))
	assert.Nil(t, s.stored(vaultPath(c, "backup")))
	assert.Nil(t, s.stored(vaultPath(c, "steward")))
}

func TestRecordThatIsLostWithItsBackupStalls(t *testing.T) {
	s := alone(t)
	living, deleted := s.cluster("living", withValuables), s.cluster("deleted", deleting)
	s.settle(living)
	s.settle(deleted)
	before := s.valuablesOf(living)
	s.kill(stack.Pawl)
	for _, c := range []*v1alpha1.Cluster{living, deleted} {
		s.delete(backupOf(c))
		s.delete(recordOf(c))
	}
	s.delete(deleted)
	s.revive()
	for _, c := range []*v1alpha1.Cluster{living, deleted} {
		assert.Contains(t, s.await(c, "RecordLost"), "`pawl confirm "+id(c)+"`")
		s.must("pawl", "confirm", id(c))
	}

	s.awaitGone(deleted)
	assert.NotNil(t, s.repo(deleted.Name))
	assert.Contains(t, s.must("kubectl", "events", "--for", id(deleted)),
		"Whatever only its lost record listed is left behind")
	assert.NotContains(t, s.must("kubectl", "events", "--for", id(deleted)), "Torn down")

	assert.Contains(t, s.await(living, "Conflict"), "repo catalogs/"+living.Name)
	s.patch(living, `{"spec": {"creationPolicy": "Adopt"}}`)
	s.awaitReady(living)
	assert.Equal(t, before, s.valuablesOf(living))
	assert.Empty(t, living.Status.Held)
}

func TestBootstrapTokenEndsOnTimeUnderAHold(t *testing.T) {
	t.Parallel()
	for reason, hold := range map[string]func(*scene, *v1alpha1.Cluster){
		"Suspended":         func(s *scene, c *v1alpha1.Cluster) { s.patch(c, `{"spec": {"suspend": true}}`) },
		"Cancelled":         func(s *scene, c *v1alpha1.Cluster) { s.must("pawl", "cancel", id(c)) },
		"DeletionProtected": func(s *scene, c *v1alpha1.Cluster) { s.delete(c) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := parallel(t)
			c := s.cluster("c", noRepo, protecting)
			s.settle(c)
			hold(s, c)
			s.await(c, reason)
			require.True(t, c.Status.BootstrapToken.TokenValid)

			s.expireSoon(c)
			s.awaitGone(secret(c.Name + "-bootstrap-token"))
			s.eventually(func(t *assert.CollectT) {
				requireReason(t, s, c, reason)
				require.False(t, c.Status.BootstrapToken.TokenValid)
			})
		})
	}
}
