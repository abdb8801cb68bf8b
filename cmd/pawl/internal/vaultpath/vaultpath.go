// Package vaultpath finds the object that keeps a Vault secret. It reads Pawl's records, and never calls Vault.
package vaultpath

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const maxSuggestions = 5

// Secret is a Vault secret that a record lists.
type Secret struct {
	secrets.Recorded
	Owner object.Ref
	// IsToken is set for the secret with a Cluster's token.
	IsToken bool
}

// String returns the path with its mount.
func (s Secret) String() string { return path.Join(s.Mount, s.Path) }

// List returns the secrets of all records in the system namespace.
func List(ctx context.Context, kubeClient *kube.Client, namespace string) (all []Secret, _ error) {
	var records corev1.ConfigMapList
	err := kubeClient.ListInto(ctx, &records, "list", object.Ref{Kind: "ConfigMap", Namespace: namespace, Name: "*"},
		client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelManaged: object.ManagedAsRecord})
	for _, record := range records.Items {
		owner, err := object.ParseID(object.OwnerOf(&record))
		if err != nil {
			continue
		}
		for _, recorded := range secrets.InRecord(record.Data) {
			all = append(all, Secret{Recorded: recorded, Owner: owner})
		}
		var token vault.Claim
		if json.Unmarshal([]byte(record.Data[onboarding.EntryVault]), &token) == nil && token.Secret != "" {
			recorded := secrets.Recorded{Mount: token.Mount, Path: path.Join(token.Folder, token.Secret)}
			all = append(all, Secret{Recorded: recorded, Owner: owner, IsToken: true})
		}
	}
	return all, err
}

// Find returns the secrets at a path. It tries the path with a mount first, and then without.
func Find(all []Secret, written string) []Secret {
	wanted := strings.Trim(written, "/ ")
	found := slices.DeleteFunc(slices.Clone(all), func(s Secret) bool { return s.String() != wanted })
	if len(found) == 0 {
		found = slices.DeleteFunc(slices.Clone(all), func(s Secret) bool { return s.Path != wanted })
	}
	return found
}

// Missing explains why Find has found nothing, and suggests the paths that are nearest.
func Missing(all []Secret, written string) string {
	wanted := strings.Trim(written, "/ ")
	message := fmt.Sprintf("no Cluster, Tenant or AutomationRun keeps a Vault secret at %.300q", wanted)
	all = slices.DeleteFunc(slices.Clone(all), func(s Secret) bool { return !s.Generates })
	if len(all) == 0 {
		return message + ", nor any other with generated values"
	}
	scores := map[string]float64{}
	for _, s := range all {
		scores[s.String()] = max(likeness(wanted, s.String()), likeness(wanted, s.Path))
	}
	all = slices.DeleteFunc(all, func(s Secret) bool { return scores[s.String()] < 0.5 })
	if len(all) == 0 {
		return message + ": write the whole path, as in kv/TENANT/CLUSTER/NAME. `pawl restore` lists deleted objects"
	}
	slices.SortFunc(all, func(a, b Secret) int {
		return cmp.Or(cmp.Compare(scores[b.String()], scores[a.String()]), cmp.Compare(a.String(), b.String()))
	})
	message += ". The nearest are:"
	for _, s := range all[:min(len(all), maxSuggestions)] {
		message += fmt.Sprintf("\n  %s (%s)", s, s.Owner.ID())
	}
	return message
}

// likeness is the share of the shorter path that both begin or end with. So a typo, a folder, a bare name and a path
// with a key at its end all come out near 1.
func likeness(a, b string) float64 {
	shorter, head, tail := min(len(a), len(b)), 0, 0
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return float64(head+tail) / float64(max(shorter, 1))
}
