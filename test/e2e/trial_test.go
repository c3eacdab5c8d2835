package e2e

import (
	"net/http"
	"strings"
	"testing"

	"nodegate/test/lab"
)

const (
	foundConfig = "/etc/cni/net.d/10-found.conflist"
	dualStack   = `{"type":"bridge","bridge":"cni0","isGateway":true,"ipam":{"type":"host-local","ranges":[[{"subnet":"10.244.0.0/16"}],[{"subnet":"fd44::/64"}]]}}`
	// sitePlugin can neither add nor delete a pod without its daemon.
	sitePlugin = `printf '%s\n' '#!/bin/sh' '[ $CNI_COMMAND = VERSION ] || [ -e /run/site.sock ] ||' \
		'{ echo "{\"code\":11,\"msg\":\"$CNI_COMMAND: the site daemon does not answer\"}"; exit 1; }' 'exec /opt/cni/bin/bridge' >/opt/cni/bin/site
		chmod +x /opt/cni/bin/site`
	systemdCgroups = `printf '%s\n' '` + runc + `' 'runtime_type = "io.containerd.runc.v2"' 'options = {SystemdCgroup = true}' >>/etc/containerd/config.toml
		systemctl restart containerd`
)

func TestTrial(t *testing.T) {
	site := network("n", strings.Replace(bridge("cni0", "10.244.0.0/16", ""), "bridge", "site", 1))
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"no-ipv6": caughtByTheTrial(network("n", dualStack), "echo 1 | tee /proc/sys/net/ipv6/conf/all/disable_ipv6 /proc/sys/net/ipv6/conf/default/disable_ipv6",
			"permission denied", `sed -i 's|,\[{"subnet":"fd44::/64"}\]||' `+foundConfig),
		"huge-mtu":    caughtByTheTrial(lab.HugeMTU, "", "invalid argument", "sed -i s/65536/1500/ "+foundConfig),
		"site-daemon": caughtByTheTrial(site, sitePlugin, "ADD: the site daemon does not answer", "touch /run/site.sock"),
		"no-pause": caughtByTheTrial(lab.BridgeCNI, "sed -i s,pause:lab,pause:absent, /etc/containerd/config.toml; systemctl restart containerd",
			"lab.invalid/pause:absent", "ctr -n k8s.io images tag "+lab.PodImage+" lab.invalid/pause:absent"),
		"two-drivers": cgroupDriversDiffer,
		"other-range": rangeOfAnotherNodeIsHeld,

		"proved":         workingNodeIsProved,
		"no-static-pods": notHeldWithoutATrial(`sed -i /staticPodPath/d `+kubeletConfig, "staticPodPath"),
		"etc-read-only":  notHeldWithoutATrial("mount -t tmpfs -o ro tmpfs /etc/kubernetes/manifests", "journalctl -u nodegate-trial"),
		"trial-off":      trialIsTurnedOff,
	})
}

func awaitTheTrialsEnd(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	w.AwaitPhase("Released")
	lab.Eventually(t, "the trial's pod is gone", func() bool {
		_, pods := c.Call(http.MethodGet, "/api/v1/namespaces/kube-system/pods?fieldSelector=spec.nodeName="+w.Name, "")
		return !strings.Contains(string(pods), "nodegate-trial") && !w.OK("ls /run/netns/cni-*")
	})
}

// caughtByTheTrial has a fault that no reading of the config shows.
func caughtByTheTrial(network, fault, quoted, fix string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinWithNetwork(c, w, network, fault)
		podIsSpared(t, c, w)
		contains(t, "status", w.AwaitReason("TrialFailing").Message, quoted)
		s, code := w.Doctor()
		equal(t, "doctor's exit code", code, 1)
		contains(t, "doctor", s.Because("TrialFailing").Message, quoted)
		c.AwaitCondition(w.Name, "NodegateCNIReady", no)
		equal(t, "the pod's node", c.Pod(w.Name).Spec.NodeName, "")

		kubelet := w.KubeletPID()
		w.Run(fix)
		c.AwaitPodRunning(w.Name)
		holdEndedAs(t, w, "Passed")
		equal(t, "kubelet's PID", w.KubeletPID(), kubelet)
		equal(t, "the pod's failures", sandboxFailure(c, w.Name), "")
		nothingOfTheSecondStageIsLeft(t, c, w)
		doctorExits(t, w, 0)
	}
}

func cgroupDriversDiffer(t *testing.T, c *lab.Cluster, w *lab.Host) {
	if w.OK("systemctl cat containerd | grep /shared/bin") { // kubelet takes its driver from containerd 2
		workingNodeIsProved(t, c, w)
		return
	}
	caughtByTheTrial(lab.BridgeCNI, systemdCgroups, "expected cgroupsPath", "sed -i s/true}/false}/ /etc/containerd/config.toml; systemctl restart containerd")(t, c, w)
}

func rangeOfAnotherNodeIsHeld(t *testing.T, c *lab.Cluster, w *lab.Host) {
	theirs := c.Node(c.First.Name).Spec.PodCIDR
	joinWithNetwork(c, w, network("n", `{"type":"ptp","ipam":{"type":"host-local","subnet":"`+theirs+`"}}`), "")
	if lab.WithoutAgent {
		ip := c.AwaitPodRunning(w.Name)
		noBetterAlone(t, !c.PodHasClusterAddress(w.Name), "the pod has "+ip+", from another Node's range")
	}
	c.PodStaysUnbound(w.Name)
	own := c.Node(w.Name).Spec.PodCIDR
	contains(t, "status", w.AwaitReason("TrialWrongRange").Message, theirs, own, foundConfig)
	w.Run("sed -i 's|" + theirs + "|" + own + "|' " + foundConfig)
	c.AwaitPodRunning(w.Name)
	equal(t, "whether the pod has a cluster address", c.PodHasClusterAddress(w.Name), true)
	nothingOfTheSecondStageIsLeft(t, c, w)
}

// workingNodeIsProved also shows that the Node is never Ready and open before its proof, and that the pod is a restricted one.
func workingNodeIsProved(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Run("systemd-run -q sh -c 'until cp " + lab.TrialPath + " /root/trial.json 2>/dev/null; do sleep 0.02; done'")
	joinWithNetwork(c, w, lab.BridgeCNI, "")
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
	holdEndedAs(t, w, "Passed")
	contains(t, "the trial's result", w.Run("nodegate status | grep ' trial '"), "10.244.")
	cordoned := false
	for _, version := range c.History(w.Name) {
		if cordoned = cordoned || lab.CordonedByAgent(&version.Object); !cordoned && lab.ConditionOf(&version.Object, "Ready").Status == yes {
			t.Fatal("the Node was Ready before it was cordoned")
		}
	}
	neverUnavailable(t, c, w.Name)
	nothingOfTheSecondStageIsLeft(t, c, w)
	c.DeletePod(w.Name)
	awaitTheTrialsEnd(t, c, w)
	c.Must(http.MethodPost, "/api/v1/namespaces", "{metadata: {name: "+w.Name+", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	lab.Eventually(t, "the namespace has its service account", func() bool { return c.Get("/api/v1/namespaces/"+w.Name+"/serviceaccounts/default", nil) })
	c.Must(http.MethodPost, "/api/v1/namespaces/"+w.Name+"/pods?dryRun=All", strings.Replace(w.Run("cat /root/trial.json"), "kube-system", w.Name, 1))
	doctorExits(t, w, 0)
}

func notHeldWithoutATrial(atKubeletStart, why string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.InstallCNI()
		w.InstallAgent(tinyWindow)
		c.CreatePod(w.Name)
		c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.Run(atKubeletStart) }}).Succeeds()
		c.AwaitPodRunning(w.Name)
		worksAlone(t)
		contains(t, "the warning", w.AwaitReason("TrialNotMade").Message, why)
		nothingOfTheSecondStageIsLeft(t, c, w)
	}
}

func trialIsTurnedOff(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinWithNetwork(c, w, lab.BridgeCNI, "", "cni: {trial: false}")
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
	neverCordoned(t, c, w.Name)
	equal(t, "whether a trial was made", strings.Contains(w.Journal("containerd"), "nodegate-trial"), false)
}
