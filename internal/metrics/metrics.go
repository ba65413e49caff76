// Package metrics declares what one instance reports to Prometheus. No label holds a voucher or a
// user, so the number of series is fixed.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Set is one instance's metrics. Each one's help text is in New.
type Set struct {
	registry *prometheus.Registry

	answers      *prometheus.CounterVec
	latency      *prometheus.HistogramVec
	failedPasses *prometheus.CounterVec
	storeUp      *prometheus.GaugeVec
	webhooks     webhookVectors

	Queued     prometheus.Gauge
	BatchSize  prometheus.Histogram
	AppendTime prometheus.Histogram
	Conflicts  prometheus.Counter
	Reloads    prometheus.Counter
	Halts      prometheus.Counter

	DecidedAhead prometheus.Counter

	Projected    prometheus.Counter
	Foreign      prometheus.Counter
	ProjectorLag prometheus.Gauge
	Overdue      prometheus.Gauge
	OverdueDraws prometheus.Gauge

	OutboxAge      prometheus.Gauge
	Drifting       prometheus.Gauge
	Halted         prometheus.Gauge
	LastReconciled prometheus.Gauge
}

// New returns a set with a registry of its own.
func New() *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := promauto.With(prometheus.WrapRegistererWithPrefix("voucherd_", registry))
	counter := func(name, help string) prometheus.Counter {
		return f.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return f.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	seconds := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5}
	return &Set{
		registry: registry,

		answers: f.NewCounterVec(prometheus.CounterOpts{
			Name: "answers_total", Help: "HTTP answers by operation and outcome: ok, or the error code.",
		}, []string{"operation", "outcome"}),
		latency: f.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_duration_seconds", Help: "Time to answer an HTTP request.", Buckets: seconds,
		}, []string{"operation"}),
		// The label is not called job, which Prometheus sets itself.
		failedPasses: f.NewCounterVec(prometheus.CounterOpts{
			Name: "failed_passes_total", Help: "Passes of a background worker that have failed.",
		}, []string{"worker"}),
		webhooks: newWebhookVectors(f),

		Queued: gauge("queued_commands", "Commands that wait for a call to the gate."),
		BatchSize: f.NewHistogram(prometheus.HistogramOpts{
			Name: "batch_commands", Help: "Commands in one call to the gate.", Buckets: prometheus.ExponentialBuckets(1, 2, 11),
		}),
		AppendTime: f.NewHistogram(prometheus.HistogramOpts{
			Name: "append_duration_seconds", Help: "Time of one append to the log, sync included.", Buckets: seconds,
		}),
		Conflicts: counter("append_conflicts_total", "Appends whose condition failed."),
		Reloads:   counter("gate_reloads_total", "Gates rebuilt from the log."),
		Halts:     counter("halts_total", "Vouchers that this instance has halted."),
		storeUp: f.NewGaugeVec(prometheus.GaugeOpts{
			Name: "store_up", Help: "1 while the store (gate, log or postgres) answers.",
		}, []string{"store"}),

		DecidedAhead: counter("decided_ahead_commands_total", "Commands that were decided while an append was under way."),

		Projected:    counter("projected_records_total", "Log records that the projector has worked through."),
		Foreign:      counter("foreign_messages_total", "Messages that the projector has skipped because they are no events."),
		ProjectorLag: gauge("projector_lag_records", "Log records that the projector has not acknowledged."),
		Overdue:      gauge("overdue_orders", "Orders that Postgres has as unpaid though they should have expired."),
		OverdueDraws: gauge("overdue_draws", "Draws that Postgres has as not held, a minute or more after their draw_at."),

		OutboxAge:      gauge("outbox_age_seconds", "Age of the oldest event that the last reconcile pass found waiting in an outbox."),
		Drifting:       gauge("drifting_vouchers", "Vouchers on which the stores disagreed in the last reconcile pass."),
		Halted:         gauge("halted_vouchers", "Vouchers that were halted in the last reconcile pass."),
		LastReconciled: gauge("last_reconcile_timestamp_seconds", "When any instance last began a reconcile pass that it finished."),
	}
}

// Handler serves the set in Prometheus's text format.
func (s *Set) Handler() http.Handler { return promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}) }

// SetStoreUp records whether a store answers.
func (s *Set) SetStoreUp(store string, up bool) {
	value := 0.0
	if up {
		value = 1
	}
	s.storeUp.WithLabelValues(store).Set(value)
}

// FailedPasses returns a worker's counter. Call it when the worker starts: an alert sees no rise in
// a series that begins with its first failure.
func (s *Set) FailedPasses(worker string) prometheus.Counter {
	return s.failedPasses.WithLabelValues(worker)
}

// Observe records one HTTP answer.
func (s *Set) Observe(operation, outcome string, took time.Duration) {
	s.answers.WithLabelValues(operation, outcome).Inc()
	s.latency.WithLabelValues(operation).Observe(took.Seconds())
}
