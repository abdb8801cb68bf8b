package run

// Queue is one of the task queues that every worker polls. Each has slots of its own, so what fills one delays no other.
type Queue string

// The queues.
const (
	// QueueMain has the workflows, and every step that the others do not.
	QueueMain  Queue = ""
	QueueGit   Queue = "git"
	QueueVault Queue = "vault"
	// QueueBulk has the steps whose time grows with the cluster.
	QueueBulk Queue = "bulk"
)

// Queues has them all.
var Queues = []Queue{QueueMain, QueueGit, QueueVault, QueueBulk}

// Name returns Temporal's name for the queue, in the installation whose --task-queue is main.
func (q Queue) Name(main string) string {
	if q == QueueMain {
		return main
	}
	return main + "-" + string(q)
}
