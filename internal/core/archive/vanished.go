package archive

import (
	"encoding/json"
	"time"
)

// EntryVanished is the key of a record that holds a Vanishing.
const EntryVanished = "vanished"

// Vanishing notes that a record's object went without a teardown. The record outlives that object's backup and archive.
type Vanishing struct {
	// Tenant is a Cluster's. A namesake in another Tenant must not get the record.
	Tenant    string    `json:"tenant,omitempty"`
	NoticedAt time.Time `json:"noticedAt"`
}

// VanishingIn returns the note among a record's entries, and whether there is one.
func VanishingIn(entries map[string]string) (v Vanishing, noted bool) {
	err := json.Unmarshal([]byte(entries[EntryVanished]), &v)
	return v, err == nil
}
