package kubelet

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/test/stack"
)

// The kubelet takes this much of the log's end as a termination message.
const logTailBytes, logTailLines = 2048, 80

// run starts the process, probes it until it ends, and returns how it did.
func (w *podWorker) run(ctx context.Context, s sandbox, image image) corev1.ContainerStateTerminated {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd, log, err := w.start(ctx, s, image)
	if err != nil {
		return corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: err.Error()}
	}
	defer log.Close()
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		defer stop()
		w.probe(ctx)
	}()
	_ = cmd.Wait() // The exit code says it.
	stop()
	<-probed

	ended := corev1.ContainerStateTerminated{ExitCode: int32(cmd.ProcessState.ExitCode()), Reason: "Error"}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		ended.ExitCode = 128 + int32(status.Signal())
	}
	if ended.ExitCode != 0 && w.container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		output, _ := os.ReadFile(log.Name()) // With no log there is no message.
		lines := strings.SplitAfter(string(output[max(0, len(output)-logTailBytes):]), "\n")
		ended.Message = strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-logTailLines):], ""), "")
	}
	return ended
}

func (w *podWorker) start(ctx context.Context, s sandbox, image image) (*exec.Cmd, *os.File, error) {
	line, err := image.command(w.container, w.Programs, s.mapped)
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir = cmp.Or(s.folders[w.container.WorkingDir], w.podDir(w.pod))
	if cmd.Env, err = s.environment(ctx); err != nil {
		return nil, nil, err
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Duration(max(*w.pod.Spec.TerminationGracePeriodSeconds, 1)) * time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	stack.DieWithParent(cmd.SysProcAttr)
	log, err := os.OpenFile(filepath.Join(w.Logs, w.pod.Namespace+"."+w.pod.Name+".log"),
		os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		_ = log.Close() // Nothing was written.
		return nil, nil, err
	}
	return cmd, log, nil
}

// probe reports readiness, and returns when the process has failed its startup or liveness probe, or ctx ends.
func (w *podWorker) probe(ctx context.Context) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	w.report(ctx, running, false)
	if !w.repeat(ctx, w.container.StartupProbe, func(bool) bool { return false }) {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		w.repeat(ctx, w.container.LivenessProbe, func(passes bool) bool { return passes })
	}()
	w.repeat(ctx, w.container.ReadinessProbe, func(passes bool) bool {
		w.report(ctx, running, passes)
		return true
	})
	<-ctx.Done()
}

// repeat runs a probe at its period. It calls goOn at each success and at each run of failures that reaches the threshold,
// until that returns false, and returns the last result. A probe that is not set passes.
func (w *podWorker) repeat(ctx context.Context, probe *corev1.Probe, goOn func(passes bool) bool) bool {
	probe = cmp.Or(probe, &corev1.Probe{PeriodSeconds: 10, TimeoutSeconds: 1})
	for failures := int32(0); ; {
		passes := w.passes(ctx, probe)
		failures++
		if passes {
			failures = 0
		}
		if (passes || failures >= probe.FailureThreshold) && !goOn(passes) {
			return passes
		}
		if !sleep(ctx, time.Duration(probe.PeriodSeconds)*time.Second) {
			return false
		}
	}
}

func (w *podWorker) passes(ctx context.Context, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	if probe.TCPSocket != nil {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", w.podAddress(w.pod, probe.TCPSocket.Port))
		return err == nil && connection.Close() == nil
	}
	if probe.HTTPGet == nil {
		return true
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		"http://"+w.podAddress(w.pod, probe.HTTPGet.Port)+probe.HTTPGet.Path, nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
}
