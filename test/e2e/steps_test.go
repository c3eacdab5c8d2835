package e2e

import (
	"fmt"
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios have something that comes up only with kubelet's own start: a static pod, or a step of its unit.

// addBalancerPod gives the host a static pod that serves the endpoint at 127.0.0.1:7443.
func addBalancerPod(c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/lb.cfg", "global\n maxconn 200\nlisten api\n bind 127.0.0.1:7443\n server cp "+c.First.IP+":6443\n")
	w.Write("/etc/kubernetes/manifests/lb.yaml", fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: lb}
spec:
  hostNetwork: true
  volumes: [{name: host, hostPath: {path: /}}]
  containers:
    - name: lb
      image: %q
      imagePullPolicy: Never
      volumeMounts: [{name: host, mountPath: /host}]
      command: [/bin/busybox, chroot, /host, /usr/sbin/haproxy, -db, -f, /etc/lb.cfg]`, lab.PodImage))
}

func endpointIsAStaticPod(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent()
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {
		addBalancerPod(c, w)
		w.BootstrapThrough(`https://127.0.0.1:7443\n    tls-server-name: kubernetes`)
	}}).Succeeds()
	worksAlone(t)
	lab.Eventually(t, "the hold was waived", func() bool { return w.Status().Latest("RegistrationHoldWaived").Reason != "" })
	registeredWithID(t, c, w.Name)
}

// deadEndpointIsHeld has code of the operator's, and a static pod, which have nothing to do with the endpoint.
func deadEndpointIsHeld(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{
		dropIns + "override.conf":            lab.Service("ExecStartPre=/bin/true", "ExecStartPost=/bin/true"),
		"/etc/kubernetes/manifests/app.yaml": "spec: {hostNetwork: true, containers: [{name: app}]}",
	}}.Apply(w)
	w.InstallAgent(tinyWindow)
	join := c.StartJoin(w, broken(w, lab.Refuse))
	lab.Prevents(t, 8*time.Second, "kubelet runs while its endpoint is dead", func() bool { return w.KubeletPID() != "0" })
	w.Heal()
	join.Succeeds()
	contains(t, "the hold's record", passedItsChecks(t, w).Message, "ConnectionRefused")
}

func laterStepStartsTheRuntime(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.Service("ExecStartPre=/bin/systemctl start --no-block --job-mode=ignore-dependencies containerd"),
	}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.Run("systemctl stop containerd") }}).Succeeds()
	worksAlone(t)
	passedItsChecks(t, w)
}

func laterStepBypassesTheProxy(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{
		dropIns + "proxy.conf":    lab.Service("Environment=HTTPS_PROXY=http://127.0.0.1:3128", "EnvironmentFile=-/run/no-proxy.env", "ExecStartPre=/usr/local/bin/no-proxy"),
		"/usr/local/bin/no-proxy": "#!/bin/sh\n[ ! -e /var/lib/kubelet/config.yaml ] || echo NO_PROXY=" + lab.VIP + " >/run/no-proxy.env\n",
	}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.Join(w)
	worksAlone(t)
	passedItsChecks(t, w)
}

func laterStepAddsTheRoute(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{dropIns + "override.conf": lab.Service("ExecStartPre=-/bin/ip route del unreachable " + lab.VIP)}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.Run("ip route add unreachable " + lab.VIP) }}).Succeeds()
	worksAlone(t)
	passedItsChecks(t, w)
}

// holdOutlastsAWrapperThatWaits names the runtime in the wrapper, so that the runtime is unknown until kubelet runs.
func holdOutlastsAWrapperThatWaits(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layouts["wrapper"].Apply(w)
	w.Run(`sed -i -e '1a while [ -e /not-yet ]; do sleep 0.2; done' \
		-e '$s|$| --container-runtime-endpoint=unix:///run/containerd/containerd.sock|' /usr/local/bin/kubelet-wrapper`)
	joinHeld(t, c, w)
	w.Write("/not-yet", "")
	w.Reboot()
	w.AwaitReason("RuntimeNotVisible")
	w.Run("rm /not-yet")
	w.AwaitReason("CNIPluginMissing")
	c.PodStaysUnbound(w.Name)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}
