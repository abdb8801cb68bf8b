package onboard

import (
	"context"
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/step"
)

// SyncFiles creates the files that are absent and removes those that should go, in one commit.
func (a *Activities) SyncFiles(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inRepo(ctx, in, func(s Subject, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		if !s.isTenant() {
			return managed.SyncFiles(ctx, repo, filesOf(s.Repo.TemplateFiles))
		}
		derived := onboard.TenantFiles(s.Tenant, s.Members)
		made, err := s.loadNames(ctx, entryFiles)
		var theirs []string
		if err == nil {
			theirs, err = managed.Present(ctx, repo, s.unclaimedPipelineFiles(made))
		}
		keep := slices.DeleteFunc(slices.Collect(maps.Keys(derived)), func(name string) bool { return slices.Contains(theirs, name) })
		if err == nil {
			err = made.add(ctx, keep...)
		}
		files := map[string]string{onboard.CommonFile: ""}
		for _, name := range made.list {
			if _, wanted := derived[name]; wanted || err != nil {
				continue
			}
			var orphaned bool
			if orphaned, err = s.isOrphans(ctx, name); orphaned || s.Bare {
				keep = append(keep, name)
			} else {
				files[name] = v1alpha1.DeleteFile
			}
		}
		if err != nil {
			return step.Result{}, err
		}
		maps.Copy(files, derived)
		for name, content := range s.Repo.TemplateFiles {
			// Lieutenant leaves such an entry behind for each Cluster that went, and a namesake needs its file.
			if content != v1alpha1.DeleteFile || !slices.ContainsFunc(s.Members, func(m onboard.Member) bool { return onboard.FileOf(m.Name) == name }) {
				files[name] = content
			}
		}
		result, err := managed.SyncFiles(ctx, repo, filesOf(files))
		if err == nil {
			err = made.set(ctx, keep)
		}
		return result, err
	})
}

// unclaimedPipelineFiles are those that become Pawl's to remove only if Pawl creates them.
func (s Subject) unclaimedPipelineFiles(made *names) []string {
	if s.Repo.CreationPolicy == v1alpha1.CreationPolicyAdopt {
		return nil
	}
	pipeline := slices.Collect(maps.Keys(onboard.TenantFiles(s.Tenant, nil)))
	return slices.DeleteFunc(pipeline, func(name string) bool { return slices.Contains(made.list, name) })
}

// isOrphans reports whether a file is that of a Cluster which vanished without a teardown, as it has during a restore. People edit those files.
func (s Subject) isOrphans(ctx context.Context, file string) (bool, error) {
	name := strings.TrimSuffix(file, onboard.FileOf(""))
	cluster, err := object.ParseRef(object.Cluster.Name+"/"+name, "")
	if name == file || err != nil {
		return false, nil //nolint:nilerr // It is one of the pipeline's.
	}
	record, err := kube.Record{Client: s.Kube, Namespace: s.Settings.SystemNamespace, Step: step.Input{Target: step.Target{Ref: cluster}}}.Entries(ctx)
	if record == nil {
		return false, err
	}
	// The record may be that of a namesake in another Tenant.
	namesake, err := s.Kube.GetObject(ctx, cluster)
	return namesake == nil || namesake.(*v1alpha1.Cluster).Spec.TenantRef.Name == s.Ref.Name, err
}

func filesOf(contents map[string]string) []git.File {
	var files []git.File
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if contents[name] == v1alpha1.DeleteFile {
			files = append(files, git.File{Path: name, Delete: true})
		} else {
			files = append(files, git.File{Path: name, Content: contents[name]})
		}
	}
	return files
}
