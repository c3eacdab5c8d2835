# For the Prometheus Operator. A host whose registration is held has no Node, so the hosts come from their ByoHosts,
# through the Deployment in fleet.yaml. Without Cluster API, use staticConfigs in place of httpSDConfigs.
apiVersion: monitoring.coreos.com/v1alpha1
kind: ScrapeConfig
metadata:
  name: nodegate
  labels:
    release: prometheus # whatever your Prometheus's scrapeConfigSelector matches
spec:
  scrapeInterval: 30s
  httpSDConfigs:
    - url: http://nodegate-fleet.nodegate-system.svc:20259/targets
      refreshInterval: 10s
  relabelings:
    - {targetLabel: job, replacement: nodegate}
