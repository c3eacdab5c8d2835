apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Request
    verbs: [create, update, patch, delete]
    resources: [{resources: [nodes, nodes/status]}]
  - level: Metadata
    userGroups: [system:nodes, system:bootstrappers, byoh:hosts]
