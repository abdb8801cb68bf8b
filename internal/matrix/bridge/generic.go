package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

func generic(b *v1alpha1.Bridge) Bridge {
	config := cmp.Or(b.Spec.Config, &v1alpha1.BridgeConfig{})
	var template workload.Input
	if config.Template == "" {
		template = configInput("spec.config", config.ConfigMap, config.Secret)
	}
	return Bridge{
		Ref: object.Bridge.Ref(b.Namespace, b.Name), Port: b.Spec.Port, stem: b.Name,
		Data: &b.Spec.DataSpec, HasVolume: b.Spec.Storage != nil, PingUnsupported: b.Spec.PingUnsupported,
		Config: template,
		Secret: workload.SecretInput("spec.config.secret", config.Secret),
		render: func(r *rendering) error { return renderGeneric(r, b.Spec) },
	}
}

func renderGeneric(r *rendering, spec v1alpha1.BridgeSpec) error {
	id, botName := r.identity(nil, nil)
	r.botName = botName
	r.registration = yamldoc.From(yamldoc.Map{
		"id": id, "sender_localpart": botName, "rate_limited": spec.RateLimited,
		"receive_ephemeral": spec.ReceiveEphemeral, "de.sorunome.msc2409.push_ephemeral": spec.ReceiveEphemeral,
		"namespaces": yamldoc.Map{
			"users": namespaceList(spec.Namespaces.Users), "aliases": namespaceList(spec.Namespaces.Aliases),
			"rooms": namespaceList(spec.Namespaces.Rooms),
		},
	})
	r.Process = workload.Process{
		Command: spec.Command, Args: spec.Args, Env: spec.Env, User: cmp.Or(spec.RunAsUser, defaultUser),
		UnknownImage: true, ReadyPath: spec.ReadinessPath,
	}
	for _, variable := range spec.Env {
		r.addSecretsIn(variable.Name, variable.Value)
	}
	if spec.Config == nil {
		return nil
	}
	name, template := cmp.Or(spec.Config.FileName, "config.yaml"), []byte(spec.Config.Template)
	if r.Sources.Config.Named() {
		var err error
		if template, err = r.Sources.Config.Require(name); err != nil {
			return err
		}
	}
	values := placeholders{secret: r.Sources.Secret, keys: r.Keys, fixed: map[string]string{
		"id": id, "botName": botName, "asToken": r.asToken, "hsToken": r.hsToken, "url": r.URL(),
		"port": strconv.Itoa(int(r.Port)), "homeserverURL": r.HomeserverURL(), "serverName": r.ServerName,
	}}
	file, err := values.fill(template)
	if err != nil && !r.Sources.Config.Named() {
		return step.Permanent("InvalidSpec", "spec.config.template: %v", err)
	}
	r.Files[name] = []byte(file)
	for _, value := range r.Sources.Secret.Data {
		r.Secrets = append(r.Secrets, text.Value(value))
	}
	if doc, err := yamldoc.Parse([]byte(file)); err == nil {
		isPawls := func(value string) bool { return value == r.HomeserverURL() || value == r.ServerName }
		r.Secrets = append(r.Secrets, slices.DeleteFunc(doc.Values(), isPawls)...)
	}
	for _, match := range assignment.FindAllStringSubmatch(file, -1) {
		r.addSecretsIn(match[1], match[2])
	}
	return r.Sources.Config.Invalid(name, err)
}

// assignment finds the settings of TOML, INI and the like.
var assignment = regexp.MustCompile(`(?m)^[ \t]*([\w.-]+)[ \t]*=[ \t]*["']?([^"'\r\n]+)`)

func (r *rendering) addSecretsIn(name, value string) {
	r.Secrets = append(r.Secrets, yamldoc.From(yamldoc.Map{name: value}).Values()...)
}

func namespaceList(namespaces []v1alpha1.Namespace) []any {
	var list []any
	for _, namespace := range namespaces {
		list = append(list, yamldoc.Map{"regex": namespace.Regex, "exclusive": namespace.Exclusive})
	}
	return list
}

var (
	placeholder = regexp.MustCompile(`\$\$\{|\$\{[^}\n]*\}?`)
	keyName     = regexp.MustCompile(`^[-\w.]{1,100}$`)
)

// placeholders fills in a config template of any format. No value can change the file's structure: fixed and generated
// values have no special characters, and a secret is written as a quoted string.
type placeholders struct {
	fixed  map[string]string
	keys   keyring.Keys
	secret workload.Files
}

func (p placeholders) fill(template []byte) (string, error) {
	content, err := text.Decode(template)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	for i, line := range strings.SplitAfter(content, "\n") {
		done := 0
		for _, at := range placeholder.FindAllStringIndex(line, -1) {
			value, err := p.valueOf(line[at[0]:at[1]], line[:at[0]], line[at[1]:])
			if err != nil {
				return "", fmt.Errorf("line %d: %w", i+1, err)
			}
			filled.WriteString(line[done:at[0]] + value)
			done = at[1]
			if filled.Len() > yamldoc.MaxSize {
				break
			}
		}
		filled.WriteString(line[done:])
		if filled.Len() > yamldoc.MaxSize {
			return "", fmt.Errorf("it is larger than the limit of %d KiB", yamldoc.MaxSize>>10)
		}
	}
	return filled.String(), nil
}

func (p placeholders) valueOf(written, before, after string) (string, error) {
	if written == "$${" {
		return "${", nil
	}
	name, closed := strings.CutSuffix(strings.TrimPrefix(written, "${"), "}")
	name = strings.TrimSpace(name)
	source, key, _ := strings.Cut(name, ".")
	switch {
	case !closed:
	case p.fixed[name] != "":
		return p.fixed[name], nil
	case source == "generated" && keyName.MatchString(key):
		return p.keys.Once(name, keyring.Token), nil
	case source == "secret" && keyName.MatchString(key):
		if !standsAlone(before, after) {
			return "", fmt.Errorf("${%s} is written as a quoted string, so it must be a whole value, "+
				"with no quotes around it", name)
		}
		return p.quotedSecret(key)
	}
	return "", fmt.Errorf("a placeholder is not known: use one of ${%s}, ${generated.NAME} and ${secret.KEY}, "+
		"or write $${ for ${", strings.Join(slices.Sorted(maps.Keys(p.fixed)), "}, ${"))
}

func standsAlone(before, after string) bool {
	starts := before == "" || strings.ContainsAny(before[len(before)-1:], " \t=[,") || strings.HasSuffix(before, `":`)
	return starts && (after == "" || strings.ContainsAny(after[:1], " \t\n,]}"))
}

// quotedSecret uses only the escapes that YAML, JSON and TOML share.
func (p placeholders) quotedSecret(key string) (string, error) {
	value, found := p.secret.Data[key]
	switch {
	case !p.secret.Named():
		return "", errors.New("${secret." + key + "} needs spec.config.secret")
	case !found:
		return "", fmt.Errorf("%s has no key %s", p.secret.From, key)
	case !utf8.Valid(value):
		return "", fmt.Errorf("the key %s of %s is not text", key, p.secret.From)
	}
	var quoted strings.Builder
	for _, r := range text.Value(value) {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case r <= 0xFFFF && !unicode.IsPrint(r):
			fmt.Fprintf(&quoted, `\u%04X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`, nil
}
