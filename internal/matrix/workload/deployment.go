package workload

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Platform says who chooses the pod's user.
type Platform string

// The platforms.
const (
	Kubernetes Platform = ""
	// OpenShift assigns the user, and refuses a pod that names one.
	OpenShift Platform = "OpenShift"
	// OpenShiftAnyUID lets the pod name its user, and refuses one that names a seccomp profile.
	OpenShiftAnyUID Platform = "OpenShiftAnyUID"
)

// PlatformOf returns the platform of a Synapse and its bridges.
func PlatformOf(s *v1alpha1.Synapse, config settings.Settings) Platform {
	switch {
	case !s.Spec.IsOpenshift:
		return Kubernetes
	case slices.Contains(config.AnyUIDNamespaces, s.Namespace):
		return OpenShiftAnyUID
	}
	return OpenShift
}

// Settings are what the user decides about a pod. Records store them.
type Settings struct {
	v1alpha1.WorkloadSpec
	Port     int32    `json:"port"`
	Platform Platform `json:"platform,omitempty"`
	// MorePorts are those that the process listens on beside Port.
	MorePorts []Port `json:"morePorts,omitempty"`
}

// Port is a further port of a pod.
type Port struct {
	Name   string `json:"name"`
	Number int32  `json:"number"`
	// InService is the port of the Service that leads to it, or zero for none.
	InService int32 `json:"inService,omitempty"`
}

// Process is the one container of a workload.
type Process struct {
	Settings
	Command, Args []string
	Env           []corev1.EnvVar
	User          int64
	// Revision changes with the mounted config, and so replaces the pod.
	Revision string

	// ConfigMaps and Secrets map a folder to the object that is mounted there.
	ConfigMaps, Secrets map[string]string
	// HasVolume mounts the workload's claim at dataDir, instead of an emptyDir.
	HasVolume bool
	// UnknownImage leaves the root writable, and the working folder as the image has it.
	UnknownImage bool

	// LivePath and ReadyPath are probed over HTTP. An empty path means a TCP probe.
	LivePath, ReadyPath string
	// GraceSeconds is how long the process has to end. Zero means Kubernetes' default.
	GraceSeconds int64
}

// Deployment runs one replica of the process. It never starts a second pod before the first has ended, because two
// would share a database file, or wait for each other's volume.
func (n Names) Deployment(p Process) *appsv1.Deployment {
	annotations := map[string]string{v1alpha1.AnnotationRevision: p.Revision}
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: n.Selector(), Annotations: annotations},
		Spec: corev1.PodSpec{
			ServiceAccountName: n.Name, AutomountServiceAccountToken: new(false),
			// A Service named synapse would otherwise set variables such as SYNAPSE_PORT.
			EnableServiceLinks: new(false),
			ImagePullSecrets:   p.ImagePullSecrets,
			SecurityContext:    p.podSecurity(),
			Containers:         []corev1.Container{p.container(n.App)},
			NodeSelector:       p.NodeSelector, Tolerations: p.Tolerations, Affinity: p.Affinity,
			PriorityClassName: p.PriorityClassName,
		},
	}
	// The trigger watches only what has this label.
	pod.Labels[v1alpha1.LabelManaged] = object.ManagedAsObject
	if p.GraceSeconds > 0 {
		pod.Spec.TerminationGracePeriodSeconds = &p.GraceSeconds
	}
	p.mountAll(&pod.Spec, n.Volume(nil).Name)
	deployment := &appsv1.Deployment{ObjectMeta: n.Meta(""), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(1)), RevisionHistoryLimit: new(int32(1)),
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Selector: &metav1.LabelSelector{MatchLabels: n.Selector()}, Template: pod,
	}}
	// With this hash, applying the Deployment also removes what only an earlier spec had.
	deployment.Annotations = map[string]string{v1alpha1.AnnotationSpecHash: text.HashJSON(deployment.Spec)}
	return deployment
}

func (p Process) podSecurity() *corev1.PodSecurityContext {
	security := &corev1.PodSecurityContext{RunAsNonRoot: new(true)}
	if p.Platform != OpenShift {
		security.RunAsUser, security.RunAsGroup, security.FSGroup = &p.User, &p.User, &p.User
		security.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
	if p.Platform != OpenShiftAnyUID {
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return security
}

func (p Process) container(name string) corev1.Container {
	const day = 24 * 60 * 60
	container := corev1.Container{
		Name: name, Image: p.Image, Command: p.Command, Args: p.Args, Env: p.Env,
		Ports:     []corev1.ContainerPort{{Name: portName, ContainerPort: p.Port}},
		Resources: *cmp.Or(p.Resources, &corev1.ResourceRequirements{}),
		// The port stays closed for as long as a schema migration takes, or a bridge waits for its homeserver.
		StartupProbe:   probe(p.LivePath, 1, day),
		ReadinessProbe: probe(p.ReadyPath, 2, 8),
		LivenessProbe:  probe(p.LivePath, 15, 8),
		// This is how the status learns why the process ended.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(!p.UnknownImage),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	for _, port := range p.MorePorts {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.Number})
	}
	if !p.UnknownImage {
		container.WorkingDir = dataDir
	}
	return container
}

func probe(path string, periodSeconds, failures int32) *corev1.Probe {
	probe := &corev1.Probe{PeriodSeconds: periodSeconds, FailureThreshold: failures, TimeoutSeconds: 5}
	if path == "" {
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromString(portName)}
	} else {
		probe.HTTPGet = &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(portName)}
	}
	return probe
}

func (p Process) mountAll(pod *corev1.PodSpec, claim string) {
	mount := func(folder string, source corev1.VolumeSource) {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: path.Base(folder), VolumeSource: source})
		pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{
			Name: path.Base(folder), MountPath: folder, ReadOnly: source.ConfigMap != nil || source.Secret != nil,
		})
	}
	for _, folder := range slices.Sorted(maps.Keys(p.ConfigMaps)) {
		name := corev1.LocalObjectReference{Name: p.ConfigMaps[folder]}
		mount(folder, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: name}})
	}
	for _, folder := range slices.Sorted(maps.Keys(p.Secrets)) {
		secret := &corev1.SecretVolumeSource{SecretName: p.Secrets[folder], DefaultMode: new(int32(0o440))}
		mount(folder, corev1.VolumeSource{Secret: secret})
	}
	mount("/tmp", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	data := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	if p.HasVolume {
		data = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	}
	mount(dataDir, data)
}

// UpgradeAvailable returns the condition that says whether a workload runs an older image than Pawl's default. named is
// spec.image: a user who sets it has chosen a version, and is offered no upgrade.
func UpgradeAvailable(named, running, byDefault string) step.Condition {
	condition := step.Condition{Type: v1alpha1.ConditionUpgradeAvailable, Status: metav1.ConditionFalse}
	is, newest := versionOf(running), versionOf(byDefault)
	switch {
	case named != "":
		condition.Reason = "ImageInSpec"
	case is != nil && newest != nil && is.LessThan(newest):
		condition.Status, condition.Reason = metav1.ConditionTrue, "NewerDefault"
		condition.Message = "It keeps the image " + running + ". To upgrade, back up its data and set spec.image to " +
			byDefault + ", which is the default now"
	default:
		condition.Reason, condition.Message = "NoNewerDefault", "It keeps the image "+running
	}
	return condition
}

// versionOf returns nil for an image whose tag is not a version.
func versionOf(image string) *version.Version {
	tagged, _, _ := strings.Cut(image, "@")
	parsed, _ := version.ParseGeneric(tagged[strings.LastIndex(tagged, ":")+1:])
	return parsed
}
