# The hosts come from their ByoHosts, through the Deployment in fleet.yaml or any other `nodegate fleet serve`.
scrape_configs:
  - job_name: nodegate
    scrape_interval: 30s
    http_sd_configs:
      - url: http://nodegate-fleet.nodegate-system.svc:20259/targets
        refresh_interval: 10s
