package catalog

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"log/slog"
	"sync"

	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/catalog"
)

// Cache holds the latest revision of each Catalog that this worker has parsed. The zero value is empty.
type Cache struct{ entries sync.Map }

type cached struct {
	// mu is held while a revision is parsed, so that concurrent steps wait for one parse.
	mu      sync.Mutex
	content *catalog.Catalog
	// revision is the record's name for the content. Another release of Pawl may compute another digest.
	revision string
	// seen identifies the source as it was when it last gave this content.
	seen sourceID
}

// sourceID tells whether a source has changed, without parsing it.
type sourceID struct {
	origin string
	// url is where etag and modified came from.
	url, etag, modified string
}

// lockEntry returns a locked entry. What only a plan has loaded gets its own entry, so that it evicts nothing in use.
func (c *Cache) lockEntry(records storage.Records, name, revision string) *cached {
	locked := func(key string) *cached {
		stored, _ := c.entries.LoadOrStore(key, &cached{})
		stored.(*cached).mu.Lock()
		return stored.(*cached)
	}
	entry := locked(name)
	if !records.DryRun || entry.holds(revision) {
		return entry
	}
	entry.mu.Unlock()
	return locked("planned/" + name)
}

// Content returns a revision, from Kubernetes if this worker has not parsed it yet. It returns nil if the stored pieces
// are lost or unusable.
func (c *Cache) Content(ctx context.Context, records storage.Records, s operators.Source) (*catalog.Catalog, error) {
	name, revision := s.Name, s.Revision
	entry := c.lockEntry(records, name, revision.Revision)
	defer entry.mu.Unlock()
	if entry.holds(revision.Revision) {
		return entry.content, nil
	}
	packed, _, err := records.Content(object.Catalog.Ref("", name)).Get(ctx, revision.Stored)
	var content *catalog.Catalog
	if packed != nil {
		content, err = catalog.Load(ctx, revision.Stored.Name, bytes.NewReader(packed))
	}
	if _, isFault := errors.AsType[*catalog.Error](err); isFault || step.HasReason(err, "Conflict") {
		slog.WarnContext(ctx, "The stored content of a catalog cannot be used", "catalog", name, "error", err)
		return nil, nil
	}
	if content != nil {
		entry.keep(ctx, name, revision.Revision, content, sourceID{})
	}
	return content, err
}

// Retain forgets the Catalogs that are no longer needed, whose teardown may have run on another worker.
func (c *Cache) Retain(needed func(name string) bool) {
	for name := range c.entries.Range {
		if !needed(name.(string)) {
			c.entries.Delete(name)
		}
	}
}

func (e *cached) holds(revision string) bool { return e.content != nil && e.revision == revision }

func (e *cached) keep(ctx context.Context, name, revision string, content *catalog.Catalog, seen sourceID) {
	e.content, e.revision, e.seen = content, revision, seen
	slog.DebugContext(ctx, "Parsed a catalog", "catalog", name, "revision", revision)
}

// lastSeen identifies the source as it was when it gave the stored revision.
func (c *Cache) lastSeen(s catalogState) sourceID {
	if s.good == nil {
		return sourceID{}
	}
	entry := c.lockEntry(s.records, s.Name, s.good.Revision)
	defer entry.mu.Unlock()
	if entry.holds(s.good.Revision) && entry.seen.origin != "" && s.good.Image == "" {
		return entry.seen
	}
	return sourceID{origin: s.good.Origin}
}

// publish writes the record and caches the content under one lock, so that a step that sees the new record waits for
// the content, and does not parse it again.
func (c *Cache) publish(ctx context.Context, s catalogState, got fetched) error {
	entry := c.lockEntry(s.records, s.Name, "")
	defer entry.mu.Unlock()
	if err := s.record.Save(ctx, s.good); err != nil {
		return err
	}
	if got.content != nil {
		entry.keep(ctx, s.Name, s.good.Revision, got.content, got.sourceID)
	} else if entry.holds(s.good.Revision) {
		entry.seen = got.sourceID
	}
	return nil
}

func pack(content *catalog.Catalog) ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(content.Write(packer), packer.Close())
	return packed.Bytes(), err
}
