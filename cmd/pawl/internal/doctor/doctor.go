// Package doctor checks what Pawl depends on, and says how to fix it. It prints no secret, and its only write is a
// workflow that changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/text"
)

const (
	callTimeout = 10 * time.Second
	maxMessage  = 1000
	// maxNamed is how many names a message lists. The rest are counted.
	maxNamed = 5
)

// Result is how a check went.
type Result string

// The results.
const (
	OK Result = "ok"
	// Warning is for what may be intended, or harms nothing yet.
	Warning Result = "warning"
	Failed  Result = "failed"
	// Skipped is for what does not apply, or what the caller may not see.
	Skipped Result = "skipped"
)

// Finding is the outcome of one check. Unless it is OK, its message has the cause and the fix.
type Finding struct {
	System  string `json:"system"`
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

// Doctor has the same settings as a worker.
type Doctor struct {
	Settings settings.Settings
	// Kubernetes is nil if none is configured, and KubernetesErr then says why.
	Kubernetes    *rest.Config
	KubernetesErr error
	// ExplainKubernetes and ExplainTemporal turn an error into its cause and fix.
	ExplainKubernetes, ExplainTemporal func(error) error

	Temporal          client.Client
	TemporalNamespace string
	PingTemporal      func(context.Context) error
	// WorkerTimeout is how long the workers have to run a workflow.
	WorkerTimeout time.Duration

	GitHosts *git.Hosts

	// Delegation adds the check of the Synapses' well-known files, which calls hosts that their authors have chosen.
	Delegation bool
}

// Run checks the systems in parallel, so that an outage of one does not hide the state of the others.
func (d Doctor) Run(ctx context.Context) []Finding {
	kubernetes, temporal := &report{system: "Kubernetes"}, &report{system: "Temporal"}
	vault, hosts, matrix := &report{system: "Vault"}, &report{system: "Git"}, &report{system: "Matrix"}
	var checks sync.WaitGroup
	checks.Go(func() { d.checkTemporal(ctx, temporal) })
	c := d.connect(ctx, kubernetes)
	checks.Go(func() { d.checkKubernetes(ctx, c, kubernetes) })
	checks.Go(func() { d.checkVault(ctx, c, vault) })
	checks.Go(func() { d.checkGit(ctx, c, hosts) })
	checks.Go(func() { d.checkDelegation(ctx, c, matrix) })
	checks.Wait()
	return slices.Concat(kubernetes.findings, temporal.findings, vault.findings, hosts.findings, matrix.findings)
}

// report gathers the findings about one system.
type report struct {
	system   string
	findings []Finding
}

func (r *report) add(check string, result Result, format string, args ...any) {
	message := text.Line(fmt.Sprintf(format, args...), maxMessage)
	r.findings = append(r.findings, Finding{System: r.system, Check: check, Result: result, Message: message})
}

// failed reports whether there is an error, and adds a finding for it.
func (r *report) failed(check string, err error) bool {
	switch {
	case apierrors.IsForbidden(err):
		r.add(check, Skipped, "%v. To check this, run `pawl doctor` as an administrator", err)
	case err != nil:
		r.add(check, Failed, "%v", err)
	}
	return err != nil
}

func some(names []string) string { return text.Some(names, maxNamed) }
