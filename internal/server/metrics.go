package server

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/reprise/reprise"
)

// metrics is the Prometheus metrics. No label value comes from a client, so the number of series is bounded.
type metrics struct {
	page      http.Handler
	responses *prometheus.CounterVec
	decisions *prometheus.CounterVec
	seconds   prometheus.Histogram
	line      atomic.Int64
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	add := promauto.With(registry)
	m := &metrics{
		page: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		responses: add.NewCounterVec(prometheus.CounterOpts{
			Name: "reprise_http_responses_total", Help: "Responses, by route and status.",
		}, []string{"route", "status"}),
		decisions: add.NewCounterVec(prometheus.CounterOpts{
			Name: "reprise_decisions_total", Help: "Runs that this server recorded, by how they ended.",
		}, []string{"rule", "version", "outcome"}),
		seconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "reprise_decision_seconds", Help: "Time from a request's headers to its durable record.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 18),
		}),
	}
	gauge := func(name, help string, read func() int64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("reprise_in_flight", "Requests that are running or waiting for storage.", s.inFlight.used.Load)
	gauge("reprise_last_line", "The highest line that this server has appended.", m.line.Load)
	gauge("reprise_ready", "1 if /readyz passes.", func() int64 {
		if s.readiness() != nil {
			return 0
		}
		return 1
	})
	if s.Seals != nil {
		gauge("reprise_sealed_records", "Records under the latest seal.", s.Seals.size)
		opts := prometheus.CounterOpts{Name: "reprise_seal_failures_total", Help: "Times that the log could not be sealed."}
		add.NewCounterFunc(opts, func() float64 { return float64(s.Seals.failures.Load()) })
	}
	return m
}

func (m *metrics) countDecision(who identity, result *reprise.Result, took time.Duration) {
	m.decisions.WithLabelValues(who.id, who.version, string(result.Status)).Inc()
	m.seconds.Observe(took.Seconds())
	// Requests finish in any order, so only ever raise the gauge.
	for {
		last := m.line.Load()
		if last >= result.Record.Line || m.line.CompareAndSwap(last, result.Record.Line) {
			return
		}
	}
}

func (s *Server) showMetrics(c *call) *problem {
	c.status = http.StatusOK
	s.metrics.page.ServeHTTP(c.w, c.Request)
	return nil
}
