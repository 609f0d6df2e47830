# Scrapes a daemon that has `metrics_listen = "127.0.0.1:9420"` under `[http]` in its configuration.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alert TaskwardDown knows the job by this name.
  - job_name: taskward
    static_configs:
      - targets: ["127.0.0.1:9420"]
