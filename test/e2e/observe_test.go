package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

const observe = "hold: {mode: observe}"

// flappingJoin makes a join with a broken CNI config, whose endpoint is never up for as long as the window, and says how it went.
func flappingJoin(c *lab.Cluster, w *lab.Host) string {
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	join := c.StartJoin(w, broken(w, lab.Refuse))
	lab.Eventually(c.T, "the join ends, and a pod is bound, while the endpoint flaps", func() bool {
		w.Flap(lab.NamedOutage, 0, lab.Refuse)
		time.Sleep(4 * time.Second)
		return join.Done() && c.Pod(w.Name).Spec.NodeName != ""
	})
	join.Succeeds()
	node := c.Node(w.Name)
	var conditions []string
	for _, condition := range node.Status.Conditions {
		conditions = append(conditions, fmt.Sprint(condition.Type, condition.Status))
	}
	return fmt.Sprint(node.Spec.ProviderID, node.Spec.Taints, conditions, w.KubeletArgs(), w.Run("ls /etc/cni/net.d /var/lib/kubelet/*.env; cat "+flagsFile))
}

func agentsWrites(c *lab.Cluster, w *lab.Host) (n int) {
	for _, event := range c.First.Audit() {
		if event.UserAgent == "nodegate" && event.Writes() && event.User.Username == "system:node:"+w.Name {
			n++
		}
	}
	return n
}

func joinIsOnlyObserved(t *testing.T, c *lab.Cluster, w *lab.Host) {
	alone := flappingJoin(c, c.Boot("unobserved"))
	worksAlone(t)
	w.InstallAgent(observe, "apiserver: {stableFor: 8s}")
	equal(t, "the join", flappingJoin(c, w), alone)
	lab.Eventually(t, "the window would have filled", func() bool { return w.Status().Latest("ObservedRegistrationHoldPassed").Seconds > 8 })
	lab.Eventually(t, "status names the CNI", func() bool {
		return strings.Contains(w.Status().Summary, "would be holding scheduling, waiting for cni")
	})
	contains(t, "status", w.Run("nodegate status | grep ^Observed"), "for endpoint (", "ConnectionRefused", "cni (CNIPluginMissing") // the open connection may be reset first
	contains(t, "the log", w.Journal("nodegate"), "would be holding registration", "registration would have been held")
	equal(t, "the metric", w.Metric(`nodegate_observed_hold_cause_info{check="endpoint",hold="registration",reason="ConnectionRefused"}`), 1)
	equal(t, "the phase's metric", w.Metric(`nodegate_phase{phase="Released"}`), 1)
	var served lab.Status
	if _, body := w.Scrape("/status"); json.Unmarshal([]byte(body), &served) != nil || served.Latest("ObservedRegistrationHoldPassed").Reason == "" || served.Because("CNIPluginMissing").Name != "cni" {
		t.Fatalf("/status serves %s", body)
	}
	w.InstallCNI()
	lab.Eventually(t, "scheduling would have been released", func() bool { return w.Status().Latest("ObservedSchedulingHoldPassed").Reason != "" })
	equal(t, "the agent's writes", agentsWrites(c, w), 0)

	const processes = "systemctl show -P MainPID nodegate kubelet"
	before := w.Run(processes)
	w.Configure(tinyWindow)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	equal(t, "the processes", w.Run(processes), before)
	equal(t, "whether the audit log shows the agent's writes", agentsWrites(c, w) > 0, true)
	neverUnavailable(t, c, w.Name)
	rejoin(c, w)
	lab.Eventually(t, "the next join has its ID", func() bool { return c.Node(w.Name) != nil && c.Node(w.Name).Spec.ProviderID != "" })
}

func brokenAgentCannotStopAnObservedJoin(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { withAgent(func() { w.Configure(longWindow, observe) }) }}).Succeeds()
	worksAlone(t)
	stopDaemon(w)
	w.Run("cp /usr/bin/nodegate /root/")
	const garbage = "echo '}{' >" + lab.ConfigPath
	for _, script := range []string{
		garbage, // only the marker says observe
		`rm /usr/bin/nodegate; printf '#!/bin/sh\nexec sleep 999\n' >/usr/bin/nodegate; chmod +x /usr/bin/nodegate`,
		`: >/usr/bin/nodegate; chmod -x /usr/bin/nodegate; mkdir -p /run/kubeadm; echo 'cni: {latch: false}' >/run/kubeadm/nodegate.yaml`,
	} {
		w.Run(script)
		rejoin(c, w)
	}
	// The same broken binary stops a join without the marker.
	w.Run("rm /var/lib/nodegate/observe")
	w.Reset()
	c.StartJoin(w, lab.JoinOptions{})
	lab.Eventually(t, "kubelet's start fails", func() bool { return w.Has(bootstrapConf) && w.Has(flagsFile) && kubeletIsDown.shows(c, w) })
	lab.Throughout(t, 3*time.Second, "kubelet has no certificate", func() bool { return !w.Has(clientCert) })
}

// poolsModeEndsWithItsJoin has a slow agent at the next join.
func poolsModeEndsWithItsJoin(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.Write("/run/kubeadm/nodegate.yaml", observe)
	c.Join(w)
	equal(t, "the observed Node's ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, "")
	withAgent(func() { w.AwaitPhase("Released") })
	w.Reset()
	withAgent(func() { w.AwaitPhase("Idle") })
	slowBinary(w)
	c.DeleteNode(w.Name)
	c.Join(w)
	lab.Eventually(t, "the Node is there", func() bool { return c.Node(w.Name) != nil })
	if c.Node(w.Name).Spec.ProviderID == "" {
		lab.Symptom(t, "the next join has no ID")
	}
}

// joinsOwnModeEnforcesOnASlowHost has no daemon, so only `wait` can find out that the host's mode does not apply.
func joinsOwnModeEnforcesOnASlowHost(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow, observe)
	withAgent(func() {
		lab.Eventually(t, "the mode has its marker", func() bool { return w.Has("/var/lib/nodegate/observe") })
	})
	stopDaemon(w)
	// An earlier join's settings are on record, and this join's file bears an older time, as after a step of the clock.
	layer := func(settings string) {
		w.Write("/run/kubeadm/nodegate.yaml", settings)
		w.Run("touch -d yesterday /run/kubeadm/nodegate.yaml")
	}
	layer("hold: {mode: enforce, timout: 1m}")
	w.Write("/var/lib/nodegate/join-config.json", `{"version":1,"data":{"stamp":"1"}}`)
	slowBinary(w)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 12*time.Second) // the typo leaves the marker where it is
	layer("hold: {mode: enforce}")
	join.Succeeds()
	registeredWithID(t, c, w.Name)
}

func switchEndsTheHoldsAndKeepsTheID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	c.AwaitSchedulingHold(w.Name)
	w.Configure(tinyWindow, observe)
	c.AwaitPodBound(w.Name)
	c.AwaitCondition(w.Name, "NodegateCNIReady", "")
	equal(t, "whether the latch is there", w.Has(lab.LatchPath), false)
	again, _ := comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
	equal(t, "the returned Node's ID", again, id)

	// After a reset that the daemon has missed, the old record must not come back.
	w.Run("systemctl stop nodegate")
	rejoin(c, w)
	again, _ = comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
	equal(t, "the ID after an observed join", again, "")
}

func bottlerocketIsOnlyObserved(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, longWindow+"\n"+observe, nil)
	w.LeaveCNIConfig()
	b.Start()
	equal(t, "the Node's ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, "")
	c.AwaitCondition(w.Name, "Ready", yes)
	worksAlone(t)
	contains(t, "the summary", w.Status().Summary, "would be holding registration")
	equal(t, "the agent's writes", agentsWrites(c, w), 0)

	w.Run("systemctl stop kubelet")
	contains(t, "the remedy", firstCause(t, w, "KubeletNotRunning"), "apiclient reboot")
	contains(t, "the bundle", w.Run("nodegate bundle - 2>/dev/null | tar -tz"), "logs/kubelet.log", "10-old.conflist", "kubelet.service")
}
