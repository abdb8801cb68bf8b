package trigger_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/group"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// A fingerprint that changes in an upgrade costs one pass for every object of its kind.
func TestFingerprintsStayTheSame(t *testing.T) {
	for name, groups := range map[string]group.Set{
		"all": group.All(), "onboarding": {group.Onboarding}, "replication": {group.Replication}, "trust": {group.Trust},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, groups)
			golden := "testdata/fingerprints-" + name + ".txt"
			if *update {
				f.awaitEveryObject()
				require.NoError(t, os.WriteFile(golden, []byte(strings.Join(f.fingerprints(), "\n")+"\n"), 0o644))
			}
			want, err := os.ReadFile(golden)
			require.NoError(t, err)
			f.eventually(func(t *assert.CollectT) {
				assert.Equal(t, strings.Split(strings.TrimSpace(string(want)), "\n"), f.fingerprints())
			})
		})
	}
}

func TestChangeOfAnInputWakesExactlyItsReaders(t *testing.T) {
	const pawl, core = "apiVersion: pawl.dev/v1alpha1\nkind: ", "apiVersion: v1\nkind: "
	for name, c := range map[string]struct {
		edit    string
		readers []string
	}{
		"a Secret, by name and by label": {
			core + "Secret\nmetadata: {name: password, namespace: pawl-system, labels: {shared: 'yes'}}",
			[]string{"cluster/prod", "globaltenantresource/shared", "tenantreplication/acme"},
		},
		"a Secret that was missing": {
			core + "Secret\nmetadata: {name: absent, namespace: pawl-system}", []string{"cluster/prod"},
		},
		"a ConfigMap": {
			core + "ConfigMap\nmetadata: {name: config, namespace: acme-a}",
			[]string{"heisenbridge/acme-a/irc", "synapse/acme-a/chat", "tenantresource/acme-a/reported"},
		},
		"a new Cluster": {
			pawl + "Cluster\nmetadata: {name: new}\nspec: {tenantRef: {name: acme}}", []string{"cluster/new", "tenant/acme"},
		},
		"a bridge's registration": {
			pawl + "Heisenbridge\nmetadata: {name: irc, namespace: acme-a, generation: 1}\n" +
				"spec: {synapse: {name: chat}, configMap: {name: config}}\nstatus: {registration: other}",
			[]string{"synapse/acme-a/chat"},
		},
		"the namespace of a TenantResource": {
			core + "Namespace\nmetadata: {name: stray, labels: {pawl.dev/tenant: acme}}",
			[]string{"tenantresource/stray/outside"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, group.All())
			f.awaitEveryObject()
			before := f.fingerprints()
			f.api.Put(c.edit)
			f.eventually(func(t *assert.CollectT) {
				var woken []string
				for _, line := range f.fingerprints() {
					if !slices.Contains(before, line) {
						woken = append(woken, strings.Fields(line)[0])
					}
				}
				assert.Equal(t, c.readers, woken)
			})
		})
	}
}
