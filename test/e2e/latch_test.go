package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"nodegate/test/lab"
)

func TestLatch(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"cut-off":       latchNeedsNoAPIWrite,
		"timer-alone":   latchGoesWithNothingOfTheAgentLeft,
		"all-frozen":    freedByTheDeadline("pkill -STOP -x nodegate", false),
		"no-binary":     latchGoesWithoutTheBinary(false),
		"power-cut":     freedByTheDeadline("systemctl mask --now nodegate", true),
		"no-binary-cut": latchGoesWithoutTheBinary(true),
		"reset":         latchIsTakenAwayBy("systemctl mask --now nodegate; kubeadm reset --force"),
		"moved-aside":   latchIsTakenAwayBy("mv " + lab.LatchPath + " " + lab.LatchPath + ".cilium_bak"),
		"turned-off":    latchIsTakenAwayBy("echo 'cni: {latch: false}' >>" + lab.ConfigPath),
		"guard-masked":  freedByTheDeadline("systemctl mask --now nodegate nodegate-guard", false),
		"no-daemon-on":  noLatchWithoutTheDaemon,
		"stray":         strayLatchIsRemoved,
		"dhcp":          dhcpDaemonSetIsNotKeptOff,
		"no-latch":      conditionIsTheOnlyHold("", "OK", "cni: {latch: false}"),
		"outsorted":     conditionIsTheOnlyHold("mv /etc/cni/net.d/10-old.conflist /etc/cni/net.d/0-old.conflist", "LatchIgnored"),
		"no-timer":      conditionIsTheOnlyHold("systemctl mask nodegate-guard", "LatchAbsent"),
		"template":      runtimesTemplateIsRendered,
	})
}

// cutOffAgent makes a join whose agent has its requests refused from when the host has its certificate.
func cutOffAgent(c *lab.Cluster, w *lab.Host) lab.JoinOptions {
	front := c.Front(func(rw http.ResponseWriter, r *http.Request, apiserver http.Handler) {
		if r.UserAgent() == "nodegate" && len(r.TLS.PeerCertificates) > 0 {
			panic(http.ErrAbortHandler)
		}
		apiserver.ServeHTTP(rw, r)
	})
	return lab.JoinOptions{AtKubeletStart: func() { w.BootstrapThrough(front) }}
}

func joinCutOff(t *testing.T, c *lab.Cluster, w *lab.Host, config ...string) {
	w.InstallAgent(append(config, tinyWindow)...)
	c.CreatePod(w.Name)
	c.StartJoin(w, cutOffAgent(c, w)).Succeeds()
	lab.Prevents(t, 4*time.Second, "a pod is bound to a node whose CNI does not work", func() bool { return c.Pod(w.Name).Spec.NodeName != "" })
	equal(t, "whether the Node is latched", c.Latched(w.Name), true)
}

func latchNeedsNoAPIWrite(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.LeaveCNIConfig()
	joinCutOff(t, c, w)
	contains(t, "the latch", w.Run("cat "+lab.LatchPath), "nodegate release", "4m0s")
	w.Run("systemd-run -q --on-active=1 --timer-property=AccuracySec=1ms systemctl poweroff")
	// This runs nothing on the host: a shutdown stops every process there, and nsenter then stops itself for good.
	lab.Eventually(t, "the host has shut down", func() bool { return !w.Has("/usr") })
	w.Reboot()
	equal(t, "whether the latch has outlasted the shutdown", w.Has(lab.LatchPath), true)
	lab.Prevents(t, 4*time.Second, "a pod is bound after a reboot", func() bool { return c.Pod(w.Name).Spec.NodeName != "" })
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	neverUnavailable(t, c, w.Name)
}

// latchGoesWithNothingOfTheAgentLeft also has a CNI directory of its own, a power cut, a clock that has gone back a year, and a lost timer file.
func latchGoesWithNothingOfTheAgentLeft(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/srv/net.d/10-old.conflist", lab.LeftoverCNI)
	w.Run("sed -i s,/etc/cni/net.d,/srv/net.d, /etc/containerd/config.toml; systemctl restart containerd")
	joinCutOff(t, c, w, "hold: {timeout: 25s}")
	w.Run(`systemctl mask --now nodegate; rm /usr/bin/nodegate
		sed -i "s/^EXPIRES=.*/EXPIRES=$(date +%s -d 'next year')/" /var/lib/nodegate/latch.env`)
	w.Reboot()
	equal(t, "the directory after the reboot", w.Run("echo /srv/net.d/*"), "/srv/net.d/00-00-nodegate.json /srv/net.d/10-old.conflist")
	w.Run("rm /var/lib/nodegate/latch.env")
	c.AwaitPodBound(w.Name)
	equal(t, "the directory at the end", w.Run("ls /srv/net.d"), "10-old.conflist")
}

func freedByTheDeadline(loss string, reboot bool) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinHeld(t, c, w, shortDeadline)
		awaitGuard(t, w)
		w.Run(loss)
		if reboot {
			w.Reboot()
		}
		c.AwaitPodBound(w.Name)
		w.Run("pkill -CONT -x nodegate || true")
		lab.Eventually(t, "nothing of the hold is left", func() bool { return !w.OK("ls /etc/cni/net.d /var/lib/nodegate | grep -E 'nodegate(.json)?$|latch'") })
	}
}

// latchGoesWithoutTheBinary leaves nothing that could clear the condition. Installing the package again does that.
func latchGoesWithoutTheBinary(reboot bool) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinHeld(t, c, w, shortDeadline)
		w.Run("rm /usr/bin/nodegate; pkill -KILL -x nodegate")
		if reboot {
			w.Reboot()
		}
		lab.Eventually(t, "the latch is gone", func() bool { return w.LatchFiles() == "" })
		c.AwaitCondition(w.Name, "Ready", yes)
		w.Run("dpkg --force-confold -i " + c.Deb())
		c.AwaitPodBound(w.Name)
	}
}

func noLatchWithoutTheDaemon(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	stopDaemon(w)
	w.LeaveCNIConfig()
	c.Join(w)
	c.AwaitSchedulingHold(w.Name)
	equal(t, "the latch's files", w.LatchFiles(), "")
	contains(t, "kubelet's journal", w.Journal("kubelet"), "the latch could not be placed")
}

func latchIsTakenAwayBy(script string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinHeld(t, c, w)
		equal(t, "whether there is a latch", w.Has(lab.LatchPath), true)
		w.Run(script)
		gone := func() bool {
			return w.Run("ls /etc/cni/net.d") == "10-old.conflist" && !w.Has("/var/lib/nodegate/latch.env")
		}
		lab.Eventually(t, "the latch and its timer are gone", gone)
		w.Run("systemctl restart --no-block kubelet")
		lab.Throughout(t, 2*time.Second, "they stay away", gone)
		equal(t, "the pod's node", c.Pod(w.Name).Spec.NodeName, "")
	}
}

// strayLatchIsRemoved restores a backup that was made during the hold, in a directory that only the runtime names.
func strayLatchIsRemoved(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Run("cp " + lab.LatchPath + " /root")
	w.InstallCNI()
	w.Run("cp -a /etc/cni/net.d /srv; cp /root/00-00-nodegate.json /srv/net.d; sed -i s,/etc/cni/net.d,/srv/net.d, /etc/containerd/config.toml")
	c.AwaitPodRunning(w.Name)
	w.Run("systemctl restart containerd nodegate")
	lab.Eventually(t, "the copy is gone", func() bool { return !w.Has("/srv/net.d/00-00-nodegate.json") })
	c.AwaitCondition(w.Name, "Ready", yes)
}

// dhcpDaemonSetIsNotKeptOff has the config in the host's image, and the real daemon in a pod with no tolerations of its own.
func dhcpDaemonSetIsNotKeptOff(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/udhcpd.conf", "start 10.244.9.10\nend 10.244.9.99\ninterface br9\nlease_file /tmp/leases\noption subnet 255.255.255.0\n")
	w.Run("ip link add br9 up type bridge; ip addr add 10.244.9.1/24 dev br9; touch /tmp/leases; systemd-run -q busybox udhcpd -f -a 10 /etc/udhcpd.conf")
	c.Must(http.MethodPost, "/apis/apps/v1/namespaces/default/daemonsets", fmt.Sprintf(`
metadata: {name: dhcp}
spec:
  selector: {matchLabels: {app: dhcp}}
  template:
    metadata: {labels: {app: dhcp}}
    spec:
      hostNetwork: true
      hostPID: true
      nodeSelector: {kubernetes.io/hostname: %s}
      containers:
        - name: main
          image: %q
          imagePullPolicy: Never
          command: [/bin/busybox, chroot, /host, /opt/cni/bin/dhcp, daemon]
          securityContext: {privileged: true}
          volumeMounts: [{name: host, mountPath: /host, mountPropagation: HostToContainer}]
      volumes: [{name: host, hostPath: {path: /}}]`, w.Name, lab.PodImage))
	joinWithNetwork(c, w, network("lan", `{"type":"bridge","bridge":"br9","ipam":{"type":"dhcp"}}`), "")
	contains(t, "the pod's address", c.AwaitPodRunning(w.Name), "10.244.9.")
	worksAlone(t)
}

func conditionIsTheOnlyHold(script, reason string, config ...string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.LeaveCNIConfig()
		w.Run(script)
		w.InstallAgent(append(config, tinyWindow)...)
		c.Join(w)
		c.AwaitSchedulingHold(w.Name)
		c.AwaitCondition(w.Name, "Ready", yes)
		c.CreatePod(w.Name)
		c.PodStaysUnbound(w.Name)
		lab.Eventually(t, "status says so", func() bool {
			return w.OK("nodegate status -o json | grep -B 1 'the condition is the only hold' | grep " + reason)
		})
		w.Run("rm /etc/cni/net.d/*-old.conflist")
		w.InstallCNI()
		c.AwaitPodRunning(w.Name)
	}
}

// runtimesTemplateIsRendered has a config that containerd itself writes, once kubelet has given it the pod CIDR.
func runtimesTemplateIsRendered(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/cni/template", network("k8s", bridge("cni0", "{{.PodCIDR}}", "")))
	w.Run(`echo 'conf_template = "/etc/cni/template"' >>/etc/containerd/config.toml; systemctl restart containerd`)
	w.InstallAgent(tinyWindow)
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name)
	equal(t, "whether the pod has a cluster address", c.PodHasClusterAddress(w.Name), true)
	worksAlone(t)
}
