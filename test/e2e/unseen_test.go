package e2e

import (
	"net/http"
	"strings"
	"testing"

	"nodegate/test/lab"
)

// These scenarios are about healthy things that the agent could fail to see.

func cniUnderHomeIsSeen(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Run(`mkdir -p /home/kubernetes /var/tmp/net.d; mv /opt/cni/bin /home/kubernetes/; chown -R 1000 /home/kubernetes; chmod -R 700 /home/kubernetes
		sed -i 's,/opt/cni/bin,/home/kubernetes/bin,; s,/etc/cni/net.d,/var/tmp/net.d,' /etc/containerd/config.toml`)
	w.Write("/var/tmp/net.d/00-podnet.conflist", lab.BridgeCNI)
	w.Run("systemctl restart containerd")
	w.InstallAgent(tinyWindow)
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	equal(t, "the condition's reason", c.Condition(w.Name, "NodegateCNIReady").Reason, "OK")
}

func kubeletUnderHomeIsSeen(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--cert-dir=/home/kubelet/pki\n")
	w.Run("mkdir -m 700 /home/kubelet; chown 1000 /home/kubelet")
	joinHeld(t, c, w)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}

// execPluginIsUsed has a plugin that needs kubelet's environment. Unless it works for the agent, it runs only for kubelet.
func execPluginIsUsed(worksForAgent bool) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		front := c.Front(func(rw http.ResponseWriter, r *http.Request, apiserver http.Handler) {
			if r.Header.Get("Authorization") == "" && len(r.TLS.PeerCertificates) == 0 {
				http.Error(rw, "Unauthorized", http.StatusUnauthorized)
				return
			}
			apiserver.ServeHTTP(rw, r)
		})
		script := `echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$HALF.$1'"}}'`
		if !worksForAgent {
			script = "grep -q kubelet /proc/$PPID/comm && " + script
		}
		id, secret, _ := strings.Cut(lab.Token, ".")
		lab.Layout{Files: map[string]string{"/usr/local/bin/get-token": "#!/bin/sh\n" + script + "\n", "/etc/default/kubelet": "HALF=" + id + "\n"}}.Apply(w)
		w.InstallAgent(tinyWindow)
		c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {
			w.BootstrapThrough(front)
			w.Run("sed -i 's|token: .*|exec: {apiVersion: client.authentication.k8s.io/v1, command: get-token, args: [" + secret +
				"], interactiveMode: Never}|' " + bootstrapConf)
		}}).Succeeds()
		worksAlone(t)
		passedItsChecks(t, w)
		journal := w.Run("journalctl -q | grep 'nodegate '")
		equal(t, "whether the agent warned", strings.Contains(journal, "CredentialUnavailable"), !worksForAgent)
		equal(t, "whether the token is in the journal", strings.Contains(journal, secret), false)
	}
}

// flanneldIsAServiceOfTheHost has stand-ins for the daemon and the plugin.
func flanneldIsAServiceOfTheHost(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/run/flannel/subnet.env", "FLANNEL_SUBNET=10.244.9.1/24\nFLANNEL_IPMASQ=true\n")
	w.Write("/etc/cni/net.d/10-flannel.conflist", strings.Replace(lab.BridgeCNI, `"type":"bridge"`, `"type":"flannel"`, 1))
	w.Run("cp /opt/cni/bin/bridge /opt/cni/bin/flannel; cp /bin/sleep /usr/local/bin/flanneld; systemd-run -q -u overlay /usr/local/bin/flanneld infinity")
	w.InstallAgent(tinyWindow)
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
	neverUnavailable(t, c, w.Name)
}

func hiddenReadyzIsNoFault(code int, reason string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		front := c.Front(func(rw http.ResponseWriter, r *http.Request, apiserver http.Handler) {
			if r.URL.Path == "/readyz" {
				http.Error(rw, http.StatusText(code), code)
				return
			}
			apiserver.ServeHTTP(rw, r)
		})
		w.InstallAgent(tinyWindow)
		c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.BootstrapThrough(front) }}).Succeeds()
		worksAlone(t)
		passedItsChecks(t, w)
		equal(t, "whether "+reason+" is only a warning", w.AwaitReason(reason).OK, true)
	}
}

// TestEtcdOverGRPC has an etcd whose client URL serves no HTTP, and that the apiserver lists in three spellings.
func TestEtcdOverGRPC(t *testing.T) {
	l := newLab(t)
	c := l.Init(l.Boot("cp1"), lab.Options{EtcdGRPCOnly: true})
	cp2, etcd := l.Boot("cp2"), c.Etcd.Members[0]
	cp2.InstallAgent(shortWindow)
	cp2.Run("echo " + etcd.IP + " etcd.lab.invalid >>/etc/hosts")
	c.StartJoin(cp2, lab.JoinOptions{ControlPlane: true, AtKubeletStart: func() {
		cp2.Run("sed -i 's|--etcd-servers=.*|&," + etcd.URL() + "/,https://etcd.lab.invalid:2379|' /etc/kubernetes/manifests/kube-apiserver.yaml")
	}}).Succeeds()
	worksAlone(t)
	passedItsChecks(t, cp2)
	c.AwaitCondition("cp2", "NodegateEtcdEndpointsCurrent", yes)

	etcd.Stop()
	if s, _ := cp2.Doctor(); s.Because("EtcdUnreachable").Name == "" {
		t.Fatalf("with etcd stopped, doctor says %+v", s.Checks)
	}
}
