package lab

import (
	"context"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// ciliumAgent runs in a CNI pod. The agent writes settings under /proc/sys that are machine-wide, so it gets those read-only.
// As in its own image, its temporary files are on another file system than the CNI directory. containerd would otherwise miss its config.
const ciliumAgent = `for dir in kernel vm fs net/core; do
  busybox mount -o bind /host/proc/sys/$dir /host/proc/sys/$dir
  busybox mount -o remount,bind,ro /host/proc/sys/$dir
  if busybox touch /host/proc/sys/$dir 2>/dev/null; then exit 1; fi
done
export TMPDIR=/run K8S_NODE_NAME=$NODE_NAME PATH=$PATH:/shared/clang/usr/lib/llvm-19/bin LD_LIBRARY_PATH=/shared/clang/usr/lib/x86_64-linux-gnu
busybox mkdir -p /host/var/lib/cilium
busybox cp -r /shared/bpf /host/var/lib/cilium/
`

// StartCiliumOperator runs it on the first control plane, and shares the compiler and the sources that the agent needs.
func (c *Cluster) StartCiliumOperator() {
	t := c.T
	t.Helper()
	clang := cached(t, "clang-19", func(dir string) {
		run(t, exec.Command("unshare", "--mount", "mmdebstrap", "--quiet", "--mode=root", "--variant=extract", "--include=clang-19", "bookworm", dir))
	})
	run(t, exec.Command("cp", "-al", clang, c.Shared("clang")))
	operator := c.Tool("cilium-operator")
	module := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/cilium/cilium")
	module.Dir = filepath.Join(RepoDir(t), "tools/cilium")
	run(t, exec.Command("cp", "-r", filepath.Join(strings.TrimSpace(run(t, module)), "bpf"), c.Shared("bpf")))
	c.First.Run("systemd-run -q -u cilium-operator -p Restart=always " + operator + " --k8s-kubeconfig-path=" + c.ShareKubeconfig() +
		" --ipam=kubernetes --k8s-namespace=default --cilium-pod-namespace=default --cilium-pod-labels=app --unmanaged-pod-watcher-interval=0s")
}

// CiliumServes makes the first request of Cilium's plugin. The agent writes its config several seconds before that succeeds.
func (h *Host) CiliumServes() bool {
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", h.Path("/run/cilium/cilium.sock"))
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: 5 * time.Second}
	response, err := client.Get("http://localhost/v1/config")
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}
