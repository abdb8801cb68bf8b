package onboarding

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// entryFileDigests is the key in a record for what Pawl has written to the files of the spec.
const entryFileDigests = "file-digests"

// SyncFiles creates the files that are absent, removes those that should go, and updates those that nobody has edited.
func (a *Activities) SyncFiles(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inRepo(ctx, in, func(s subject, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		if s.isTenant() {
			return s.syncTenantFiles(ctx, managed, repo)
		}
		return managed.UpdateAndSyncFiles(ctx, repo, filesOf(s.Repo.TemplateFiles), s.specFiles())
	})
}

func (s subject) syncTenantFiles(ctx context.Context, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
	files := onboarding.TenantFiles(s.tenant, s.members)
	made, err := s.loadInventory(ctx, entryFiles)
	if err != nil {
		return step.Result{}, err
	}
	theirs, err := managed.Present(ctx, repo, s.unclaimedPipelineFiles(made))
	if err != nil {
		return step.Result{}, err
	}
	ours := slices.Collect(maps.Keys(files))
	ours = slices.DeleteFunc(ours, func(name string) bool { return slices.Contains(theirs, name) })
	if err := made.add(ctx, ours...); err != nil {
		return step.Result{}, err
	}
	clusters, err := s.clusterFiles(ctx, managed.Host, repo)
	if err != nil {
		return step.Result{}, err
	}
	kept, err := clusters.retireAll(ctx, made.list, files)
	if err != nil {
		return step.Result{}, err
	}
	s.addTemplateFiles(files)
	if err := clusters.restore(ctx, files); err != nil {
		return step.Result{}, err
	}
	result, err := managed.UpdateAndSyncFiles(ctx, repo, filesOf(files), s.specFiles())
	if err == nil {
		err = made.set(ctx, append(ours, kept...))
	}
	if err == nil {
		err = cmp.Or(clusters.pruneArchive(ctx), clusters.dropRetainMarks(ctx, made.list))
	}
	return result, err
}

// specFiles returns templateFiles, and a Tenant's pipelineFiles.
func (s subject) specFiles() git.SpecFiles {
	spec := git.SpecFiles{Contents: map[string]string{}, Ledger: s.record().Entry(entryFileDigests)}
	if s.isTenant() {
		spec.Contents = onboarding.TenantFiles(s.tenant, nil)
		spec.Defaults = onboarding.InitialFiles(s.tenant, s.members)
	}
	maps.Copy(spec.Contents, s.Repo.TemplateFiles)
	return spec
}

func (s subject) addTemplateFiles(files map[string]string) {
	files[onboarding.CommonFile] = ""
	for name, content := range s.Repo.TemplateFiles {
		// Lieutenant leaves a DeleteFile entry behind for each deleted Cluster, but a recreated Cluster needs its file.
		ownsFile := func(m onboarding.Member) bool { return onboarding.FileOf(m.Name) == name }
		if content != v1alpha1.DeleteFile || !slices.ContainsFunc(s.members, ownsFile) {
			files[name] = content
		}
	}
}

// unclaimedPipelineFiles returns the pipeline's files that Pawl may later remove only if it creates them now.
func (s subject) unclaimedPipelineFiles(made *inventory) []string {
	if s.Repo.CreationPolicy == v1alpha1.CreationPolicyAdopt {
		return nil
	}
	pipeline := slices.Collect(maps.Keys(onboarding.TenantFiles(s.tenant, nil)))
	return slices.DeleteFunc(pipeline, func(name string) bool { return slices.Contains(made.list, name) })
}

func filesOf(contents map[string]string) (files []git.File) {
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if contents[name] == v1alpha1.DeleteFile {
			files = append(files, git.File{Path: name, Delete: true})
		} else {
			files = append(files, git.File{Path: name, Content: contents[name]})
		}
	}
	return files
}
