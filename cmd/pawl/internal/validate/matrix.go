package validate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
)

func (r *run) checkSynapse(s *subject, server *v1alpha1.Synapse) {
	inputs := synapse.InputsOf(server)
	if inputs.Database.Reference != nil {
		_, err := inputs.Database.Resolve(server.Namespace)
		r.stall(s, err)
	}
	configMap, hasConfig := r.filesOf(s, inputs.ConfigMap)
	secret, hasSecret := r.filesOf(s, inputs.Secret)
	known := hasConfig && hasSecret
	var settingsFrom []workload.Files
	for i, input := range inputs.SettingsFrom {
		files, found := r.filesOf(s, input)
		if source := server.Spec.Homeserver.SettingsFrom[i]; !found {
			files.Data = map[string][]byte{cmp.Or(source.SecretKeyRef, source.ConfigMapKeyRef).Key: []byte("{}")}
		}
		settingsFrom, known = append(settingsFrom, files), known && found
	}
	var err error
	switch _, hasFile := configMap.Data["homeserver.yaml"]; {
	case known:
		var config *synapse.Config
		config, err = synapse.Read(server, configMap, secret, settingsFrom...)
		if err == nil && inputs.Database.Reference == nil && !server.Spec.CreateNewPostgreSQL {
			err = config.CheckDatabase("", "")
		}
	case hasFile, hasSecret && configMap.Named() && !secret.Named():
		_, err = configMap.Parse("homeserver.yaml") // What is not known may override any setting, or be its file.
	}
	if err == nil && !known && hasConfig && hasSecret { // Nothing overrides the spec's own settings.
		_, err = synapse.Read(server, configMap, secret, settingsFrom...)
		if err != nil && !strings.Contains(err.Error(), "spec.homeserver.settings: ") {
			err = nil
		}
	}
	r.stallInFile(s, err, append(settingsFrom, configMap, secret)...)
}

var secretPlaceholder = regexp.MustCompile(`\$\{\s*secret\.([-\w.]+)`)

func (r *run) checkBridge(s *subject, obj v1alpha1.Appservice) {
	b := bridge.Of(obj)
	_, err := b.Synapse.Resolve(obj.GetNamespace())
	r.stall(s, err)
	configMap, hasConfig := r.filesOf(s, b.Config)
	secret, hasSecret := r.filesOf(s, b.Secret)
	if !hasConfig {
		return
	}
	if !hasSecret { // It is taken to have each key that the config asks for.
		secret = workload.Files{From: object.Ref{Kind: b.Secret.Kind}, Data: map[string][]byte{}}
		asked := fmt.Sprintf("%s %s", s.admitted.Object["spec"], configMap.Data)
		for _, match := range secretPlaceholder.FindAllStringSubmatch(asked, -1) {
			secret.Data[match[1]] = []byte("unknown")
		}
	}
	_, err = b.Render(bridge.Sources{Config: configMap, Secret: secret, Keys: keyring.Keys{}})
	r.stallInFile(s, err, configMap)
}

// filesOf returns the keys of a ConfigMap or Secret that a spec may name. It reports false if they are not known.
func (r *run) filesOf(s *subject, input workload.Input) (_ workload.Files, known bool) {
	if input.Reference == nil {
		return workload.Files{}, true
	}
	ref, err := input.Resolve(s.admitted.GetNamespace())
	if err != nil {
		r.stall(s, err)
		return workload.Files{}, false
	}
	found := r.lookUp(s, ref)
	if found == nil {
		r.Notes = append(r.Notes, s.note(input.Field, "what depends on %s, which the files lack or have twice", ref))
		return workload.Files{}, false
	}
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	if ref.Kind == "Secret" {
		err = object.Decode(found.admitted.Object, &secret)
	} else {
		err = object.Decode(found.admitted.Object, &configMap)
	}
	files := workload.Files{From: ref, Data: map[string][]byte{}}
	maps.Copy(files.Data, secret.Data)
	maps.Copy(files.Data, configMap.BinaryData)
	for _, plain := range []map[string]string{secret.StringData, configMap.Data} {
		for key, value := range plain {
			files.Data[key] = []byte(value)
		}
	}
	return files, err == nil
}

// stallInFile reports a fault in a file of one of the sources at its line there, and any other at the spec.
func (r *run) stallInFile(s *subject, err error, sources ...workload.Files) {
	if err == nil {
		return
	}
	for _, source := range sources {
		key, _, isInFile := strings.Cut(err.Error(), " in "+source.From.String()+": ")
		found := r.lookUp(s, source.From)
		if !isInFile || found == nil {
			continue
		}
		field := "data."
		if plain, _ := found.admitted.Object["stringData"].(map[string]any); plain[key] != nil {
			field = "stringData."
		}
		r.addStall(found.problemAt(field+key, err.Error()))
		return
	}
	r.stall(s, err)
}
