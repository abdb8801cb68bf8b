// Package stack runs the real programs that Pawl works with, on loopback, for the demo,
// the end-to-end tests and the benchmarks.
package stack

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"pawl.dev/pawl/internal/core/group"
)

// Stack is one set of running programs with its state.
type Stack struct {
	// Groups are those that Pawl runs with and has the rights of. The CRDs of all are installed.
	Groups group.Set
	// Timed leaves out the log that MissingRights reads, which slows every request to the API server.
	Timed bool
	// ProductionTemporal runs Temporal's own server on PostgreSQL, with default settings, in place of the dev server.
	ProductionTemporal bool

	root string // the checkout
	dir  string // data and logs
	// pids holds the process ids. They are apart from the data, so that deleting that orphans no process.
	pids string

	// temporary stacks take random ports and end with the process that started them.
	temporary bool

	audit auditLog

	mu    sync.Mutex
	state state
}

// state is what a later `make up` or `make down` needs to know.
type state struct {
	Ports   map[string]int    `json:"ports"`
	Secrets map[string]string `json:"secrets"`
	// ProductionTemporal says which Temporal was started last.
	ProductionTemporal bool `json:"productionTemporal,omitempty"`
}

// Local opens the checkout's own stack, which keeps its state in .local/stack and outlives the caller.
func Local() (*Stack, error) {
	root, err := checkoutRoot()
	if err != nil {
		return nil, err
	}
	return open(
		&Stack{root: root, dir: filepath.Join(root, ".local", "stack"), pids: filepath.Join(root, ".local", "run")})
}

// Temporary opens a new stack in dir, for one run of tests or benchmarks.
func Temporary(dir string) (*Stack, error) {
	root, err := checkoutRoot()
	if err != nil {
		return nil, err
	}
	return open(&Stack{root: root, dir: dir, pids: filepath.Join(dir, "run"), temporary: true})
}

func open(s *Stack) (*Stack, error) {
	s.Groups, s.state = group.All(), state{Ports: map[string]int{}, Secrets: map[string]string{}}
	for _, folder := range []string{s.path("logs"), s.pids} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
	}
	saved, err := os.ReadFile(s.path("state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	return s, json.Unmarshal(saved, &s.state)
}

// Up starts whatever is not running, and returns when all of it answers.
func (s *Stack) Up(ctx context.Context) error {
	// Whatever still runs without a state has lost its data.
	if s.port(Etcd) == "0" {
		if err := s.Down(); err != nil {
			return err
		}
	}
	starts, ctx := errgroup.WithContext(ctx)
	for _, start := range []func(context.Context) error{s.startKubernetes, s.startTemporal, s.startVault, s.StartGitea, s.startRegistry} {
		starts.Go(func() error { return start(ctx) })
	}
	return starts.Wait()
}

// Down stops every program that this stack started. Their data stays.
func (s *Stack) Down() error {
	var failures []error
	for _, name := range s.Processes() {
		failures = append(failures, s.Stop(name))
	}
	return errors.Join(failures...)
}

// Processes returns the names of those that run, each before the servers that it would wait for if they stopped first.
// A workload cluster's are named as in "workload/etcd".
func (s *Stack) Processes() []string {
	own, _ := fs.Glob(os.DirFS(s.pids), "*.pid") // The patterns are valid.
	ofWorkloads, _ := fs.Glob(os.DirFS(s.pids), "*/*.pid")
	var names []string
	for _, file := range append(own, ofWorkloads...) {
		if name := strings.TrimSuffix(file, ".pid"); s.Running(name) {
			names = append(names, name)
		}
	}
	servers := []string{Kubelet, ControllerManager, APIServer, Etcd, Temporal, Postgres, Vault, Gitea}
	rank := func(name string) int { return slices.Index(servers, filepath.Base(name)) }
	slices.SortFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names
}

// Env returns the settings with which Pawl, kubectl, temporal and vault reach this stack.
func (s *Stack) Env() []string {
	return []string{
		"KUBECONFIG=" + s.Kubeconfig(AdminUser),
		"TEMPORAL_ADDRESS=" + s.TemporalAddress(),
		"TEMPORAL_NAMESPACE=default",
		"PAWL_UI_URL=" + cmp.Or(s.TemporalUI(), "none"),
		"PAWL_SERVICE_PROXY=" + s.ServiceProxy(),
		"VAULT_ADDR=" + s.VaultURL(),
		"VAULT_TOKEN=" + s.VaultToken(),
		"GITEA_URL=" + s.GiteaURL(),
		"GITEA_USER=" + GiteaUser,
		"GITEA_PASSWORD=" + s.GiteaPassword(),
		"GITEA_TOKEN=" + s.GiteaToken(),
	}
}

// isThrifty reports whether the servers may trade memory and durability for speed. A benchmark's run as they ship.
func (s *Stack) isThrifty() bool { return s.temporary && !s.Timed }

// Root returns the folder of the checkout.
func (s *Stack) Root() string { return s.root }

// Program returns the path of an installed program, or of pawl. A path stays as it is.
func (s *Stack) Program(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	switch name {
	case Pawl:
		return filepath.Join(s.root, "bin", name)
	case Helm, Compose:
		return filepath.Join(s.root, ".local", "tools", "bin", name)
	case Prometheus:
		return filepath.Join(s.root, ".local", name, "bin", name)
	case temporalServer, temporalSQLTool:
		return filepath.Join(s.root, ".local", "temporal-server", name)
	case Commodore, JsonnetBundler:
		return filepath.Join(s.root, ".local", "commodore", "bin", name)
	case Kubelet, Registry:
		return filepath.Join(s.root, ".local", "bin", name)
	}
	return filepath.Join(s.root, ".local", "programs", "bin", name)
}

func (s *Stack) path(elements ...string) string {
	return filepath.Join(append([]string{s.dir}, elements...)...)
}

// secret returns a stored secret, or "" if there is none yet.
func (s *Stack) secret(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Secrets[name]
}

// generateSecrets gives each name a random value, unless it has one.
func (s *Stack) generateSecrets(names ...string) error {
	return s.update(func(st *state) {
		for _, name := range names {
			if st.Secrets[name] == "" {
				st.Secrets[name] = rand.Text()
			}
		}
	})
}

func (s *Stack) update(change func(*state)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
	encoded, err := json.MarshalIndent(s.state, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.path("state.json.new"), encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(s.path("state.json.new"), s.path("state.json"))
}

func checkoutRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of Pawl", start)
}
