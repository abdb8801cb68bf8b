package run

// ProbeWorkflow is the workflow with which `pawl doctor` tries Temporal and the workers. Its argument is the
// time.Duration that each of its steps may take, and its result is a ProbeResult.
const ProbeWorkflow = "Probe"

// ProbeResult says why a step failed, for each queue on which one did.
type ProbeResult map[Queue]string
