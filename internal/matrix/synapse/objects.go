// Package synapse renders a homeserver's config, and decides which revision of it runs.
package synapse

import (
	"cmp"
	_ "embed"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	// DefaultImage is the version that Pawl is tested with.
	DefaultImage = "matrixdotorg/synapse:v1.163.2"
	// Port is the port of the Service.
	Port = 8008
	// ExitEmptyDatabase is the code with which prepare.py ends a pod whose data is gone.
	ExitEmptyDatabase = 66

	user       = 991
	configDir  = "/config"
	secretsDir = "/secrets"
	// The keys of a revision's ConfigMap, and of its Secret.
	homeserverFile = "homeserver.yaml"
	logFile        = "log.config"
	secretsFile    = "secrets.yaml"
	// inheritedFile gets the secrets that are read from the volume.
	inheritedFile = "/tmp/inherited.yaml"
	// listenersFile gets the listeners for a node without IPv6.
	listenersFile   = "/tmp/listeners.yaml"
	entrypoint      = "/start.py"
	wellKnownModule = "pawl_well_known"
	hasDataVariable = "PAWL_HAS_DATA"
)

//go:embed launcher.py
var sqliteLauncher string

//go:embed inherit.py
var keysLauncher string

//go:embed prepare.py
var nodeLauncher string

//go:embed well_known.py
var wellKnownSource string

// Names returns the names of what is made for a Synapse.
func Names(s object.Ref) workload.Names {
	return workload.Names{Namespace: s.Namespace, Name: s.Name, App: "synapse"}
}

// Inputs are the user's objects that a Synapse names.
type Inputs struct {
	ConfigMap, Secret, Database workload.Input
	SettingsFrom                []workload.Input
}

// InputsOf returns the inputs of s.
func InputsOf(s *v1alpha1.Synapse) Inputs {
	return Inputs{
		ConfigMap: workload.ConfigMapInput("spec.homeserver.configMap", s.Spec.Homeserver.ConfigMap),
		Secret:    workload.SecretInput("spec.homeserver.secret", s.Spec.Homeserver.Secret),
		Database:  workload.SecretInput("spec.database.secretRef", DatabaseSpec(s).SecretRef),

		SettingsFrom: settingsInputs(s.Spec.Homeserver),
	}
}

// Reads returns every object that the steps of s read, except its bridges.
func Reads(s *v1alpha1.Synapse) []object.Ref {
	inputs := InputsOf(s)
	refs := workload.Refs(s.Namespace, inputs.ConfigMap, inputs.Secret, inputs.Database)
	refs = append(refs, workload.Refs(s.Namespace, inputs.SettingsFrom...)...)
	if s.Spec.CreateNewPostgreSQL {
		for _, operator := range postgres.Operators {
			refs = append(refs, operator.Secret(Names(object.Synapse.RefTo(s))))
		}
	}
	return refs
}

// DatabaseSpec returns spec.database, which may be left out.
func DatabaseSpec(s *v1alpha1.Synapse) v1alpha1.Database {
	return *cmp.Or(s.Spec.Database, &v1alpha1.Database{})
}

// Service has a port for each listener of the running revision, which is nil before the first.
func Service(n workload.Names, running *Revision) *corev1.Service {
	return n.Service(Port, cmp.Or(running, &Revision{}).Base.Pod.MorePorts...)
}

// DataMarker tells each later pod that the database has held data. It is no part of a revision, so it costs no restart.
func DataMarker(n workload.Names) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: n.Meta("-pawl-has-data"), Data: map[string]string{hasDataVariable: "true"}}
}

// Deployment runs a revision. A single update switches the list of registrations and their files together.
func Deployment(n workload.Names, r Revision) *appsv1.Deployment {
	name := r.Meta(n).Name
	var command []string
	if file, ok := strings.CutPrefix(r.Base.Database, sqlitePrefix); ok {
		command = []string{"python", "-c", sqliteLauncher, file, entrypoint}
	}
	args := []string{"run", "-c", path.Join(configDir, homeserverFile), "-c", path.Join(secretsDir, secretsFile)}
	if keys := r.Base.OnVolume; keys != nil {
		if command == nil {
			command = []string{entrypoint}
		}
		launcher := []string{"python", "-c", keysLauncher, keys.SigningKey, workload.OnVolume(homeserverFile)}
		launcher = append(launcher, inheritedFile, strings.Join(keys.Settings, ","))
		command, args = append(launcher, command...), append(args, "-c", inheritedFile)
	}
	var env []corev1.EnvVar
	if r.Base.Prepared {
		marker := &corev1.ConfigMapKeySelector{Key: hasDataVariable, Optional: new(true)}
		marker.Name = DataMarker(n).Name
		env = []corev1.EnvVar{{Name: hasDataVariable, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: marker}}}
		if command == nil {
			command = []string{entrypoint}
		}
		launcher := []string{"python", "-c", nodeLauncher, configDir, path.Join(secretsDir, secretsFile), listenersFile}
		command = append(launcher, command...)
	}
	return n.Deployment(workload.Process{
		Settings: r.Base.Pod, User: user, Revision: name, Command: command, Args: args, Env: env,
		ConfigMaps: map[string]string{configDir: name}, Secrets: map[string]string{secretsDir: name}, HasVolume: true,
		LivePath: "/health", ReadyPath: "/health",
	})
}
