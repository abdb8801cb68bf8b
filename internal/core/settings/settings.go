// Package settings holds what an administrator decides for a whole installation.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
)

// Settings must be the same for the trigger and the workers.
type Settings struct {
	// Groups are the features that are switched on.
	Groups group.Set
	// SystemNamespace holds credentials, records, and the accounts and Secrets of Clusters.
	SystemNamespace string
	// SecretNamespaces are the other namespaces that an apiSecretRef may name.
	SecretNamespaces []string
	// OwnSecrets name the Secrets with which Pawl signs in to Vault and Temporal, each as "<namespace>/<name>".
	OwnSecrets []string
	// ProtectByDefault holds back the teardown of objects that have no protected-delete annotation.
	ProtectByDefault bool
	// TeardownLimit is how many teardowns of one kind may start unconfirmed within TeardownWindow. Zero is no limit.
	TeardownLimit  int
	TeardownWindow time.Duration
	// ArchiveRetention is how long the archive of an object is kept after its teardown.
	ArchiveRetention time.Duration
	// Resync is how often an unchanged object is checked for drift that cannot be watched. Zero means never.
	Resync time.Duration
	// ApprovalRetention is how long an Approval is kept once its run is gone.
	ApprovalRetention time.Duration
	// TaskQueue is Temporal's task queue.
	TaskQueue string
	// MaxSteps is how many regular activities a worker takes from each of its task queues at once.
	MaxSteps int
	// VaultAddress is empty when no Vault is configured.
	VaultAddress string
	// VaultMount is the path of the KV version 2 engine.
	VaultMount string
	// VaultAuth says how a worker signs in. The trigger has no use for it.
	VaultAuth VaultAuth
	// AnyUIDNamespaces are where a Synapse and its bridges may be given OpenShift's anyuid.
	AnyUIDNamespaces []string
	// ServiceProxy is the proxy through which a worker outside the cluster reaches Services, or "".
	ServiceProxy string
	// DeletionPolicy and CreationPolicy apply to a Cluster, Tenant or GitRepo if neither it nor a template sets one.
	DeletionPolicy v1alpha1.DeletionPolicy
	CreationPolicy v1alpha1.CreationPolicy
	// GlobalGitRepoURL is the default for Tenants.
	GlobalGitRepoURL string
	// CommodoreAPIURL is what a compile pipeline gets as COMMODORE_API_URL, if it is set.
	CommodoreAPIURL string
	// TenantLabel is the label of a namespace that names its Tenant.
	TenantLabel string
	// ProtectedNamespaces can belong to no Tenant. IsSystem adds the namespaces that are always protected.
	ProtectedNamespaces []string
	// Trust holds the settings of Bundles.
	Trust Trust
}

// Trust holds the settings of Bundles.
type Trust struct {
	// Namespace holds the sources of Bundles. The default is the system namespace.
	Namespace string
	// DefaultPackage is a file with the public roots. If it is empty, the system's are used.
	DefaultPackage string
	// DefaultVersion identifies the public roots. It has no flag: it is read from the roots at startup.
	DefaultVersion string
	// FilterExpired and FilterNonCA are the defaults for Bundles.
	FilterExpired, FilterNonCA bool
}

// Default returns the settings of an installation that sets none.
func Default() Settings {
	return Settings{
		Groups: group.All(), SystemNamespace: "pawl-system", Resync: 3 * time.Hour, TaskQueue: "pawl", MaxSteps: 1000,
		TeardownLimit: 20, TeardownWindow: 10 * time.Minute,
		ArchiveRetention: 7 * 24 * time.Hour, ApprovalRetention: 90 * 24 * time.Hour,
		DeletionPolicy: v1alpha1.DeletionPolicyArchive, CreationPolicy: v1alpha1.CreationPolicyCreate,
		VaultMount: "kv", TenantLabel: v1alpha1.LabelTenant,
	}
}

// Serves reports whether one of the groups that are on has the kind.
func (s Settings) Serves(kind string) bool { return object.IsServed(kind, s.Groups) }

// CredentialNamespaces returns every namespace that an apiSecretRef may name.
func (s Settings) CredentialNamespaces() []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{s.SystemNamespace}, s.SecretNamespaces...))))
}

// StepsPerServer returns how many of a worker's steps may work at or wait for one git host or API.
func (s Settings) StepsPerServer() int { return s.MaxSteps / 5 }

// TrustNamespace returns the namespace of Bundle sources.
func (s Settings) TrustNamespace() string { return cmp.Or(s.Trust.Namespace, s.SystemNamespace) }

// IsSystem reports whether a namespace can never belong to a Tenant, whatever its labels say.
func (s Settings) IsSystem(namespace string) bool {
	return strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "openshift-") ||
		slices.Contains([]string{"default", "openshift", s.SystemNamespace, s.Trust.Namespace}, namespace) ||
		slices.Contains(s.SecretNamespaces, namespace) || slices.Contains(s.ProtectedNamespaces, namespace)
}

// Validate returns the first setting that cannot work, named by its flag.
func (s Settings) Validate() error {
	err := cmp.Or(
		checkNamespaces("system-namespace", s.SystemNamespace),
		checkNamespaces("secret-namespaces", s.SecretNamespaces...),
		checkNamespaces("anyuid-namespaces", s.AnyUIDNamespaces...),
		checkNamespaces("protected-namespaces", s.ProtectedNamespaces...),
		checkNamespaces("trust-namespace", s.TrustNamespace()))
	proxy, badProxy := url.Parse(s.ServiceProxy)
	isProxy := badProxy == nil && proxy.Host != "" && slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)
	switch {
	case err != nil:
		return err
	case len(validation.IsQualifiedName(s.TenantLabel)) > 0:
		return fmt.Errorf("--tenant-label is %q: name the key of a label, such as %s",
			s.TenantLabel, v1alpha1.LabelTenant)
	case s.ServiceProxy != "" && !isProxy:
		return errors.New("--service-proxy must be a URL that begins with http://, https:// or socks5://")
	case s.Resync != 0 && s.Resync < time.Second:
		return fmt.Errorf("--resync is %s: use at least 1s, or 0 for never", s.Resync)
	case s.MaxSteps < 20:
		return fmt.Errorf("--max-steps is %d: use at least 20", s.MaxSteps)
	case s.TaskQueue == "":
		return fmt.Errorf("--task-queue is empty: leave it out to use %q", Default().TaskQueue)
	case s.TeardownLimit < 0 || s.TeardownLimit > 1000: // One ConfigMap lists all teardowns within the window.
		return fmt.Errorf("--teardown-limit is %d: use up to 1000, or 0 for no limit", s.TeardownLimit)
	case s.ArchiveRetention < time.Second:
		return fmt.Errorf("--archive-retention is %s: use at least 1s", s.ArchiveRetention)
	case s.ApprovalRetention < time.Second:
		return fmt.Errorf("--approval-retention is %s: use at least 1s", s.ApprovalRetention)
	case s.TeardownWindow < time.Second:
		return fmt.Errorf("--teardown-window is %s: use at least 1s", s.TeardownWindow)
	}
	return s.validateOnboarding()
}

func checkNamespaces(flag string, names ...string) error {
	for _, name := range names {
		if object.CheckNamespace(name) != nil {
			return fmt.Errorf("%q in --%s cannot be a namespace: use lower-case letters, digits and '-'", name, flag)
		}
	}
	return nil
}

func (s Settings) validateOnboarding() error {
	for _, secret := range s.OwnSecrets {
		if namespace, name, _ := strings.Cut(secret, "/"); namespace == "" || name == "" {
			return fmt.Errorf("%q in --own-secrets names no Secret: write NAMESPACE/NAME", secret)
		}
	}
	switch {
	case s.DeletionPolicy != v1alpha1.DeletionPolicyArchive && s.DeletionPolicy != v1alpha1.DeletionPolicyDelete &&
		s.DeletionPolicy != v1alpha1.DeletionPolicyRetain:
		return fmt.Errorf("--default-deletion-policy is %q: use Archive, Delete or Retain", s.DeletionPolicy)
	case s.CreationPolicy != v1alpha1.CreationPolicyCreate && s.CreationPolicy != v1alpha1.CreationPolicyAdopt:
		return fmt.Errorf("--default-creation-policy is %q: use Create or Adopt", s.CreationPolicy)
	case strings.HasPrefix(s.GlobalGitRepoURL, "http") && strings.ContainsAny(s.GlobalGitRepoURL, "@?"):
		return errors.New("--default-global-git-repo-url must hold no user or token, " +
			"because it is copied to each Tenant's status")
	case !isCleanPath(s.VaultMount):
		return fmt.Errorf("--vault-mount is %q: name the path of a KV version 2 engine, such as kv", s.VaultMount)
	}
	return nil
}

// The ways to sign in to Vault.
const (
	VaultByToken      = "token"
	VaultByKubernetes = "kubernetes"
	VaultByAppRole    = "approle"
)

// PodTokenFile is where a pod finds the token of its ServiceAccount.
const PodTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// VaultAuth says how a worker signs in to Vault. It names the files of secrets, and holds none.
// The zero value uses VAULT_TOKEN.
type VaultAuth struct {
	Method string
	// Path is where the auth method is mounted. The default is the method's name.
	Path string
	// TokenFile takes the place of VAULT_TOKEN.
	TokenFile string
	// Role and JWTFile are for Kubernetes. Without the file, the pod's own token is used.
	Role, JWTFile string
	// RoleID and SecretIDFile are for AppRole.
	RoleID, SecretIDFile string
}

// Mount returns the path of the auth method below auth/.
func (a VaultAuth) Mount() string {
	return cmp.Or(strings.TrimPrefix(strings.Trim(a.Path, "/"), "auth/"), a.Method)
}

// Validate returns the first setting that cannot work, named by its flag. The trigger does not call it.
func (a VaultAuth) Validate() error {
	method := cmp.Or(a.Method, VaultByToken)
	if !slices.Contains([]string{VaultByToken, VaultByKubernetes, VaultByAppRole}, method) {
		return fmt.Errorf("--vault-auth is %q: use token, kubernetes or approle", method)
	}
	for _, flag := range []struct {
		name, value, method string
		required            bool
	}{
		{"vault-token-file", a.TokenFile, VaultByToken, false},
		{"vault-role", a.Role, VaultByKubernetes, true},
		{"vault-jwt-file", a.JWTFile, VaultByKubernetes, false},
		{"vault-role-id", a.RoleID, VaultByAppRole, true},
		{"vault-secret-id-file", a.SecretIDFile, VaultByAppRole, true},
	} {
		if flag.value != "" && flag.method != method {
			return fmt.Errorf("--%s goes with --vault-auth=%s, and that is %s: change one of the two",
				flag.name, flag.method, method)
		}
		if flag.value == "" && flag.method == method && flag.required {
			return fmt.Errorf("--vault-auth=%s needs --%s", method, flag.name)
		}
	}
	if method != VaultByToken && !isCleanPath(a.Mount()) {
		return errors.New("--vault-auth-path must name where the auth method is mounted, as `vault auth list` shows it")
	}
	return nil
}

// isCleanPath reports whether no element of a path is empty, "." or "..".
func isCleanPath(path string) bool {
	isStray := func(element string) bool { return element == "" || element == "." || element == ".." }
	return !slices.ContainsFunc(strings.Split(path, "/"), isStray)
}
