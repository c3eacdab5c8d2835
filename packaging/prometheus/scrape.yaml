# A host whose registration is held has no Node, so Kubernetes discovery cannot find it. List the hosts instead.
scrape_configs:
  - job_name: nodegate
    scrape_interval: 30s
    file_sd_configs:
      # Each file holds, for example: [{"targets": ["host-1.example.com:20258"]}]
      - files: [/etc/prometheus/nodegate/*.json]
