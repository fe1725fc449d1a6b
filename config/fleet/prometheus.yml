# One Prometheus for every site:  prometheus --config.file=prometheus.yml

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml
  # To page for simulated and replayed alarms too, as in a drill:
  # - simulated-alerts.yml

scrape_configs:
  - job_name: pdwatch
    file_sd_configs:
      - files: [sites.yml]

# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]
