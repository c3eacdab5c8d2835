# For the Prometheus Operator. A host whose registration is held has no Node, so the hosts are listed.
apiVersion: monitoring.coreos.com/v1alpha1
kind: ScrapeConfig
metadata:
  name: nodegate
  labels:
    release: prometheus # whatever your Prometheus's scrapeConfigSelector matches
spec:
  scrapeInterval: 30s
  staticConfigs:
    - labels: {job: nodegate}
      targets:
        - host-1.example.com:20258
