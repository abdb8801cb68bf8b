package onboarding

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// fate is what becomes of a file that Pawl has made in a Tenant's repo, and no longer wants.
type fate int

const (
	removeFile fate = iota
	// keepFile leaves the file on the record, so that a later pass decides.
	keepFile
	// retainFile leaves the file in the repo for good.
	retainFile
)

// clusterFiles archives a deleted Cluster's file, which people edit, and restores it if the Cluster is recreated.
type clusterFiles struct {
	subject
	host git.Host
	repo *git.Repo
	// tree is read when the first file has to go.
	tree *git.Tree

	ledger step.Ledger
	// archived says until when the file of each Cluster is in the archive.
	archived map[string]time.Time
}

func (s subject) clusterFiles(ctx context.Context, host git.Host, repo *git.Repo) (*clusterFiles, error) {
	f := &clusterFiles{subject: s, host: host, repo: repo, ledger: s.record().Entry(entryArchivedFiles)}
	f.archived = map[string]time.Time{}
	return f, f.ledger.Load(ctx, &f.archived)
}

// retireAll marks for removal each file that Pawl made and no longer wants. It returns the files that stay on record.
func (f *clusterFiles) retireAll(ctx context.Context, made []string, files map[string]string) (kept []string, _ error) {
	for _, name := range made {
		if _, wanted := files[name]; wanted {
			continue
		}
		switch fate, err := f.retire(ctx, name); {
		case err != nil:
			return nil, err
		case fate == keepFile:
			kept = append(kept, name)
		case fate == removeFile:
			files[name] = v1alpha1.DeleteFile
		}
	}
	return kept, nil
}

// retire decides the fate of a file, and archives its content before it is removed.
func (f *clusterFiles) retire(ctx context.Context, file string) (fate, error) {
	if f.Bare {
		return keepFile, nil
	}
	name, isYAML := strings.CutSuffix(file, onboarding.FileOf(""))
	cluster, err := object.ParseRef(object.Cluster.Name+"/"+name, "")
	if !isYAML || err != nil {
		return removeFile, nil //nolint:nilerr // The file belongs to the pipeline, not to a Cluster.
	}
	// A recreated Cluster gets its record before its archive goes. Reading the archive first finds at least one.
	entry, err := f.record().Archives().Find(ctx, cluster, f.Ref.Name)
	if err != nil {
		return keepFile, err
	}
	switch recorded, err := f.hasRecord(ctx, cluster); {
	case recorded || err != nil:
		return keepFile, err
	case entry == nil && f.recorded[prefixRetainedFile+file] != "":
		return retainFile, nil
	case entry == nil:
		return removeFile, nil
	case entry.Policy == v1alpha1.DeletionPolicyRetain || !entry.Closed():
		return retainFile, nil
	}
	content, exists, err := f.read(ctx, file)
	if !exists {
		return removeFile, err
	}
	if !utf8.ValidString(content) {
		return retainFile, nil // Pawl could not commit it again.
	}
	if fits, err := f.record().Archives().KeepFile(ctx, entry, content); !fits {
		return retainFile, err
	}
	f.archived[name] = entry.ExpiresAt
	return removeFile, f.ledger.Save(ctx, f.archived)
}

// hasRecord is true of a Cluster that vanished without a teardown, as it has during a restore from a backup.
func (f *clusterFiles) hasRecord(ctx context.Context, cluster object.Ref) (bool, error) {
	in := step.Input{Target: step.Target{Ref: cluster}}
	record, err := kube.Record{Client: f.Kube, Namespace: f.Settings.SystemNamespace, Step: in}.Entries(ctx)
	if record == nil {
		return false, err
	}
	// The record may belong to a Cluster of the same name in another Tenant.
	live, err := f.Kube.GetObject(ctx, cluster)
	return live == nil || object.TenantOf(live) == f.Ref.Name, err
}

func (f *clusterFiles) read(ctx context.Context, file string) (content string, exists bool, _ error) {
	if f.repo == nil {
		return "", false, nil
	}
	if f.tree == nil {
		tree, err := f.host.Tree(ctx, f.repo, false)
		if err != nil {
			return "", false, err
		}
		f.tree = &tree
	}
	entry, exists := f.tree.Entries[file]
	if !exists || entry.Folder {
		return "", false, nil
	}
	content, err := f.host.Blob(ctx, f.repo, entry.SHA)
	return content, err == nil, err
}

// restore adds to files the archived content of each Cluster that was recreated.
func (f *clusterFiles) restore(ctx context.Context, files map[string]string) error {
	for _, member := range f.members {
		if _, isArchived := f.archived[member.Name]; !isArchived {
			continue
		}
		content, exists, err := f.record().Archives().File(ctx, object.Cluster.Ref("", member.Name), f.Ref.Name)
		if err != nil {
			return err
		}
		if f.in.DryRun {
			content = "# Its last content, from the archive\n" // People may have put a secret in it.
		}
		if exists {
			files[onboarding.FileOf(member.Name)] = content
		}
	}
	return nil
}

// pruneArchive drops the archived files that have been committed again, or have expired.
func (f *clusterFiles) pruneArchive(ctx context.Context) error {
	before := len(f.archived)
	for _, member := range f.members {
		if _, isArchived := f.archived[member.Name]; isArchived {
			if err := f.record().Archives().DropFile(ctx, object.Cluster.Ref("", member.Name), f.Ref.Name); err != nil {
				return err
			}
			delete(f.archived, member.Name)
		}
	}
	maps.DeleteFunc(f.archived, func(_ string, until time.Time) bool { return time.Now().After(until) })
	if len(f.archived) == before {
		return nil
	}
	return f.ledger.Save(ctx, f.archived)
}

// dropRetainMarks removes the marks of the files that the record no longer lists.
func (f *clusterFiles) dropRetainMarks(ctx context.Context, listed []string) error {
	for key := range f.recorded {
		if file, isMark := strings.CutPrefix(key, prefixRetainedFile); isMark && !slices.Contains(listed, file) {
			if err := f.record().Remove(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// markRetainedFile tells the Cluster's Tenant whether its file is to stay. The Cluster's archive says the same, but
// may expire before the Tenant's next run. Each Cluster has a key of its own, so that teardowns do not overlap.
func (s clusterSubject) markRetainedFile(ctx context.Context) error {
	retains := s.DeletionPolicy == v1alpha1.DeletionPolicyRetain
	if !retains && (s.tenant == nil || s.tenant.Spec.GitRepoTemplate == nil) {
		return nil // With no repo, there is no earlier mark worth a request.
	}
	record, file := s.record(), onboarding.FileOf(s.Ref.Name)
	record.Step.Target = step.Target{Ref: object.Tenant.Ref("", s.cluster.Spec.TenantRef.Name)}
	entries, err := record.Entries(ctx)
	var listed []string
	_ = json.Unmarshal([]byte(entries[entryFiles]), &listed) // Retain must get past a damaged entry.
	switch key := prefixRetainedFile + file; {
	case entries[key] == "" && retains && slices.Contains(listed, file):
		// A save without a load would replace a lost record, which its backup can rebuild, with the mark alone.
		return replaceEntry(ctx, record.Entry(key), true)
	case entries[key] != "" && !retains:
		return record.Remove(ctx, key) // The policy has changed, or an earlier Cluster of this name left the mark.
	}
	return err
}
