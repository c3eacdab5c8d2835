package kubeadm

import (
	"net"
	"os"
	"regexp"

	"nodegate/internal/kube"
)

var (
	startsNetwork = regexp.MustCompile(`systemctl\s+(-\S+\s+)*(re)?start|\bip\s+(-\S+\s+)*(route|addr|link)|wg-quick|openvpn|tailscale`)
	startsRuntime = regexp.MustCompile(`containerd|crio|cri-docker`)
)

// startedLater names what may bring up the endpoint, and the runtime, only once the hold is over.
func (p *Platform) startedLater(k kubelet, cluster kube.Endpoint, staticPodPath string) (endpoint, runtime string) {
	const step = "a later ExecStartPre of kubelet's unit"
	host, _, _ := net.SplitHostPort(cluster.Address())
	if pods, _ := os.ReadDir(p.Root.Path(staticPodPath)); host == "localhost" || net.ParseIP(host).IsLoopback() {
		for _, pod := range pods {
			if pod.Name()[0] != '.' { // kubeadm's package leaves such a file, and kubelet skips it
				endpoint = "a static pod"
			}
		}
	}
	if startsNetwork.MatchString(k.laterSteps.text) {
		endpoint = step
	}
	if startsRuntime.MatchString(k.laterSteps.text) {
		runtime = step
	}
	return endpoint, runtime
}
