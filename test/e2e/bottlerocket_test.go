package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

const commits = "POST /tx/commit"

func TestBottlerocket(t *testing.T) {
	scenarios := map[string]scenario{
		"br-host":          hostContainerHoldsBoth,
		"br-no-plugin":     noPluginIsRun,
		"br-killed":        killedAroundEachCall,
		"br-apply":         failedApplyIsSeenAndRetried,
		"br-plain":         plainContainerSaysWhatItCannotSee,
		"br-plain-restart": plainContainerRestartsWithTheAPI,
		"eksa-calls":       otherCallsPassThrough,
		"br-observed":      bottlerocketIsOnlyObserved,
		"br-late":          kubeletWasNotStandalone,
		"br-eksa":          eksAnywhereOwnsStandaloneMode,
		"br-bootstrap":     bootstrapContainerHoldsTheFirstBootOnly,
		"br-bootstrap2":    bootstrapContainerExitsByItsDeadline,
	}
	for name, example := range examples {
		scenarios[name] = func(t *testing.T, c *lab.Cluster, w *lab.Host) { example.run(t, c, w, readExample(t, example.file)) }
	}
	runOnBottlerocket(t, bottlerocketCluster(t, 3), scenarios)
}

func bottlerocketCluster(t *testing.T, etcdMembers int) *lab.Cluster {
	l := newLab(t)
	c := l.Init(l.Boot("cp1"), lab.Options{EtcdMembers: etcdMembers, IAM: true})
	c.Artifact("image", "1.0.0", ".tar")
	eksaImages = c.EKSAImages("bottlerocket/" + examples["eksa-upgrade"].file)
	lab.Make(t, "build")
	return c
}

func runOnBottlerocket(t *testing.T, c *lab.Cluster, scenarios map[string]scenario) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := c.For(t)
			scenario(t, c, c.BootBare(name))
		})
	}
}

func idOf(w *lab.Host) string { return "tinkerbell://eksa-system/" + w.Name }

// bottlerocket boots from the user data that the product itself prints.
func bottlerocket(t *testing.T, c *lab.Cluster, w *lab.Host, config string, settings map[string]string, flags ...string) *lab.Bottlerocket {
	t.Helper()
	cmd := exec.Command(filepath.Join(lab.RepoDir(t), "bin/nodegate"), append([]string{"user-data", "--image", "lab.invalid/nodegate:1", "--cluster-dns-ip", "10.96.0.10", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(config + "\nproviderID: {provider: tinkerbell, parts: {namespace: eksa-system, hardware: " + w.Name + "}}\n")
	userData, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("user-data: %v: %s", err, userData)
	}
	return c.AsBottlerocket(w, lab.FirstBoot{UserData: string(userData), Settings: settings})
}

func registeredAsBottlerocket(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	if id := c.FirstEvent(w.Name).Object.Spec.ProviderID; id != idOf(w) {
		lab.Symptom(t, "the Node's first providerID is %q, want %s", id, idOf(w))
	}
}

func hostContainerHoldsBoth(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, "apiserver: {stableFor: 5s}", nil)
	w.Write("/etc/kubernetes/static-pods/static.yaml", `apiVersion: v1
kind: Pod
metadata: {name: static}
spec:
  hostNetwork: true
  containers: [{name: main, image: "`+lab.PodImage+`", imagePullPolicy: Never, command: [/bin/busybox, sleep, "4242"]}]
`)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	w.Break(lab.Reset)
	b.Start()
	withAgent(func() { // a kubelet that waits for its certificate runs none
		lab.Eventually(t, "the static pod runs", func() bool { return w.OK("pgrep -f '^/bin/busybox sleep 4242'") })
	})
	w.Flap(time.Second, 2500*time.Millisecond, lab.Reset, lab.Refuse, lab.Reset, lab.Refuse)
	c.StaysUnregistered(w.Name, time.Second)
	equal(t, "commits while the endpoint flaps", b.Calls(commits), 0)

	registeredAsBottlerocket(t, c, w)
	c.InitializeNode(w.Name)
	c.PodStaysUnbound(w.Name)
	equal(t, "the latch", c.Latched(w.Name) && w.Has(lab.LatchPath), true)
	w.AwaitReason("CNIPluginMissing")
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	equal(t, "the phase in the metrics", w.Metric(`nodegate_phase{phase="Released"}`), 1)
	if strings.Contains(b.Console(), lab.Token) {
		t.Fatal("the token is on the console")
	}

	w.Run("systemctl restart " + b.Unit)
	w.AwaitPhase("Released")
	w.Write("/local/host-containers/nodegate/user-data", "hold: {timeout: soon}")
	w.Reboot()
	contains(t, "the reason", w.AwaitReason("ConfigInvalid").Message, "user-data", "hold.timeout")
	contains(t, "kubelet's flags after a reboot with bad user data", w.KubeletArgs(), "--kubeconfig")
	equal(t, "commits, after a restart and a reboot", b.Calls(commits), 2)
}

// noPluginIsRun has a plugin that a pod has written. The runtime would confine it, and never asks for its VERSION.
// The host's files are read-only in the container, so the plugin shows a run by crashing, which would fail the check.
func noPluginIsRun(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, nil)
	w.Write("/opt/cni/bin/planted", "#!/bin/sh\nkill -KILL $$\n")
	w.Run("chmod +x /opt/cni/bin/planted")
	w.Write("/etc/cni/net.d/10-planted.conflist", `{"cniVersion": "1.0.0", "name": "n", "plugins": [{"type": "planted"}]}`)
	b.Start()
	c.FirstEvent(w.Name)
	worksAlone(t)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
}

func killedAroundEachCall(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, nil)
	moments := []string{"before GET /settings", "after GET /settings"}
	for _, tx := range []string{"nodegate-provider-id", "nodegate-standalone-mode"} {
		moments = append(moments, "before PATCH /settings "+tx, "after PATCH /settings "+tx,
			"before POST /tx/commit_and_apply "+tx, "after POST /tx/commit_and_apply "+tx, "before GET /settings", "after GET /settings")
	}
	b.KillAt(moments...)
	b.Start()
	registeredAsBottlerocket(t, c, w)
	lab.Eventually(t, "every kill has happened", func() bool { return b.Calls("killed") == len(moments) })
	w.InstallCNI()
	w.AwaitPhase("Released")
	equal(t, "commits", b.Calls(commits), 2)
}

func failedApplyIsSeenAndRetried(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, nil)
	fix := b.FailApplies()
	b.Start()
	c.StaysUnregistered(w.Name, 5*time.Second)
	contains(t, "the reason", w.AwaitReason("ReleaseFailed").Message, "provider-id is committed", "not applied")
	equal(t, "standalone-mode while the ID is not rendered", b.Setting("kubernetes.standalone-mode"), "true")
	fix()
	registeredAsBottlerocket(t, c, w)
	equal(t, "commits", b.Calls(commits), 2)
}

func plainContainerSaysWhatItCannotSee(t *testing.T, c *lab.Cluster, w *lab.Host) {
	bottlerocket(t, c, w, tinyWindow, map[string]string{"host-containers.nodegate.superpowered": "false"}).Start()
	registeredAsBottlerocket(t, c, w)
	w.AwaitPhase("Released")
	w.AwaitReason("RuntimeNotVisible")
	w.AwaitReason("NodeNotVisible")
}

func plainContainerRestartsWithTheAPI(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, map[string]string{"host-containers.nodegate.superpowered": "false"})
	w.Break(lab.Refuse)
	b.Start()
	awaitServed(t, w, "ConnectionRefused")
	b.CrashAPI()
	w.Heal()
	registeredAsBottlerocket(t, c, w)
	contains(t, "the console", b.Console(), "the settings API has restarted")
}

func kubeletWasNotStandalone(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, map[string]string{"kubernetes.standalone-mode": "false"})
	b.Start()
	noBetterAlone(t, c.FirstEvent(w.Name).Object.Spec.ProviderID == "", "the Node has no providerID, and nothing says so")
	contains(t, "the warning", w.AwaitReason("NotStandalone").Message, "nothing could be held")
	equal(t, "commits", b.Calls(commits), 0)
}

func eksAnywhereOwnsStandaloneMode(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, map[string]string{"host-containers.kubeadm-bootstrap.enabled": "true"})
	b.Start()
	c.StaysUnregistered(w.Name, 6*time.Second)
	w.AwaitReason("StandaloneOwnedElsewhere")
	equal(t, "writes", b.Calls("PATCH")+b.Calls("POST"), 0)
}

func bootstrapContainerHoldsTheFirstBootOnly(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, "apiserver: {stableFor: 4s}", nil, "--bootstrap")
	w.Break(lab.Reset)
	b.Start()
	w.Flap(time.Second, 2*time.Second, lab.Reset, lab.Refuse, lab.Reset)
	c.StaysUnregistered(w.Name, time.Second)
	equal(t, "containerd during the hold", w.Run("systemctl show -P ActiveState containerd"), "inactive")
	registeredAsBottlerocket(t, c, w)

	w.Break(lab.Drop)
	w.Write("/local/bootstrap-containers/nodegate/user-data", "not: [valid")
	w.Reboot() // which waits for the whole boot, though a hold would last five minutes
	equal(t, "the container's result", w.Run("systemctl show -P Result "+b.Unit), "success")
	equal(t, "commits", b.Calls(commits), 1)
}

func bootstrapContainerExitsByItsDeadline(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow+"\nhold: {timeout: 4s}", nil, "--bootstrap")
	w.Break(lab.Hang)
	b.Start()
	lab.Eventually(t, "the boot goes on", func() bool { return w.KubeletPID() != "0" })
	w.Heal()
	registeredAsBottlerocket(t, c, w)
	contains(t, "the console", b.Console(), "released by its deadline", "Timeout")
}
