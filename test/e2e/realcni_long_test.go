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
