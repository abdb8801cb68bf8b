package stack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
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

// Request is a write or a read that the API server has answered. One that names no resource has its URL as Resource.
type Request struct {
	Write
	Code     int
	Received time.Time

	user string
}

var writeVerbs = []string{"create", "update", "patch", "delete", "deletecollection"}

// auditLog is what has been read of the API server's audit log.
type auditLog struct {
	withReads bool

	mu       sync.Mutex
	offset   int64
	requests []Request
}

// AuditReads has the audit log hold all of Pawl's requests but the trigger's lasting watches. Call it before Up.
func (s *Stack) AuditReads() { s.audit.withReads = true }

func (a *auditLog) policy() []byte {
	pawl := strings.Join(pawlUsers, ", ")
	policy := fmt.Appendf(nil, `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, users: [%s, %s], verbs: [%s]}
`, AdminUser, pawl, strings.Join(writeVerbs, ", "))
	if a.withReads {
		policy = fmt.Appendf(policy, `
  - {level: Metadata, users: [%s], verbs: [watch], omitStages: [ResponseComplete]}
  - {level: Metadata, users: [%[1]s]}
`, pawl)
	}
	return policy
}

// Requests returns what the audit log has of a user, in the order of the answers. Without AuditReads, that is only
// the writes. PawlUser stands for every process of Pawl, whomever it impersonates.
func (s *Stack) Requests(user string) (requests []Request, _ error) {
	s.audit.mu.Lock()
	defer s.audit.mu.Unlock()
	if err := s.audit.catchUp(s.LogFile("audit")); err != nil {
		return nil, err
	}
	for _, r := range s.audit.requests {
		if r.user == user || user == PawlUser && slices.Contains(pawlUsers, r.user) {
			requests = append(requests, r)
		}
	}
	return requests, nil
}

// Writes returns those of Requests that are no reads.
func (s *Stack) Writes(user string) (writes []Write, _ error) {
	requests, err := s.Requests(user)
	for _, r := range requests {
		if slices.Contains(writeVerbs, r.Verb) {
			writes = append(writes, r.Write)
		}
	}
	return writes, err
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
			Verb, RequestURI         string
			User, ImpersonatedUser   struct{ Username string }
			ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
			ResponseStatus           struct{ Code int }
			RequestReceivedTimestamp time.Time
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		target := event.ObjectRef
		a.offset += int64(len(line))
		if strings.Contains(event.RequestURI, "allowWatchBookmarks=true") {
			continue // Only an informer asks for those.
		}
		a.requests = append(a.requests, Request{
			Write: Write{
				Verb: event.Verb, Resource: cmp.Or(path.Join(target.Resource, target.Subresource), event.RequestURI),
				Namespace: target.Namespace, Name: target.Name,
				As: event.ImpersonatedUser.Username, DryRun: strings.Contains(event.RequestURI, "dryRun=All"),
			},
			Code: event.ResponseStatus.Code, Received: event.RequestReceivedTimestamp, user: event.User.Username,
		})
	}
	return nil
}
