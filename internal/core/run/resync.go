package run

import (
	"time"

	"go.temporal.io/sdk/temporal"

	"pawl.dev/pawl/internal/core/object"
)

const (
	// ResyncWorkflow checks a Batch, and starts a run for each object that needs one. It returns a BatchResult.
	// It has no search attributes, so it is not listed among the runs.
	ResyncWorkflow = "Resync"
	// MemoDue holds the time for which a batch was started.
	MemoDue = "due"
)

// Batch is the Ready objects whose resync is due together.
type Batch struct {
	Objects []BatchObject `json:"objects"`
	// The checks begin after Delay, and are spread over Spread.
	Delay  time.Duration `json:"delay,omitempty"`
	Spread time.Duration `json:"spread,omitempty"`
	// The runs get the digest of the trigger's settings, and its timeout for a workflow task.
	Settings    string        `json:"settings,omitempty"`
	TaskTimeout time.Duration `json:"taskTimeout,omitempty"`
}

// BatchObject is what it takes to check an object, and to start its run.
type BatchObject struct {
	object.Ref
	Tenant string `json:"tenant,omitempty"`
	// ListVersion is as in a Wake.
	ListVersion string `json:"listVersion,omitempty"`
}

// BatchResult is what the checks of a batch have found.
type BatchResult struct {
	Checked int `json:"checked"`
	// Runs says why each run was started, by its workflow ID.
	Runs map[string]string `json:"runs,omitempty"`
}

// AttributesOf returns the search attributes of an object's runs.
func AttributesOf(ref object.Ref, tenant string) temporal.SearchAttributes {
	attributes := []temporal.SearchAttributeUpdate{AttributeKind.ValueSet(ref.Kind), AttributeName.ValueSet(ref.Name)}
	if tenant != "" {
		attributes = append(attributes, AttributeTenant.ValueSet(tenant))
	}
	if ref.Namespace != "" {
		attributes = append(attributes, AttributeNamespace.ValueSet(ref.Namespace))
	}
	return temporal.NewSearchAttributes(attributes...)
}
