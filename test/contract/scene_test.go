package contract

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/git/gitea"
	"pawl.dev/pawl/activities/clients/git/github"
	"pawl.dev/pawl/activities/clients/git/gitlab"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	fakegithub "pawl.dev/pawl/test/fakes/github"
	fakegitlab "pawl.dev/pawl/test/fakes/gitlab"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	org = stack.GiteaOrg

	onGitea  = "gitea"
	onGitHub = "github"
	onGitLab = "gitlab"

	// headStart is how far the clock of the fake GitHub is behind.
	headStart = 10 * time.Minute
	// forbidden is a host's own refusal.
	forbidden = `{"message": "Forbidden"}`
)

var (
	constructors = map[string]func(git.Credentials) git.Host{
		onGitea:  gitea.New,
		onGitHub: github.New,
		onGitLab: gitlab.New,
	}
	everyHost = []string{onGitea, onGitHub, onGitLab}
	scenes    atomic.Int64
)

// ledger is an entry of a record, in memory.
type ledger struct {
	saved string
	saves int
	// refuse, if set, may fail a save, as if the worker had died just before it.
	refuse func() error
	// holder is another object that holds whatever is asked about.
	holder string
}

func (l *ledger) Load(_ context.Context, entry any) error {
	if l.saved == "" {
		return nil
	}
	return json.Unmarshal([]byte(l.saved), entry)
}

func (l *ledger) Save(_ context.Context, entry any) error {
	if l.refuse != nil {
		if err := l.refuse(); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(entry)
	l.saved, l.saves = string(encoded), l.saves+1
	return err
}

func (l *ledger) Holder(context.Context, string) (string, error) { return l.holder, nil }

// scene is one object with its repo on one host. Pawl reaches the host through a proxy.
type scene struct {
	*testing.T
	person
	host string
	// gitlab or github is the fake, on those hosts, and fake is what they share.
	gitlab *fakegitlab.Server
	github *fakegithub.Server
	fake   *forge.Server
	proxy  *faults.Proxy

	name     string
	secret   map[string]string
	template v1alpha1.GitRepoTemplate
	input    step.Input
	owner    metav1.ObjectMeta

	claim, keyLedger, variableLedger, tokenLedger ledger
}

func on(t *testing.T, hosts []string, test func(*scene)) {
	t.Parallel()
	for _, host := range hosts {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			test(newScene(t, host))
		})
	}
}

func newScene(t *testing.T, host string, options ...forge.Option) *scene {
	s := &scene{T: t, host: host, name: fmt.Sprintf("c-%d", scenes.Add(1))}
	url, token := local.GiteaURL(), local.GiteaToken()
	switch host {
	case onGitLab:
		s.gitlab = fakegitlab.New(t, options...)
		s.fake = s.gitlab.Server
	case onGitHub:
		s.github = fakegithub.New(t, options...)
		s.fake = s.github.Server
		s.fake.Advance(-headStart) // So that no repo is new enough for Pawl to wait for it.
	default:
		api, err := local.GiteaClient(t.Context())
		require.NoError(t, err)
		s.person = atGitea{t, api}
	}
	if s.fake != nil {
		s.fake.AddOwner(org)
		s.person, url, token = atFake{s.fake, host == onGitHub}, s.fake.URL, s.fake.Token
	}
	s.proxy = faults.NewProxy(t, url)
	s.secret = map[string]string{"type": host, "endpoint": s.proxy.URL, "token": token}
	s.template = v1alpha1.GitRepoTemplate{Path: org, RepoName: s.name, DeletionPolicy: v1alpha1.DeletionPolicyDelete}
	s.input.Target = step.Target{Ref: object.Ref{Kind: "Cluster", Name: s.name}, UID: types.UID("uid-" + s.name)}
	return s
}

// managed opens the host anew, as every step does.
func (s *scene) managed() git.ManagedRepo {
	s.Helper()
	data := map[string][]byte{}
	for key, value := range s.secret {
		data[key] = []byte(value)
	}
	credentials, err := git.ParseCredentials(object.Ref{Kind: "Secret", Namespace: "pawl-system", Name: "git"}, data)
	require.NoError(s, err)
	return git.ManagedRepo{
		Host:        constructors[credentials.Type](credentials),
		Credentials: credentials,
		Template:    &s.template,
		Step:        s.input,
		Object:      &s.owner,
		Ledger:      &s.claim,
		Access:      &git.Access{Keys: &s.keyLedger, Variables: &s.variableLedger, Tokens: &s.tokenLedger},
	}
}

func (s *scene) ensure() (step.Result, error) {
	_, result, err := s.managed().Ensure(s.Context())
	return result, err
}

func (s *scene) retire() (step.Result, error) { return s.managed().Retire(s.Context()) }

// created makes the repo, and returns the scene.
func (s *scene) created() *scene {
	s.Helper()
	s.changes(s.ensure())
	return s
}

// edit tampers with the repo on a fake.
func (s *scene) edit(change func(*forge.Repo)) { s.fake.Edit(org+"/"+s.name, change) }

func (s *scene) inRepo(sync func(git.ManagedRepo, *git.Repo) (step.Result, error)) (step.Result, error) {
	managed := s.managed()
	repo, err := managed.Claimed(s.Context())
	if err != nil {
		return step.Result{}, err
	}
	return sync(managed, repo)
}

func (s *scene) syncKeys(keys ...git.DeployKey) (step.Result, error) {
	return s.inRepo(func(m git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		return m.SyncDeployKeys(s.Context(), repo, &s.keyLedger, keys)
	})
}

func (s *scene) syncVariables(variables ...git.Variable) (step.Result, error) {
	return s.inRepo(func(m git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		return m.SyncVariables(s.Context(), repo, &s.variableLedger, variables)
	})
}

func (s *scene) syncFiles(files ...git.File) (step.Result, error) {
	return s.inRepo(func(m git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		return m.SyncFiles(s.Context(), repo, files)
	})
}

// changes requires success, and returns the changes without the repo's name.
func (s *scene) changes(result step.Result, err error) []string {
	s.Helper()
	require.NoError(s, err)
	return s.described(result)
}

func (s *scene) described(result step.Result) (changes []string) {
	for _, change := range result.Changes {
		change.What, _, _ = strings.Cut(change.What, " in repo ")
		changes = append(changes, strings.ReplaceAll(change.String(), " "+org+"/"+s.name, ""))
	}
	return changes
}

// failure requires a failure, and returns it.
func (s *scene) failure(_ step.Result, err error) step.Failure {
	s.Helper()
	var failure *step.Failure
	require.ErrorAs(s, err, &failure)
	return *failure
}

// stalls requires a permanent failure with that reason, and returns its message.
func (s *scene) stalls(reason string, err error) string {
	s.Helper()
	failure := s.failure(step.Result{}, err)
	require.Equal(s, []any{step.ClassPermanent, reason}, []any{failure.Class, failure.Reason}, failure.Message)
	return failure.Message
}

// retries requires a transient failure with that reason, and returns its message.
func (s *scene) retries(reason string, err error) string {
	s.Helper()
	failure := s.failure(step.Result{}, err)
	require.Equal(s, []any{step.ClassTransient, reason}, []any{failure.Class, failure.Reason}, failure.Message)
	return failure.Message
}

func errorOf(_ step.Result, err error) error { return err }

// writesNothing checks that the action writes neither to the host nor to a ledger.
func (s *scene) writesNothing(action func()) {
	s.Helper()
	observe := func() []any {
		return []any{s.proxy.Writes(), s.claim.saves, s.keyLedger.saves, s.variableLedger.saves, s.tokenLedger.saves}
	}
	before := observe()
	action()
	assert.Equal(s, before, observe())
}

// converged checks that a sync reports and writes nothing.
func (s *scene) converged(sync func() (step.Result, error)) {
	s.Helper()
	s.writesNothing(func() { assert.Empty(s, s.changes(sync())) })
}

func (s *scene) uses(l *ledger) bool {
	s.Helper()
	uses, err := git.HasInventory(s.Context(), l)
	require.NoError(s, err)
	return uses
}

// keys returns the repo's deploy keys as Pawl would ask for them.
func (s *scene) keys() (keys []git.DeployKey) {
	for _, key := range s.repo(s.name).Keys {
		keys = append(keys, git.DeployKey{Title: key.Title, Key: forge.BareKey(key.Key), Write: key.Write})
	}
	return keys
}

// variables returns the values by their names. An Actions secret has "(secret)".
func (s *scene) variables() map[string]string {
	values := map[string]string{}
	for _, v := range s.repo(s.name).Variables {
		require.NotContains(s, values, v.Name, "it is there twice")
		values[v.Name] = v.Value
		if v.Secret {
			values[v.Name] = "(secret)"
		}
	}
	return values
}

func (s *scene) newKey(title string) git.DeployKey {
	public, _, err := ed25519.GenerateKey(nil)
	require.NoError(s, err)
	return git.DeployKey{Title: title, Key: s.authorized(public)}
}

func (s *scene) authorized(public any) string {
	key, err := ssh.NewPublicKey(public)
	require.NoError(s, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
