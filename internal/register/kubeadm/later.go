package kubeadm

import (
	"net"
	"os"

	"nodegate/internal/kube"
)

// startedLater names what may bring up the endpoint, and the runtime, only once the hold is over.
// An operator's code can do so in too many ways to list, from a route to a proxy setting, so any such code counts.
func (p *Platform) startedLater(k kubelet, cluster kube.Endpoint, staticPodPath string) (endpoint, runtime string) {
	switch {
	case k.laterSteps.text != "":
		runtime = "a later ExecStartPre of kubelet's unit"
	case k.wrapper.text != "":
		runtime = "the script that starts kubelet"
	}
	host, _, _ := net.SplitHostPort(cluster.Address())
	if pods, _ := os.ReadDir(p.Root.Path(staticPodPath)); host == "localhost" || net.ParseIP(host).IsLoopback() {
		for _, pod := range pods {
			if pod.Name()[0] != '.' { // kubeadm's package leaves such a file, and kubelet skips it
				return "a static pod", runtime
			}
		}
	}
	return runtime, runtime
}
