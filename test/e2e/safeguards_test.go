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
	c := s.Cluster("c", noRepo, protecting)
	s.settle(c)
	for _, options := range [][]option{{noRepo, protecting}, {noRepo, protecting, suspending}, {noRepo}} {
		s.kubectlWith(s.Draft("c", options...), "replace")
		s.eventually(func(t *assert.CollectT) {
			require.True(t, s.Exists(c))
			require.Equal(t, []string{v1alpha1.Finalizer}, c.Finalizers)
		})
	}
	s.Patch(c, `{"spec": {"suspend": false}}`)
	s.Delete(c)
	s.await(c, "DeletionProtected")
}

func TestObjectThatGetsAwayLosesItsAccessAndNothingElse(t *testing.T) {
	s := alone(t)
	c := s.Cluster("c", withValuables, protecting, deleting)
	s.settle(c)
	before := s.valuablesOf(c)
	s.kill(stack.Pawl)
	s.kubectlWith(s.Draft("c", withValuables, protecting, deleting), "replace")
	s.deleteAndWait(c)

	s.revive()
	assert.Contains(t, s.AwaitEvent(c, "Vanished").Message, "`pawl restore "+id(c)+"`")
	s.awaitTokenRefused(c, before.credentials.token)
	assert.Empty(t, s.deployKeysOf(c))
	assert.False(t, s.Exists(secret(c.Name+"-bootstrap-token")) || s.Repo(c.Name).Archived)
	assert.Equal(t, before.data.password, s.Stored(vaultPath(c, "backup")).Data["password"])

	s.must("pawl", "restore", id(c))
	s.awaitReady(c)
	assert.Equal(t, before, s.valuablesOf(c))
}

func TestLostRecordIsRebuilt(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", withValuables, deleting)
	s.settle(c)
	record, rebuilt := recordOf(c), recordOf(c)
	require.True(t, s.Exists(record))
	s.Delete(record)
	s.AwaitEvent(record, "RecordRebuilt")
	require.True(t, s.Exists(rebuilt))
	assert.Equal(t, []any{record.Data, record.Labels}, []any{rebuilt.Data, rebuilt.Labels})

	s.Delete(recordOf(c))
	s.deleteAndWait(c)
	assert.Nil(t, s.Repo(c.Name))
	assert.Nil(t, s.Stored(vaultPath(c, "backup")))
	assert.Nil(t, s.Stored(vaultPath(c, "steward")))
}

func TestRecordThatIsLostWithItsBackupStalls(t *testing.T) {
	s := alone(t)
	living, deleted := s.Cluster("living", withValuables), s.Cluster("deleted", deleting)
	s.settle(living)
	s.settle(deleted)
	before := s.valuablesOf(living)
	s.kill(stack.Pawl)
	for _, c := range []*v1alpha1.Cluster{living, deleted} {
		s.Delete(backupOf(c))
		s.Delete(recordOf(c))
	}
	s.Delete(deleted)
	s.revive()
	for _, c := range []*v1alpha1.Cluster{living, deleted} {
		assert.Contains(t, s.await(c, "RecordLost"), "`pawl confirm "+id(c)+"`")
		s.must("pawl", "confirm", id(c))
	}

	s.awaitGone(deleted)
	assert.NotNil(t, s.Repo(deleted.Name))
	assert.Contains(t, s.must("kubectl", "events", "--for", id(deleted)),
		"Whatever only its lost record listed is left behind")
	assert.NotContains(t, s.must("kubectl", "events", "--for", id(deleted)), "Torn down")

	assert.Contains(t, s.await(living, "Conflict"), "repo catalogs/"+living.Name)
	s.Patch(living, `{"spec": {"creationPolicy": "Adopt"}}`)
	s.awaitReady(living)
	assert.Equal(t, before, s.valuablesOf(living))
	assert.Empty(t, living.Status.Held)
}

func TestBootstrapTokenEndsOnTimeUnderAHold(t *testing.T) {
	t.Parallel()
	for reason, hold := range map[string]func(*scene, *v1alpha1.Cluster){
		"Suspended":         func(s *scene, c *v1alpha1.Cluster) { s.Patch(c, `{"spec": {"suspend": true}}`) },
		"Cancelled":         func(s *scene, c *v1alpha1.Cluster) { s.must("pawl", "cancel", id(c)) },
		"DeletionProtected": func(s *scene, c *v1alpha1.Cluster) { s.Delete(c) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := parallel(t)
			c := s.Cluster("c", noRepo, protecting)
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
