package automations

import (
	"bytes"
	"compress/gzip"
	"encoding/json"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// StateWatchList marks an entry of status.watched that stands for a WatchList. The entry names the run's state, and
// has the list's key there as its Fields.
const StateWatchList = "lists more objects"

// WatchList holds what a step watches, where that is too much for a status. It is stored, so its JSON may only grow.
type WatchList struct {
	Digest string `json:"digest"`
	// Packed is a list of v1alpha1.WatchedObject, as compressed JSON.
	Packed []byte `json:"packed"`
}

// NewWatchList packs entries of status.watched.
func NewWatchList(watched []v1alpha1.WatchedObject) WatchList {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_ = json.NewEncoder(compressor).Encode(watched) // Plain data always encodes, and a buffer takes any write.
	_ = compressor.Close()
	return WatchList{Digest: text.HashJSON(watched), Packed: packed.Bytes()}
}

// Unpack is the reverse of NewWatchList.
func (l WatchList) Unpack() (watched []v1alpha1.WatchedObject, _ error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(l.Packed))
	if err != nil {
		return nil, err
	}
	err = json.NewDecoder(unpacked).Decode(&watched)
	return watched, err
}
