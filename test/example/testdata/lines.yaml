# The lines that a Greeting adds to existing files. Each entry goes below the first line that holds its `after`.

# The three registrations.
- file: internal/core/object/kinds.go
  after: define[v1alpha1.Bundle]
  add:
    - Greeting = define[v1alpha1.Greeting]("greetings", namespaced, group.Trust)
- file: internal/kinds/kinds.go
  after: trust.BundleKind,
  add:
    - trust.GreetingKind,
- file: workflows/workflows.go
  after: "{object.Bundle,"
  add:
    - "{object.Greeting, greetingFlow(a.Trust)},"

# Its CRD, the trigger's rights, and the worker's rights.
- file: deploy/chart/files/groups.yaml
  after: crds/pawl.dev_bundles.yaml
  add:
    - "- crds/pawl.dev_greetings.yaml"
- file: deploy/chart/files/rights.yaml
  after: "resources: [bundles], verbs: *watch"
  add:
    - "- {apiGroups: [pawl.dev], resources: [greetings], verbs: *watch}"
    - "- *events"
- file: deploy/chart/files/rights.yaml
  after: "resources: [bundles/status]"
  add:
    - "- {apiGroups: [pawl.dev], resources: [greetings], verbs: *run}"
    - "- {apiGroups: [pawl.dev], resources: [greetings/status], verbs: [update]}"
    - '- {apiGroups: [""], resources: [configmaps], verbs: *own}'
    - "- *events"
