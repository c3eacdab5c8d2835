package lab

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// CNI configs for a host's /etc/cni/net.d.
const (
	// BridgeCNI works, with the reference plugins.
	BridgeCNI = `{"cniVersion":"1.0.0","name":"podnet","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,` +
		`"ipam":{"type":"host-local","subnet":"10.244.0.0/16"}}]}`
	// LeftoverCNI names a plugin that is gone.
	LeftoverCNI = `{"cniVersion":"0.3.1","name":"old","plugins":[{"type":"long-gone"}]}`
	// DaemonCNI names a stand-in for Cilium's plugin, which works only while its agent answers.
	DaemonCNI = `{"cniVersion":"1.0.0","name":"cilium","plugins":[{"type":"cilium-cni","bridge":"cni0","isGateway":true,` +
		`"ipam":{"type":"host-local","subnet":"10.244.0.0/16"}}]}`
)

// Scripts for CNIDaemonSet.
const (
	// InstallBridge replaces whatever config there is with BridgeCNI.
	InstallBridge = `echo '` + BridgeCNI + `' >/etc/cni/net.d/00-podnet.conflist`
	// InstallDaemonCNI writes DaemonCNI at once, and starts its agent only once the host has /run/lab-daemon.
	InstallDaemonCNI = `busybox cp /shared/standin /opt/cni/bin/cilium-cni
echo '` + DaemonCNI + `' >/etc/cni/net.d/05-cilium.conflist
until [ -e /host/run/lab-daemon ]; do busybox sleep 0.1; done
exec /shared/standin cni-agent /host/run/cilium/cilium.sock`
)

const podsPath = "/api/v1/namespaces/default/pods"

// LatchPath is where the agent's latch is, unless the runtime has another directory.
const LatchPath = "/etc/cni/net.d/00-00-nodegate.json"

// LatchFiles lists what the host has of a latch: the CNI config and its deadline.
func (h *Host) LatchFiles() string {
	return h.Run("find /etc/cni/net.d /var/lib/nodegate -name '00-00-*' -o -name latch.env")
}

// LeaveCNIConfig puts LeftoverCNI on the host.
func (h *Host) LeaveCNIConfig() { h.Write("/etc/cni/net.d/10-old.conflist", LeftoverCNI) }

// InstallCNI puts BridgeCNI on the host, ahead of any other config.
func (h *Host) InstallCNI() { h.Write("/etc/cni/net.d/00-podnet.conflist", BridgeCNI) }

// CreatePod creates an ordinary pod, named after the only Node that it fits.
func (c *Cluster) CreatePod(node string) {
	c.T.Helper()
	c.Must(http.MethodPost, podsPath, fmt.Sprintf(`
metadata: {name: %[1]s}
spec:
  nodeSelector: {kubernetes.io/hostname: %[1]s}
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: %[2]q, imagePullPolicy: Never}]`, node, PodImage))
	c.T.Cleanup(func() {
		if !c.T.Failed() {
			c.DeletePod(node)
		}
	})
}

// DeletePod deletes what CreatePod made.
func (c *Cluster) DeletePod(node string) {
	c.Call(http.MethodDelete, podsPath+"/"+node+"?gracePeriodSeconds=0", "")
}

// Pod reads what CreatePod made.
func (c *Cluster) Pod(node string) *corev1.Pod {
	c.T.Helper()
	pod := &corev1.Pod{}
	if !c.Get(podsPath+"/"+node, pod) {
		c.T.Fatalf("there is no pod %s", node)
	}
	return pod
}

// Latched reports whether kubelet says that the runtime has no network.
func (c *Cluster) Latched(node string) bool {
	return strings.Contains(c.Condition(node, "Ready").Message, "cni plugin not initialized")
}

// AwaitRuntimesWord waits until kubelet has reported what the runtime makes of a CNI config:
// the Node is Ready, or it has no network although someone has seen a config.
func (c *Cluster) AwaitRuntimesWord(node string) {
	c.T.Helper()
	Eventually(c.T, node+" is Ready, or latched", func() bool {
		return c.Condition(node, "Ready").Status == corev1.ConditionTrue || (c.Latched(node) && c.Condition(node, "NetworkUnavailable").Status != "")
	})
}

// PodStaysUnbound waits for the runtime's word, and checks that the Node's pod is still not bound some time later.
func (c *Cluster) PodStaysUnbound(node string) {
	c.T.Helper()
	c.AwaitRuntimesWord(node)
	Prevents(c.T, 3*time.Second, "a pod is bound to "+node+", whose CNI does not work", func() bool { return c.Pod(node).Spec.NodeName != "" })
}

// AwaitSchedulingHold waits until the Node, whose CNI does not work, is NetworkUnavailable.
func (c *Cluster) AwaitSchedulingHold(node string) {
	c.T.Helper()
	is := func(kind string) bool { return c.Condition(node, kind).Status == corev1.ConditionTrue }
	switch {
	case waitFor(c.T, node+" is NetworkUnavailable", func() bool { return is("NetworkUnavailable") }):
	case is("Ready"):
		Symptom(c.T, "%s is Ready and takes pods, though its CNI does not work", node)
	default:
		c.T.Fatalf("%s is neither Ready nor NetworkUnavailable", node)
	}
}

// AwaitPodBound waits until the scheduler has placed the pod.
func (c *Cluster) AwaitPodBound(node string) {
	c.T.Helper()
	Eventually(c.T, "the pod is bound to "+node, func() bool { return c.Pod(node).Spec.NodeName == node })
}

// WatchBinding returns a function that waits until the pod is bound, and says when a watch first showed that.
func (c *Cluster) WatchBinding(node string) func() time.Time {
	query := fmt.Sprintf("?watch=1&fieldSelector=metadata.name=%[1]s,spec.nodeName=%[1]s", node)
	watch := value(c.api.open(context.Background(), http.MethodGet, podsPath+query, ""))(c.T) //nolint:bodyclose // the goroutine does
	seen := make(chan time.Time, 1)
	go func() {
		defer watch.Body.Close()
		if _, err := watch.Body.Read(make([]byte, 1)); err == nil {
			seen <- time.Now()
		}
	}()
	return func() time.Time {
		Eventually(c.T, "the pod is bound to "+node, func() bool { return len(seen) > 0 })
		return <-seen
	}
}

// AwaitPodRunning waits until the pod runs, and returns its IP.
func (c *Cluster) AwaitPodRunning(node string) (ip string) {
	c.T.Helper()
	Eventually(c.T, "the pod runs with an IP on "+node, func() bool {
		status := c.Pod(node).Status
		ip = status.PodIP
		return status.Phase == corev1.PodRunning && ip != ""
	})
	return ip
}

// CNIDaemonSet runs a script on one Node in a privileged host-network DaemonSet, with the host under /host.
// It tolerates only not-ready: the DaemonSet controller adds network-unavailable by itself.
func (c *Cluster) CNIDaemonSet(node, script string) {
	c.T.Helper()
	c.cniDaemonSet(node, script, "")
}

func (c *Cluster) cniDaemonSet(node, script, readinessProbe string) {
	c.T.Helper()
	c.Must(http.MethodPost, "/apis/apps/v1/namespaces/default/daemonsets", fmt.Sprintf(`
metadata: {name: cni-%[1]s}
spec:
  selector: {matchLabels: {app: cni-%[1]s}}
  template:
    metadata: {labels: {app: cni-%[1]s}}
    spec:
      hostNetwork: true
      hostPID: true
      nodeSelector: {kubernetes.io/hostname: %[1]s}
      tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: %[2]q
          imagePullPolicy: Never
          command: [/bin/busybox, sh, -ec, %[3]q]
          readinessProbe: %[4]s
          securityContext: {privileged: true}
          volumeMounts:
            - {name: conf, mountPath: /etc/cni/net.d}
            - {name: bin, mountPath: /opt/cni/bin}
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
            - {name: shared, mountPath: /shared}
      volumes:
        - {name: conf, hostPath: {path: /etc/cni/net.d}}
        - {name: bin, hostPath: {path: /opt/cni/bin}}
        - {name: host, hostPath: {path: /}}
        - {name: shared, hostPath: {path: /shared}}`, node, PodImage, script+"\nexec busybox sleep 86400", readinessProbe))
}
