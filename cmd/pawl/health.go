package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var errNotStarted = errors.New("has not started yet")

// health serves a process's probes and metrics.
type health struct {
	checks []readinessCheck
	// hangs, if set, returns an error that only a restart ends.
	hangs    func() error
	stopping atomic.Bool
}

type readinessCheck struct {
	name  string
	check func(context.Context) error
}

func (h *health) add(name string, check func(context.Context) error) {
	h.checks = append(h.checks, readinessCheck{name, check})
}

func (h *health) serve(ctx context.Context, address string) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fail(exitUsage, "cannot serve on --listen %s: %v", address, err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", h.alive)
	routes.HandleFunc("GET /readyz", h.ready)
	routes.Handle("GET /metrics", promhttp.Handler())
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.ErrorContext(ctx, "Cannot serve the probes and metrics any more", "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil
}

func (h *health) alive(w http.ResponseWriter, _ *http.Request) {
	if h.hangs != nil {
		if err := h.hangs(); err != nil {
			http.Error(w, "trigger: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

func (h *health) ready(w http.ResponseWriter, request *http.Request) {
	if h.stopping.Load() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	var problems []string
	for _, c := range h.checks {
		if err := c.check(request.Context()); err != nil {
			problems = append(problems, c.name+": "+err.Error())
		}
	}
	if len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
