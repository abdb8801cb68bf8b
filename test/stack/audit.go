package stack

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"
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

// Writes returns all that user has sent to the API server, from its audit log. PawlUser stands for every process of Pawl.
func (s *Stack) Writes(user string) ([]Write, error) {
	log, err := os.ReadFile(s.LogFile("audit"))
	if err != nil {
		return nil, err
	}
	var writes []Write
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // It is being written.
		}
		var event struct {
			Verb, RequestURI       string
			User, ImpersonatedUser struct{ Username string }
			ObjectRef              struct{ Resource, Subresource, Namespace, Name string }
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		if target := event.ObjectRef; event.User.Username == user ||
			user == PawlUser && slices.Contains(pawlUsers, event.User.Username) {
			writes = append(writes,
				Write{
					event.Verb,
					path.Join(target.Resource, target.Subresource),
					target.Namespace,
					target.Name,
					event.ImpersonatedUser.Username,
					strings.Contains(event.RequestURI, "dryRun=All"),
				})
		}
	}
	return writes, nil
}
