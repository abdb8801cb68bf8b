package synapse

import (
	"strings"

	"pawl.dev/pawl/internal/core/yamldoc"
)

// mainProcess is Synapse's name for the process that is not a worker.
const mainProcess = "master"

// otherProcesses are the settings that can leave work to a process that the pod does not have. Synapse starts with most
// of them, and the work is then never done.
var otherProcesses = []struct {
	setting    string
	needsOther func(*yamldoc.Node) bool
}{
	{"worker_app", (*yamldoc.Node).Truthy},
	{"worker_name", (*yamldoc.Node).Truthy},
	{"daemonize", (*yamldoc.Node).Truthy},
	{"databases", (*yamldoc.Node).Truthy},
	{"redis.enabled", (*yamldoc.Node).Truthy},
	{"outbound_federation_restricted_to", (*yamldoc.Node).Truthy},
	{"auto_accept_invites.worker_to_run_on", (*yamldoc.Node).Truthy},
	{"instance_map", listsWorker},
	{"stream_writers", namesWorker},
	{"run_background_tasks_on", namesWorker},
	{"notify_appservices_from_worker", namesWorker},
	{"update_user_directory_from_worker", namesWorker},
	{"media_instance_running_background_jobs", namesWorker},
	{"federation_sender_instances", namesWorkerOrNone},
	{"pusher_instances", namesWorkerOrNone},
	{"send_federation", isOff},
	{"start_pushers", isOff},
	{"notify_appservices", isOff},
	{"update_user_directory", isOff},
	{"enable_media_repo", isOff},
}

func (c *Config) refuseOtherProcesses() error {
	for _, other := range otherProcesses {
		if value := c.doc.Get(strings.Split(other.setting, ".")...); value != nil && other.needsOther(value) {
			return value.Errorf("%s cannot be used, because Pawl runs one process in the foreground, "+
				"on one database: remove it", other.setting)
		}
	}
	return nil
}

func isOff(value *yamldoc.Node) bool { return !value.Truthy() }

func listsWorker(instances *yamldoc.Node) bool {
	for name := range instances.Entries() {
		if name != "main" {
			return true
		}
	}
	return false
}

func namesWorker(names *yamldoc.Node) (found bool) {
	names.Walk(func(_ []string, name *yamldoc.Node) { found = found || name.Truthy() && name.Text() != mainProcess })
	return found
}

// namesWorkerOrNone is for a list that, when empty, leaves the work to an unknown worker.
func namesWorkerOrNone(names *yamldoc.Node) bool {
	return namesWorker(names) || names.IsList() && !names.Truthy()
}
