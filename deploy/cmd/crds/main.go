// Command crds finishes the CRDs that controller-gen has written to a folder. It changes the schemas of Kubernetes' own
// types, which no marker in api/ can reach.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

// The stock pattern of a quantity accepts 1e1.5, which does not parse, and 1e-999999999, which takes hours to parse.
// The API server refuses a value by quoting the pattern. So its first group, repeated 0 times, says it in words.
const quantity = `(a quantity such as 512Mi, 2G or 100m){0}` +
	`^[+-]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: crds FOLDER")
	}
	files, err := os.ReadDir(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range files {
		if err := finishFile(filepath.Join(os.Args[1], file.Name())); err != nil {
			log.Fatal(err)
		}
	}
}

func finishFile(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd map[string]any
	if err := yaml.Unmarshal(content, &crd); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	spec := child(crd, "spec")
	versions, _ := spec["versions"].([]any)
	for _, version := range versions {
		finish(fmt.Sprint(child(spec, "names")["kind"]), child(child(version, "schema"), "openAPIV3Schema"))
	}
	if content, err = yaml.Marshal(crd); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return os.WriteFile(file, append([]byte("---\n"), content...), 0o644)
}

// finish edits the schema of a field, such as Operator.spec.config, and of all fields below it.
func finish(field string, schema map[string]any) {
	if schema == nil {
		return
	}
	if pattern, _ := schema["pattern"].(string); strings.Contains(pattern, "numkMGTPE") {
		schema["pattern"] = quantity
	}
	// The descriptions deep in an Operator's config would take half of what kubectl can apply.
	if inConfig, ok := strings.CutPrefix(field, "Operator.spec.config."); ok && strings.Contains(inConfig, ".") {
		delete(schema, "description")
	}
	if strings.Contains(field, ".spec.affinity.") { // Kubernetes' own manual explains these.
		delete(schema, "description")
	}
	finish(field, child(schema, "items"))
	finish(field, child(schema, "additionalProperties"))
	properties := child(schema, "properties")
	for name := range properties {
		finish(field+"."+name, child(properties, name))
	}
}

// child returns the map under a key of a map, or nil.
func child(parent any, key string) map[string]any {
	fields, _ := parent.(map[string]any)
	found, _ := fields[key].(map[string]any)
	return found
}
