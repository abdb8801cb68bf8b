# The manifests of each group. `pawl install` and the chart both go by this list.
onboarding:
  - crds/pawl.dev_clusters.yaml
  - crds/pawl.dev_gitrepos.yaml
  - crds/pawl.dev_tenants.yaml
  - crds/pawl.dev_tenanttemplates.yaml
  - policies/cluster-status.yaml
replication:
  - crds/pawl.dev_globaltenantresources.yaml
  - crds/pawl.dev_tenantresources.yaml
  - crds/pawl.dev_tenants.yaml
  - crds/pawl.dev_tenanttemplates.yaml
  - policies/namespace-tenant.yaml
  - roles/namespace-deleter.yaml
  - roles/tenant-resources.yaml
trust:
  - crds/pawl.dev_bundles.yaml
matrix:
  - crds/pawl.dev_bridges.yaml
  - crds/pawl.dev_heisenbridges.yaml
  - crds/pawl.dev_mautrixsignals.yaml
  - crds/pawl.dev_synapses.yaml
automations:
  - crds/pawl.dev_approvals.yaml
  - crds/pawl.dev_automationruns.yaml
  - crds/pawl.dev_automations.yaml
  - crds/pawl.dev_notifiers.yaml
  - policies/approval.yaml
  - roles/approver.yaml
operators:
  - crds/pawl.dev_catalogs.yaml
  - crds/pawl.dev_operators.yaml
