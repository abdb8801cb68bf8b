package git

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// SpecFiles are the files whose content comes from a spec. Each follows the spec until someone else edits it.
type SpecFiles struct {
	// Contents has the files, by path.
	Contents map[string]string
	// Defaults has what Pawl writes at some of these paths while the spec does not name them.
	Defaults map[string]string
	Ledger   step.Ledger
}

// fileRecord is what the ledger has about one file. All fields are digests.
type fileRecord struct {
	// Written is the spec's content as it was last in the repo, and Intent that of a commit that may have landed.
	Written string `json:"written,omitempty"`
	Intent  string `json:"intent,omitempty"`
	// Left stands for a version of the file that is neither of them nor the spec's, so that it is read only once.
	Left string `json:"left,omitempty"`
}

// fileUpdate is one update of SpecFiles. Its wanted files are those whose content in the spec is new.
type fileUpdate struct {
	fileSync
	spec           SpecFiles
	records, saved map[string]fileRecord
	outdated       []File
	changes        []step.Change
	left           []string
}

// UpdateAndSyncFiles is SyncFiles after a commit that updates those of the spec's files that nobody else has edited.
// A note names the other files that differ from the spec.
func (m ManagedRepo) UpdateAndSyncFiles(
	ctx context.Context, repo *Repo, files []File, spec SpecFiles,
) (step.Result, error) {
	if repo == nil || len(spec.Contents) == 0 {
		return m.SyncFiles(ctx, repo, files)
	}
	u := fileUpdate{fileSync: fileSync{repoSync: repoSync{ManagedRepo: m, repo: repo}}, spec: spec}
	tree, err := u.compare(ctx, files)
	if err == nil {
		err = u.save(ctx)
	}
	if err != nil {
		return step.Result{}, err
	}
	var total step.Result
	if u.commit(ctx, tree, u.outdated) != nil {
		total.Changes = u.changes
	}
	if len(u.left) > 0 {
		total.Notes = []string{fmt.Sprintf("Not updated, because Pawl did not write what is there: %s. "+
			"To get the spec's content, delete the file and run `pawl replay %s`",
			u.what(text.Line(text.Some(u.left, 10), 500)), m.Step.Target.Arguments())}
	}
	if u.fatal != nil {
		return total, u.fatal
	}
	_, updateErr := u.outcome()
	synced, err := m.SyncFiles(ctx, repo, files)
	total.Add(synced)
	// With no commit, an intent is for a file that has appeared meanwhile. The next pass compares that file.
	if err := step.FirstToRetry(updateErr, err); err != nil || len(total.Changes) == 0 {
		return total, err
	}
	for name, record := range u.records {
		if record.Intent != "" && record.Left == "" {
			u.records[name] = fileRecord{Written: record.Intent}
		}
	}
	return total, u.save(ctx)
}

// compare sorts the files into outdated and left. It reads the repo only if the spec has new content.
func (u *fileUpdate) compare(ctx context.Context, files []File) (Tree, error) {
	if err := u.spec.Ledger.Load(ctx, &u.saved); err != nil {
		return Tree{}, err
	}
	u.records = map[string]fileRecord{}
	for _, file := range files {
		content, inSpec := u.spec.Contents[file.Path]
		if !inSpec || file.Delete || content != file.Content || !isPlainPath(file.Path) || !utf8.ValidString(content) {
			continue
		}
		record := u.saved[file.Path]
		if record.Written == u.digest(content) && record.Intent == "" {
			record.Left = ""
		} else {
			u.wanted = append(u.wanted, file)
		}
		u.records[file.Path] = record
	}
	tree, err := u.observe(ctx)
	for _, file := range u.wanted {
		if err == nil {
			u.records[file.Path], err = u.compareFile(ctx, tree, file, u.records[file.Path])
		}
	}
	return tree, err
}

// compareFile returns the file's next record.
func (u *fileUpdate) compareFile(ctx context.Context, tree Tree, file File, record fileRecord) (fileRecord, error) {
	entry, exists := tree.Entries[file.Path]
	wanted := u.digest(file.Content)
	if !exists || entry.Folder {
		return fileRecord{Written: record.Written, Intent: wanted}, nil
	}
	version := u.digest(entry.SHA + wanted)
	if record.Left == version {
		u.left = append(u.left, file.Path)
		return record, nil
	}
	content, err := u.Host.Blob(ctx, u.repo, entry.SHA)
	if err != nil {
		return record, err
	}
	own := []string{record.Written, record.Intent}
	if initial, has := u.spec.Defaults[file.Path]; has && record.Written == "" {
		own = append(own, u.digest(initial))
	}
	switch found := u.digest(content); {
	case found == wanted:
		return fileRecord{Written: wanted}, nil
	case slices.Contains(own, found):
		change := step.Change{Action: step.Update, What: u.what(describeFiles([]string{file.Path}))}
		if u.Step.DryRun {
			change.Before, change.After = plan.Texts(content, file.Content)
		}
		file.Replace = true
		u.outdated, u.changes = append(u.outdated, file), append(u.changes, change)
		return fileRecord{Written: found, Intent: wanted}, nil
	}
	u.left, record.Left = append(u.left, file.Path), version
	return record, nil
}

// digest holds for one repo only. It ignores the style of line ends, which a host may change in a commit.
func (u *fileUpdate) digest(content string) string {
	return text.KeyedHash(u.repo.outsideID(), strings.ReplaceAll(content, "\r\n", "\n"), 12)
}

// save writes only a difference, even if the step is being cancelled.
func (u *fileUpdate) save(ctx context.Context) error {
	if u.dry() || maps.Equal(u.records, u.saved) {
		return nil
	}
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	u.saved = maps.Clone(u.records)
	return u.spec.Ledger.Save(ctx, u.saved)
}
