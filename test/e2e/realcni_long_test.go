//go:build long

package e2e

import (
	"strings"
	"testing"

	"nodegate/test/lab"
)

func TestCNIFlannel(t *testing.T)    { realCNI(t, lab.Flannel, lab.Cilium) }
func TestCNIKubeRouter(t *testing.T) { realCNI(t, lab.KubeRouter, lab.Flannel, lab.Cilium) }
func TestCNICilium(t *testing.T)     { realCNI(t, lab.Cilium, lab.Flannel, lab.Cilium) }

// TestCNIKubeRouterReused has the config that kube-router wrote for an earlier Node, with another pod CIDR.
func TestCNIKubeRouterReused(t *testing.T) {
	c := newCluster(t)
	w := c.Boot("reused")
	w.Write(lab.KubeRouter.File, strings.Replace(lab.KubeRouter.Config, `"host-local"`, `"host-local","ranges":[[{"subnet":"10.99.0.0/24"}]]`, 1))
	w.InstallAgent(tinyWindow)
	c.Deploy(lab.KubeRouter, w.Name)
	c.CreatePod(w.Name)
	c.Join(w)
	lab.Eventually(t, "kube-router has added the new range", func() bool { return w.OK("grep 10.244 " + lab.KubeRouter.File) })
	podIsSpared(t, c, w)
	s, _ := w.Doctor()
	contains(t, "doctor's first check", s.Checks[0].Reason+s.Checks[0].Message, "CNIBridgeStale", "10.99.0.1/24", "remove the old range")
	w.Run("rm " + lab.KubeRouter.File + "; ip link del kube-bridge; pkill -x kube-router")
	c.AwaitPodRunning(w.Name)
	equal(t, "whether the pod has a cluster address", c.PodHasClusterAddress(w.Name), true)
}

// TestCNIStatusHangs needs containerd 2, which waits for the plugins' STATUS with no deadline.
func TestCNIStatusHangs(t *testing.T) {
	c := newCluster(t)
	w := c.Boot("hangs")
	w.UseContainerd2()
	w.InstallCNI()
	c.Join(w)
	c.AwaitCondition(w.Name, "Ready", yes)
	w.InstallAgent()
	w.Write("/opt/cni/bin/slow", "#!/bin/sh\n[ $CNI_COMMAND != STATUS ] || sleep 600\n"+`echo '{"cniVersion":"1.1.0","supportedVersions":["1.1.0"]}'`)
	w.Run("chmod +x /opt/cni/bin/slow")
	w.Write("/etc/cni/net.d/00-podnet.conflist", `{"cniVersion":"1.1.0","name":"slow","plugins":[{"type":"slow"}]}`)
	if lab.WithoutAgent {
		c.AwaitCondition(w.Name, "Ready", no)
		noBetterAlone(t, !strings.Contains(c.Condition(w.Name, "Ready").Message, "slow"), "the Node is NotReady, and kubelet blames the runtime")
	}
	s, _ := w.Doctor()
	contains(t, "doctor's first check", s.Checks[0].Reason+s.Checks[0].Message, "CNIStatusFailing", "Status hangs", "the plugin slow")
}
