package convert

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/crd"
)

const (
	groupOLM0      = "operators.coreos.com"
	groupOLM1      = "olm.operatorframework.io"
	groupEarlyOLM1 = "operators.operatorframework.io"

	byPriority = "Pawl chooses among all Catalogs, by their priority"
)

func convertCatalogSource(s *source) {
	if s.spec.get("image").empty() {
		s.root.lose("Pawl reads a catalog from an image, " +
			"and neither from a gRPC address nor from OLM's format for ConfigMaps")
		return
	}
	d := s.newDraft()
	s.spec.get("sourceType").takeIf("grpc")
	d.put(s.spec.get("image"), "source", "image", "ref")
	d.put(s.spec.get("updateStrategy", "registryPoll", "interval"), "pollInterval")
	d.carry(s.spec, "priority")
	for _, secret := range s.spec.get("secrets").list() {
		appendTo(d.out, fields{"name": secret.take()}, "pullSecrets")
		if s.home() != s.SystemNamespace {
			s.advise("copy its pull secrets to the namespace %s", s.SystemNamespace)
		}
	}
	for _, name := range []string{"displayName", "publisher", "description", "icon"} {
		s.spec.get(name).drop("it only describes the catalog")
	}
	s.spec.get("grpcPodConfig").drop("Pawl runs no pod for a catalog")
}

func convertClusterCatalog(s *source) {
	d := s.newDraft()
	d.carry(s.spec, "source", "priority")
	mode := s.spec.get("availabilityMode")
	mode.dropIf("Available")
	if mode.takeIf("Unavailable") {
		d.suspend() // A Catalog that has never loaded offers no packages.
	}
}

func (s *source) newOperatorDraft(packageName *field) *draft {
	d := s.newDraft()
	d.put(packageName, "packageName")
	d.out["creationPolicy"] = adopt
	// Pawl installs a package once.
	d.claims = append(d.claims, fmt.Sprintf("one installation of the package %q", d.out["packageName"]))
	return d
}

// pin sets the installed version. Pawl has no record of the package, and would otherwise skip the upgrade edges.
func (d *draft) pin(installed string) {
	if asked, _ := d.out["version"].(string); installed == "" && exactVersion.MatchString(asked) {
		d.advise("the installed version is not known: check that it is the one in spec.version")
		return
	}
	if installed == "" {
		d.advise("the installed version is not known: " +
			"set spec.version to it, or Pawl installs the newest that the spec allows")
		return
	}
	d.out["version"] = installed
	d.advise("spec.version is the installed one: once the Operator is Ready, widen it for upgrades")
}

var (
	versionInName = regexp.MustCompile(`\.v?(\d+\.\d+\.\d+[-+.\w]*)$`)
	exactVersion  = regexp.MustCompile(`^\d+\.\d+\.\d+[-+.\w]*$`)
)

func convertSubscription(s *source) {
	d := s.newOperatorDraft(s.spec.get("name"))
	// OLM gives the Subscription of a dependency a long name.
	if len(s.name) > validation.DNS1123LabelMaxLength {
		d.metadata["name"] = s.spec.get("name").peek()
		s.advise("its name is too long, so the Operator has that of the package")
	}
	d.carry(s.spec, "channel")
	set(d.out, s.takeNamespace(), "installNamespace")
	d.carryTargets()

	installed := s.status.get("installedCSV").peek()
	if installed != "" {
		s.spec.get("startingCSV").drop("it is installed already")
	} else if start := s.spec.get("startingCSV"); versionInName.MatchString(start.peek()) {
		installed = start.take().(string)
		s.advise("spec.version comes from startingCSV: if OLM has upgraded it since, set the installed one")
	}
	var version string
	if match := versionInName.FindStringSubmatch(installed); match != nil {
		version = match[1]
	}
	if csv := s.find(groupOLM0, "ClusterServiceVersion", s.namespace, installed); csv != nil {
		version = cmp.Or(csv.spec.get("version").peek(), version)
		csv.root.drop("it follows from " + s.id)
	}
	d.pin(version)
	if approval := s.spec.get("installPlanApproval"); version != "" || approval.is("Automatic") {
		approval.drop("spec.version says which upgrades are approved")
	} else {
		approval.lose("pin spec.version, and approve an upgrade by changing it")
	}
	s.spec.get("source").drop(byPriority)
	s.spec.get("sourceNamespace").drop("a Catalog has no namespace")
	s.spec.get("config", "selector").drop("OLM does not act on it")
	d.carryConfig(s.spec.get("config"))
}

// A variable holds a secret if a word of its name says so, unless it only says where one is, as TOKEN_FILE does.
var (
	secretWord = regexp.MustCompile(
		`(?i)(pass(word|wd|phrase)?|pwd|secret|token|credentials?|key|dsn|auth)([^a-z]|$)`,
	)
	secretsPlace = regexp.MustCompile(`(?i)_(file|path|dir|name|namespace)$|^RELATED_IMAGE_`)
)

// carryConfig takes the config whole, since an empty map within it has a meaning, as in emptyDir: {}.
func (d *draft) carryConfig(config *field) {
	for _, variable := range config.get("env").list() {
		name, value := variable.get("name").peek(), variable.get("value")
		if !value.empty() && secretWord.MatchString(name) && !secretsPlace.MatchString(name) {
			value.conceal()
		}
	}
	loseUnknown(config, d.schemaOf("config"))
	set(d.out, config.take(), "config")
}

func loseUnknown(f *field, schema *spec.Schema) {
	for _, name := range f.names() {
		if below := crd.Below(schema, name); below != nil {
			loseUnknown(f.get(name), below)
		} else {
			f.get(name).lose("Pawl has no such field")
		}
	}
	for _, item := range f.list() {
		if schema.Items != nil {
			loseUnknown(item, schema.Items.Schema)
		}
	}
}

// carryTargets sets watchNamespaces from the OperatorGroup in the Subscription's namespace.
func (d *draft) carryTargets() {
	groups := slices.DeleteFunc(slices.Collect(maps.Values(d.sources)), func(other *source) bool {
		return other.namespace != d.namespace || other.obj.GetKind() != "OperatorGroup"
	})
	if len(groups) != 1 {
		d.advise("its namespace has %d OperatorGroups among the objects, not one: "+
			"set spec.watchNamespaces unless it serves all", len(groups))
		return
	}
	group := groups[0]
	targets := group.spec.get("targetNamespaces")
	if selector := group.spec.get("selector"); targets.empty() && selector != nil {
		selector.lose("an Operator lists its watchNamespaces: " +
			"they are those that are selected now, and must be set if the status is missing")
		targets = group.status.get("namespaces")
		if targets.empty() {
			d.suspend()
		}
	}
	for _, target := range targets.list() {
		target.take() // Another Subscription of the namespace may have taken it already, so use raw.
		if !target.is("") {
			appendTo(d.out, target.raw, "watchNamespaces")
		}
	}
}

func settleOperatorGroup(s *source) {
	s.root.get("metadata", "name").drop("an OperatorGroup becomes fields of its namespace's Operators")
	s.root.get("metadata", "annotations").drop("OLM has filled them in")
	s.spec.get("upgradeStrategy").dropIf("Default")
	s.spec.get("serviceAccountName").lose("Pawl grants each bundle the rights that it asks for")
	if !s.spec.get("targetNamespaces").touched() {
		s.spec.get("targetNamespaces").drop("no Subscription of its namespace is imported")
	}
	s.root.get("metadata", "labels").drop("there is no object to put them on")
}

func settleServiceVersion(s *source) {
	if s.root.get("metadata", "labels", "olm.copiedFrom") != nil || s.name == "packageserver" {
		s.root.drop("it is OLM's own")
	}
	s.root.lose("no Subscription has installed it: write an Operator for its package")
}

var constraintPolicies = map[string]v1alpha1.UpgradeConstraintPolicy{
	"CatalogProvided": v1alpha1.UpgradeConstraintPolicyEnforce, "SelfCertified": v1alpha1.UpgradeConstraintPolicyIgnore,
}

const ownsCRDs = "deleting it in OLM deletes its CRDs and all objects of their kinds, unless you pass --cascade=orphan"

func convertClusterExtension(s *source) {
	catalog := s.spec.get("source", "catalog")
	d := s.newOperatorDraft(catalog.get("packageName"))
	s.spec.get("source", "sourceType").takeIf("Catalog")
	d.put(s.spec.get("namespace"), "installNamespace")
	d.put(s.spec.get("install", "preflight", "crdUpgradeSafety", "enforcement"), "crdUpgradeSafety")
	if channels := catalog.get("channels"); len(channels.list()) == 1 {
		d.put(channels.list()[0], "channel")
	} else {
		channels.lose("an Operator takes versions from one channel, or from any")
	}
	if policy := catalog.get("upgradeConstraintPolicy"); constraintPolicies[policy.peek()] != "" {
		d.out["upgradeConstraintPolicy"] = string(constraintPolicies[policy.take().(string)])
	}
	if watched := s.spec.get("config", "inline", "watchNamespace"); !watched.empty() {
		s.spec.get("config", "configType").takeIf("Inline")
		d.out["watchNamespaces"] = []any{watched.take()}
	}
	if config := s.spec.get("config", "inline", "deploymentConfig"); config != nil {
		s.spec.get("config", "configType").takeIf("Inline")
		d.carryConfig(config)
	}
	installed := s.status.get("install", "bundle", "version").peek()
	if wanted := catalog.get("version"); installed != "" && !wanted.is(installed) {
		wanted.lose("the installed version takes its place: put it back once the Operator is Ready")
	}
	d.put(catalog.get("version"), "version")
	d.pin(installed)
	catalog.get("selector").lose(byPriority)
	s.spec.get("serviceAccount").drop("Pawl installs with its own rights")
	s.advise(ownsCRDs)
}

func convertEarlyOperator(s *source) {
	d := s.newOperatorDraft(s.spec.get("packageName"))
	d.carry(s.spec, "version", "channel", "upgradeConstraintPolicy")
	d.pin("")
	s.advise(ownsCRDs + ". The same goes for its BundleDeployment")
}
