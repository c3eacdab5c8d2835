package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// CAPITaint is what Cluster API registers a worker with.
const CAPITaint = "node.cluster.x-k8s.io/uninitialized"

// pauseKubelet makes kubelet's next start wait until /run/lab-pause is removed.
const pauseKubelet = "rm -f /run/lab-paused; touch /run/lab-pause"

// JoinOptions shape a kubeadm join. The zero value joins a worker.
type JoinOptions struct {
	ControlPlane bool
	CAPITaint    bool
	// Impatient makes kubeadm give up on kubelet and etcd after seconds, where it would take minutes.
	Impatient bool
	// DiscoveryFile joins by a kubeconfig, which needs no anonymous access.
	DiscoveryFile bool
	// AtKubeletStart runs once kubeadm has written kubelet's files, before anything else starts.
	AtKubeletStart func()
}

// Join is a kubeadm join under way.
type Join struct {
	host    *Host
	process *Process
	log     string
}

// StartJoin starts kubeadm join on h.
func (c *Cluster) StartJoin(h *Host, o JoinOptions) *Join {
	t := h.T
	t.Helper()
	if o.ControlPlane {
		c.prepareControlPlane(h)
		h.Run("tar -C /etc/kubernetes -xf /shared/pki-" + c.First.Name + ".tar")
	}
	h.Write("/root/kubeadm.yaml", c.joinConfig(h, o))
	if o.AtKubeletStart != nil {
		h.Run("systemctl stop kubelet; " + pauseKubelet)
	}
	j := &Join{host: h, log: filepath.Join(h.dir, "join.log")}
	must(t, os.RemoveAll(j.log))
	j.process = Spawn(t, h.Command("kubeadm join --config /root/kubeadm.yaml"), j.log)
	if o.AtKubeletStart != nil {
		Eventually(t, "kubeadm starts kubelet", func() bool {
			if j.Done() {
				t.Fatalf("kubeadm join ended early:\n%s", j.Output())
			}
			return h.Has("/run/lab-paused")
		})
		o.AtKubeletStart()
		h.Run("rm /run/lab-pause")
	}
	return j
}

// Join joins h as a worker, and waits until kubeadm has succeeded.
func (c *Cluster) Join(h *Host) {
	h.T.Helper()
	c.StartJoin(h, JoinOptions{}).Succeeds()
}

func (c *Cluster) joinConfig(h *Host, o JoinOptions) string {
	discovery := fmt.Sprintf("bootstrapToken: {apiServerEndpoint: %q, token: %s, unsafeSkipCAVerification: true}", c.Endpoint, Token)
	if o.DiscoveryFile {
		h.Write("/root/discovery.conf", string(c.api.kubeconfig))
		discovery = "file: {kubeConfigPath: /root/discovery.conf}, tlsBootstrapToken: " + Token
	}
	lines := []string{
		"apiVersion: kubeadm.k8s.io/" + c.kubeadmAPI(), "kind: JoinConfiguration", "discovery: {" + discovery + "}",
		"skipPhases: [" + c.skippedPhase() + "]", "nodeRegistration:", "  imagePullPolicy: Never", "  ignorePreflightErrors: [all]",
	}
	if o.CAPITaint {
		lines = append(lines, "  taints: [{key: "+CAPITaint+", effect: NoSchedule}]")
	}
	if o.ControlPlane {
		lines = append(lines, "controlPlane: {localAPIEndpoint: {advertiseAddress: "+h.IP+"}}")
	}
	if o.Impatient && c.kubeadmAPI() == "v1beta4" {
		lines = append(lines, "timeouts: {kubeletHealthCheck: 3s, etcdAPICall: 8s}")
	}
	return strings.Join(lines, "\n") + "\n"
}

// Done reports whether kubeadm has ended.
func (j *Join) Done() bool { return j.process.Exited() }

// Output is what kubeadm has printed.
func (j *Join) Output() string { return string(value(os.ReadFile(j.log))(j.host.T)) }

// Wait waits for kubeadm and reports whether it succeeded.
func (j *Join) Wait() bool {
	j.host.T.Helper()
	Eventually(j.host.T, "kubeadm join ends on "+j.host.Name, j.Done)
	return j.process.cmd.ProcessState.Success()
}

// Succeeds waits for kubeadm, which must succeed.
func (j *Join) Succeeds() {
	j.host.T.Helper()
	if !j.Wait() {
		j.host.T.Fatalf("kubeadm join failed on %s:\n%s", j.host.Name, j.Output())
	}
}

// Fails waits for kubeadm, which must fail.
func (j *Join) Fails() {
	j.host.T.Helper()
	if j.Wait() {
		Symptom(j.host.T, "kubeadm join succeeded on %s, and should not have", j.host.Name)
	}
}

// Reset runs kubeadm reset.
func (h *Host) Reset() {
	h.T.Helper()
	h.Run("kubeadm reset --force")
}

// BootstrapThrough points a joining kubelet at another URL than the one that kubeadm wrote.
func (h *Host) BootstrapThrough(url string) {
	h.T.Helper()
	h.Run("sed -i 's|server: .*|server: " + url + "|' /etc/kubernetes/bootstrap-kubelet.conf")
}
