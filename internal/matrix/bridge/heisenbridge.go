package bridge

import (
	"cmp"
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	heisenbridgeImage = "hif1/heisenbridge:1.15.4"
	heisenbridgeFile  = "heisenbridge.yaml"
)

//go:embed heisenbridge.py
var heisenbridgeLauncher string

var puppetNamespace = regexp.MustCompile(`^@.+[_/]\.[*+]`)

func heisenbridge(h *v1alpha1.Heisenbridge) Bridge {
	ref := object.Heisenbridge.Ref(h.Namespace, h.Name)
	return Bridge{
		Ref: ref, Former: workload.FormerOf(ref, h.Spec.CreationPolicy), Port: 9898, stem: stemOf(h.Name, "irc"),
		DefaultImage: heisenbridgeImage, Ownerless: h.Spec.Owner == "",
		Config: configInput("spec", h.Spec.ConfigMap, h.Spec.Secret),
		render: func(r *rendering) error { return renderHeisenbridge(r, h.Spec) },
	}
}

// renderHeisenbridge has no config to write: the registration is Heisenbridge's only file.
func renderHeisenbridge(r *rendering, spec v1alpha1.HeisenbridgeSpec) error {
	doc, err := r.ownFile(heisenbridgeFile)
	if err != nil {
		return err
	}
	id, botName := r.identity(doc.Get("id"), doc.Get("sender_localpart"))
	doc.Set(id, "id")
	doc.Set(botName, "sender_localpart")
	doc.Default(false, "rate_limited")
	if spec.UserPrefix != "" || doc.Get("namespaces", "users") == nil {
		doc.Set([]any{exclusive("@" + cmp.Or(string(spec.UserPrefix), r.stem+"_") + ".*")}, "namespaces", "users")
	}
	if err := checkHeisenbridge(doc, botName); err != nil {
		return r.Sources.Config.Invalid(heisenbridgeFile, err)
	}

	args := []string{"-c", path.Join(configDir, RegistrationFile), "-l", "0.0.0.0", "-p", strconv.Itoa(int(r.Port))}
	if spec.VerboseLevel > 0 {
		args = append(args, "-"+strings.Repeat("v", spec.VerboseLevel))
	}
	if spec.Owner != "" {
		// Kubernetes expands $(NAME) in an argument.
		args = append(args, "--owner="+strings.ReplaceAll(string(spec.Owner), "$", "$$"))
	}
	r.registration, r.origin, r.botName = doc, heisenbridgeFile, botName
	r.Process = workload.Process{
		Command: []string{"python", "-c", heisenbridgeLauncher}, Args: append(args, r.HomeserverURL()),
		User: defaultUser,
		// Its /_matrix/mau/ready always fails. It opens the port only once Synapse has accepted its token.
		LivePath: mautrixLive, ReadyPath: mautrixLive,
		// It ignores SIGTERM, and has nothing to save.
		GraceSeconds: 2,
	}
	return nil
}

// checkHeisenbridge refuses what Synapse would load but Heisenbridge, or Pawl's own calls, would fail on.
func checkHeisenbridge(doc *yamldoc.Node, botName string) error {
	if limit := doc.Get("ip_range_whitelist"); limit.Truthy() {
		return limit.Errorf("ip_range_whitelist would keep Pawl from confirming the token: " +
			"remove it, and use a NetworkPolicy")
	}
	users := doc.Get("namespaces", "users")
	puppets := slices.DeleteFunc(slices.Clone(users.Items()), func(namespace *yamldoc.Node) bool {
		user, _, _ := strings.Cut(namespace.Get("regex").Text(), ":")
		return user == "@"+botName
	})
	if len(puppets) != 1 || !puppets[0].Get("exclusive").Truthy() ||
		!puppetNamespace.MatchString(puppets[0].Get("regex").Text()) {
		return users.Errorf("Heisenbridge needs exactly one entry in namespaces.users beside its bot's: " +
			"exclusive, and shaped like @irc_.* with no ^")
	}
	return nil
}
