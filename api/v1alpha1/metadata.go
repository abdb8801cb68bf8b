package v1alpha1

// Finalizer keeps an object until its teardown has run.
const Finalizer = "pawl.dev/teardown"

// Annotations that steer the runs of an object.
const (
	// AnnotationProtectedDelete holds back the whole teardown unless it is "false".
	AnnotationProtectedDelete = "pawl.dev/protected-delete"
	// AnnotationLieutenantProtectedDelete is honoured like AnnotationProtectedDelete.
	AnnotationLieutenantProtectedDelete = "syn.tools/protected-delete"
	// AnnotationCancelled stops the object while it equals "<uid>/<generation>".
	AnnotationCancelled = "pawl.dev/cancelled"
	// AnnotationReplay starts a run whenever its value changes.
	AnnotationReplay = "pawl.dev/replay"
)

// Marks on the Kubernetes objects that Pawl makes.
const (
	// LabelManaged is "object" on what a step made, and "record" on a record.
	LabelManaged = "pawl.dev/managed-as"
	// AnnotationOwner names the object that it was made for, as in "cluster/c-prod".
	AnnotationOwner = "pawl.dev/owner"
	// AnnotationSpecHash tells whether the spec that Pawl wants is the one that it last wrote.
	AnnotationSpecHash = "pawl.dev/spec-hash"
	// LabelWorkload selects the pod of a Deployment.
	LabelWorkload = "pawl.dev/workload"
	// AnnotationRevision names the config with which a pod was started.
	AnnotationRevision = "pawl.dev/revision"
	// AnnotationServerName says which homeserver a volume belongs to.
	AnnotationServerName = "pawl.dev/server-name"
	// AnnotationDatabase says in which database the rest of that homeserver's data is.
	AnnotationDatabase = "pawl.dev/database"
)
