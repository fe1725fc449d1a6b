# The service has already applied persistence to its alarms, so they need no `for`.
groups:
  - name: pdwatch
    rules:
      - alert: PdwatchAlarm
        expr: pdwatch_alarms{simulated="false", state="unacknowledged"} > 0
        labels:
          severity: '{{ if eq $labels.priority "high" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.priority }} priority {{ $labels.rule }} alarm on {{ $labels.source }}"

      # A silent site's alarms vanish with its metrics, so silence is as urgent as the worst of them.
      - alert: PdwatchSiteSilent
        expr: up{job="pdwatch"} == 0 or pdwatch_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.site }}: the monitor is silent, and its plant is not being watched"

      - alert: PdwatchSourceDegraded
        expr: >-
          pdwatch_health{simulated="false", state=~"out_of_specification|maintenance_required"} == 1
          unless ignoring (state) pdwatch_maintenance == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.source }} is in state {{ $labels.state }}"

      - alert: PdwatchLosingSamples
        expr: increase(pdwatch_overflows_total{simulated="false"}[1h]) > 10 unless pdwatch_maintenance == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.source }} keeps losing samples"

      - alert: PdwatchDriverRestarting
        expr: increase(pdwatch_restarts_total{simulated="false"}[1h]) > 5 unless pdwatch_maintenance == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.site }}: the driver of {{ $labels.source }} keeps restarting"

      - alert: PdwatchAnalysisSlow
        expr: rate(pdwatch_analysis_seconds_total{simulated="false"}[10m]) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.site }}: classifying {{ $labels.source }} takes nearly all of the time"
