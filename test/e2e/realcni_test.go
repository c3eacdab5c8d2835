package e2e

import (
	"testing"

	"nodegate/test/lab"
)

func TestFlannel(t *testing.T) {
	realCNI(t, lab.Flannel, lab.KubeRouter)
}

// realCNI joins one clean host, and one with each other CNI's leftover. Each pod has to reach one on another node.
func realCNI(t *testing.T, cni lab.CNI, leftovers ...lab.CNI) {
	c := newCluster(t)
	isCilium := cni.Name == lab.Cilium.Name
	if isCilium {
		c.StartCiliumOperator()
	}
	peer := c.Boot("peer")
	c.Deploy(cni, peer.Name)
	c.CreatePod(peer.Name)
	c.Join(peer)
	peerIP := c.AwaitPodRunning(peer.Name)

	join := func(c *lab.Cluster, w *lab.Host) {
		w.InstallAgent(tinyWindow)
		c.CreatePod(w.Name)
		c.Join(w)
	}
	works := func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		c.AwaitPodRunning(w.Name)
		equal(t, "whether the pod has a cluster address", c.PodHasClusterAddress(w.Name), true)
		lab.Eventually(t, "the pod reaches the one on the other node", func() bool { return w.PodReaches(peerIP) })
		worksAlone(t)
		equal(t, "the pod's failures", sandboxFailure(c, w.Name), "")
		w.AwaitPhase("Released")
		equal(t, "scheduling holds that passed", w.Metric(`nodegate_holds_total{hold="scheduling",outcome="Passed"}`), 1)
		contains(t, "the trial's result", w.Run("nodegate status | grep ' trial '"), "ok ", "has started")
		equal(t, "what is left of the second stage", c.SecondStageLeft(w), "")
		equal(t, "what is left of the latch", w.Run("ls /etc/cni/net.d | grep nodegate || true"), "")
		doctorExits(t, w, 0)
	}
	scenarios := map[string]scenario{"clean": func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		c.Deploy(cni, w.Name)
		join(c, w)
		works(t, c, w)
	}}
	for _, old := range leftovers {
		scenarios["over-"+old.Name] = func(t *testing.T, c *lab.Cluster, w *lab.Host) {
			file := w.Leave(old)
			if !isCilium { // which moves the leftover aside at once
				c.Deploy(cni, w.Name)
			}
			join(c, w)
			if cni.Name == lab.Flannel.Name {
				lab.Eventually(t, "flanneld clears the condition", func() bool { return c.Condition(w.Name, unavailable).Reason == "FlannelIsUp" })
			}
			podIsSpared(t, c, w)
			s, _ := w.Doctor()
			contains(t, "doctor's first check", s.Checks[0].Message, file)
			if isCilium {
				c.Deploy(cni, w.Name)
				c.AwaitPodBound(w.Name)
				equal(t, "whether Cilium's agent serves when the pod is bound", w.CiliumServes(), true)
			} else {
				w.Run("rm " + file)
			}
			works(t, c, w)
		}
	}
	runScenarios(t, c, scenarios)
}
