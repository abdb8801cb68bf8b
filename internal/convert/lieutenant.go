package convert

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/onboarding"
)

const (
	derived      = "Lieutenant has filled it in, and Pawl works it out"
	becomesAdopt = "Pawl's says whether to adopt"
)

func convertTenantTemplate(s *source) {
	if s.name != v1alpha1.DefaultTenantTemplate {
		s.root.lose("only the one named default applies, in Lieutenant as in Pawl")
		return
	}
	d := s.newDraft()
	d.carryTenantSettings()
	d.carry(s.spec, "creationPolicy")
	s.advise("it will fill in every Tenant of Pawl's, those from Capsule too")
}

func convertLieutenantTenant(s *source) {
	d := s.newDraft()
	d.dropDerivedFiles()
	d.dropPipelineVariables()
	d.dropDerivedRepo()
	d.carryTenantSettings()
	d.claimAccount()
	d.adoptWithRepo(s.tenantTemplate().specField("gitRepoTemplate"))
}

func convertCluster(s *source) {
	d := s.newDraft()
	d.dropDerivedRepo()
	d.carryClusterSettings(s.spec)
	d.carryTenantRef()
	d.claimAccount()
	tenant := s.find(object.GroupLieutenant, "Tenant", s.namespace, s.spec.get("tenantRef", "name").peek())
	repo := []string{"clusterTemplate", "gitRepoTemplate"}
	d.adoptWithRepo(cmp.Or(tenant.specField(repo...), s.tenantTemplate().specField(repo...)))

	d.carryBootstrapToken()
	s.status.get("facts").lose("it is empty until the cluster's agent reports to Pawl's Cluster")
	s.status.get("compileMeta").drop("it describes the last compilation, and the next one reports it again")
}

// carryBootstrapToken marks the token as spent, unless the status shows that the Cluster still awaits its agent.
func (d *draft) carryBootstrapToken() {
	token := d.status.get("bootstrapToken")
	until, err := time.Parse(time.RFC3339, token.get("validUntil").peek())
	expired := err == nil && !until.After(d.Now)
	switch {
	case token.get("tokenValid").is(true) && !expired:
		token.lose("only Lieutenant API redeems it. Pawl issues one of its own")
		return
	case token == nil && d.isStored():
		return // Lieutenant has not issued the first yet.
	case token == nil:
		d.advise("no status tells whether its bootstrap token was spent, so it gets none: " +
			"`pawl rotate --bootstrap-token` issues one")
	}
	set(d.metadata, v1alpha1.BootstrapTokenSpent, "annotations", v1alpha1.AnnotationBootstrapToken)
}

func convertGitRepo(s *source) {
	for _, kind := range []string{"Cluster", "Tenant"} {
		if owner := s.find(object.GroupLieutenant, kind, s.namespace, s.name); owner != nil {
			s.root.drop("it follows from " + owner.id + ", whose repo needs no object of its own in Pawl")
			return
		}
	}
	for _, owner := range s.obj.GetOwnerReferences() {
		if strings.HasPrefix(owner.APIVersion, object.GroupLieutenant+"/") && owner.Name == s.name {
			s.root.lose("it follows from the %s of its name: import that", owner.Kind)
			return
		}
	}
	d := s.newDraft()
	s.spec.get("creationPolicy").drop(becomesAdopt)
	d.carryTenantRef()
	d.carryRepo(s.spec)
	d.adoptRepo()
	d.checkNamespace()
}

func (d *draft) carryTenantRef() {
	d.spec.get("tenantRef", "namespace").drop("Lieutenant ignores it")
	d.carry(d.spec, "tenantRef")
}

func (s *source) tenantTemplate() *source {
	return s.find(object.GroupLieutenant, "TenantTemplate", s.namespace, v1alpha1.DefaultTenantTemplate)
}

// specField returns a field of the spec. s may be nil.
func (s *source) specField(keys ...string) *field {
	if s == nil {
		return nil
	}
	return s.spec.get(keys...)
}

func (d *draft) carryTenantSettings() {
	d.spec.get("compilePipeline", "pipelineFiles").leaveOutSecretFiles()
	d.carry(d.spec, "displayName", "gitRepoURL", "gitRepoRevision", "globalGitRepoURL", "globalGitRepoRevision",
		"compilePipeline", "deletionPolicy")
	d.carryRepo(d.spec.get("gitRepoTemplate"), "gitRepoTemplate")
	template := d.spec.get("clusterTemplate")
	template.get("tenantRef").drop("a Cluster names its Tenant itself")
	d.carryClusterSettings(template, "clusterTemplate")
	d.put(template.get("creationPolicy"), "clusterTemplate", "creationPolicy")
	if template.mentions(".Namespace") || template.mentions(".Status") {
		d.advise("clusterTemplate reads .Namespace or .Status, which are empty in Pawl: rewrite that")
	}
}

func (d *draft) carryClusterSettings(from *field, to ...string) {
	d.carryTo(to, from, "displayName", "gitRepoURL", "gitHostKeys", "tenantGitRepoRevision", "globalGitRepoRevision",
		"tokenLifeTime", "facts", "enableCompilePipeline", "deletionPolicy")
	d.carryRepo(from.get("gitRepoTemplate"), below(to, "gitRepoTemplate")...)
}

func below(to []string, names ...string) []string { return slices.Concat(to, names) }

func (d *draft) carryRepo(from *field, to ...string) {
	if from.settled() {
		return
	}
	from.get("templateFiles").leaveOutSecretFiles()
	d.carryTo(to, from, "apiSecretRef", "path", "repoName", "repoType", "displayName", "deployKeys",
		"generatedDeployKeys", "templateFiles", "accessToken", "deletionPolicy", "creationPolicy")
	if ref := from.get("apiSecretRef"); ref.get("name").peek() != "" {
		if home := cmp.Or(ref.get("namespace").peek(), d.home()); home != d.SystemNamespace {
			set(d.out, home, below(to, "apiSecretRef", "namespace")...)
		}
		if home := ref.get("namespace").peek(); home != "" && home != d.home() {
			d.advise("its git credentials are in another namespace: list that in Pawl's --secret-namespaces")
		}
	}
	for _, variable := range from.get("ciVariables").list() {
		if !variable.settled() {
			appendTo(d.out, d.fitVariable(variable, below(to, "ciVariables")), below(to, "ciVariables")...)
		}
	}
}

// fitVariable moves a CI variable's value to a Secret, since any value may be a secret. Until that Secret exists, the
// variable stays as it is on the git host.
func (d *draft) fitVariable(variable *field, to []string) any {
	name, value, secret := variable.get("name").peek(), variable.get("value"), d.name+"-ci-variables"
	inherited := to[0] == "clusterTemplate"
	if inherited {
		secret = d.name + "-cluster-ci-variables" // The Tenant's own repo may use the same name.
	}
	// GitLab cannot mask a value of several lines, so such a secret is only protected.
	options := variable.get("gitlabOptions")
	marked := options.get("masked").is(true) || options.get("protected").is(true)
	shown := d.ShowValues && !marked && !secretText.MatchString(value.peek())
	isSecret := !value.empty() && !shown
	switch {
	case isSecret && inherited && value.mentions("{{"):
		value.lose("it may be a secret, which is not printed. It is a template, and a Secret is not rendered: " +
			"put it back in place of valueFrom")
	case isSecret:
		value.lose("it may be a secret, which is not printed: put it under the key %q of Secret %s/%s",
			name, d.SystemNamespace, secret)
	}
	fitted := fitEntry(variable, d.schemaOf(to...).Items.Schema)
	if out, ok := fitted.(fields); ok && isSecret && out["valueFrom"] == nil {
		set(out, fields{"name": secret, "key": name}, "valueFrom", "secretKeyRef")
	}
	return fitted
}

// home is where Lieutenant keeps the object's account and Secrets.
func (s *source) home() string { return cmp.Or(s.namespace, s.SystemNamespace) }

// checkNamespace suspends an object that would get a new account, and so overwrite its token in Vault.
func (d *draft) checkNamespace() {
	if d.home() != d.SystemNamespace {
		d.suspend()
		d.note(Lost, "metadata.namespace", "its account and Secrets are there, and Pawl would make new ones in %s, "+
			"so it is suspended. To keep them, run Pawl and this command with --system-namespace=%s",
			d.SystemNamespace, d.home())
	}
}

// adoptWithRepo sets Adopt on the object and its repo. inherited is the template that may fill in the repo. The old
// creationPolicy tells nothing, because Lieutenant writes its default, Create, into both.
func (d *draft) adoptWithRepo(inherited *field) {
	d.spec.get("creationPolicy").drop(becomesAdopt)
	d.out["creationPolicy"] = adopt
	if d.out["gitRepoTemplate"] != nil || inherited.get("creationPolicy").peek() != "" && !d.isStored() {
		d.adoptRepo("gitRepoTemplate")
	}
	d.checkNamespace()
}

// adoptRepo sets Adopt on the repo, unless Lieutenant refused the repo as somebody else's.
func (d *draft) adoptRepo(to ...string) {
	policy := adopt
	if repo := d.find(object.GroupLieutenant, "GitRepo", d.namespace, d.name); repo != nil && repo.wasRefused() {
		policy = string(v1alpha1.CreationPolicyCreate)
		d.advise("Lieutenant has neither made nor adopted its repo, so Pawl adopts none either. " +
			"If one of that name is yours, set its creationPolicy to Adopt")
	}
	set(d.out, policy, below(to, "creationPolicy")...)
}

// wasRefused reports whether Lieutenant refused a GitRepo. After a move, the status still has the previous repo's URL.
func (s *source) wasRefused() bool {
	wanted := path.Join("/", s.spec.get("path").peek(), s.spec.get("repoName").peek()) + ".git"
	return s.status.get("phase").is("failed") && !strings.HasSuffix(s.status.get("url").peek(), wanted) &&
		!s.spec.get("creationPolicy").is(adopt)
}

// isStored reports whether the object comes from a cluster, where Lieutenant has applied the templates to it.
func (s *source) isStored() bool { return s.obj.GetUID() != "" }

func (d *draft) dropDerivedRepo() {
	repo := d.spec.get("gitRepoTemplate")
	repo.get("creationPolicy").drop(becomesAdopt)
	switch {
	case repo.get("repoType").is(string(v1alpha1.RepoTypeUnmanaged)):
	case repo.get("repoName").peek() != "":
		d.spec.get("gitRepoURL").drop(derived)
		d.spec.get("gitHostKeys").drop(derived)
	case d.isStored() && repo.get("path").empty() && repo.get("apiSecretRef").empty():
		repo.drop("it names no repo")
	}
}

// dropDerivedFiles drops the files that Lieutenant derived. Kept in the spec, a Cluster's file would outlive the
// Cluster.
func (d *draft) dropDerivedFiles() {
	files, classes := d.spec.get("gitRepoTemplate", "templateFiles"), []string{"classes:", "-", d.name + ".common"}
	for _, name := range files.names() {
		switch file := files.get(name); {
		case file.is(v1alpha1.DeleteFile):
			file.drop("Lieutenant has deleted that file")
		case name == onboarding.CommonFile && file.empty(), slices.Equal(strings.Fields(file.peek()), classes),
			d.spec.get("compilePipeline", "pipelineFiles", name) != nil:
			file.drop(derived)
		}
	}
}

// dropPipelineVariables keeps COMMODORE_API_URL, which is a setting of Lieutenant's.
func (d *draft) dropPipelineVariables() {
	if !d.spec.get("compilePipeline", "enabled").is(true) {
		return
	}
	compiled := d.status.get("compilePipeline", "clusters").list()
	for _, variable := range d.spec.get("gitRepoTemplate", "ciVariables").list() {
		name := variable.get("name").peek()
		cluster, isToken := strings.CutPrefix(name, "ACCESS_TOKEN_")
		cluster = strings.ReplaceAll(cluster, "_", "-")
		isKnown := d.find(object.GroupLieutenant, "Cluster", d.namespace, cluster) != nil ||
			slices.ContainsFunc(compiled, func(f *field) bool { return f.is(cluster) })
		if isToken && isKnown || name == "CLUSTERS" || name == "COMMODORE_API_TOKEN" {
			variable.drop(derived)
		}
	}
}
