package lab

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

// What the second stage of a scheduling hold puts on a host and on its Node.
const (
	TrialPath        = "/etc/kubernetes/manifests/nodegate-trial.json"
	CordonAnnotation = "nodegate/cordoned"
)

// HugeMTU is a config that looks right, and with which no pod starts.
const HugeMTU = `{"cniVersion":"1.0.0","name":"podnet","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,"mtu":65536,` +
	`"ipam":{"type":"host-local","subnet":"10.244.0.0/16"}}]}`

// CordonedByAgent reports whether that version of a Node has the agent's cordon.
func CordonedByAgent(node *corev1.Node) bool {
	return node != nil && node.Spec.Unschedulable && node.Annotations[CordonAnnotation] != ""
}

// Cordon sets or lifts a cordon, as kubectl does.
func (c *Cluster) Cordon(node string, on bool) {
	c.T.Helper()
	c.Must(http.MethodPatch, "/api/v1/nodes/"+node, fmt.Sprintf("{spec: {unschedulable: %s}}", map[bool]string{true: "true", false: "null"}[on]))
}

// SecondStageLeft lists what the host and its Node still have of a second stage.
func (c *Cluster) SecondStageLeft(h *Host) (left string) {
	node := c.Node(h.Name)
	for what, there := range map[string]bool{
		"a cordon ": node.Spec.Unschedulable, "the annotation ": node.Annotations[CordonAnnotation] != "", "the manifest ": h.Has(TrialPath),
	} {
		if there {
			left += what
		}
	}
	return left
}

// PlainDaemonSet runs a script on one Node, from a DaemonSet in kube-system that has no tolerations of its own.
// The pod has the label app=NAME, the host under /host, and kubelet's directory. It is Ready once the script has made /ready.
func (c *Cluster) PlainDaemonSet(name, node string, hostNetwork bool, script string) {
	c.T.Helper()
	c.Must(http.MethodPost, "/apis/apps/v1/namespaces/kube-system/daemonsets", fmt.Sprintf(`
metadata: {name: %[1]s-%[2]s}
spec:
  selector: {matchLabels: {app: %[1]s, node: %[2]s}}
  template:
    metadata: {labels: {app: %[1]s, node: %[2]s}}
    spec:
      hostNetwork: %[3]t
      nodeSelector: {kubernetes.io/hostname: %[2]s}
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: %[4]q
          imagePullPolicy: Never
          command: [/bin/busybox, sh, -ec, %[5]q]
          readinessProbe: {exec: {command: [/bin/busybox, test, -e, /ready]}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts:
            - {name: host, mountPath: /host}
            - {name: kubelet, mountPath: /var/lib/kubelet}
            - {name: shared, mountPath: /shared}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
        - {name: shared, hostPath: {path: /shared}}`, name, node, hostNetwork, PodImage, script+"\nexec busybox sleep 86400"))
}
