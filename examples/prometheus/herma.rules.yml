# Alert rules for herma's /metrics. docs/health.md has the scrape job that they expect.
groups:
  - name: herma
    rules:
      - alert: HermaDown
        expr: up{job="herma"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'herma on {{ $labels.instance }} does not answer, so nothing watches its Hermes'
      - alert: HermaChecksStopped
        expr: time() - herma_last_check_timestamp_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The health checks on {{ $labels.instance }} have stopped'
      - alert: HermesSeriousProblem
        expr: herma_finding{severity="serious", muted="false"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.id }} on {{ $labels.instance }}: run herma health there'
      - alert: HermesWarning
        expr: herma_finding{severity="warning", muted="false"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.id }} on {{ $labels.instance }}: run herma health there'
      - alert: HermesHasNoBackup
        expr: herma_healthy unless on (instance) herma_backup_age_seconds
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: 'The Hermes home on {{ $labels.instance }} has no good backup'
      - alert: HermesSpending
        # Set this to what a day may cost.
        expr: sum by (instance) (herma_spent_dollars{window="24h"}) > 20
        labels: {severity: warning}
        annotations:
          summary: 'Hermes on {{ $labels.instance }} has cost over $20 in 24 hours'
