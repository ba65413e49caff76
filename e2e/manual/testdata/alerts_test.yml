rule_files: [../../../deploy/alerts.yml]
# Samples come at Prometheus's default of one a minute. Rules run out of step with them, as they do in
# a server: in step, a range of one minute would have a sample at each end.
evaluation_interval: 47s
tests:
  - name: a healthy sale raises nothing
    interval: 1m
    input_series:
      - {series: 'voucherd_store_up{store="log"}', values: 1x40}
      - {series: 'voucherd_answers_total{operation="place_order",outcome="sold_out"}', values: 0+90000x40}
      - {series: 'voucherd_answers_total{operation="place_order",outcome="unavailable"}', values: 0+10x40}
      - {series: voucherd_projector_lag_records, values: 700x40}
      - {series: voucherd_projected_records_total, values: 0+9000x40}
      - {series: voucherd_last_reconcile_timestamp_seconds, values: 0+60x40}
      - {series: voucherd_overdue_orders, values: 0x15 900 300 0x22}
      - {series: voucherd_overdue_draws, values: 0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'voucherd_store_up{store="log"}', values: 0x40}
      - {series: 'voucherd_store_up{store="postgres"}', values: 0x40}
      - {series: 'voucherd_answers_total{operation="place_order",outcome="unavailable"}', values: 0+10x40}
      - {series: 'voucherd_append_duration_seconds_bucket{le="0.5"}', values: 0x40}
      - {series: 'voucherd_append_duration_seconds_bucket{le="1"}', values: 0+10x40}
      - {series: 'voucherd_append_duration_seconds_bucket{le="+Inf"}', values: 0+10x40}
      - {series: voucherd_halted_vouchers, values: 1x40}
      - {series: voucherd_drifting_vouchers, values: 1x40}
      - {series: voucherd_outbox_age_seconds, values: 60x40}
      - {series: voucherd_gate_reloads_total, values: 0+10x40}
      - {series: voucherd_foreign_messages_total, values: 0+1x40}
      - {series: voucherd_projector_lag_records, values: 3x40}
      - {series: voucherd_projected_records_total, values: 5x40}
      - {series: voucherd_last_reconcile_timestamp_seconds, values: 0x40}
      - {series: 'voucherd_failed_passes_total{worker="expiry"}', values: 0+2x40}
      - {series: voucherd_overdue_orders, values: 1x40}
      - {series: voucherd_overdue_draws, values: 1x40}
      - {series: 'voucherd_webhook_oldest_waiting_seconds{endpoint="e"}', values: 600x40}
      - {series: 'voucherd_webhook_parked_events{endpoint="e"}', values: 1x40}
      - {series: 'voucherd_webhook_stopped{endpoint="e"}', values: 1x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{value: 17}]}

  - name: a halt is seen before a reconcile pass counts it
    interval: 1m
    input_series:
      - {series: voucherd_halts_total, values: 0x5 1x10}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="VoucherdHalted", alertstate="firing"})', eval_time: 8m, exp_samples: [{value: 1}]}

  - name: only the worker that keeps failing is named
    interval: 1m
    input_series:
      - {series: 'voucherd_failed_passes_total{worker="projector"}', values: 0x5 3x20}
      - {series: 'voucherd_failed_passes_total{worker="reconciler"}', values: 0+1x25}
    promql_expr_test:
      - expr: 'count by (worker) (count_over_time(ALERTS{alertname="VoucherdPassesFailing", alertstate="firing"}[20m]))'
        eval_time: 20m
        exp_samples: [{labels: '{worker="reconciler"}', value: 1}]

  - name: silence raises the one that is left
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: VoucherdAbsent
        eval_time: 2m
        exp_alerts:
          - {exp_labels: {severity: page}, exp_annotations: {summary: No instance is being scraped.}}
