package manifest

import (
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// Kustomize clones an entry that looks like a git address, even if a folder has that name. With one of these
// prefixes, none does.
const localPrefix, inlinePrefix = "./", "\n"

// loadedFields are those in which a built-in transformer names files.
var loadedFields = []string{"path", "paths", "targetFilePath"}

// keepOffline keeps Kustomize from running git, and sets remote if it might download a file. It has no option for that.
func (t *tree) keepOffline(k *kustomization) {
	spec := &k.spec
	k.remote = k.remote || slices.ContainsFunc(slices.Concat(settingsOf(spec), sourcesOf(spec)), isURL)
	for _, entries := range [][]string{spec.Resources, spec.Components} {
		for i, entry := range entries {
			entries[i] = localPrefix + entry
		}
	}
	for i, entry := range spec.Transformers {
		prefix, content := inlinePrefix, []byte(entry)
		if file, err := k.folder.join(entry); err == nil {
			// The transformers that a folder gives are not known before it is built.
			info, err := os.Stat(file.resolved)
			k.remote = k.remote || err != nil || !info.Mode().IsRegular()
			prefix, content = localPrefix, t.include(k, file)
		}
		spec.Transformers[i] = prefix + entry
		err := eachDocument(content, func(document any) error {
			k.remote = k.remote || loadsURL(document, false)
			return nil
		})
		k.remote = k.remote || err != nil
	}
}

// sourcesOf returns the files from which ConfigMaps and Secrets are generated.
func sourcesOf(spec *types.Kustomization) (files []string) {
	var all []types.KvPairSources
	for _, generator := range spec.ConfigMapGenerator {
		all = append(all, generator.KvPairSources)
	}
	for _, generator := range spec.SecretGenerator {
		all = append(all, generator.KvPairSources)
	}
	for _, sources := range all {
		files = append(files, sources.EnvSources...)
		for _, source := range sources.FileSources {
			files = append(files, strings.Split(source, "=")...) // A key may come first.
		}
	}
	return files
}

// loadsURL reports whether a part of a transformer names a URL as a file.
func loadsURL(value any, namesFile bool) bool {
	switch value := value.(type) {
	case string:
		return namesFile && isURL(value)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return loadsURL(item, namesFile) })
	case map[string]any:
		for key, child := range value {
			isKey := func(field string) bool { return strings.EqualFold(field, key) }
			if loadsURL(child, slices.ContainsFunc(loadedFields, isKey)) {
				return true
			}
		}
	}
	return false
}

func isURL(entry string) bool {
	entry = strings.ToLower(entry)
	return strings.HasPrefix(entry, "http:") || strings.HasPrefix(entry, "https:")
}
