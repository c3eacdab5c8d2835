package lab

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// tools are the real programs that a host can be given. Each is pinned in a module of its own under tools/.
var tools = map[string]struct{ module, pkg, tags string }{
	"containerd":              {"containerd", "github.com/containerd/containerd/v2/cmd/containerd", "no_btrfs,no_devmapper,no_zfs"},
	"containerd-shim-runc-v2": {"containerd", "github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2", "no_btrfs,no_devmapper,no_zfs"},
	"flanneld":                {"flannel", ".", ""},
	"flannel":                 {"flannel-plugin", "github.com/containernetworking/plugins/plugins/meta/flannel", ""},
	"kube-router":             {"kube-router", "github.com/cloudnativelabs/kube-router/v2/cmd/kube-router", ""},
	"cilium-cni":              {"cilium", "github.com/cilium/cilium/plugins/cilium-cni", ""},
	"cilium-agent":            {"cilium", "github.com/cilium/cilium/daemon", ""},
	"cilium-operator":         {"cilium", "github.com/cilium/cilium/operator", "ipam_provider_operator"},
	"capi-manager":            {"cluster-api", capiModule, ""},
	"capi-kubeadm-manager":    {"cluster-api", capiModule + "/bootstrap/kubeadm", ""},
	"byoh-manager":            {"cluster-api", byohModule, ""},
	"byoh-hostagent":          {"cluster-api", byohModule + "/agent", ""},
}

const (
	capiModule = "sigs.k8s.io/cluster-api"
	byohModule = "github.com/vmware-tanzu/cluster-api-provider-bringyourownhost"
)

// Tool builds a program unless it is cached, and returns its path on a host.
func (l *Lab) Tool(name string) string {
	t, tool := l.T, tools[name]
	t.Helper()
	module, sources := filepath.Join("tools", tool.module), sha256.New()
	for _, file := range value(filepath.Glob(filepath.Join(RepoDir(t), module, "*")))(t) {
		sources.Write(value(os.ReadFile(file))(t))
	}
	dir := cached(t, fmt.Sprintf("%s-%.4x", name, sources.Sum(nil)), func(dir string) {
		goBuild(t, module, tool.pkg, filepath.Join(dir, name), "-tags="+tool.tags)
	})
	must(t, os.MkdirAll(l.Shared("bin"), 0o755))
	if err := os.Link(filepath.Join(dir, name), l.Shared("bin/"+name)); !os.IsExist(err) {
		must(t, err)
	}
	return "/shared/bin/" + name
}

func (l *Lab) wantsContainerd2() bool { return os.Getenv("LAB_CONTAINERD") == "2" || l.Minor() >= 35 }

// UseContainerd2 replaces Debian's containerd. With LAB_CONTAINERD=2, and from Kubernetes 1.35, every host does.
func (h *Host) UseContainerd2() {
	h.T.Helper()
	h.lab.Tool("containerd-shim-runc-v2")
	h.Write("/etc/systemd/system/containerd.service.d/2.conf",
		"[Service]\nEnvironment=PATH=/shared/bin:/usr/sbin:/usr/bin\nExecStart=\nExecStart="+h.lab.Tool("containerd")+"\n")
	h.Run("systemctl daemon-reload; systemctl restart containerd")
}
