package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc/codes"

	"pawl.dev/pawl/internal/core/text"
)

// temporalTimeout bounds each call, since the SDK would retry an unreachable server for a minute.
const temporalTimeout = 10 * time.Second

// temporalClient keeps the address and the namespace for error messages and links.
type temporalClient struct {
	client.Client
	address, namespace string
}

// lazyTemporal returns a client that connects at its first call. The metrics may be nil.
func (g *globals) lazyTemporal(logger *slog.Logger, metrics client.MetricsHandler) (temporalClient, error) {
	// A key from a Secret often ends in a line break, which no header may hold.
	if key, isSet := os.LookupEnv("TEMPORAL_API_KEY"); isSet {
		_ = os.Setenv("TEMPORAL_API_KEY", text.Trim(key)) // The name is valid.
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return temporalClient{}, fail(exitUsage, "read the TEMPORAL_* settings: %v", err)
	}
	options.HostPort = cmp.Or(g.temporalAddress, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(g.temporalNamespace, options.Namespace, client.DefaultNamespace)
	options.Logger, options.MetricsHandler = log.NewStructuredLogger(logger), metrics
	if strings.HasPrefix(options.HostPort, "http://") || strings.HasPrefix(options.HostPort, "https://") {
		return temporalClient{}, fail(exitUsage, "Temporal's address is a URL: write HOST:PORT, "+
			"as in %s, and set TEMPORAL_TLS=true for TLS", client.DefaultHostPort)
	}
	lazy, err := client.NewLazyClient(options)
	return temporalClient{Client: lazy, address: options.HostPort, namespace: options.Namespace}, err
}

// connectTemporal returns a client that has reached Temporal.
func (g *globals) connectTemporal(ctx context.Context) (temporalClient, error) {
	temporal, err := g.lazyTemporal(slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return temporal, err
	}
	if err = temporal.ping(ctx); err != nil {
		temporal.Close()
	}
	return temporal, err
}

func (t temporalClient) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout/2)
	defer cancel()
	_, err := t.CheckHealth(ctx, &client.CheckHealthRequest{})
	if isDenial(err) {
		// Temporal Cloud takes an API key only for a call that names a namespace.
		request := &workflowservice.DescribeNamespaceRequest{Namespace: t.namespace}
		_, err = t.WorkflowService().DescribeNamespace(ctx, request)
		if _, answered := errors.AsType[*serviceerror.NamespaceNotFound](err); answered {
			return nil
		}
	}
	return t.explain(err)
}

func isDenial(err error) bool {
	code := serviceerror.ToStatus(err).Code()
	return code == codes.PermissionDenied || code == codes.Unauthenticated
}

// networkCause picks the few words that matter from gRPC's nested message.
var networkCause = regexp.MustCompile(`connection refused|no such host|no route to host|network is unreachable|` +
	`i/o timeout|connection reset|produced zero addresses|tls: [^"]+|error reading server preface`)

// explain names the cause and the fix of an error from Temporal.
func (t temporalClient) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return fmt.Errorf("the Temporal at %s has no namespace %q: run `pawl install`, or set TEMPORAL_NAMESPACE",
			t.address, t.namespace)
	}
	switch code := serviceerror.ToStatus(err).Code(); {
	case strings.Contains(err.Error(), "search attribute"):
		return fmt.Errorf("the Temporal at %s lacks Pawl's search attributes (%w): run `pawl install`", t.address, err)
	case isDenial(err):
		return fmt.Errorf("the Temporal at %s denies access (%w): "+
			"check TEMPORAL_API_KEY and the TEMPORAL_TLS_* settings", t.address, err)
	case code == codes.Unavailable, code == codes.DeadlineExceeded, errors.Is(err, context.DeadlineExceeded):
		cause := cmp.Or(networkCause.FindString(err.Error()), "no answer in time")
		return fmt.Errorf("cannot reach Temporal at %s (%s): check that it runs, and TEMPORAL_ADDRESS",
			t.address, cause)
	}
	return fmt.Errorf("the Temporal at %s answers: %w", t.address, err)
}

// link returns the address of one tab of a run in the web UI. It returns "" if the UI's address is not known.
func (t temporalClient) link(ui string, r runSummary, tab string) string {
	host, port, _ := net.SplitHostPort(t.address)
	number, err := strconv.Atoi(port)
	if ui == "" && err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		ui = "http://" + net.JoinHostPort(host, strconv.Itoa(number+1000)) // The default of Temporal's dev server.
	}
	if ui == "" || ui == "none" {
		return ""
	}
	return fmt.Sprintf("%s/namespaces/%s/workflows/%s/%s/%s",
		strings.TrimRight(ui, "/"), url.PathEscape(t.namespace), url.PathEscape(r.WorkflowID), r.RunID, tab)
}
