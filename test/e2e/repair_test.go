package e2e

import (
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// These are the repairs and renewals of kubeadm's documentation.

const (
	kubeletConf     = "/etc/kubernetes/kubelet.conf"
	dropCredentials = "rm " + kubeletConf + " /var/lib/kubelet/pki/kubelet-client*"
	// bootstrapFromKubelets is a bootstrap kubeconfig for the server that kubelet has now.
	bootstrapFromKubelets = "sed -e '/client-key/d' -e 's/client-certificate.*:.*/token: " + lab.Token + "/' " + kubeletConf + " >" + bootstrapConf
)

// stopWithAShortCertificate stops kubelet, and gives it a certificate that is valid for that long.
func stopWithAShortCertificate(c *lab.Cluster, w *lab.Host, validity string) {
	conf := "/shared/" + w.Name + ".conf"
	c.First.Run("kubeadm kubeconfig user --client-name system:node:" + w.Name + " --org system:nodes --validity-period " + validity + " >" + conf)
	w.Run(`systemctl stop kubelet; cd /var/lib/kubelet/pki
		sed -n 's/.*client-.*-data: //p' ` + conf + ` | while read -r part; do echo "$part" | base64 -d; done >kubelet-client-short.pem
		ln -sf "$PWD/kubelet-client-short.pem" ` + clientCert)
}

// joinsAndExpires gives a node a certificate that ends while its kubelet is stopped, so that kubelet cannot rotate it.
func joinsAndExpires(t *testing.T, c *lab.Cluster, w *lab.Host) (id string) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	id = registeredWithID(t, c, w.Name)
	w.AwaitPhase("Released")
	w.Configure(longWindow)
	stopWithAShortCertificate(c, w, "5s")
	w.Run("sleep 6; systemctl start kubelet")
	w.AwaitReason("KubeletCertificateExpired")
	return id
}

func expiredCertificateIsRepaired(t *testing.T, c *lab.Cluster, w *lab.Host) {
	id := joinsAndExpires(t, c, w)
	w.Run(dropCredentials + "; systemctl restart kubelet") // as systemd does every 10 s, until the new file is there
	time.Sleep(2 * time.Second)
	c.First.Run("kubeadm kubeconfig user --org system:nodes --client-name system:node:" + w.Name + " >/shared/" + w.Name + ".conf")
	again, _ := comesBackAs(t, c, w, func() {
		w.Run("cp /shared/" + w.Name + ".conf " + kubeletConf + "; timeout 20 systemctl restart kubelet")
	})
	equal(t, "the returned Node's ID", again, id)

	lab.Eventually(t, "kubelet has a rotating certificate again", func() bool { return w.Has(clientCert) })
	w.Run("sed -i -E 's#client-(certificate|key)-data:.*#client-\\1: " + clientCert + "#' " + kubeletConf + "; timeout 20 systemctl restart kubelet")
	kubeletHasID(t, w, id)
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)

	w.Reset()
	lab.Eventually(t, "a real reset retires the ID", func() bool { return !w.Has("/var/lib/nodegate/provider-id.json") })
}

func expiredCertificateIsBootstrappedAgain(t *testing.T, c *lab.Cluster, w *lab.Host) {
	id := joinsAndExpires(t, c, w)
	w.Run("systemctl stop kubelet; " + bootstrapFromKubelets + "; " + dropCredentials)
	// Not even a program that cannot run may keep this kubelet from starting.
	again, _ := comesBackAs(t, c, w, func() {
		w.Run("chmod -x /usr/bin/nodegate; timeout 20 systemctl start kubelet; chmod +x /usr/bin/nodegate")
	})
	equal(t, "the returned Node's ID", again, id)
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)
	neverUnavailable(t, c, w.Name)
}

// TestOnlyControlPlaneIsRepaired has an endpoint that is the host's own address, and that only this kubelet can bring up.
func TestOnlyControlPlaneIsRepaired(t *testing.T) {
	l := newLab(t)
	cp := l.Boot("cp1")
	cp.InstallAgent()
	c := l.Init(cp, lab.Options{Stacked: true, Endpoint: cp.IP + ":6443"})
	id := c.FirstEvent(cp.Name).Object.Spec.ProviderID
	cp.InstallCNI()
	comesUp := func(repair string) {
		t.Helper()
		cp.Run("systemctl stop kubelet; " + repair)
		cp.Reboot()
		if cp.KubeletPID() == "0" {
			said, _ := cp.Try("nodegate doctor")
			t.Fatalf("kubelet is held after: %s\n%s", repair, said)
		}
		withAgent(func() {
			if said, _ := cp.Try("nodegate doctor"); strings.Contains(said, "addr del") || strings.Contains(said, "kubeadm reset") {
				t.Fatalf("after %s, doctor says:\n%s", repair, said)
			}
			kubeletHasID(t, cp, id)
		})
		c.AwaitReadyInThisBoot(cp)
	}
	comesUp(bootstrapFromKubelets + "; " + dropCredentials)
	comesUp("rm " + bootstrapConf + "; " + dropCredentials + "; kubeadm certs renew all; kubeadm init phase kubeconfig kubelet --config /root/kubeadm.yaml")
	lab.Eventually(t, "kubelet has a rotating certificate again", func() bool { return cp.Has(clientCert) })
	cp.Run("timeout 60 kubeadm init phase kubelet-finalize all --config /root/kubeadm.yaml")
	worksAlone(t)
	kubeletHasID(t, cp, id)
	doctorFindsNothing(t, cp)
}

func joinedKubeletWithItsOwnDirectoriesStarts(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--root-dir=/srv/kubelet --cert-dir=/srv/pki\n")
	w.InstallAgent(tinyWindow)
	c.Join(w)
	c.FirstEvent(w.Name)
	withAgent(func() {
		c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)
		w.Run("systemctl stop nodegate nodegate-guard; chmod -x /usr/bin/nodegate")
	})
	w.Run("timeout 20 systemctl restart kubelet")
	worksAlone(t)
	kubeletHasID(t, w, c.Node(w.Name).Spec.ProviderID)
}
