package e2e

import (
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// eksaImages is built by the test that runs these scenarios, with the example's config.
var eksaImages lab.EKSAImages

// onEKSA is a machine in one of kubeadm-bootstrap's flows. A config replaces that of the image.
func onEKSA(c *lab.Cluster, w *lab.Host, flow, config string) *lab.Bottlerocket {
	files := map[string]string{}
	if config != "" {
		files["/opt/nodegate/config.yaml"] = config
	}
	return c.AsBottlerocket(w, c.EKSAFirstBoot(eksaImages.Gated, flow, files))
}

// awaitServed waits until /status names a reason, which is all that can be had of a host without a login.
func awaitServed(t *testing.T, w *lab.Host, reason string) {
	t.Helper()
	withAgent(func() {
		lab.Eventually(t, "/status names "+reason, func() bool {
			_, body := w.Scrape("/status")
			return strings.Contains(body, `"reason":"`+reason+`"`) && strings.Contains(body, `"phase":"HoldingRegistration"`)
		})
	})
}

func bootstrapEnds(t *testing.T, b *lab.Bottlerocket) {
	t.Helper()
	lab.Eventually(t, "kubeadm-bootstrap has made its last call", func() bool { return b.Setting("host-containers.kubeadm-bootstrap.enabled") == "false" })
}

// controlPlaneJoinsAnUpgrade replays eks-anywhere#4707. A machine with the stock image meets the same faults.
func controlPlaneJoinsAnUpgrade(t *testing.T, c *lab.Cluster, w *lab.Host, _ string) {
	stock := c.AsBottlerocket(c.BootBare("eksa-stock"), c.EKSAFirstBoot(eksaImages.Stock, "ControlPlaneJoin", nil))
	b := onEKSA(c, w, "ControlPlaneJoin", "")
	first, next := c.Etcd.Members[0], c.Etcd.Members[1]
	next.Stop()
	stock.Start()
	b.Start()
	c.FirstEvent(stock.Name)
	awaitServed(t, w, "EtcdUnhealthy")

	// kubelet renews its lease every 10 s and waits 10 s for an answer, so only a hang this long is sure to make one fail.
	stock.Break(lab.Hang)
	w.Break(lab.Hang)
	hung := time.After(22 * time.Second)
	next.Start()
	awaitServed(t, w, "EtcdSettling") // or the recovery and the change may fall between the same two probes
	c.Etcd.Replace(first)
	b.CrashAPI()
	awaitServed(t, w, "Timeout")
	<-hung
	stock.Heal()
	w.Flap(time.Second, 0, lab.Reset)
	c.StaysUnregistered(w.Name, 10*time.Second)
	if trouble := kubeletTrouble.FindString(stock.Journal("kubelet")); trouble == "" {
		t.Fatal("with the stock image, kubelet logged no lease or node-status failure")
	} else {
		t.Logf("with the stock image, kubelet logged: %.100s", trouble)
	}

	c.FirstEvent(w.Name)
	bootstrapEnds(t, b)
	equal(t, "kubelet's trouble", kubeletTrouble.FindString(w.Journal("kubelet")), "")
	contains(t, "the console", b.Console(), "its checks passed", "etcd (EtcdUnhealthy", "EtcdMembershipChanged", "endpoint (Timeout", "SettingsUnavailable")
	equal(t, "the apiserver's static pod", w.Has("/etc/kubernetes/static-pods/kube-apiserver"), true)
	equal(t, "kubeadm-bootstrap's marker", w.Has("/local/host-containers/kubeadm-bootstrap/.ran"), true)
	equal(t, "the token on the console", strings.Contains(b.Console(), lab.Token), false)
}

func otherCallsPassThrough(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := onEKSA(c, w, "WorkerJoin", longWindow)
	b.Start()
	awaitServed(t, w, "Settling")
	c.StaysUnregistered(w.Name, 8*time.Second)

	in := b.Exec("kubeadm-bootstrap")
	w.Run("echo typed | " + in + "apiclient get 'a b' >/run/out 2>/run/err || echo $? >/run/code")
	equal(t, "stdout, stderr and the exit code", w.Run("cat /run/out /run/err /run/code"), "typed\nUnknown arguments [\"get\" \"a b\"]\n2")
	w.Run(in + "apiclient set kubernetes.cluster-domain=example")
	equal(t, "a setting made during the hold", b.Setting("kubernetes.cluster-domain"), `"example"`)
	equal(t, "standalone-mode", b.Setting("kubernetes.standalone-mode"), "true")

	w.Break(lab.Refuse)
	firstCause(t, w, "ConnectionRefused")
	w.Heal()
	equal(t, "release", w.Run("nodegate release"), "Released the registration hold.")
	c.FirstEvent(w.Name)
}
