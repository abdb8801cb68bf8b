// Package readiness reads from an object's status how far it has come.
// The trigger and the steps share it, so that a run is woken exactly when its step would see a difference.
package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"pawl.dev/pawl/internal/core/text"
)

// Progress is how far an object has come. It is the zero value for a kind that nobody waits for.
type Progress struct {
	// State follows the object's name in a sentence, as in "is ready".
	State string
	Ready bool
	// Crashing is set for a pod whose process keeps ending, and Refused for a Deployment whose pod is not admitted.
	Crashing, Refused bool
	// Exits counts how often a pod's process has ended, and ExitCode says how it last did.
	Exits    int
	ExitCode int32
	// Detail is what Kubernetes or the process said. It may hold secrets.
	Detail string
}

var (
	ready    = Progress{State: "is ready", Ready: true}
	starting = Progress{State: "is starting"}
)

// Of returns the progress of obj.
func Of(obj *unstructured.Unstructured) Progress {
	if obj.GetDeletionTimestamp() != nil {
		return Progress{State: "is being deleted"}
	}
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		return decoded(obj, ofDeployment)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return decoded(obj, ofCRD)
	case "BundleDeployment.core.rukpak.io":
		return decoded(obj, ofBundleDeployment)
	case "Pod":
		return decoded(obj, ofPod)
	case "PostgresCluster.postgres-operator.crunchydata.com":
		return decoded(obj, ofCrunchyCluster)
	case "Cluster.postgresql.cnpg.io":
		return decoded(obj, ofCloudNativeCluster)
	}
	return Progress{}
}

// Settled reports whether there is nothing to wait for: obj is ready, is scaled to zero, or has no readiness.
func Settled(obj *unstructured.Unstructured) bool {
	replicas, isSet, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	progress := Of(obj)
	return progress.Ready || progress.State == "" || isSet && replicas == 0
}

func decoded[T any](obj *unstructured.Unstructured, of func(*T) Progress) Progress {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed); err != nil {
		return Progress{State: "has a status that cannot be read"}
	}
	return of(&typed)
}

func ofDeployment(d *appsv1.Deployment) Progress {
	status := d.Status
	waiting := Progress{State: "has no pod yet"}
	if status.ObservedGeneration < d.Generation {
		return waiting
	}
	// kstatus calls a Deployment current that is scaled to zero, but a step waits for a pod that serves.
	if status.UpdatedReplicas > 0 && status.UpdatedReplicas == status.Replicas {
		if isRolledOut(d) {
			return ready
		}
		waiting = Progress{State: "has a pod that is not ready"}
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return Progress{State: "cannot create its pod", Refused: true, Detail: c.Message}
		}
	}
	return waiting
}

// isRolledOut asks kstatus whether all the replicas that the spec wants are up to date and available. It hides the
// progress deadline and the Progressing condition, by which kstatus would never call a paused Deployment current.
func isRolledOut(d *appsv1.Deployment) bool {
	view := appsv1.Deployment{TypeMeta: d.TypeMeta, Status: d.Status}
	view.Spec.Replicas = d.Spec.Replicas
	isProgressing := func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentProgressing }
	view.Status.Conditions = slices.DeleteFunc(slices.Clone(d.Status.Conditions), isProgressing)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&view)
	if err != nil {
		return false
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	return err == nil && result.Status == kstatus.CurrentStatus
}

// A container waits for these reasons in the normal course of things.
var usualWaits = []string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}

func ofPod(pod *corev1.Pod) Progress {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return ready
		}
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return Progress{State: "cannot be scheduled yet", Detail: c.Message}
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if progress := ofContainer(container); progress != starting {
			return progress
		}
	}
	return starting
}

func ofContainer(c corev1.ContainerStatus) Progress {
	if waiting := c.State.Waiting; waiting != nil && !slices.Contains(usualWaits, waiting.Reason) {
		if waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff" {
			return Progress{State: "cannot pull its image " + c.Image}
		}
		return Progress{State: "cannot start (" + waiting.Reason + ")", Detail: waiting.Message}
	}
	last, exits := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated), int(c.RestartCount)
	if last == nil {
		return starting
	}
	if c.State.Running == nil {
		exits++
	}
	how := fmt.Sprintf("with code %d", last.ExitCode)
	if last.Reason == "OOMKilled" {
		how = "for lack of memory"
	}
	// One exit may be bad luck, and Kubernetes restarts it at once.
	progress := Progress{State: "has exited " + how, Exits: exits, ExitCode: last.ExitCode, Detail: last.Message}
	if exits > 1 {
		progress.State, progress.Crashing = "keeps exiting "+how, true
	}
	return progress
}

// conditioned is an object whose conditions say how far it has come.
type conditioned struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
		// StoredVersions is set for a CRD.
		StoredVersions []string `json:"storedVersions"`
	} `json:"status"`
}

func ofCRD(crd *conditioned) Progress {
	switch names := meta.FindStatusCondition(crd.Status.Conditions, "NamesAccepted"); {
	case names != nil && names.Status == metav1.ConditionFalse:
		return Progress{State: "has a name that is taken: " + text.Line(names.Message, 300), Refused: true}
	case !meta.IsStatusConditionTrue(crd.Status.Conditions, "Established"):
		return Progress{State: "is not served yet"}
	case len(crd.Status.StoredVersions) > 1:
		// An uninstall waits for this state to end.
		return Progress{State: "is ready, with several stored versions", Ready: true}
	}
	return ready
}

// ofBundleDeployment repeats the first of RukPak's conditions that does not hold. Only Installed has to be there.
func ofBundleDeployment(b *conditioned) Progress {
	if b.Status.ObservedGeneration < b.Generation {
		return Progress{State: "has not been taken up by RukPak yet"}
	}
	for _, name := range []string{"Unpacked", "HasValidBundle", "Installed", "Healthy"} {
		if c := meta.FindStatusCondition(b.Status.Conditions, name); c != nil && c.Status != metav1.ConditionTrue {
			state := strings.TrimSuffix("reports "+name+"="+string(c.Status)+" ("+c.Reason+"): "+c.Message, ": ")
			return Progress{State: text.Line(state, 500), Refused: strings.HasSuffix(c.Reason, "Failed")}
		}
	}
	if meta.IsStatusConditionTrue(b.Status.Conditions, "Installed") {
		return ready
	}
	return Progress{State: "is not installed yet"}
}

type crunchyInstances struct {
	Name            string `json:"name"`
	Replicas        int32  `json:"replicas"`
	ReadyReplicas   int32  `json:"readyReplicas"`
	UpdatedReplicas int32  `json:"updatedReplicas"`
}

type crunchyPart struct {
	Instances       []crunchyInstances `json:"instances"`
	DatabaseInitSQL any                `json:"databaseInitSQL"`
}

type crunchyCluster struct {
	Spec   crunchyPart `json:"spec"`
	Status crunchyPart `json:"status"`
}

func ofCrunchyCluster(c *crunchyCluster) Progress {
	// The status names the SQL once it has run, and that is what creates Synapse's database.
	if len(c.Status.Instances) == 0 || (c.Spec.DatabaseInitSQL != nil && c.Status.DatabaseInitSQL == nil) {
		return starting
	}
	for _, wanted := range c.Spec.Instances {
		count := cmp.Or(wanted.Replicas, 1)
		if !slices.Contains(c.Status.Instances, crunchyInstances{wanted.Name, count, count, count}) {
			return starting
		}
	}
	return ready
}

func ofCloudNativeCluster(c *conditioned) Progress {
	if meta.IsStatusConditionTrue(c.Status.Conditions, "Ready") {
		return ready
	}
	return starting
}
