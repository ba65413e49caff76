rule_files: [../../../deploy/alerts.yml]
evaluation_interval: 30s
tests:
  - name: a healthy sale raises nothing
    interval: 30s
    input_series:
      - {series: 'voucherd_store_up{store="log"}', values: 1x40}
      - {series: 'voucherd_answers_total{operation="place_order",outcome="sold_out"}', values: 0+90000x40}
      - {series: 'voucherd_answers_total{operation="place_order",outcome="unavailable"}', values: 0+10x40}
      - {series: voucherd_projector_lag_records, values: 700x40}
      - {series: voucherd_projected_records_total, values: 0+9000x40}
      - {series: voucherd_last_reconcile_timestamp_seconds, values: 0+30x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 30s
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
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{value: 11}]}

  - name: silence raises the one that is left
    interval: 30s
    input_series: []
    alert_rule_test:
      - alertname: VoucherdAbsent
        eval_time: 2m
        exp_alerts:
          - {exp_labels: {severity: page}, exp_annotations: {summary: No instance is being scraped.}}
