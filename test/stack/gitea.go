package stack

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"

	"code.gitea.io/sdk/gitea"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Gitea's administrator, and the organisation that holds the catalog repos.
const (
	GiteaUser = "platform"
	GiteaOrg  = "catalogs"
)

const (
	giteaSSH      = "gitea-ssh"
	giteaPassword = "gitea-password"
	giteaToken    = "gitea-token"
)

const giteaConfig = `
RUN_USER = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
DOMAIN = 127.0.0.1
ROOT_URL = http://127.0.0.1:%[2]s/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[3]s
SSH_SERVER_HOST_KEYS = host.key
SSH_CREATE_AUTHORIZED_KEYS_FILE = false
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[cron.update_checker]
ENABLED = false
`

// GiteaURL returns Gitea's address.
func (s *Stack) GiteaURL() string { return "http://" + s.address(Gitea) }

// GiteaRepoFolder returns where Gitea keeps a bare repo.
func (s *Stack) GiteaRepoFolder(owner, name string) string {
	return s.path("gitea", "data", "gitea-repositories", owner, name+".git")
}

// GiteaToken returns the API token of GiteaUser.
func (s *Stack) GiteaToken() string { return s.secret(giteaToken) }

// GiteaPassword returns the password of GiteaUser.
func (s *Stack) GiteaPassword() string { return s.secret(giteaPassword) }

// GiteaHostKeys returns the line of known_hosts for Gitea's SSH server.
func (s *Stack) GiteaHostKeys() (string, error) {
	file, err := os.ReadFile(s.path("gitea", "data", "host.key"))
	if err != nil {
		return "", err
	}
	key, err := ssh.ParsePrivateKey(file)
	if err != nil {
		return "", err
	}
	return knownhosts.Line([]string{s.address(giteaSSH)}, key.PublicKey()), nil
}

// GiteaClient returns a client that acts as GiteaUser.
func (s *Stack) GiteaClient(ctx context.Context) (*gitea.Client, error) {
	return gitea.NewClient(s.GiteaURL(), gitea.SetToken(s.GiteaToken()), gitea.SetContext(ctx),
		gitea.SetGiteaVersion(""))
}

// StartGitea starts Gitea alone, unless it runs, and returns when it answers.
func (s *Stack) StartGitea(ctx context.Context) error {
	if !s.Running(Gitea) {
		if err := s.launchGitea(ctx); err != nil {
			return err
		}
	}
	if err := s.await(ctx, Gitea, answers(s.GiteaURL()+"/api/healthz")); err != nil {
		return err
	}
	client, err := s.GiteaClient(ctx)
	if err != nil {
		return err
	}
	if _, _, err := client.GetOrg(GiteaOrg); err == nil {
		return nil
	}
	if _, _, err := client.CreateOrg(gitea.CreateOrgOption{Name: GiteaOrg}); err != nil {
		return fmt.Errorf("create Gitea's organisation: %w\n%s", err, s.LogTail(Gitea))
	}
	return nil
}

func (s *Stack) launchGitea(ctx context.Context) error {
	if err := errors.Join(s.reservePorts(ctx, Gitea, giteaSSH), s.generateSecrets(giteaPassword)); err != nil {
		return err
	}
	isNew := s.GiteaToken() == ""
	if isNew {
		// Whatever is there was left by a first start that was interrupted.
		if err := errors.Join(os.RemoveAll(s.path("gitea")), s.writeGiteaHostKey()); err != nil {
			return err
		}
	}
	if err := s.writeGiteaConfig(); err != nil {
		return err
	}
	if isNew {
		if err := s.createGiteaUser(ctx); err != nil {
			return err
		}
	}
	return s.launch(Gitea, s.asGitea(s.daemon(ctx, Gitea, "web")))
}

func (s *Stack) writeGiteaConfig() error {
	if err := os.MkdirAll(s.path("gitea", "custom", "conf"), 0o700); err != nil {
		return err
	}
	config := fmt.Appendf(nil, giteaConfig, accountName(), s.port(Gitea), s.port(giteaSSH))
	return os.WriteFile(s.path("gitea", "custom", "conf", "app.ini"), config, 0o600)
}

// writeGiteaHostKey spares Gitea the seconds that its own RSA key would take.
func (s *Stack) writeGiteaHostKey() error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.path("gitea", "data"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.path("gitea", "data", "host.key"), pem.EncodeToMemory(block), 0o600)
}

func (s *Stack) createGiteaUser(ctx context.Context) error {
	var printed string
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", GiteaUser, "--password", s.GiteaPassword(),
			"--email", GiteaUser + "@example.invalid", "--must-change-password=false"},
		{"admin", "user", "generate-access-token", "--username", GiteaUser, "--token-name", "pawl", "--scopes", "all", "--raw"},
	} {
		var err error
		if printed, err = output(s.asGitea(s.Command(ctx, Gitea, args...))); err != nil {
			return err
		}
	}
	token := giteaTokenLine.FindString(printed)
	if token == "" {
		return fmt.Errorf("gitea printed no token:\n%s", printed)
	}
	return s.update(func(st *state) { st.Secrets[giteaToken] = token })
}

// Gitea logs to the same stream from another goroutine, so a warning can come before the token or after it.
var giteaTokenLine = regexp.MustCompile(`(?m)^[0-9a-f]{40}$`)

func (s *Stack) asGitea(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, "HOME="+s.path("gitea"), "GITEA_WORK_DIR="+s.path("gitea"), "USER="+accountName(),
		// Another account could not read a checkout in root's home.
		"GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true")
	return cmd
}

func accountName() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "git"
}
