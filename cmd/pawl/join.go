package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/cmd/pawl/internal/join"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

type joinOptions struct {
	apiURL, apiCAFile, tokenFile string
	address, clusterRole         string
	dryRun                       bool
}

func newJoinCommand(g *globals) *cobra.Command {
	var o joinOptions
	cmd := &cobra.Command{
		Use:   "join --api-url URL --token-file FILE",
		Short: "Let Pawl work in the current context's cluster",
		Long: `Run this with the kubeconfig of a workload cluster, and the bootstrap token of its Cluster.
It makes the ServiceAccount pawl-join/pawl there, and hands Pawl the cluster's address, CA and that account's token.
The bootstrap token is spent last, so after a failure you can run the same command again.`,
		Example: `  # Take the token from Pawl's cluster, and join the cluster of the context prod
  kubectl -n pawl-system get secret c-prod-bootstrap-token -o jsonpath='{.data.token}' | base64 -d |
    pawl join --context prod --api-url https://fleet.example.com --token-file -

  # With fewer rights, and an address other than the one in your kubeconfig
  pawl join --api-url https://fleet.example.com --token-file token --cluster-role edit --address https://10.0.0.1:6443`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // An argument is likely to be the token, so it is not repeated.
				return fail(exitUsage, "join takes no arguments: give the bootstrap token with --token-file")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return g.join(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.apiURL, "api-url", "", "Where Pawl's fleet API is")
	flags.StringVar(&o.apiCAFile, "api-ca-file", "", "File with the CA of that API, if it is not a public one")
	flags.StringVar(&o.tokenFile, "token-file", "", "File with the bootstrap token, or - for standard input")
	flags.StringVar(&o.clusterRole, "cluster-role", "cluster-admin", "The ClusterRole that Pawl gets in this cluster")
	flags.StringVar(&o.address, "address", "", "URL at which Pawl reaches this cluster, if not that of your kubeconfig")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Check everything, change nothing, and do not spend the token")
	return cmd
}

func (g *globals) join(ctx context.Context, o joinOptions) error {
	j, err := g.prepareJoin(o)
	if err != nil {
		return err
	}
	j.Report = func(change step.Change) {
		if o.dryRun {
			fmt.Fprintln(g.stderr, "would", change.Action, change.What)
		} else {
			fmt.Fprintln(g.stderr, change)
		}
	}
	switch outcome, err := j.Run(ctx); {
	case err != nil:
		return err
	case outcome.Earlier:
		fmt.Fprintf(g.stdout, "cluster/%s has joined with this token already, so nothing was changed. "+
			"For another role or address, join with a new bootstrap token\n", outcome.Cluster)
	case o.dryRun:
		fmt.Fprintf(g.stdout, "cluster/%s would join at %s, as %s\n", outcome.Cluster, j.Endpoint.Server, o.clusterRole)
	default:
		fmt.Fprintf(g.stdout, "cluster/%s joined at %s, as %s\n", outcome.Cluster, j.Endpoint.Server, o.clusterRole)
	}
	return nil
}

func (g *globals) prepareJoin(o joinOptions) (j join.Join, _ error) {
	switch "" {
	case o.tokenFile:
		return j, fail(exitUsage, "give the bootstrap token with --token-file FILE, or pipe it to --token-file -")
	case o.apiURL:
		return j, fail(exitUsage, "--api-url must say where Pawl's fleet API is")
	case o.clusterRole:
		return j, fail(exitUsage, "--cluster-role must name a ClusterRole")
	}
	j = join.Join{ClusterRole: o.clusterRole, DryRun: o.dryRun}
	authorities, err := readAuthorities(o.apiCAFile)
	if err != nil {
		return j, err
	}
	token, err := g.readBootstrapToken(o.tokenFile)
	if err != nil {
		return j, err
	}
	if j.API, err = join.NewAPI(o.apiURL, token, authorities); err != nil {
		return j, usageError(err)
	}
	config, err := g.restConfig()
	if err != nil {
		return j, err
	}
	config.Timeout = cmp.Or(config.Timeout, kube.WriteTimeout)
	if j.Endpoint, err = endpointOf(config, o.address); err != nil {
		return j, err
	}
	j.Cluster, err = kube.New(config)
	return j, err
}

func readAuthorities(file string) (httpclient.Authorities, error) {
	if file == "" {
		return httpclient.Authorities{}, nil
	}
	content, err := os.ReadFile(file)
	authorities, found := httpclient.ParseAuthorities(content)
	if err == nil && !found {
		err = fmt.Errorf("%s holds no certificate in PEM", file)
	}
	return authorities, usageError(err)
}

const maxTokenFile = 4 << 10

var bootstrapTokenForm = regexp.MustCompile(`^[A-Za-z0-9_=+/-]+$`)

func (g *globals) readBootstrapToken(name string) (string, error) {
	file := g.stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			// The name is left out, in case it is the token itself.
			return "", fail(exitUsage, "cannot open --token-file: give the name of a file, or - for standard input")
		}
		defer file.Close()
	}
	content, err := io.ReadAll(io.LimitReader(file, maxTokenFile))
	token := text.Trim(string(content))
	decoded, _ := base64.StdEncoding.DecodeString(token) // A token decodes to random bytes, if at all.
	switch {
	case err != nil:
		return "", usageError(err)
	case token == "":
		return "", fail(exitUsage, "--token-file is empty. A token that is spent or expired has no Secret any more: "+
			"`pawl rotate cluster/NAME --bootstrap-token` issues a new one")
	case !bootstrapTokenForm.MatchString(token):
		return "", fail(exitUsage, "--token-file must hold the bootstrap token and nothing else")
	case len(decoded) >= len(token)/2 && bootstrapTokenForm.Match(decoded):
		return "", fail(exitUsage, "the token is still in base64, as its Secret stores it: pipe it through `base64 -d`")
	}
	return token, nil
}

// endpointOf returns how Pawl will reach the cluster of the user's own connection.
func endpointOf(config *rest.Config, address string) (kubeconfig.Endpoint, error) {
	config = rest.CopyConfig(config)
	if config.Insecure {
		return kubeconfig.Endpoint{}, fail(exitUsage, "your kubeconfig does not check the cluster's certificate, "+
			"and Pawl needs to: give it the CA with --certificate-authority FILE --insecure-skip-tls-verify=false")
	}
	if err := rest.LoadTLSFiles(config); err != nil {
		return kubeconfig.Endpoint{}, usageError(err)
	}
	endpoint := kubeconfig.EndpointOf(config)
	endpoint.Server = cmp.Or(address, endpoint.Server)
	if err := kubeconfig.CheckServer(endpoint.Server); err != nil {
		return endpoint, fail(exitUsage, "the cluster's address %w: give another with --address", err)
	}
	return endpoint, nil
}
