package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

func TestChecks(t *testing.T) {
	const onceAsked = "until [ -e /host/root/go ]; do busybox sleep 0.1; done\n"
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"host-checks": hostChecksHoldRegistration,
		"bad-command": commandsDoNoHarm,
		"gpu-pool":    daemonSetIsAwaited("A GPU pool", "gpu", "no allocatable nvidia.com/gpu", onceAsked+"exec /shared/standin device-plugin nvidia.com/gpu"),
		"csi-driver":  daemonSetIsAwaited("A CSI driver", "volumes", "has not registered", onceAsked+"exec /shared/standin csi-driver ebs.csi.aws.com"),
		"dns-probe":   dnsExampleIsAwaited,
		"health-url":  healthURLMayBeOnThePodNetwork,
		"after-join":  checkOnlyReportsAfterTheJoin,
	})
}

func awaitCheck(t *testing.T, w *lab.Host, name, reason, message string) {
	t.Helper()
	lab.Eventually(t, name+" is "+reason+", with: "+message, func() bool {
		for _, c := range w.Status().Checks {
			if c.Name == name && c.Reason == reason && strings.Contains(c.Message, message) {
				return true
			}
		}
		return false
	})
}

func hostChecksHoldRegistration(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/systemd/system/vpn.service", "[Service]\nExecStart=/bin/busybox httpd -f -p 127.0.0.1:8765 -h /root\n")
	w.Run("echo ok >/root/index.html; mkdir /data; systemctl daemon-reload")
	w.InstallAgent(tinyWindow, `checks:
  clock:  {timeSynced: true, holds: nothing}
  data:   {mount: /data, holds: registration}
  homes:  {mount: /home, holds: registration}
  vpn:    {unit: vpn, holds: registration}
  web:    {url: "http://127.0.0.1:8765/", holds: registration}
  device: {file: /dev/gpu0, holds: registration}
  smi:    {command: [/bin/sh, -c, 'echo "$1 of ${0}"; head -c 1 /dev/gpu0 >/etc/proof', "$HOME", "100%n"], holds: registration}`)
	withAgent(func() { // the daemon makes them ahead of a join too, inside its sandbox
		for name, message := range map[string]string{
			"data": "nothing is mounted", "homes": "nothing is mounted", "vpn": "is inactive", "web": "refused", "device": "does not exist", "smi": "100%n of $HOME",
		} {
			awaitCheck(t, w, name, "CheckFailing", message)
		}
	})
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	doctorExits(t, w, 1)
	w.Run("mount -t tmpfs tmpfs /data; mount -t tmpfs tmpfs /home; systemctl start vpn")
	c.StaysUnregistered(w.Name, 3*time.Second)
	w.Run("cp -a /dev/zero /dev/gpu0")
	join.Succeeds()
	passedItsChecks(t, w)
	for _, name := range []string{"data", "homes", "vpn", "web", "device", "smi"} {
		c.AwaitCondition(w.Name, "nodegate/"+name, yes)
	}
	// Lab hosts share this machine's clock, so either answer may be the right one.
	synced := w.OK("busybox adjtimex | awk '/maxerror/ { exit $2 >= 16000000 }'")
	awaitCheck(t, w, "clock", map[bool]string{true: "OK", false: "CheckFailing"}[synced], "synchronized")
}

func commandsDoNoHarm(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow, `checks:
  hangs:   {command: [/bin/sh, -c, 'trap "" TERM; exec sleep 701'], timeout: 1s}
  forks:   {command: [/bin/sh, -c, 'setsid sleep 702 & echo forked']}
  floods:  {command: [/usr/bin/yes, flood], timeout: 1s}
  chatty:  {command: [/bin/sh, -c, 'seq 100000; exit 1']}
  unknown: {command: [/bin/sh, -c, 'echo password=hunter2; exit 3']}
  missing: {command: [/no/such]}`)
	w.InstallCNI()
	c.Join(w)
	worksAlone(t)
	awaitCheck(t, w, "hangs", "CheckUnknown", "within 1s")
	awaitCheck(t, w, "forks", "OK", "forked")
	awaitCheck(t, w, "floods", "CheckUnknown", "flood flood")
	awaitCheck(t, w, "chatty", "CheckFailing", "1 2 3")
	awaitCheck(t, w, "unknown", "CheckUnknown", "exited with 3. password=[redacted]")
	awaitCheck(t, w, "missing", "CheckUnknown", "/no/such")
	lab.Throughout(t, 4*time.Second, "no run overlaps another, or outlives its end", func() bool {
		return w.OK("[ $(pgrep -cfx 'sleep 701') -le 1 ] && [ $(pgrep -cfx 'sleep 702') -le 1 ]")
	})
	w.Configure(tinyWindow)
	w.AwaitPhase("Released")
	lab.Eventually(t, "nothing of the commands is left", func() bool {
		return !w.OK("pgrep -fx 'sleep 70[12]' || systemctl list-units --all | grep nodegate-check || ls -d /run/nodegate/check-*")
	})
	equal(t, "the daemon's restarts", w.Run("systemctl show -P NRestarts nodegate"), "0")
	lab.Eventually(t, "their conditions are gone", func() bool { return c.Condition(w.Name, "nodegate/hangs").Type == "" })
}

// podWaitsFor returns once the check fails with that message, and an ordinary pod has been seen to wait.
func podWaitsFor(t *testing.T, c *lab.Cluster, w *lab.Host, name, message string) {
	t.Helper()
	c.CreatePod(w.Name)
	c.Join(w)
	withAgent(func() { awaitCheck(t, w, name, "CheckFailing", message) })
	c.AwaitCondition(w.Name, "Ready", yes)
	lab.Prevents(t, 3*time.Second, "a pod is bound before "+name+" is there", func() bool { return c.Pod(w.Name).Spec.NodeName != "" })
	c.AwaitCondition(w.Name, "nodegate/"+name, no)
}

// daemonSetIsAwaited runs one of the guide's examples, with a DaemonSet on the pod network.
func daemonSetIsAwaited(heading, name, message, script string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.InstallCNI()
		w.InstallAgent(tinyWindow, checksExample(t, heading)[0])
		w.Run("mkdir -p /run/nvidia/validations; touch /run/nvidia/validations/driver-ready")
		c.PlainDaemonSet(name, w.Name, false, script)
		podWaitsFor(t, c, w, name, message)
		w.Run("touch /root/go")
		c.AwaitPodRunning(w.Name)
		holdEndedAs(t, w, "Passed")
		c.AwaitCondition(w.Name, "nodegate/"+name, yes)
		nothingOfTheSecondStageIsLeft(t, c, w)
	}
}

func dnsExampleIsAwaited(t *testing.T, c *lab.Cluster, w *lab.Host) {
	example := checksExample(t, "A DaemonSet that tests DNS")
	w.Write(foundConfig, network("n", bridge("cni0", "10.244.0.0/16", `"isDefaultGateway":true,`)))
	w.InstallAgent(tinyWindow, example[0])
	c.Must(http.MethodPost, "/apis/apps/v1/namespaces/kube-system/daemonsets", strings.NewReplacer(
		"busybox:1.37", lab.PodImage, "kubernetes.io/os: linux", "kubernetes.io/hostname: "+w.Name).Replace(example[1]))
	podWaitsFor(t, c, w, "dns", "0 of 1 pods are Ready")
	contains(t, "the summary", w.Status().Summary, "dns: 0 of 1 pods are Ready")
	w.Run("ip addr add 10.96.0.10/32 dev lo; systemd-run -q /shared/standin cluster-dns 10.96.0.10")
	c.AwaitPodRunning(w.Name)
	holdEndedAs(t, w, "Passed")
}

func healthURLMayBeOnThePodNetwork(t *testing.T, c *lab.Cluster, w *lab.Host) {
	// The trial waits for that URL, so this pod gets the range's first address.
	c.PlainDaemonSet("health", w.Name, false, "echo ok >/index.html; exec busybox httpd -f -p 8080 -h /")
	joinWithNetwork(c, w, lab.BridgeCNI, "", "cni: {healthURL: 'http://10.244.0.2:8080/'}")
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
	holdEndedAs(t, w, "Passed")
	contains(t, "the hold's record", w.Status().Latest("SchedulingHoldPassed").Message, "CNIHealthFailing")
}

func checkOnlyReportsAfterTheJoin(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallCNI()
	w.InstallAgent(tinyWindow, "checks: {driver: {file: /root/ready, interval: 1s}}")
	podWaitsFor(t, c, w, "driver", "/root/ready does not exist")
	c.Cordon(w.Name, false)
	c.AwaitPodRunning(w.Name)
	holdEndedAs(t, w, "Manual")
	w.Run("touch /root/ready")
	c.AwaitCondition(w.Name, "nodegate/driver", yes)
	w.Run("rm /root/ready")
	c.AwaitCondition(w.Name, "nodegate/driver", no)
	equal(t, "what holds the node", c.SecondStageLeft(w), "")
	equal(t, "the metric", w.Metric(`nodegate_check_state{check="driver",state="failing"}`), 1)
	conditions := c.Node(w.Name).Status.Conditions
	equal(t, "the last condition", conditions[len(conditions)-1].Type, "Ready")
	w.Run("dpkg --purge nodegate")
	equal(t, "the condition after the removal", c.Condition(w.Name, "nodegate/driver").Type, "")
}
