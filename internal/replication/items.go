package replication

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kyaml "sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

// decodeItem returns the objects in an entry of items or templates. No error repeats a value, which may be a secret.
func (b *budget) decodeItem(raw []byte) ([]map[string]any, error) {
	var item any
	if len(raw) > 0 {
		if err := utiljson.Unmarshal(raw, &item); err != nil {
			return nil, errors.New("it is not valid JSON")
		}
	}
	documents, isText := item.(string)
	if !isText {
		b.bytes += len(raw)
		return objectsIn(item)
	}
	objects, err := b.decodeDocuments(documents)
	if err == nil && len(objects) == 0 {
		err = errors.New("it holds no object")
	}
	return objects, err
}

// decodeDocuments reads YAML as kubectl does.
func (b *budget) decodeDocuments(file string) (objects []map[string]any, _ error) {
	file, err := text.Decode([]byte(file))
	if err != nil {
		return nil, err
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(text.Terminated(file)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: only a comment may follow --- on its line", number)
		}
		found, err := b.decodeDocument(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		objects = append(objects, found...)
	}
}

// yamlCause matches the parser's message up to where it may quote a value.
var yamlCause = regexp.MustCompile(`found character that cannot start any token|` +
	`line \d+: [a-z][a-z ]*('[-:,\]}]'( or '[\]}]')?)?|unknown anchor|excessive aliasing|invalid map key`)

func (b *budget) decodeDocument(document []byte) ([]map[string]any, error) {
	if err := b.takeDocument(document); err != nil {
		return nil, err
	}
	encoded, err := kyaml.YAMLToJSON(document)
	if err != nil {
		cause := strings.TrimSpace(yamlCause.FindString(err.Error()))
		return nil, errors.New(strings.TrimSuffix("it is not valid YAML: "+cause, ": "))
	}
	var value any
	if err := utiljson.Unmarshal(encoded, &value); err != nil || value == nil {
		return nil, err
	}
	return objectsIn(value)
}

func objectsIn(value any) (objects []map[string]any, _ error) {
	obj, isObject := value.(map[string]any)
	if !isObject {
		return nil, errors.New("it must be an object with apiVersion and kind, or a string of such objects in YAML")
	}
	items, hasItems := obj["items"].([]any)
	if obj["kind"] != "List" || !hasItems {
		return []map[string]any{obj}, nil
	}
	for _, item := range items {
		found, err := objectsIn(item)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

var (
	apiVersionForm = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[a-z][-a-z0-9]{0,62}$`)
	kindForm       = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]{0,62}$`)
)

func kindOf(apiVersion, kind any) (none schema.GroupVersionKind, _ error) {
	version, _ := apiVersion.(string)
	name, _ := kind.(string)
	switch {
	case !apiVersionForm.MatchString(version):
		return none, errors.New("apiVersion must be set, as in v1 or apps/v1, and holds no expression")
	case !kindForm.MatchString(name):
		return none, errors.New("kind must be set, as in ConfigMap, and holds no expression")
	}
	return schema.FromAPIVersionAndKind(version, name), nil
}

func checkName(name string) error {
	if name == "." || name == ".." || len(name) > 253 || strings.ContainsAny(name, "/%") {
		return fmt.Errorf("%q cannot be the name of an object", text.Line(name, 100))
	}
	return nil
}

// These limits bound the memory that one owner can take. Tenants write some owners' specs.
const (
	maxItemBytes   = 4 << 20
	maxSourceBytes = 16 << 20
	maxObjects     = 1000
	maxExpressions = 1000
	maxKinds       = 50
	bytesPerNode   = 8
)

// budget is what an owner's items have taken so far.
type budget struct{ bytes, objects, expressions int }

func (b *budget) check() error {
	switch {
	case b.bytes > maxItemBytes:
		return fmt.Errorf("with their anchors expanded, the items are over the limit of %d MiB", maxItemBytes>>20)
	case b.objects > maxObjects:
		return fmt.Errorf("the items are over the limit of %d objects", maxObjects)
	case b.expressions > maxExpressions:
		return fmt.Errorf("the templates are over the limit of %d expressions, where a long one counts as several",
			maxExpressions)
	}
	return nil
}

// takeDocument measures a document before its aliases can fill the memory. Any other fault is left to the decoder.
func (b *budget) takeDocument(document []byte) error {
	var parsed []*yaml.Node
	if bytes.Contains(document, []byte("*")) {
		parsed, _ = yamldoc.Decode(string(document), 1)
	}
	if len(parsed) == 0 {
		b.bytes += len(document)
		return b.check()
	}
	// Counting the depth soon ends an alias that holds itself.
	cost := func(v yamldoc.Value) int { return len(v.Value) + bytesPerNode + v.Depth/8 }
	walker := yamldoc.Walker{Room: maxItemBytes - b.bytes, Cost: cost, MaxDepth: math.MaxInt}
	visitAll(walker.Root(parsed[0]))
	b.bytes = maxItemBytes - walker.Room
	return b.check()
}

func visitAll(v yamldoc.Value) {
	for item := range v.Items() {
		visitAll(item)
	}
}

// takeExpressions counts them before they are compiled.
func (b *budget) takeExpressions(template map[string]any) error {
	b.expressions += expr.Count(template)
	return b.check()
}
