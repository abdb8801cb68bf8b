package main

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/fleetapi"
	"pawl.dev/pawl/internal/core/settings"
)

const (
	// apiReadTimeout is how long a caller may take to send a request, and apiWriteTimeout to get the whole answer.
	apiReadTimeout, apiWriteTimeout = 30 * time.Second, 2 * time.Minute
	// apiIdleTimeout outlasts the minute between two reports of an agent.
	apiIdleTimeout = 2 * time.Minute
	maxAPIHeaders  = 64 << 10
	// certificateAge is how soon a renewed certificate is served.
	certificateAge = 10 * time.Second
)

type apiOptions struct {
	fleetapi.Options
	settings          settings.Settings
	listen, publicURL string
	certificate       certificate
	logging           logging
}

func newAPICommand(g *globals) *cobra.Command {
	o := &apiOptions{settings: settings.Default()}
	cmd := &cobra.Command{
		Use:   "api --public-url URL",
		Short: "Serve the fleet API, for agents, compilers and joins",
		Long: `Serve Lieutenant API's protocol for Clusters and Tenants, so that Steward and Commodore work with Pawl,
and take the requests of ` + "`pawl join`" + `. Each call is made with the caller's own token, so RBAC decides.
It keeps no state and needs no Temporal, so any number can run.`,
		Example: `  # Behind a proxy that ends TLS
  pawl api --listen 127.0.0.1:8080 --public-url https://fleet.example.com

  pawl api --listen :8443 --public-url https://fleet.example.com:8443 --tls-cert-file tls.crt --tls-key-file tls.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return g.serveAPI(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	addSystemNamespaceFlag(flags, &o.settings)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "Address on which to serve")
	flags.StringVar(&o.publicURL, "public-url", "", "URL at which the clusters' agents reach this API")
	flags.StringVar(&o.certificate.certFile, "tls-cert-file", "", "File with the certificate to serve, as PEM")
	flags.StringVar(&o.certificate.keyFile, "tls-key-file", "", "File with its key")
	flags.StringVar(&o.StewardImage, "steward-image", fleetapi.DefaultStewardImage, "Image in Steward's manifests")
	flags.StringVar(&o.Discovery.OIDC.ClientID, "oidc-client-id", "", "Client with which Commodore's users sign in")
	flags.StringVar(
		&o.Discovery.OIDC.DiscoveryURL,
		"oidc-discovery-url",
		"",
		"URL of that provider's discovery document",
	)
	o.logging.addFlags(cmd)
	flags.VisitAll(fromEnvironment)
	return cmd
}

func (o *apiOptions) complete() (err error) {
	o.PublicURL, err = url.Parse(o.publicURL)
	if u := o.PublicURL; err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return fail(exitUsage, "--public-url must be where agents reach this API, such as https://fleet.example.com")
	}
	if oidc := o.Discovery.OIDC; (oidc.ClientID == "") != (oidc.DiscoveryURL == "") {
		return fail(exitUsage, "--oidc-client-id and --oidc-discovery-url go together")
	}
	if o.certificate.isWanted() {
		if _, err := o.certificate.get(nil); err != nil {
			return fail(exitUsage, "cannot use --tls-cert-file with --tls-key-file: %w", err)
		}
	}
	o.SystemNamespace, o.Discovery.Version = o.settings.SystemNamespace, buildVersion()
	return usageError(o.settings.Validate())
}

func (g *globals) serveAPI(ctx context.Context, o *apiOptions) (err error) {
	if err := o.complete(); err != nil {
		return err
	}
	libraryLogger := o.logging.start(g.stderr)
	if o.Kubernetes, err = g.restConfig(); err != nil {
		return err
	}
	api, err := fleetapi.New(o.Options)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return fail(exitUsage, "cannot serve on --listen %s: %v", o.listen, err)
	}
	server := &http.Server{
		Handler: api, ReadTimeout: apiReadTimeout, WriteTimeout: apiWriteTimeout, IdleTimeout: apiIdleTimeout,
		MaxHeaderBytes: maxAPIHeaders, ErrorLog: slog.NewLogLogger(libraryLogger.Handler(), slog.LevelDebug),
	}
	if o.certificate.isWanted() {
		listener = tls.NewListener(
			listener,
			&tls.Config{GetCertificate: o.certificate.get, MinVersion: tls.VersionTLS12},
		)
	}
	go api.Run(ctx)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.InfoContext(ctx, "Serving the fleet API", "version", buildVersion(), "address", listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// A redemption that is under way must get its answer, or its token is lost.
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiReadTimeout)
	defer cancel()
	return server.Shutdown(stopping)
}

// certificate follows its files, which cert-manager and the like renew in place.
type certificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

func (c *certificate) isWanted() bool { return c.certFile != "" || c.keyFile != "" }

// get keeps the last pair while the files do not fit together, as between the renewal of one and of the other.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < certificateAge {
		return c.pair, nil
	}
	switch pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile); {
	case err == nil:
		c.pair = &pair
	case c.pair == nil:
		return nil, err
	default:
		slog.Warn("Cannot read the certificate again, and go on with the last one", "error", err)
	}
	c.readAt = time.Now()
	return c.pair, nil
}
