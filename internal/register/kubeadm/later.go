package kubeadm

import (
	"net"
	"os"
	"path/filepath"

	"nodegate/internal/gate"
	"nodegate/internal/register"
)

// startedLater names what may bring up the endpoint, and the runtime, only once the hold is over.
// An operator's code can do so in too many ways to list, from a route to a proxy setting, so any such code counts.
func (p *Platform) startedLater(k kubelet, h register.Host, staticPodPath string) (endpoint, runtime string) {
	switch {
	case k.laterSteps.text != "":
		runtime = "a later ExecStartPre of kubelet's unit"
	case k.postSteps:
		runtime = "an ExecStartPost of kubelet's unit"
	case k.wrapper.text != "" || filepath.Base(k.command.words[0]) != "kubelet":
		runtime = "the program that starts kubelet"
	}
	host, _, _ := net.SplitHostPort(h.Cluster.Address())
	// A control plane always has static pods. A worker's may be a local balancer, under any name or address.
	local := h.Situation == gate.WorkerJoin || host == "localhost" || net.ParseIP(host).IsLoopback()
	if pods, _ := os.ReadDir(p.Root.Path(staticPodPath)); local {
		for _, pod := range pods {
			if pod.Name()[0] != '.' { // kubeadm's package leaves such a file, and kubelet skips it
				return "a static pod", runtime
			}
		}
	}
	return runtime, runtime
}
