// Package steward is a fake of Project Syn's agent. It makes the one call that Steward makes, and fails where that would.
package steward

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/crypto/ssh"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Agent is one running Steward.
type Agent struct {
	Client                *http.Client
	API, ClusterID, Token string
	// PublicKey ends in a line break, as Steward's does.
	PublicKey    string
	DynamicFacts map[string]any
	// RepoURL and HostKeys are what Argo CD was set up with. The first reply with a URL is final.
	RepoURL, HostKeys string
}

// FromManifests returns the agent that a kubelet would start from the answer to GET /install/steward.json.
func FromManifests(client *http.Client, list []byte) (*Agent, error) {
	var manifests struct{ Items []json.RawMessage }
	if err := json.Unmarshal(list, &manifests); err != nil || len(manifests.Items) != 6 {
		return nil, errors.Join(err, errors.New("this is not a List of six items"))
	}
	var deployment appsv1.Deployment
	var secret corev1.Secret
	err := errors.Join(json.Unmarshal(manifests.Items[4], &deployment), json.Unmarshal(manifests.Items[5], &secret))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
		settings[variable.Name] = variable.Value
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil &&
			from.SecretKeyRef.Name == secret.Name {
			settings[variable.Name] = secret.StringData[from.SecretKeyRef.Key]
		}
	}
	key, err := NewKey()
	return &Agent{
		Client: client, API: settings["STEWARD_API"], ClusterID: settings["STEWARD_CLUSTER_ID"],
		Token: settings["STEWARD_TOKEN"], PublicKey: key, DynamicFacts: UsualFacts(),
	}, err
}

// NewKey returns a public key of the kind and in the form that Steward sends.
func NewKey() (string, error) {
	private, err := rsa.GenerateKey(rand.Reader, 4096)
	if err != nil {
		return "", err
	}
	public, err := ssh.NewPublicKey(private.Public())
	if err != nil {
		return "", err
	}
	return string(ssh.MarshalAuthorizedKey(public)), nil
}

// UsualFacts returns what Steward reports of any cluster.
func UsualFacts() map[string]any {
	return map[string]any{"kubernetesVersion": map[string]any{
		"major": "1", "minor": "34", "gitVersion": "v1.34.3", "platform": "linux/amd64",
	}}
}

// Report makes one of the passes that Steward makes each minute.
func (a *Agent) Report(ctx context.Context) error {
	body, err := json.Marshal(map[string]any{
		"gitRepo": map[string]string{"deployKey": a.PublicKey}, "dynamicFacts": a.DynamicFacts,
	})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(
		ctx,
		http.MethodPatch,
		a.API+"/clusters/"+a.ClusterID,
		bytes.NewReader(body),
	)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := a.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer reply
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%d: %s", response.StatusCode, answer.Reason)
	}
	return a.bootstrap(answer)
}

type reply struct {
	Reason      string
	GitRepo     *struct{ URL, HostKeys string }
	CompileMeta struct{ LastCompile *time.Time }
}

func (a *Agent) bootstrap(answer reply) error {
	switch {
	case a.RepoURL != "":
		return nil
	case answer.GitRepo == nil || answer.GitRepo.URL == "":
		return errors.New("the reply has no repo, at which Steward can crash")
	}
	if _, err := url.Parse(answer.GitRepo.URL); err != nil {
		return err
	}
	a.RepoURL, a.HostKeys = answer.GitRepo.URL, answer.GitRepo.HostKeys
	return nil
}
