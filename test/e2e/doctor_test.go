package e2e

import (
	"crypto/x509/pkix"
	"maps"
	"testing"
	"time"

	"nodegate/test/certs"
	"nodegate/test/lab"
)

const (
	kubeletConfig = "/var/lib/kubelet/config.yaml"
	clientCert    = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	// A lab host shares this machine's kernel, so it gets a /proc/swaps and a swapoff of its own.
	swapOn = `printf 'Filename Type Size Used Priority\n/swap.img file 2097148 0 -2\n' >/root/swaps; mount --bind /root/swaps /proc/swaps
		printf '#!/bin/sh\numount /proc/swaps\n' >/usr/sbin/swapoff; echo '/swap.img none swap sw 0 0' >>/etc/fstab`
	refuseSwap = "sed -i /failSwapOn/d " + kubeletConfig
	runc       = `[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]`
)

var vipOnLoopback = diagnosis{
	join: func(c *lab.Cluster, w *lab.Host) {
		w.Run("ip addr add " + lab.VIP + "/32 dev lo")
		c.StartJoin(w, lab.JoinOptions{})
	},
	symptom: kubeadmHangs,
	first:   []string{"VIPOnThisHost", lab.VIP, "interface lo", "the running kubeadm"},
}

func expireCertificate(c *lab.Cluster, w *lab.Host) {
	_, ca := c.CA()
	old, err := certs.IssueAt(ca, pkix.Name{CommonName: "system:node:" + w.Name, Organization: []string{"system:nodes"}}, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		c.T.Fatalf("%v", err)
	}
	w.Write("/root/old.pem", string(old.Cert)+string(old.Key))
	w.Run("cp /root/old.pem " + clientCert)
}

var kubeadmHangs = when("kubeadm hangs before it starts kubelet", "[ ! -e "+bootstrapConf+" ] && [ $(ps -o etimes= -C kubeadm) -ge 4 ]")

// TestDoctor has the commonest faults, and observe mode and the bundle. TestDoctorOnFieldReports has more faults.
func TestDoctor(t *testing.T) {
	scenarios := diagnoses(map[string]diagnosis{
		"swap": {
			later:   sh(swapOn + "\n" + refuseSwap + "; systemctl restart kubelet"),
			symptom: logs("kubelet", "running with swap on"),
			first:   []string{"kubelet ", "KubeletExiting", "running with swap on is not supported"},
			remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
				withAgent(func() {
					lab.Eventually(c.T, "the daemon shows it", func() bool {
						return w.Metric(`nodegate_check_reason{check="kubelet",reason="KubeletExiting"}`) == 1
					})
				})
				eachCommand(c, w, commands)
				w.Run("grep '^#/swap.img' /etc/fstab")
			},
		},
		"cgroups": {
			later: func(_ *lab.Cluster, w *lab.Host) {
				w.Write("/root/runc.toml", runc+"\nruntime_type = \"io.containerd.runc.v2\"\n"+runc[:len(runc)-1]+".options]\nSystemdCgroup = true\n")
				w.Run("cat /root/runc.toml >>/etc/containerd/config.toml; systemctl restart containerd")
			},
			symptom: logs("kubelet", "expected cgroupsPath"),
			first:   []string{"CgroupDriverMismatch", "kubelet uses the cgroup driver cgroupfs", "the runtime uses systemd"},
		},
		"new-name": {
			later: func(_ *lab.Cluster, w *lab.Host) {
				w.Write("/etc/hostname", "dhcp-17\n")
				w.Reboot()
			},
			symptom: logs("kubelet", `dhcp-17\" is forbidden`),
			first:   []string{"HostNameChanged", "from new-name to dhcp-17"},
		},
		"mtu": {
			join: func(c *lab.Cluster, w *lab.Host) {
				w.SlowLink(lab.Link{MTU: 1400})
				c.StartJoin(w, lab.JoinOptions{})
			},
			symptom: kubeadmHangs,
			first:   []string{"TCP connects and TLS stalls", "1400 bytes", "MTU"},
		},
		"vip-on-lo": vipOnLoopback,
		"expired": {
			later: func(c *lab.Cluster, w *lab.Host) {
				expireCertificate(c, w)
				w.Run("systemctl restart kubelet")
			},
			symptom: kubeletIsDown,
			first:   []string{"KubeletCertificateExpired", clientCert, "expired at 2020-01-02T00:00:00Z"},
			remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
				if w.OK("nodegate doctor | grep -i token") {
					c.T.Fatalf("doctor speaks of a token")
				}
				eachCommand(c, w, commands)
			},
		},
	})
	maps.Copy(scenarios, map[string]scenario{
		"observed": joinIsOnlyObserved,
		"no-agent": brokenAgentCannotStopAnObservedJoin,
		"switched": switchEndsTheHoldsAndKeepsTheID,
		"one-pool": poolsModeEndsWithItsJoin,
		"bundle":   bundleHasNoSecret,
	})
	runScenarios(t, sharedCluster(t), scenarios)
}
