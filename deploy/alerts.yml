# Prometheus rules for voucherd. docs/runbook.md says what to do on each alert.
#
# Scrape /metrics with a viewer's token, as the runbook shows.
#
# Gauges about the whole deployment are the same on every instance, hence max. A rate needs two
# samples, so no range is under five minutes: Prometheus scrapes once a minute by default.
groups:
  - name: voucherd
    rules:
      - alert: VoucherdHalted
        expr: max(voucherd_halted_vouchers) > 0 or sum(increase(voucherd_halts_total[5m])) > 0
        labels: {severity: page}
        annotations:
          summary: A voucher is halted, because its log has lost events or has one that does not follow.

      - alert: VoucherdCannotSell
        expr: min by (store) (voucherd_store_up{store=~"gate|log"}) == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: An instance cannot use the {{ $labels.store }}, and answers 503.

      - alert: VoucherdAbsent
        expr: absent(voucherd_store_up)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No instance is being scraped.

      - alert: VoucherdErrors
        expr: >
          sum(rate(voucherd_answers_total{operation!="probe", outcome=~"unavailable|internal"}[5m]))
          / sum(rate(voucherd_answers_total{operation!="probe"}[5m])) > 0.05
        for: 1m
        labels: {severity: page}
        annotations:
          summary: More than 5% of the answers are 503 or 500.

      - alert: VoucherdDrift
        expr: max(voucherd_drifting_vouchers) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: Redis or Postgres disagrees with the log.

      - alert: VoucherdSlowAppends
        expr: histogram_quantile(0.99, sum by (le) (rate(voucherd_append_duration_seconds_bucket[5m]))) > 0.5
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: The log takes over half a second for an append.

      - alert: VoucherdOutboxStuck
        expr: max(voucherd_outbox_age_seconds) > 30
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: Events have waited in an outbox for over 30 seconds.

      - alert: VoucherdReloading
        expr: sum(increase(voucherd_gate_reloads_total[5m])) > 20
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Gates keep being reloaded, so Redis keeps forgetting.

      - alert: VoucherdPostgresDown
        expr: min(voucherd_store_up{store="postgres"}) == 0
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: Postgres is down. Selling goes on; lists, expiry, lapses, draws, serving those who wait and the look-up of codes do not.

      - alert: VoucherdProjectorBehind
        expr: >
          max(voucherd_projector_lag_records) > 50000
          or max(voucherd_projector_lag_records) > 0 and sum(rate(voucherd_projected_records_total[5m])) == 0
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: The projector is far behind the log, or stands still.

      - alert: VoucherdForeignMessages
        expr: sum(increase(voucherd_foreign_messages_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: Something other than voucherd publishes into the log.

      - alert: VoucherdNotReconciling
        expr: time() - max(voucherd_last_reconcile_timestamp_seconds) > 300
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: No reconcile pass has ended for five minutes, so drift would go unseen.

      - alert: VoucherdPassesFailing
        # A single failure leaves the range before the wait is over.
        expr: sum by (worker) (increase(voucherd_failed_passes_total[5m])) > 0
        for: 6m
        labels: {severity: ticket}
        annotations:
          summary: The background worker {{ $labels.worker }} keeps failing.

      - alert: VoucherdOrdersOverdue
        expr: max(voucherd_overdue_orders) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Unpaid orders are not being expired, so their units cannot be sold again.

      - alert: VoucherdDrawOverdue
        expr: max(voucherd_overdue_draws) > 0
        labels: {severity: page}
        annotations:
          summary: A draw has not been held a minute after its time, most likely because its beacon is down or wrong.

      - alert: VoucherdWebhooksBehind
        expr: max by (endpoint) (voucherd_webhook_oldest_waiting_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Events have waited over five minutes for {{ $labels.endpoint }}.

      - alert: VoucherdWebhooksParked
        expr: max by (endpoint) (voucherd_webhook_parked_events) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.endpoint }} keeps refusing some events."

      - alert: VoucherdWebhooksStopped
        expr: max by (endpoint) (voucherd_webhook_stopped) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: Nothing is sent to {{ $labels.endpoint }} until an operator decides.
