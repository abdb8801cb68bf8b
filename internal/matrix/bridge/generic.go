package bridge

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

func generic(b *v1alpha1.Bridge) Bridge {
	config := cmp.Or(b.Spec.Config, &v1alpha1.BridgeConfig{})
	return Bridge{
		Ref: object.Bridge.Ref(b.Namespace, b.Name), Port: b.Spec.Port, stem: b.Name,
		Data: &b.Spec.DataSpec, HasVolume: b.Spec.Storage != nil, PingUnsupported: b.Spec.PingUnsupported,
		ConfigMap: workload.ConfigMapInput("spec.config.configMap", config.ConfigMap),
		Secret:    workload.SecretInput("spec.config.secret", config.Secret),
		render:    func(r *rendering) error { return renderGeneric(r, b.Spec) },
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
	if r.Sources.ConfigMap.Named() {
		var err error
		if template, err = r.Sources.ConfigMap.Require(name); err != nil {
			return err
		}
	}
	values := placeholders{secret: r.Sources.Secret, keys: r.Keys, fixed: map[string]string{
		"id": id, "botName": botName, "asToken": r.asToken, "hsToken": r.hsToken, "url": r.URL(),
		"port": strconv.Itoa(int(r.Port)), "homeserverURL": r.HomeserverURL(), "serverName": r.ServerName,
	}}
	file, err := values.fill(template)
	if err != nil && !r.Sources.ConfigMap.Named() {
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
	return r.Sources.ConfigMap.Invalid(name, err)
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
