# Runs `nodegate fleet serve` in the management cluster. Set the image, and the namespace of your Prometheus at the end.
apiVersion: v1
kind: Namespace
metadata:
  name: nodegate-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nodegate-fleet, namespace: nodegate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodegate-fleet}
rules:
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [byohosts], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodegate-fleet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodegate-fleet}
subjects:
  - {kind: ServiceAccount, name: nodegate-fleet, namespace: nodegate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nodegate-fleet, namespace: nodegate-system}
spec:
  # Prometheus keeps its targets while this pod is away, so one is enough.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nodegate-fleet}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nodegate-fleet}
    spec:
      serviceAccountName: nodegate-fleet
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fleet
          image: registry.example.com/nodegate:1.0.0 # where `make push` has put it
          args: [fleet, serve, "--listen=:20259"]
          ports:
            - {name: http, containerPort: 20259}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata: {name: nodegate-fleet, namespace: nodegate-system}
spec:
  selector: {app.kubernetes.io/name: nodegate-fleet}
  ports:
    - {name: http, port: 20259, targetPort: http}
---
# The answer has every host's name and address, so only Prometheus may ask.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nodegate-fleet, namespace: nodegate-system}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: nodegate-fleet}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
