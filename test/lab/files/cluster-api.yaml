# The lab's own cluster, as Cluster API sees it.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: ByoCluster
metadata: {name: lab}
spec:
  controlPlaneEndpoint: {host: "$HOST", port: $PORT}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: lab}
spec:
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ByoCluster, name: lab}
---
# The host agent runs these. The pause stands for the download of BYOH's bundle.
apiVersion: v1
kind: Secret
metadata: {name: installer}
stringData:
  install: |
    set -e
    sleep "$(cat /etc/lab-download-seconds)"
    dpkg --force-confold -i /shared/kubelet.deb
    systemctl daemon-reload
    systemctl enable --now kubelet
  uninstall: dpkg --purge kubelet
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: ByoMachine
metadata: {name: $NAME}
spec:
  selector: {matchLabels: {host: $NAME}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata:
  name: $NAME
  labels: {cluster.x-k8s.io/control-plane: ""}
spec:
  clusterName: lab
  version: v$VERSION
  bootstrap: {dataSecretName: none}
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ByoMachine, name: $NAME}
