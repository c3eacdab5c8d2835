package lab

import (
	"net/netip"
	"os"
	"sync"
)

// CNI is a real network, as its own manifest would install it. Its daemon uses the administrator's credential.
type CNI struct {
	Name string
	// Plugin is the tool that goes into /opt/cni/bin, if any does.
	Plugin, Daemon, Args string
	// File is where the pod writes Config, unless the daemon does that.
	File, Config string
	// A pod would get its network from when the file Works has the text Once. For Cilium, see CiliumServes.
	Works, Once string

	prepare, readinessProbe string
	// keeps says that the pod leaves a File that is already there.
	keeps bool
}

// The real CNIs.
var (
	Flannel = CNI{
		Name: "flannel", Plugin: "flannel", Daemon: "flanneld", File: "/etc/cni/net.d/10-flannel.conflist", Works: "/run/flannel/subnet.env", Once: "IPMASQ",
		Config: `{"cniVersion":"0.3.1","name":"cbr0","plugins":[{"type":"flannel","delegate":{"hairpinMode":true,"isDefaultGateway":true}},` +
			`{"type":"portmap","capabilities":{"portMappings":true}}]}`,
	}
	// KubeRouter is told not to look for a cloud's metadata service.
	KubeRouter = CNI{
		Name: "kube-router", Daemon: "kube-router", File: "/etc/cni/net.d/10-kuberouter.conflist", Works: "/etc/cni/net.d/10-kuberouter.conflist", Once: "10.244.", keeps: true,
		Args: "--kubeconfig=$KUBECONFIG --run-firewall=false --run-service-proxy=false --enable-overlay=false --disable-source-dest-check=false",
		Config: `{"cniVersion":"0.3.0","name":"mynet","plugins":[{"name":"kubernetes","type":"bridge","bridge":"kube-bridge",` +
			`"isDefaultGateway":true,"ipam":{"type":"host-local"}}]}`,
	}
	// Cilium needs StartCiliumOperator. As by default, its agent writes the config, and renames every other.
	// The operator clears NetworkUnavailable when the probe passes.
	Cilium = CNI{
		Name: "cilium", Plugin: "cilium-cni", Daemon: "cilium-agent", prepare: ciliumAgent,
		readinessProbe: "{httpGet: {host: 127.0.0.1, port: 9879, path: /healthz}, periodSeconds: 2}",
		Args: "--k8s-kubeconfig-path=$KUBECONFIG --k8s-namespace=default --ipam=kubernetes --enable-ipv6=false --enable-l7-proxy=false " +
			"--enable-health-checking=false --write-cni-conf-when-ready=/etc/cni/net.d/05-cilium.conflist --cni-exclusive",
		Config: `{"cniVersion":"1.0.0","name":"cilium","plugins":[{"type":"cilium-cni"}]}`,
	}
)

var kubeconfigMu sync.Mutex

// ShareKubeconfig lets every host read the administrator's kubeconfig, and returns its path there.
func (c *Cluster) ShareKubeconfig() string {
	kubeconfigMu.Lock()
	defer kubeconfigMu.Unlock()
	if _, err := os.Stat(c.Shared("admin.conf")); err != nil {
		must(c.T, os.WriteFile(c.Shared("admin.conf"), c.api.kubeconfig, 0o600))
	}
	return "/shared/admin.conf"
}

// Deploy runs a CNI on one Node. Like most real manifests, it writes the config first and then starts the daemon.
func (c *Cluster) Deploy(cni CNI, node string) {
	c.T.Helper()
	script := "export NODE_NAME=" + node + " KUBECONFIG=" + c.ShareKubeconfig() + " KUBE_ROUTER_CNI_CONF_FILE=" + cni.File + " PATH=/usr/sbin:/usr/bin:/bin\n"
	if cni.Plugin != "" {
		script += "busybox cp " + c.Tool(cni.Plugin) + " /opt/cni/bin/\n"
	}
	if cni.keeps {
		script += "[ -e " + cni.File + " ] || "
	}
	if cni.File != "" {
		script += "echo '" + cni.Config + "' >" + cni.File + "\n"
	}
	c.cniDaemonSet(node, script+cni.prepare+"exec busybox chroot /host "+c.Tool(cni.Daemon)+" "+cni.Args, cni.readinessProbe)
}

// Leave puts on the host what a CNI leaves behind after a reset: its config and its plugin. The config sorts first.
func (h *Host) Leave(cni CNI) (file string) {
	h.T.Helper()
	if cni.Plugin != "" {
		h.Run("cp " + h.lab.Tool(cni.Plugin) + " /opt/cni/bin/")
	}
	file = "/etc/cni/net.d/01-" + cni.Name + ".conflist"
	h.Write(file, cni.Config)
	return file
}

// PodHasClusterAddress reports whether the Node's pod has an address in the Node's pod CIDR.
func (c *Cluster) PodHasClusterAddress(node string) bool {
	cidr, _ := netip.ParsePrefix(c.Node(node).Spec.PodCIDR)
	address, _ := netip.ParseAddr(c.Pod(node).Status.PodIP)
	return cidr.Contains(address)
}

// PodReaches pings an address from the host's only pod that has a network of its own.
func (h *Host) PodReaches(ip string) bool {
	return h.OK("nsenter --net=$(ls /run/netns/cni-*) busybox ping -q -c 1 -W 1 " + ip)
}
