package main

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// scrapePingTimeout is well within Prometheus's default of 10 seconds for a scrape.
const scrapePingTimeout = 2 * time.Second

// exportTemporalUp asks Temporal at each scrape. A worker keeps polling during an outage, so nothing else shows one.
func exportTemporalUp(s *service) {
	up := prometheus.GaugeOpts{Name: "pawl_temporal_up", Help: "1 while Temporal answers this worker."}
	promauto.NewGaugeFunc(up, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), scrapePingTimeout)
		defer cancel()
		if s.temporal.ping(ctx) != nil {
			return 0
		}
		return 1
	})
}
