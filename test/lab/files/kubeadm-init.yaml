apiVersion: kubeadm.k8s.io/{{.API}}
kind: InitConfiguration
bootstrapTokens: [{token: {{.Token}}}]
localAPIEndpoint: {advertiseAddress: {{.IP}}}
nodeRegistration: {imagePullPolicy: Never, ignorePreflightErrors: [all]}
skipPhases: [addon/coredns, addon/kube-proxy, {{.Skip}}]
---
apiVersion: kubeadm.k8s.io/{{.API}}
kind: ClusterConfiguration
kubernetesVersion: v{{.Version}}
imageRepository: lab.invalid
controlPlaneEndpoint: {{.Endpoint}}
networking: {podSubnet: 10.244.0.0/16}
{{- if .Gates}}
featureGates: { {{.Gates}} }
{{- end}}
etcd:
{{- if .EtcdURLs}}
  external:
    endpoints: [{{.EtcdURLs}}]
    caFile: /etc/kubernetes/pki/etcd/ca.crt
    certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
{{- else}}
  local: {imageTag: {{.EtcdTag}}}
{{- end}}
apiServer:
  certSANs: [{{.SANs}}]
  extraArgs: {{.APIServerArgs}}
  extraVolumes:
    - {name: audit, hostPath: /var/log/audit, mountPath: /var/log/audit}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
{{with .Kubelet}}{{.}}{{end}}
