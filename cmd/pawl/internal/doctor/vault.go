package doctor

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
)

// The policy is checked for the folders of this many Tenants.
const maxTenants = 200

func (d Doctor) checkVault(ctx context.Context, c *cluster, r *report) {
	switch {
	case !d.Settings.Groups.Has(group.Onboarding, group.Automations):
		r.add("sign-in", Skipped, "no group that is on uses Vault")
		return
	case d.Settings.VaultAddress == "":
		r.add("sign-in", Skipped, "VAULT_ADDR is not set. If the workers have a Vault, give its settings here too")
		return
	}
	client, err := vault.New(d.Settings.VaultAddress, d.Settings.VaultAuth)
	if r.failed("sign-in", err) {
		return
	}
	defer client.SignOut(ctx)
	switch ends, err := client.CheckSignIn(ctx); {
	case r.failed("sign-in", err):
		return
	case ends.IsZero():
		r.add("sign-in", OK, "%s accepts it", client.Identity())
	default:
		r.add("sign-in", Warning, "VAULT_TOKEN cannot be renewed, and expires in %s: "+
			"use a periodic token, or --vault-auth", duration.HumanDuration(time.Until(ends)))
	}
	mount := d.Settings.VaultMount
	if r.failed("mount", client.CheckMount(ctx, mount)) {
		return
	}
	r.add("mount", OK, "%s/ is a KV version 2 engine", mount)
	switch lacking, known, err := client.LackingRights(ctx, mount, c.vaultFolders(ctx)); {
	case r.failed("policy", err):
	case !known:
		r.add("policy", Skipped, "the token may not ask for its own rights: "+
			"to check them, allow it to update sys/capabilities-self")
	case len(lacking) > 0:
		r.add("policy", Failed, "the token may not %s: allow that in its policy, as deploy/vault-policy.hcl does",
			some(lacking))
	default:
		r.add("policy", OK, "it may store, hide, bring back and remove secrets")
	}
}

// vaultFolders returns the Tenants' folders, as a policy may allow no others. With no Tenant it returns an example.
func (c *cluster) vaultFolders(ctx context.Context) (folders []string) {
	if c != nil {
		add := func(tenant *metav1.PartialObjectMetadata) { folders = append(folders, tenant.Name) }
		// If the list fails, the checks of Kubernetes report that.
		_, _ = fleet.ForEach(ctx, c.fleet, fleet.Path(object.Tenant.Plural, ""), "", add)
	}
	if len(folders) == 0 {
		return []string{"t-example"}
	}
	return folders[:min(len(folders), maxTenants)]
}
