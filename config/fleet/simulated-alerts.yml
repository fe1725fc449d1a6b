# Not loaded unless prometheus.yml names it: Alertmanager would send these to its default receiver.
groups:
  - name: pdwatch-simulated
    rules:
      - alert: PdwatchSimulatedAlarm
        expr: pdwatch_alarms{simulated="true", state="unacknowledged"} > 0
        labels:
          severity: info
        annotations:
          summary: "SIMULATED {{ $labels.site }}: {{ $labels.priority }} priority {{ $labels.rule }} alarm on {{ $labels.source }}"
