package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// health serves a process's probes and metrics.
type health struct {
	checks []readinessCheck
}

type readinessCheck struct {
	name  string
	check func(context.Context) error
}

func (h *health) add(name string, check func(context.Context) error) {
	h.checks = append(h.checks, readinessCheck{name, check})
}

func (h *health) addFlag(name string, started func() bool) {
	h.add(name, func(context.Context) error {
		if !started() {
			return errors.New("has not started yet")
		}
		return nil
	})
}

func (h *health) serve(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fail(exitUsage, "cannot serve on --listen %s: %v", address, err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", h.ready)
	routes.Handle("GET /metrics", promhttp.Handler())
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (h *health) ready(w http.ResponseWriter, request *http.Request) {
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
