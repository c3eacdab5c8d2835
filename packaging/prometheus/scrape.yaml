# A host whose registration is held has no Node, so Kubernetes discovery cannot find it. Here the hosts are listed in files.
scrape_configs:
  - job_name: nodegate
    scrape_interval: 30s
    file_sd_configs:
      # `nodegate fleet -o file_sd` prints such a file. By hand, it is: [{"targets": ["host-1.example.com:20258"]}]
      - files: [/etc/prometheus/nodegate/*.json]
