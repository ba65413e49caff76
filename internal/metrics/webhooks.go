package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Webhook is the metrics of one endpoint.
type Webhook struct {
	Delivered, Failed            prometheus.Counter
	Lag, Waited, Parked, Stopped prometheus.Gauge
}

type webhookVectors struct {
	tries                        *prometheus.CounterVec
	lag, waited, parked, stopped *prometheus.GaugeVec
}

func newWebhookVectors(f promauto.Factory) webhookVectors {
	gauge := func(name, help string) *prometheus.GaugeVec {
		return f.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"endpoint"})
	}
	return webhookVectors{
		tries: f.NewCounterVec(prometheus.CounterOpts{
			Name: "webhook_tries_total", Help: "Requests to an endpoint by outcome: delivered or failed.",
		}, []string{"endpoint", "outcome"}),
		lag:     gauge("webhook_lag_records", "Log records that are queued for an endpoint, or not yet read for it."),
		waited:  gauge("webhook_oldest_waiting_seconds", "Age of the oldest event that is queued for an endpoint and not parked."),
		parked:  gauge("webhook_parked_events", "Events that an endpoint has refused again and again while others passed."),
		stopped: gauge("webhook_stopped", "1 while an endpoint is disabled or its progress is lost, and so waits for an operator."),
	}
}

// Webhook returns the metrics of the endpoint with this label, which must hold no secret.
func (s *Set) Webhook(endpoint string) Webhook {
	v := s.webhooks
	return Webhook{
		Delivered: v.tries.WithLabelValues(endpoint, "delivered"), Failed: v.tries.WithLabelValues(endpoint, "failed"),
		Lag: v.lag.WithLabelValues(endpoint), Waited: v.waited.WithLabelValues(endpoint),
		Parked: v.parked.WithLabelValues(endpoint), Stopped: v.stopped.WithLabelValues(endpoint),
	}
}
