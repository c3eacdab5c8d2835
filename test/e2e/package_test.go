package e2e

import (
	"os/exec"
	"testing"
	"time"

	"nodegate/test/lab"
)

func TestPackage(t *testing.T) {
	c := sharedCluster(t)
	clone := cloneAndBuild(t, c)
	runScenarios(t, c, map[string]scenario{
		"lifecycle":       installedUpgradedRemovedPurged(debs(c), 4*time.Second),
		"lifecycle-rpm":   installedUpgradedRemovedPurged(rpms(c), 4*time.Second),
		"lifecycle-tar":   installedUpgradedRemovedPurged(tarballs(c), 4*time.Second),
		"remove-held":     removedDuringARegistrationHold,
		"remove-conflict": removedDuringAConflict,
		"remove-cut-off":  removedWithTheClusterOutOfReach,
		"guide-package":   followsTheGuide("package", "/root"),
		"guide-clone":     followsTheGuide("clone", clone),
		"prometheus":      prometheusAlertsOnAHeldHost,
	})
}

// packages are the commands of one package manager. upgrade may be repeated.
type packages struct{ install, upgrade, remove, purge string }

func debs(c *lab.Cluster) packages {
	return packages{"dpkg -i " + c.Deb(), "dpkg -i " + c.Artifact("packages", "1.0.1", ".deb") + " </dev/null", "dpkg --remove nodegate", "dpkg --purge nodegate"}
}

// rpms leave the state and a changed config behind, as is usual for that format.
func rpms(c *lab.Cluster) packages {
	return packages{
		"rpm -i " + c.Artifact("packages", "1.0.0", ".rpm") + "; systemctl is-enabled nodegate; rpm -V nodegate",
		"rpm -U --replacepkgs " + c.Artifact("packages", "1.0.1", ".rpm"), "rpm -e nodegate",
		"rm -r /etc/nodegate/config.yaml.rpmsave /var/lib/nodegate /var/lib/kubelet/nodegate.env /run/nodegate; rmdir /etc/nodegate",
	}
}

func tarballs(c *lab.Cluster) packages {
	install := func(version string) string {
		return "mkdir -p /root/unpacked; cd /root/unpacked; tar --strip-components 1 -xzf " + c.Artifact("packages", version, ".tar.gz") + "; ./install.sh; systemctl is-enabled nodegate"
	}
	return packages{
		install("1.0.0"), install("1.0.1"), "/root/unpacked/install.sh --uninstall",
		"rm -r /etc/nodegate /var/lib/nodegate /var/lib/kubelet/nodegate.env /run/nodegate",
	}
}

// installedUpgradedRemovedPurged needs the time in which that kind of host would register without the agent.
func installedUpgradedRemovedPurged(p packages, registers time.Duration) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.Run("systemctl disable --now kubelet; dpkg --purge kubelet; systemctl daemon-reload")
		withAgent(func() { w.Run(p.install) })
		w.Configure(longWindow)
		w.InstallKubelet()
		w.LeaveCNIConfig()
		c.CreatePod(w.Name)
		join := c.StartJoin(w, lab.JoinOptions{})
		c.StaysUnregistered(w.Name, registers)
		w.AwaitPhase("HoldingRegistration")
		w.Run("systemd-analyze security --threshold=25 nodegate.service\n" +
			"systemd-analyze verify --man=no nodegate.service nodegate-guard.service kubelet.service")
		t.Log(w.Run("systemd-analyze security nodegate.service | tail -n 1"))

		w.Run(p.upgrade)
		contains(t, "the version", w.Run("nodegate version"), "1.0.1")
		contains(t, "the config after an upgrade", w.Run("cat "+lab.ConfigPath), longWindow)
		c.StaysUnregistered(w.Name, 2*time.Second)
		w.Configure(tinyWindow)
		join.Succeeds()
		registeredWithID(t, c, w.Name)

		c.PodStaysUnbound(w.Name)
		kubelet, daemon := w.KubeletPID(), w.Run("systemctl show -P MainPID nodegate")
		w.Run(p.upgrade)
		c.PodStaysUnbound(w.Name)
		if w.Run("systemctl show -P MainPID nodegate") == daemon {
			t.Fatal("the upgrade did not restart the daemon")
		}

		w.Run(p.remove)
		equal(t, unavailable, c.Condition(w.Name, unavailable).Status, no)
		equal(t, "the agent's own condition", c.Condition(w.Name, "NodegateCNIReady").Type, "")
		c.AwaitPodBound(w.Name)
		equal(t, "kubelet's PID after two upgrades and a removal", w.KubeletPID(), kubelet)
		w.Run("test -e /var/lib/nodegate/provider-id.json; systemctl restart kubelet; " + p.purge)
		equal(t, "what the purge left", w.Run("find /etc /usr /var/lib /run -xdev -name '*nodegate*' ! -path '/run/systemd/*'"), "")
	}
}

func removedDuringARegistrationHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	w.AwaitPhase("HoldingRegistration")
	refusal, _ := w.Try("tar --strip-components 1 -C /root -xzf " + c.Artifact("packages", "1.0.0", ".tar.gz") + "; /root/install.sh --uninstall")
	contains(t, "what install.sh says of the deb's files", refusal, "with that package manager")
	w.Run("dpkg --remove nodegate")
	join.Succeeds()
	c.AwaitPodBound(w.Name)
	equal(t, "whether the daemon runs", w.OK("pgrep -x nodegate"), false)
}

func removedDuringAConflict(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.CreateNode(w.Name, "acme://other")
	join := c.StartJoin(w, lab.JoinOptions{})
	keptOffTheOldNode(t, c, w.Name)
	w.AwaitReason("IDConflict")
	w.AwaitPhase("HoldingRegistration")
	w.Run("dpkg --purge nodegate")
	join.Succeeds()
	awaitKubeletOn(t, c, w)
}

func removedWithTheClusterOutOfReach(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.Join(w)
	c.AwaitSchedulingHold(w.Name)
	w.Break(lab.Refuse)
	advice := kubectlPatch.FindString(w.Run("dpkg --remove nodegate"))
	follow(c, w, advice)
	equal(t, unavailable, c.Condition(w.Name, unavailable).Status, "")
}

// cloneAndBuild does the guide's one step that needs Go, which lab hosts do not have.
func cloneAndBuild(t *testing.T, c *lab.Cluster) string {
	cmd := exec.Command("sh", "-ec", `git -c safe.directory='*' clone -q "$0" "$1"; make -s -C "$1" build`, lab.RepoDir(t), c.Shared("clone"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return "/shared/clone"
}

// followsTheGuide runs the guide's own commands, changing only the example's address.
func followsTheGuide(install, dir string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.Write("/usr/local/bin/sudo", "#!/bin/sh\nexec \"$@\"\n")
		w.Run(`chmod +x /usr/local/bin/sudo; cp ` + c.Deb() + ` /root/nodegate_1.0.0_"$(dpkg --print-architecture)".deb`)
		w.Write("/home/byoh/.byoh/config", "") // the guide is for hosts that have BYOH's host agent
		var output string
		for _, step := range []string{"observe", install, "configure", "check", "enforce", "add-check"} {
			if !lab.WithoutAgent {
				output += w.Run("cd " + dir + "\n" + guideStep(t, step))
			}
		}
		join := c.StartJoin(w, lab.JoinOptions{})
		withAgent(func() {
			w.AwaitPhase("HoldingRegistration")
			firstCause(t, w, "CheckFailing", "/data")
			contains(t, "explain", w.Run("nodegate explain CheckFailing; ls /usr/share/nodegate/docs"), "Remedy: ", "runbook.md")
		})
		w.Run("mkdir -p /data; mount -t tmpfs tmpfs /data")
		join.Succeeds()
		contains(t, "what the checks printed", output, "ahead of a join have passed", "observing", registeredWithID(t, c, w.Name), "Idle")
		if install == "clone" {
			w.Run("make -C " + dir + " uninstall; systemctl restart kubelet")
			equal(t, "what is left in /usr", w.Run("find /usr -type f -name '*nodegate*'"), "")
		}
	}
}
