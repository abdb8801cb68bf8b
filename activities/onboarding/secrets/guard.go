package secrets

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// Guard decides which Kubernetes Secrets a Cluster, Tenant or GitRepo may have copied to its Vault folder or its repo.
type Guard struct {
	kube      *kube.Client
	vault     *vault.Client
	settings  settings.Settings
	requester object.Ref
	tenant    string
}

// NewGuard returns the Guard for the object that asks, whose Tenant may be "". The Vault client may be nil.
func NewGuard(client *kube.Client, v *vault.Client, s settings.Settings, requester object.Ref, tenant string) Guard {
	return Guard{kube: client, vault: v, settings: s, requester: requester, tenant: tenant}
}

// Check refuses a Secret that the requester may not have. field says where the spec names the Secret.
func (g Guard) Check(ctx context.Context, secret *corev1.Secret, field string) error {
	why, shareable, err := g.objection(ctx, secret)
	if why == "" || err != nil || shareable && secret.Annotations[v1alpha1.AnnotationShared] == "true" {
		return err
	}
	fix := "Name another Secret"
	if shareable {
		fix += ", or let every Tenant have this one: annotate it " + v1alpha1.AnnotationShared + "=true and run " +
			"`pawl replay " + g.requester.Arguments() + "`"
	}
	return step.Permanent("SecretRefused", "%s names Secret %s/%s, which %s. %s. "+
		"A value that was copied earlier stays until it leaves the spec: replace it at its source too",
		field, secret.Namespace, secret.Name, why, fix)
}

// objection returns why the Secret is refused, to follow "which", or "". If shareable, an annotation can overrule it.
func (g Guard) objection(ctx context.Context, secret *corev1.Secret) (why string, shareable bool, err error) {
	owner := object.OwnerOf(secret)
	switch {
	case g.isState(secret):
		return "is part of Pawl's own state", false, nil
	case g.isOwnCredential(ctx, secret):
		return "holds Pawl's own credentials", false, nil
	case owner == g.requester.ID():
		return "", false, nil
	case owner != "":
		why, shareable, err = g.objectionToOwner(ctx, owner)
	case secret.Type == corev1.SecretTypeServiceAccountToken:
		return "is the token of another ServiceAccount", false, nil
	}
	if why != "" || err != nil {
		return why, shareable, err
	}
	// Only their keys identify git credentials, which need protecting even before any object names them.
	has := func(key string) bool { return len(secret.Data[key]) > 0 }
	if has("endpoint") && (has("token") || has("appID")) {
		return "has the keys of Pawl's credentials for a git host", true, nil
	}
	isInSystem := secret.Namespace == g.settings.SystemNamespace
	if isInSystem && strings.HasSuffix(secret.Name, kubeconfig.Suffix) && holdsKubeConfig(secret) {
		return "is the kubeconfig of a workload cluster", true, nil
	}
	if notifier, err := g.notifierOf(ctx, secret); notifier != "" || err != nil {
		return "is the connection of Notifier " + notifier, true, err
	}
	automation, err := g.connectedBy(ctx, secret)
	if automation != "" {
		why = "is a connection of Automation " + automation
	}
	return why, true, err
}

func (g Guard) isState(secret *corev1.Secret) bool {
	state := []string{object.ManagedAsRecord, object.ManagedAsArchive, object.ManagedAsBackup}
	inSystem := secret.Namespace == g.settings.SystemNamespace
	return slices.Contains(state, secret.Labels[v1alpha1.LabelManaged]) ||
		inSystem && (secret.Name == plan.KeySecret || strings.HasPrefix(secret.Name, copyPrefix))
}

// isOwnCredential compares the values as well as the name, in case the settings do not list the Secret.
func (g Guard) isOwnCredential(ctx context.Context, secret *corev1.Secret) bool {
	return slices.Contains(g.settings.OwnSecrets, path.Join(secret.Namespace, secret.Name)) ||
		g.vault != nil && g.vault.SignsInWith(ctx, slices.Collect(maps.Values(secret.Data)))
}

func (g Guard) objectionToOwner(ctx context.Context, owner string) (why string, shareable bool, err error) {
	ref, _ := object.ParseID(owner) // An owner that cannot be read has no Tenant.
	tenant, err := g.tenantOf(ctx, ref.Parent())
	switch {
	case err != nil, ref.Kind == object.Bundle.Name: // Certificates are public.
		return "", false, err
	case tenant == "":
		return "Pawl made for " + owner + ", and for no Tenant", true, nil
	case tenant == g.tenant:
		return "", false, nil
	}
	return "Pawl made for " + owner + ", of the Tenant " + tenant, false, nil
}

// tenantOf returns "" for an object that has no Tenant, or is gone.
func (g Guard) tenantOf(ctx context.Context, ref object.Ref) (string, error) {
	isRun := ref.Kind == object.AutomationRun.Name && g.settings.Groups.Has(group.Automations)
	if ref.Kind == object.Tenant.Name {
		return ref.Name, nil
	}
	if !isRun && ref.Kind != object.Cluster.Name && ref.Kind != object.GitRepo.Name {
		return "", nil
	}
	obj, err := g.kube.GetObject(ctx, ref)
	run, isRun := obj.(*v1alpha1.AutomationRun)
	if !isRun {
		return AllowedTenant(obj), err
	}
	matched := run.Spec.Object
	if matched.Group != v1alpha1.GroupVersion.Group || matched.Kind == ref.Kind {
		return "", nil
	}
	return g.tenantOf(ctx, object.Ref{Kind: matched.Kind, Name: matched.Name})
}

// AllowedTenant returns the Tenant whose secrets an object may have, or "".
func AllowedTenant(obj v1alpha1.Object) string {
	switch obj := obj.(type) {
	case *v1alpha1.Tenant:
		return obj.Name
	case *v1alpha1.GitRepo:
		if obj.Spec.TenantRef != nil {
			return obj.Spec.TenantRef.Name
		}
	}
	return object.TenantOf(obj)
}

// connectedBy returns an Automation that reaches an HTTP API with the Secret, or "".
func (g Guard) connectedBy(ctx context.Context, secret *corev1.Secret) (string, error) {
	couldBe := secret.Namespace == g.settings.SystemNamespace &&
		(len(secret.Data["url"]) > 0 || holdsKubeConfig(secret))
	if !couldBe || !g.settings.Groups.Has(group.Automations) {
		return "", nil
	}
	automations, err := g.kube.ListObjects(ctx, object.Automation, "")
	if err != nil {
		return "", err
	}
	for _, automation := range automations {
		for _, each := range automation.(*v1alpha1.Automation).Spec.Steps {
			if each.HTTP != nil && each.HTTP.ConnectionRef.Name == secret.Name ||
				each.KubeConfig != nil && each.KubeConfig.SecretRef.Name == secret.Name {
				return automation.GetName(), nil
			}
		}
	}
	return "", nil
}

// notifierOf returns a Notifier that sends with the Secret, or "".
func (g Guard) notifierOf(ctx context.Context, secret *corev1.Secret) (string, error) {
	couldBe := secret.Namespace == g.settings.SystemNamespace && len(secret.Data["url"]) > 0
	if !couldBe || !g.settings.Groups.Has(group.Automations) {
		return "", nil
	}
	notifiers, err := g.kube.ListObjects(ctx, object.Notifier, "")
	for _, notifier := range notifiers {
		if notifier.(*v1alpha1.Notifier).Spec.ConnectionRef.Name == secret.Name {
			return notifier.GetName(), err
		}
	}
	return "", err
}

func holdsKubeConfig(secret *corev1.Secret) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool {
		_, err := kubeconfig.Parse(value)
		return err == nil
	})
}
