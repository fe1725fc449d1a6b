rule_files:
  - ../../config/fleet/alerts.yml
  - ../../config/fleet/simulated-alerts.yml

tests:
  - name: alarms page until acknowledged, and simulated ones apart
    interval: 1m
    input_series:
      - series: pdwatch_alarms{site="n", source="g", simulated="false", rule="discharge", priority="low", state="unacknowledged"}
        values: 1 1 stale
      - series: pdwatch_alarms{site="n", source="g", simulated="false", rule="discharge", priority="low", state="acknowledged"}
        values: _ _ 1 1
      - series: pdwatch_alarms{site="n", source="r", simulated="true", rule="arcing", priority="high", state="unacknowledged"}
        values: 1 1 1 1
    alert_rule_test:
      - eval_time: 1m
        alertname: PdwatchAlarm
        exp_alerts:
          - exp_labels: { site: "n", source: g, simulated: "false", rule: discharge, priority: low, state: unacknowledged, severity: warning }
            exp_annotations: { summary: "n: low priority discharge alarm on g" }
      - { eval_time: 3m, alertname: PdwatchAlarm, exp_alerts: [] }
      - eval_time: 3m
        alertname: PdwatchSimulatedAlarm
        exp_alerts:
          - exp_labels: { site: "n", source: r, simulated: "true", rule: arcing, priority: high, state: unacknowledged, severity: info }
            exp_annotations: { summary: "SIMULATED n: high priority arcing alarm on r" }

  - name: dead and frozen sites are silent
    interval: 1m
    input_series:
      - { series: 'up{job="pdwatch", site="dead"}', values: 0x3 }
      - { series: 'up{job="pdwatch", site="frozen"}', values: 1x3 }
      - { series: 'pdwatch_up{job="pdwatch", site="frozen"}', values: 0x3 }
      - { series: 'up{job="pdwatch", site="well"}', values: 1x3 }
      - { series: 'pdwatch_up{job="pdwatch", site="well"}', values: 1x3 }
    alert_rule_test:
      - eval_time: 2m
        alertname: PdwatchSiteSilent
        exp_alerts:
          - exp_labels: { job: pdwatch, site: dead, severity: critical }
            exp_annotations: { summary: "dead: the monitor is silent, and its plant is not being watched" }
          - exp_labels: { job: pdwatch, site: frozen, severity: critical }
            exp_annotations: { summary: "frozen: the monitor is silent, and its plant is not being watched" }

  - name: troubles page, unless the source is out of service
    interval: 1m
    input_series:
      - { series: 'pdwatch_health{site="n", source="g", simulated="false", state="out_of_specification"}', values: 1x40 }
      - { series: 'pdwatch_overflows_total{site="n", source="g", simulated="false"}', values: 0+1x40 }
      - { series: 'pdwatch_restarts_total{site="n", source="g", simulated="false"}', values: 0+1x40 }
      - { series: 'pdwatch_analysis_seconds_total{site="n", source="g", simulated="false"}', values: 0+55x40 }
      - { series: 'pdwatch_maintenance{site="n", source="g", simulated="false"}', values: 0x40 }
      - { series: 'pdwatch_health{site="n", source="m", simulated="false", state="out_of_specification"}', values: 1x40 }
      - { series: 'pdwatch_overflows_total{site="n", source="m", simulated="false"}', values: 0+1x40 }
      - { series: 'pdwatch_restarts_total{site="n", source="m", simulated="false"}', values: 0+1x40 }
      - { series: 'pdwatch_maintenance{site="n", source="m", simulated="false"}', values: 1x40 }
    alert_rule_test:
      - eval_time: 30m
        alertname: PdwatchSourceDegraded
        exp_alerts:
          - exp_labels: { site: "n", source: g, simulated: "false", state: out_of_specification, severity: warning }
            exp_annotations: { summary: "n: g is in state out_of_specification" }
      - eval_time: 30m
        alertname: PdwatchLosingSamples
        exp_alerts:
          - exp_labels: { site: "n", source: g, simulated: "false", severity: warning }
            exp_annotations: { summary: "n: g keeps losing samples" }
      - eval_time: 30m
        alertname: PdwatchDriverRestarting
        exp_alerts:
          - exp_labels: { site: "n", source: g, simulated: "false", severity: warning }
            exp_annotations: { summary: "n: the driver of g keeps restarting" }
      - eval_time: 30m
        alertname: PdwatchAnalysisSlow
        exp_alerts:
          - exp_labels: { site: "n", source: g, simulated: "false", severity: warning }
            exp_annotations: { summary: "n: classifying g takes nearly all of the time" }
