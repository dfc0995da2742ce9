# Run with `promtool test rules alerts.test.yml`. Each check lists every alert that is firing at that time.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a change of leader is quiet, and a scheduler that stays away is not
    interval: 1m
    input_series:
      - { series: 'crier_open_targets{instance="a"}', values: 0x9 stale }
      - { series: 'crier_open_targets{instance="b"}', values: _x11 0x8 stale }
    promql_expr_test:
      - expr: &firing count by (alertname, provider, task, queue, door) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 26m
        exp_samples:
          - { labels: '{alertname="CrierNoScheduler"}', value: 1 }

  - name: a post is late after 15 minutes
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_oldest_due_age_seconds', values: 0+60x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="CrierPublishingLate"}', value: 1 }

  - name: a target in doubt gets five minutes to be settled
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_needs_attention_targets', values: 0 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="CrierNeedsAttention"}', value: 1 }

  - name: a provider fails with three failures that are half its attempts
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_publish_attempts_total{provider="discord", outcome="transient"}', values: 0x35 4x9 }
      - { series: 'crier_publish_attempts_total{provider="discord", outcome="published"}', values: 0x35 2x9 }
      - { series: 'crier_publish_attempts_total{provider="bluesky", outcome="rejected"}', values: 0x35 4x9 }
      - { series: 'crier_publish_attempts_total{provider="bluesky", outcome="published"}', values: 0+1x45 }
      - { series: 'crier_publish_attempts_total{provider="telegram", outcome="transient"}', values: 0x35 2x9 }
      - { series: 'crier_publish_attempts_total{provider="sandbox", outcome="rejected"}', values: 0+1x45 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="CrierProviderFailing", provider="discord"}', value: 1 }

  - name: rejected payloads neither raise nor hide a failing relay
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_relay_publications_total{outcome="rejected"}', values: 0+9x45 }
      - { series: 'crier_relay_publications_total{outcome="published"}', values: 0x45 }
      - { series: 'crier_relay_publications_total{outcome="failed"}', values: 0x35 4x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="CrierRelayFailing"}', value: 1 }

  - name: a streak of failures counts only while it grows
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_task_failure_streak{task="expire"}', values: 0 1 2 3x30 }
      - { series: 'crier_task_failures_total{task="expire"}', values: 0 1 2 3x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="CrierTaskFailing", task="expire"}', value: 1 }
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: a burst of jobs is quiet, and a standing queue is not
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_consumer_lag_messages{queue="webhooks"}', values: 0 90 0x20 }
      - { series: 'crier_consumer_lag_messages{queue="publisher"}', values: 0 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="CrierQueueUnserved", queue="publisher"}', value: 1 }

  - name: a process is unready or behind after five minutes
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_ready', values: 1 0x10 }
      - { series: 'crier_follower_lag_messages', values: 0 20000x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="CrierNotReady"}', value: 1 }
          - { labels: '{alertname="CrierFollowerBehind"}', value: 1 }

  - name: only server errors count
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_http_requests_total{door="api", status="503"}', values: 0+10x30 }
      - { series: 'crier_http_requests_total{door="api", status="200"}', values: 0+90x30 }
      - { series: 'crier_http_requests_total{door="relay", status="400"}', values: 0+90x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="CrierServerErrors", door="api"}', value: 1 }

  - name: Postgres is down after five minutes
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_database_up', values: 1 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="CrierDatabaseDown"}', value: 1 }

  - name: a busy projector is not behind
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_log_position', values: 0+100000x20 }
      - { series: 'crier_projection_lag_messages', values: 5000x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: a stopped projector is behind on a quiet log too
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_log_position', values: 7x20 }
      - { series: 'crier_projection_lag_messages', values: 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="CrierProjectionBehind"}', value: 1 }

  - name: storage warns by days left, and then by how full it is
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_log_time_left_seconds', values: 1300000 1200000x99 }
      - { series: 'crier_storage_used_bytes', values: 79x69 80x30 }
      - { series: 'crier_storage_limit_bytes', values: 100x100 }
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples: []
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="CrierLogFillingUp"}', value: 1 }
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="CrierLogFillingUp"}', value: 1 }
          - { labels: '{alertname="CrierLogAlmostFull"}', value: 1 }

  - name: a restart of one server is quiet
    interval: 1m
    input_series:
      - { series: 'crier_open_targets', values: 0x120 }
      - { series: 'crier_log_replicas_behind', values: 1x3 0 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="CrierLogReplicaBehind"}', value: 1 }
