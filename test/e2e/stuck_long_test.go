//go:build long

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// deleteWhile deletes a pod that runs, after a script has been run.
func deleteWhile(spec, container, script string) step {
	return func(c *lab.Cluster, w *lab.Host) {
		addPod(c, w, w.Name+"-old", "terminationGracePeriodSeconds: 1, "+spec, container)
		c.AwaitPodRunning(w.Name + "-old")
		w.Run(script)
		c.Must(http.MethodDelete, defaultPods+"/"+w.Name+"-old", "")
	}
}

// stuckFor is for a pod that kubelet logs nothing about.
func stuckFor(what string, d time.Duration, since func(c *lab.Cluster, w *lab.Host) time.Time) symptom {
	return symptom{what, func(c *lab.Cluster, w *lab.Host) bool { return time.Since(since(c, w)) > d }}
}

const (
	snapshots = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots"
	metaDB    = "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"
)

// stuckReports are modelled on public reports, which docs/testing.md credits.
var stuckReports = map[string]diagnosis{
	"busy-volume": {
		later: deleteWhile("volumes: [{name: held, emptyDir: {medium: Memory}}],", "volumeMounts: [{name: held, mountPath: /held}],",
			`systemd-run -q -u holder --working-directory /var/lib/kubelet/pods/*/volumes/*empty-dir/held sleep infinity`),
		symptom: logs("kubelet", "UnmountVolume.TearDown failed"),
		first:   []string{"default/busy-volume-old", "target is busy"},
		remedy:  by(sh("systemctl stop holder")),
	},
	"hung-shim": {
		later: deleteWhile("", "", "pgrep -f '^/usr/bin/containerd-shim' >/run/shims; kill -STOP $(cat /run/shims)"),
		symptom: stuckFor("a pod stays Terminating", 65*time.Second, func(c *lab.Cluster, w *lab.Host) time.Time {
			return c.Pod(w.Name + "-old").DeletionTimestamp.Time
		}),
		first:  []string{"default/hung-shim-old", "cannot be stopped", "containerd-shim (process", "stopped by a signal"},
		remedy: by(sh("kill -CONT $(cat /run/shims)")),
	},
	"ipam-lock": {
		later: sh("mkdir -p " + podnetLeases + "; systemd-run -q -u holder flock " + podnetLeases + "/lock sleep infinity"),
		symptom: stuckFor("a pod stays ContainerCreating", 65*time.Second, func(c *lab.Cluster, w *lab.Host) time.Time {
			return c.Pod(w.Name).CreationTimestamp.Time
		}),
		first: []string{"default/ipam-lock", "host-local (process", "has not returned"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			if out := follow(c, w, commands[0]+"; "+commands[1]); !strings.Contains(out, "flock") {
				c.T.Fatalf("the remedy's commands do not name the lock's holder: %s", out)
			}
			w.Run("systemctl stop holder")
		},
	},
	"no-snapshots": {
		later:   sh("mv " + snapshots + " " + snapshots + ".gone"),
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"SandboxFailing", "snapshots", "no such file"},
		remedy:  by(sh("mv -T " + snapshots + ".gone " + snapshots)),
	},
	"torn-db": {
		later:   sh("systemctl stop containerd; cp -a " + metaDB + " /root/; truncate -s 8192 " + metaDB + "; truncate -r /root/meta.db " + metaDB + "; systemctl start --no-block containerd"),
		symptom: logs("containerd", "panic"),
		first:   []string{"RuntimeUnavailable", "containerd exits: panic"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("systemctl stop containerd; cp -a /root/meta.db " + metaDB + "; " + commands[0])
		},
	},
	"torn-state": {
		later:   sh(`systemctl stop kubelet; for file in allocated_pods_state pod_status_manager_state; do printf '{}"x' >/var/lib/kubelet/$file; done; systemctl start kubelet`),
		symptom: logs("kubelet", "could not restore state from checkpoint"),
		first:   []string{"KubeletExiting", "could not restore state from checkpoint"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("rm /var/lib/kubelet/allocated_pods_state; " + commands[0])
		},
	},
	"reserves-all": {
		later:   sh(`echo 'kubeReserved: {cpu: "4096"}' >>` + kubeletConfig + restartKubelet),
		symptom: logs("kubelet", "invalid Node Allocatable"),
		first:   []string{"KubeletExiting", "invalid Node Allocatable configuration"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("sed -i /^kubeReserved/d " + kubeletConfig + "; " + commands[0])
		},
	},
	"no-kmsg": {
		later:   sh("mv /dev/kmsg /dev/kmsg.gone" + restartKubelet),
		symptom: logs("kubelet", "open /dev/kmsg"),
		first:   []string{"KubeletExiting", "/dev/kmsg"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("mv /dev/kmsg.gone /dev/kmsg; " + commands[0])
		},
	},
	"private-root": {
		later: func(c *lab.Cluster, w *lab.Host) {
			w.Run("mount --make-private /") // of the host's own mount namespace
			addPod(c, w, "private-root-csi", "volumes: [{name: host, hostPath: {path: /mnt}}],", "volumeMounts: [{name: host, mountPath: /host, mountPropagation: HostToContainer}],")
		},
		symptom: logs("kubelet", "not a shared"),
		first:   []string{"PodFailing", "not a shared or slave mount"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			eachCommand(c, w, commands)
			c.AwaitPodRunning("private-root-csi")
		},
	},
	"no-iptables": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Run("mv /usr/sbin/iptables /usr/sbin/iptables.gone")
			w.Write(podnet, strings.Replace(lab.BridgeCNI, `"isGateway"`, `"ipMasq":true,"isGateway"`, 1))
		},
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"failed to locate iptables"},
		remedy:  by(sh("mv /usr/sbin/iptables.gone /usr/sbin/iptables")),
	},
}

func TestDoctorOnStuckReports(t *testing.T) { runScenarios(t, newCluster(t), diagnoses(stuckReports)) }
