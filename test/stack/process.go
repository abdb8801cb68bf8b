package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// The names of the stack's processes.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Kubelet           = "kubelet"
	Temporal          = "temporal"
	Vault             = "vault"
	Gitea             = "gitea"
	Pawl              = "pawl"
)

// The names of programs that are run, but not kept running.
const (
	Helm       = "helm"
	Compose    = "docker-compose"
	Prometheus = "prometheus"

	Commodore      = "commodore"
	JsonnetBundler = "jb"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 15 * time.Second
	pollInterval = 50 * time.Millisecond
)

// Command returns a command that runs one of the stack's programs against this stack.
// Settings of the caller's own Kubernetes, Temporal, Vault or Pawl are not passed on.
func (s *Stack) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.Program(program), args...)
	for _, setting := range os.Environ() {
		switch prefix, _, _ := strings.Cut(setting, "_"); prefix {
		case "PAWL", "TEMPORAL", "VAULT", "GITEA", "ETCD", "KUBERNETES", "HELM", "COMPOSE":
		default:
			cmd.Env = append(cmd.Env, setting)
		}
	}
	cmd.Env = append(cmd.Env, s.Env()...)
	cmd.Env = append(cmd.Env, "TEMPORAL_CONFIG_FILE="+s.path("temporal.toml"),
		"PATH="+filepath.Dir(s.Program("git"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

// daemon is like Command, for a program that outlives the call that starts it.
func (s *Stack) daemon(ctx context.Context, program string, args ...string) *exec.Cmd {
	return s.Command(context.WithoutCancel(ctx), program, args...)
}

// launch starts cmd in the background. The process inherits a lock on the file that holds its id,
// so a locked file proves that the id has not passed to a stranger since.
func (s *Stack) launch(name string, cmd *exec.Cmd) error {
	lock, err := os.OpenFile(s.pidFile(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("%s is already running: %w", name, err)
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	log, err := os.OpenFile(s.LogFile(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = s.dir, log, log, []*os.File{lock}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	if s.temporary {
		DieWithParent(cmd.SysProcAttr)
	}
	if s.isThrifty() && !strings.HasPrefix(name, Pawl) {
		// Two stacks run at once. These settings save a fifth of the servers' processor time.
		cmd.Env = append(cmd.Env, "GOGC=400", "GOMAXPROCS="+strconv.Itoa(max(1, runtime.NumCPU()/2)))
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s (`make programs build` installs it): %w", name, err)
	}
	go func() { _ = cmd.Wait() }() // Only reaps it: Running notices the exit.
	_, err = fmt.Fprint(lock, cmd.Process.Pid)
	return err
}

// Running reports whether the named process is alive.
func (s *Stack) Running(name string) bool {
	lock, err := os.Open(s.pidFile(name))
	if err != nil {
		return false
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return true
	}
	// Closing is not enough while a child that is being forked shares the descriptor.
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
	return false
}

// PID returns the id of the named process.
func (s *Stack) PID(name string) (int, error) {
	text, err := os.ReadFile(s.pidFile(name))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

// Stop asks the named process to end, and kills it if it does not.
func (s *Stack) Stop(name string) error {
	if s.temporary && !strings.HasPrefix(name, Pawl) {
		return s.Kill(name) // Its data is about to be thrown away.
	}
	if s.signalAndWait(name, syscall.SIGTERM) == nil {
		return nil
	}
	return s.Kill(name)
}

// Kill ends the named process as `kill -9` does.
func (s *Stack) Kill(name string) error { return s.signalAndWait(name, syscall.SIGKILL) }

func (s *Stack) signalAndWait(name string, signal syscall.Signal) error {
	if !s.Running(name) {
		return nil
	}
	pid, err := s.PID(name)
	if err != nil {
		return fmt.Errorf("read the id of %s: %w", name, err)
	}
	if err := syscall.Kill(-pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal %s: %w", name, err)
	}
	ended := func(context.Context) (bool, error) { return !s.Running(name), nil }
	if wait.PollUntilContextTimeout(context.Background(), pollInterval, stopTimeout, true, ended) != nil {
		return fmt.Errorf("%s (process %d) did not end", name, pid)
	}
	return nil
}

func (s *Stack) pidFile(name string) string { return filepath.Join(s.pids, name+".pid") }

// LogFile returns the path of the named process's output.
func (s *Stack) LogFile(name string) string { return s.path("logs", name+".log") }

// await waits until check passes, and gives up as soon as the process ends.
func (s *Stack) await(ctx context.Context, name string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		if !s.Running(name) {
			return false, errors.New("it exited")
		}
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s did not come up: %w\nThe end of %s:\n%s", name, errors.Join(err, last), s.LogFile(name),
			s.LogTail(name))
	}
	return nil
}

// LogTail returns the last lines of the named process's output.
func (s *Stack) LogTail(name string) string {
	text, err := os.ReadFile(s.LogFile(name))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// output runs cmd to its end and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(cmd.Path), cmd.Args[1], err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
