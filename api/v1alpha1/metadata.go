package v1alpha1

// Finalizer keeps an object until its teardown has run.
const Finalizer = "pawl.dev/teardown"

// LabelTenant names the Tenant that a namespace belongs to, unless Pawl's --tenant-label names another label.
const LabelTenant = "pawl.dev/tenant"

// VerbJoin is the RBAC verb on a Tenant that a user needs to add a namespace to it, or to remove one.
const VerbJoin = "join"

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
	// AnnotationRotate replaces the object's tokens whenever its value changes. On an object that holds a token, it
	// names the request for which the token was issued.
	AnnotationRotate = "pawl.dev/rotate"
	// AnnotationTeardown holds what the limit on teardowns has decided, or TeardownConfirmed.
	AnnotationTeardown = "pawl.dev/teardown"
	// AnnotationConfirmed lists the ids of the entries of status.held that may go ahead, with spaces between.
	AnnotationConfirmed = "pawl.dev/confirmed"
	// AnnotationBootstrapToken with the value BootstrapTokenSpent keeps a Cluster from getting a first bootstrap token.
	AnnotationBootstrapToken = "pawl.dev/bootstrap-token"
)

// TeardownConfirmed is the value of AnnotationTeardown that exempts an object from the limit.
const TeardownConfirmed = "confirmed"

// BootstrapTokenSpent is the value of AnnotationBootstrapToken.
const BootstrapTokenSpent = "spent"

// AnnotationImportedFrom names the objects of another operator that `pawl import` made this one from.
const AnnotationImportedFrom = "pawl.dev/imported-from"

// RotateBootstrapToken is the suffix of AnnotationRotate that asks for a new bootstrap token, even after an expiry.
const RotateBootstrapToken = "+bootstrap-token"

// The labels and annotations on the Kubernetes objects that Pawl makes.
const (
	// LabelManaged is "object" on what a step made, "copy" on a copy, "applied" on what an Automation applies,
	// and "record", "backup" or "archive" on what Pawl keeps about an object.
	LabelManaged = "pawl.dev/managed-as"
	// AnnotationOwner names the object that it was made for, as in "cluster/c-prod".
	AnnotationOwner = "pawl.dev/owner"
	// AnnotationSpecHash holds a hash of the spec that Pawl last wrote.
	AnnotationSpecHash = "pawl.dev/spec-hash"
	// LabelCopiedFor finds the copies of one owner. It holds a hash of the owner's name.
	LabelCopiedFor = "pawl.dev/copied-for"
	// LabelContentOf finds the pieces of one catalog or bundle. It holds a hash of the owner's name.
	LabelContentOf = "pawl.dev/content-of"
	// AnnotationStamp identifies the place and the content for which a copy was written.
	AnnotationStamp = "pawl.dev/stamp"
	// AnnotationAdopted is on a copy that was there before its owner, and so is never deleted.
	AnnotationAdopted = "pawl.dev/adopted"
	// LabelWorkload selects the pod of a Deployment.
	LabelWorkload = "pawl.dev/workload"
	// AnnotationRevision names the config with which a pod was started.
	AnnotationRevision = "pawl.dev/revision"
	// AnnotationServerName says which homeserver a volume belongs to.
	AnnotationServerName = "pawl.dev/server-name"
	// AnnotationDatabase says in which database the rest of that homeserver's data is.
	AnnotationDatabase = "pawl.dev/database"
)
