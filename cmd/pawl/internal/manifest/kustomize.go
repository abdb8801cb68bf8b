package manifest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"pawl.dev/pawl/internal/core/text"
)

// kustomization is a folder that Kustomize can build.
type kustomization struct {
	folder, file path
	// spec lacks whatever would take the network or another program, and the resources that cannot be read.
	spec types.Kustomization
	// bases are the kustomizations that it lists. used is set if another lists this one.
	bases        []*kustomization
	used, loaded bool
	// files are the resolved paths of its resources and patches.
	files []string
	// parts has the text of those files, in a search for sources.
	parts []part
	// mentions is set if any of its files, or those of its bases, names a group. holds is the same for seemsToHold.
	mentions, holds bool
	// remote is set if it, or a base, has a setting that could make Kustomize download something.
	remote  bool
	remarks []Remark
}

// buildKustomizations builds those that no other lists, so that an object in a base is read only as its overlay has it.
func (t *tree) buildKustomizations() error {
	var listed []*kustomization
	for _, file := range t.files {
		if !file.hidden && slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file.shown)) {
			if k := t.kustomizationIn(file.folder); k != nil && !slices.Contains(listed, k) {
				listed = append(listed, k)
			}
		}
	}
	for _, k := range listed {
		if !k.used && (k.mentions || k.holds || t.sources != nil) {
			if err := t.build(k); err != nil {
				return err
			}
		}
	}
	return nil
}

// kustomizationIn returns nil if the folder has none that can be read.
func (t *tree) kustomizationIn(folder path) *kustomization {
	if k, known := t.kustomizations[folder.resolved]; known {
		return k
	}
	t.kustomizations[folder.resolved] = nil
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file, err := folder.join(name)
		if err != nil {
			continue
		}
		k := &kustomization{folder: folder, file: file}
		content := textOf(t.include(k, file))
		if k.spec.Unmarshal([]byte(content)) != nil {
			// Flux has a kind of the same name.
			if !slices.Contains(valuesOf(apiVersionField, content), "kustomize.toolkit.fluxcd.io") {
				t.remark(file.shown, t.holdsObjects(folder),
					"it is no valid kustomization, so its files are read as they are: `kubectl kustomize` says why")
			}
			return nil
		}
		t.kustomizations[folder.resolved] = k
		t.load(k)
		return k
	}
	return nil
}

func (t *tree) holdsObjects(folder path) bool {
	return slices.ContainsFunc(t.files, func(file treeFile) bool {
		if file.folder.resolved != folder.resolved || !file.isManifest() {
			return false
		}
		content, _ := readAtMost(file.resolved, sniffBytes)
		return t.seemsToHold(content)
	})
}

// include counts a file as part of a kustomization, and returns its content.
func (t *tree) include(k *kustomization, file path) []byte {
	if info, err := os.Stat(file.resolved); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := readAtMost(file.resolved, t.Limits.Bytes)
	if err != nil {
		t.remarkOnFailure(file.shown, true, err)
	}
	k.files = append(k.files, file.resolved)
	if t.sources != nil {
		k.parts = append(k.parts, part{Source: Source{Name: file.shown, Content: content}})
	}
	k.mentions, k.holds = k.mentions || t.mentionsGroup(content), k.holds || t.seemsToHold(content)
	return content
}

func (t *tree) load(k *kustomization) {
	spec := &k.spec
	spec.FixKustomization()
	isLeftOut := func(entry string) bool { return !t.loadResource(k, entry) }
	spec.Resources = slices.DeleteFunc(spec.Resources, isLeftOut)
	spec.Components = slices.DeleteFunc(spec.Components, isLeftOut)
	if len(spec.HelmCharts)+len(spec.Generators) > 0 {
		k.note("it is built without its Helm charts and generator plugins")
	}
	spec.HelmCharts, spec.HelmGlobals, spec.Generators, spec.Validators = nil, nil, nil, nil
	spec.MetaData = &types.ObjectMeta{} // Kustomize refuses one of which nothing is left.

	for _, entry := range settingsOf(spec) {
		if file, err := k.folder.join(entry); err == nil {
			t.include(k, file)
		}
	}
	t.keepOffline(k)
	k.loaded = true
}

// settingsOf returns the entries that name patches and other files that are no resources. Some are inline.
func settingsOf(spec *types.Kustomization) []string {
	entries := slices.Concat(spec.Transformers, spec.Configurations, spec.Crds, []string{spec.OpenAPI["path"]})
	for _, patch := range slices.Concat(spec.Patches, spec.PatchesJson6902) { //nolint:staticcheck // Repos have them.
		entries = append(entries, patch.Path)
	}
	for _, patch := range spec.PatchesStrategicMerge { //nolint:staticcheck // Repos have them.
		entries = append(entries, string(patch))
	}
	for _, replacement := range spec.Replacements {
		entries = append(entries, replacement.Path)
	}
	return entries
}

func (k *kustomization) note(text string) {
	k.remarks = append(k.remarks, Remark{File: k.file.shown, Text: text})
}

// remoteResource matches a URL, or an address such as git@host:repo or github.com/org/repo.
var remoteResource = regexp.MustCompile(`[:@]|^[\w-]+(\.[\w-]+)+/`)

// loadResource reports whether Kustomize can read an entry of resources or components.
func (t *tree) loadResource(k *kustomization, entry string) bool {
	target, err := k.folder.join(entry)
	if err != nil && !remoteResource.MatchString(entry) {
		missing := "it lists " + text.Line(entry, 200) + ", which does not exist"
		k.remarks = append(k.remarks, Remark{File: k.file.shown, Text: missing, Lost: true})
		return false
	}
	if err != nil {
		// A URL may hold a token.
		name, _, _ := strings.Cut(entry[strings.LastIndex(entry, "@")+1:], "?")
		k.note("it is built without " + text.Line(name, 200) + ", which is not on this machine")
		return false
	}
	if info, err := os.Stat(target.resolved); err == nil && info.IsDir() {
		base := t.kustomizationIn(target)
		if base == nil || !base.loaded {
			k.note("it is built without " + target.shown + ", which has no kustomization that it can use")
			return false
		}
		base.used, k.bases = true, append(k.bases, base)
		k.mentions, k.holds, k.remote = k.mentions || base.mentions, k.holds || base.holds, k.remote || base.remote
		return true
	}
	// One broken file of another tool would fail the whole build.
	content, strict := t.include(k, target), Reader{Limits: unlimited}
	err = eachDocument(content, strict.add)
	if err != nil && t.seemsToHold(content) {
		k.remarks = append(k.remarks, Remark{File: target.shown, Text: "it cannot be read: " + err.Error(), Lost: true})
	}
	usable := err == nil && len(strict.objects) > 0
	k.markResource(target, usable)
	return usable
}

func (t *tree) build(k *kustomization) error {
	disk := &preparedDisk{FileSystem: filesys.MakeFsOnDisk(), tree: t, specs: map[string]*types.Kustomization{}}
	disk.prepare(k)
	if k.spec.Kind == types.ComponentKind {
		t.remark(k.file.shown, false, "no kustomization uses this component, so it is not read")
		return nil
	}
	built, err := disk.build(k)
	if err != nil {
		// Kustomize's errors quote patches and objects, which may hold secrets.
		t.remark(k.file.shown, k.holds, "it cannot be built from the files alone: "+
			"pipe `kubectl kustomize %s` into `-f -`, or see what that says", k.folder.shown)
	}
	switch {
	case t.sources != nil:
		return t.addBuilt(k, built, err == nil)
	case err != nil:
		return nil //nolint:nilerr // The other files are still imported.
	}
	_, err = t.take(k.folder.shown, built)
	return err
}

// preparedDisk shows Kustomize each kustomization as it was loaded, and each file as UTF-8.
type preparedDisk struct {
	filesys.FileSystem
	tree *tree
	// specs are by the paths under which Kustomize reads them.
	specs map[string]*types.Kustomization
}

func (d *preparedDisk) prepare(k *kustomization) {
	name := filepath.Join(k.folder.resolved, filepath.Base(k.file.shown))
	if d.specs[name] != nil {
		return
	}
	d.specs[name] = &k.spec
	d.tree.done.Insert(k.files...)
	d.tree.found.Remarks = append(d.tree.found.Remarks, k.remarks...)
	for _, base := range k.bases {
		d.prepare(base)
	}
}

func (d *preparedDisk) build(k *kustomization) ([]byte, error) {
	if k.remote {
		return nil, errors.New("it needs a download")
	}
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // Flux builds like this, so repos rely on it.
	built, err := krusty.MakeKustomizer(options).Run(d, k.folder.resolved)
	if err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// ReadFile implements filesys.FileSystem.
func (d *preparedDisk) ReadFile(name string) ([]byte, error) {
	if spec := d.specs[name]; spec != nil {
		return json.Marshal(spec)
	}
	file, err := d.FileSystem.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if read, err := resolve(name, name); err == nil {
		d.tree.done.Insert(read.resolved)
	}
	if content, err := text.Decode(file); err == nil {
		file = []byte(content)
	}
	return file, nil
}
