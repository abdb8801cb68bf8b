package git

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
)

// Claim is the entry of an object's record which says that a repo is Pawl's, or is about to be.
type Claim struct {
	Endpoint string `json:"endpoint,omitempty"`
	// Location is what the spec asked for. The repo may since have been renamed on the host.
	Location

	// Credentials last reached the repo. A teardown ends access with them if the spec no longer names any.
	Credentials v1alpha1.NamespacedReference `json:"credentials,omitzero"`

	// Owner is the UID of the object that last asked for the repo. A namesake inherits the record.
	Owner types.UID `json:"owner,omitempty"`

	// ID alone would also match a stranger's repo on another host, or on one that was set up anew.
	ID      int64     `json:"id,omitempty"`
	Created time.Time `json:"created,omitzero"`

	// Mark is in the description of a new repo until its id is recorded. That tells Pawl's own
	// creation, whose answer was lost, from a repo that someone else made at the same moment.
	Mark string `json:"mark,omitempty"`
	// Adopting is the OutsideID of a repo that is about to be adopted. It gives no right to that repo.
	Adopting string `json:"adopting,omitempty"`
	// LandsBy is when the last creation that was announced can be taken to be over.
	LandsBy time.Time `json:"landsBy,omitzero"`

	// Visibility is "public" for a repo that was adopted as such, and "private" for one that Pawl keeps so.
	Visibility string `json:"visibility,omitempty"`

	// Retired is set by a teardown. A namesake takes the repo back, unless another object has adopted it by then.
	Retired bool `json:"retired,omitempty"`
	// Archived is set before a teardown archives the repo, and tells that from a person's doing.
	Archived bool `json:"archived,omitempty"`
	// Reopened is set while Pawl has unarchived the repo only to remove its keys and variables.
	Reopened bool `json:"reopened,omitempty"`
}

// OutsideID implements step.Holding.
func (c Claim) OutsideID() string {
	if c.ID == 0 || c.Adopting != "" || c.Retired {
		return c.Adopting
	}
	return c.repoID()
}

func (c Claim) repoID() string { return fmt.Sprintf("%d@%d", c.ID, c.Created.Unix()) }

// TornDown reports whether the object that made the claim has had its teardown.
func (c Claim) TornDown() bool { return c.Retired }

// Exists reports whether the claim names a repo at all.
func (c Claim) Exists() bool { return c.ID != 0 || c.Mark != "" }
