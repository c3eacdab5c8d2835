package e2e

import (
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

func network(name, plugin string) string {
	return `{"cniVersion":"0.4.0","name":"` + name + `","plugins":[` + plugin + `]}`
}

func bridge(name, subnet, more string) string {
	return `{"type":"bridge","bridge":"` + name + `","isGateway":true,` + more + `"ipam":{"type":"host-local","subnet":"` + subnet + `"}}`
}

const staleBridge = "ip link add cni0 type bridge; ip addr add 10.244.200.1/24 dev cni0"

// standIn installs a plugin that serves no pod, as the real one does not without its agent or its kubeconfig.
func standIn(name string) string {
	return `printf '#!/bin/sh\n[ $CNI_COMMAND != ADD ] && exec /opt/cni/bin/loopback' >/opt/cni/bin/` + name + "; chmod +x /opt/cni/bin/" + name
}

func TestEvidence(t *testing.T) {
	const pods = "10.244.0.0/16"
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"stale-bridge": heldAndNamed(network("n", bridge("cni0", pods, "")), staleBridge, "CNIBridgeStale", "10.244.200.1/24", "ip link del cni0"),
		"podman":       heldAndNamed(network("podman", bridge("cni-podman0", "10.88.0.0/16", "")), "", "CNISampleNetwork", "podman", ""),
		"no-range":     heldAndNamed(network("n", `{"type":"bridge","ipam":{"type":"host-local"}}`), "", "CNIRangeMissing", "no range", ""),
		"loopback":     heldAndNamed(network("lo", `{"type":"loopback"}`), "", "CNIRangeMissing", "only loopback", ""),
		"host-bits":    heldAndNamed(network("n", bridge("cni0", "10.244.0.1/16", "")), "", "CNIRangeMissing", pods, ""),
		"antrea":       heldAndNamed(network("antrea", `{"type":"antrea"}`), standIn("antrea"), "CNIDaemonNotReady", "Antrea's agent", ""),
		"multus": heldAndNamed(network("m", `{"type":"multus","kubeconfig":"/root/k","delegates":[{"name":"c","type":"cilium-cni"}]}`),
			standIn("multus"), "CNIDaemonNotReady", "/root/k", ""),

		"forced":    neverHeld(network("n", bridge("cni0", pods, `"forceAddress":true,`)), staleBridge),
		"in-use":    neverHeld(network("containerd-net", bridge("cni0", "10.244.0.0/16", "")), strings.Replace(staleBridge, "200.1/24", "0.1/16", 1)),
		"own-range": neverHeld(network("site", bridge("cni0", "10.244.200.0/24", "")), staleBridge, "cni: {expect: site}"),
		"expected":  neverHeld(network("podman", bridge("cni-podman0", "10.88.0.0/16", "")), "", "cni: {expect: podman}"),
		"unknown":   neverHeld(network("n", strings.Replace(bridge("cni0", pods, ""), "bridge", "site", 1)), "cp /opt/cni/bin/bridge /opt/cni/bin/site"),
	})
}

func joinWithNetwork(c *lab.Cluster, w *lab.Host, network, script string, config ...string) {
	w.Run(script)
	w.Write("/etc/cni/net.d/10-found.conflist", network)
	w.InstallAgent(append(config, tinyWindow)...)
	c.CreatePod(w.Name)
	c.Join(w)
}

// heldAndNamed ends with the remedy's command, or else with a working config in that one's place.
func heldAndNamed(network, script, reason, named, remedy string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinWithNetwork(c, w, network, script)
		podIsSpared(t, c, w)
		var first lab.Check
		for range 3 {
			s, code := w.Doctor()
			first = s.Checks[0]
			equal(t, "doctor's exit code", code, 1)
			contains(t, "doctor's first check", first.Reason+first.Message+first.Remedy, reason, named, remedy)
		}
		if remedy == "" {
			w.InstallCNI()
		} else {
			w.Run(strings.Split(first.Remedy, "`")[1])
		}
		contains(t, "the pod's address", c.AwaitPodRunning(w.Name), "10.244.")
	}
}

func neverHeld(network, script string, config ...string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinWithNetwork(c, w, network, script, config...)
		c.AwaitPodRunning(w.Name)
		worksAlone(t)
		neverUnavailable(t, c, w.Name)
		if causes := w.Status().Latest("SchedulingHoldPassed").Message; !strings.HasSuffix(strings.TrimSuffix(causes, "; it waited on cni (CNINotLoaded)"), "its checks passed") {
			t.Fatalf("the hold was for more than the trial: %q", causes)
		}
		equal(t, "the latch's files", w.LatchFiles(), "")
		doctorExits(t, w, 0)
	}
}

// podIsSpared checks that the pod is not bound. Its control shows what becomes of a pod that is.
func podIsSpared(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	if lab.WithoutAgent {
		c.AwaitPodBound(w.Name)
		// Cilium's plugin waits half a minute for its agent before it fails.
		time.Sleep(5 * time.Second)
		if ip := c.Pod(w.Name).Status.PodIP; !strings.HasPrefix(ip, "10.244.") {
			lab.Symptom(t, "the pod is bound, and has the address %q: %s", ip, sandboxFailure(c, w.Name))
		}
		t.Fatal("the pod works")
	}
	c.PodStaysUnbound(w.Name)
}

// sandboxFailure is kubelet's first complaint about the network of the Node's pod.
func sandboxFailure(c *lab.Cluster, node string) string {
	for _, event := range c.Events(node) {
		if event.Reason == "FailedCreatePodSandBox" {
			return event.Message
		}
	}
	return ""
}
