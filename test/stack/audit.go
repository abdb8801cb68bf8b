package stack

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

// Write is a request to change something in Kubernetes, whether or not it did.
type Write struct {
	Verb      string
	Resource  string // with its subresource, as in "clusters/status"
	Namespace string
	Name      string
	As        string // the user who was impersonated, if any
	DryRun    bool
}

// auditLog is what has been read of the API server's audit log.
type auditLog struct {
	mu     sync.Mutex
	offset int64
	users  []string
	writes []Write
}

// Writes returns all that user has sent to the API server, from its audit log.
// PawlUser stands for every process of Pawl.
func (s *Stack) Writes(user string) (writes []Write, _ error) {
	s.audit.mu.Lock()
	defer s.audit.mu.Unlock()
	if err := s.audit.catchUp(s.LogFile("audit")); err != nil {
		return nil, err
	}
	for i, sender := range s.audit.users {
		if sender == user || user == PawlUser && slices.Contains(pawlUsers, sender) {
			writes = append(writes, s.audit.writes[i])
		}
	}
	return writes, nil
}

func (a *auditLog) catchUp(file string) error {
	log, err := os.Open(file)
	if err != nil {
		return err
	}
	defer log.Close()
	added, err := io.ReadAll(io.NewSectionReader(log, a.offset, math.MaxInt64))
	if err != nil {
		return err
	}
	for line := range bytes.Lines(added) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // It is being written.
		}
		var event struct {
			Verb, RequestURI       string
			User, ImpersonatedUser struct{ Username string }
			ObjectRef              struct{ Resource, Subresource, Namespace, Name string }
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		target := event.ObjectRef
		a.offset += int64(len(line))
		a.users = append(a.users, event.User.Username)
		a.writes = append(a.writes, Write{
			Verb: event.Verb, Resource: path.Join(target.Resource, target.Subresource),
			Namespace: target.Namespace, Name: target.Name,
			As: event.ImpersonatedUser.Username, DryRun: strings.Contains(event.RequestURI, "dryRun=All"),
		})
	}
	return nil
}
