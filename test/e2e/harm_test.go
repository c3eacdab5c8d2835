package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

// TestNoHarm has hosts on which the agent's defaults could make things worse.
func TestNoHarm(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"wrong-id":        anothersIDCanBeReplaced(false),
		"wrong-id-handed": anothersIDCanBeReplaced(true),
		"not-byoh":        packageGivesNoIDWithoutBYOH,
		"byoh-user":       packageFindsBYOHUnderAnyUser,
		"ready-last":      readyStaysTheLastCondition,
		"reset-purge":     removalAfterAResetSaysHowToLiftTheHold,

		"expired-cert":  expiredCertificateIsRepaired,
		"expired-token": expiredCertificateIsBootstrappedAgain,
		"own-dirs":      joinedKubeletWithItsOwnDirectoriesStarts,
		"own-address":   onlyAddressIsNeverToBeDeleted,

		"budget": probesKeepToTheirBudget,

		"remote":       otherHostsSeeNoDetails,
		"file-names":   remedyQuotesAnyFileName,
		"cni-versions": containerd1IgnoresCNIVersions,
	})
}

// anothersIDCanBeReplaced is the usual way to correct an ID. If handed, a released agent has put it into kubelet's flags.
func anothersIDCanBeReplaced(handed bool) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		const wrong, right, none = "vsphere://4210aaaa-1111-2222-3333-000000000bad", "vsphere://4210aaaa-1111-2222-3333-444455556666", "providerID: {provider: none}"
		recorded := func(id string) {
			withAgent(func() {
				lab.Eventually(t, id+" is on record", func() bool { return w.OK("grep -qF " + id + " /var/lib/nodegate/provider-id.json") })
			})
		}
		c.Join(w)
		c.FirstEvent(w.Name)
		c.SetProviderID(w.Name, wrong)
		flags := w.Run("cat " + flagsFile)
		if handed {
			w.InstallReleasedAgent(lab.SecondRelease, lab.Deb, none)
			recorded(wrong)
			w.Run("systemctl restart kubelet")
			withAgent(func() { kubeletHasID(t, w, wrong) })
			w.UpgradeAgent(lab.Deb)
		} else {
			w.InstallAgent(none)
			recorded(wrong)
			w.Run("systemctl restart kubelet")
		}
		id, _ := comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
		equal(t, "the returned Node's ID", id, "")
		equal(t, "kubelet's flags", w.Run("cat "+flagsFile), flags)
		c.SetProviderID(w.Name, right)
		worksAlone(t)
		recorded(right)
		c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)
	}
}

func installWithTinyWindow(w *lab.Host) {
	w.InstallPackage()
	w.Write("/etc/nodegate/config.d/window.yaml", tinyWindow)
}

func packageGivesNoIDWithoutBYOH(t *testing.T, c *lab.Cluster, w *lab.Host) {
	installWithTinyWindow(w)
	c.Join(w)
	equal(t, "the Node's first ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, "")
	c.SetProviderID(w.Name, "metal://rack1/7")
	worksAlone(t)
	w.InstallCNI()
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	contains(t, "doctor", w.Run("nodegate doctor"), "provider auto chose none, because no BYOH host agent runs")
}

func packageFindsBYOHUnderAnyUser(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Run("echo 'ops:x:1234:1234::/srv/ops:/bin/sh' >>/etc/passwd; mkdir -p /srv/ops/.byoh; touch /srv/ops/.byoh/config; chown -R 1234 /srv/ops; chmod 700 /srv/ops")
	installWithTinyWindow(w)
	w.InstallCNI()
	c.Join(w)
	registeredWithID(t, c, w.Name)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	contains(t, "doctor", w.Run("nodegate doctor"), "provider auto chose byoh, because /srv/ops/.byoh/config exists")
}

func readyStaysTheLastCondition(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.Join(w)
	withAgent(func() { c.AwaitSchedulingHold(w.Name) })
	w.InstallCNI()
	withAgent(func() { c.AwaitCondition(w.Name, unavailable, no) })
	c.AwaitCondition(w.Name, "Ready", yes)
	w.PowerOff()
	c.AwaitCondition(w.Name, "Ready", corev1.ConditionUnknown)
	for i, event := range c.History(w.Name) {
		if conditions := event.Object.Status.Conditions; conditions[len(conditions)-1].Type != "Ready" {
			t.Fatalf("in version %d of the Node, Ready is not last: %v", i, conditions)
		}
	}
	worksAlone(t)
}

func removalAfterAResetSaysHowToLiftTheHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.Join(w)
	withAgent(func() { c.AwaitSchedulingHold(w.Name) })
	w.Reset()
	c.MarkUnreachable(w.Name)
	withAgent(func() {
		w.AwaitPhase("Idle")
		removal := w.Run("dpkg --purge nodegate")
		contains(t, "the removal", removal, "kubectl patch")
		equal(t, unavailable, c.Condition(w.Name, unavailable).Status, yes)
		follow(c, w, kubectlPatch.FindString(removal))
	})
	w.InstallCNI()
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
}

func onlyAddressIsNeverToBeDeleted(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent()
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { useServer(w, w.IP) }})
	lab.Throughout(t, 3*time.Second, "there is no Node", func() bool { return c.Node(w.Name) == nil })
	noBetterAlone(t, true, "kubelet looks for its cluster at this host's own address, and nothing says so")
	w.AwaitReason("VIPOnThisHost")
	if said, _ := w.Try("nodegate doctor"); !strings.Contains(said, "Keep that address") || strings.Contains(said, "addr del") {
		t.Fatalf("doctor says:\n%s", said)
	}
}

func otherHostsSeeNoDetails(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	c.StartJoin(w, broken(w, lab.Refuse))
	code, _ := w.Scrape("/status")
	if lab.WithoutAgent {
		equal(t, "the answer of a port that nothing serves", code, 0)
		worksAlone(t)
	}
	awaitServed(t, w, "ConnectionRefused")
	remote := func() (both string) {
		for _, route := range []string{"/status", "/readyz"} {
			_, body := w.Scrape(route)
			both += body
		}
		return both
	}
	lab.Eventually(t, "the history has the outage", func() bool { return strings.Contains(remote(), `"kind":"endpoint"`) })
	contains(t, "what another host sees", remote(), "waiting for endpoint", "Start the apiserver or balancer")
	if private := regexp.MustCompile(`10\.77\.|/etc/|/run/|byoh:|` + w.Name).FindString(remote()); private != "" {
		t.Fatalf("another host sees %q:\n%s", private, remote())
	}
	contains(t, "what this host sees", w.Run("curl -s localhost:20258/status"), lab.VIP)
	w.Configure(longWindow, "metrics: {showDetails: true}")
	lab.Eventually(t, "another host sees the details that were asked for", func() bool { return strings.Contains(remote(), lab.VIP) })
}

func remedyQuotesAnyFileName(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	c.AwaitCondition(w.Name, "Ready", yes)
	worksAlone(t)
	for _, name := range []string{"00-a'$(touch ran)'.conflist", "00-b  two.conflist", "00-c`touch ran`\".conflist", "00-d\n;touch ran;.conflist"} {
		file := "/etc/cni/net.d/" + name
		w.Write(file, "{")
		s, _ := w.Doctor()
		_, command, _ := strings.Cut(s.Because("CNIConfigInvalid").Remedy, "run `")
		w.Run("cd /root; " + strings.TrimSuffix(command, "`."))
		if w.Has(file) || !w.Has(file+".nodegate-leftover") || w.Has("/root/ran") {
			t.Fatalf("for %q, the remedy is: %s", name, command)
		}
	}
}

func containerd1IgnoresCNIVersions(t *testing.T, c *lab.Cluster, w *lab.Host) {
	config := regexp.MustCompile(`"cniVersion": *"[^"]*"`).ReplaceAllString(lab.BridgeCNI, `"cniVersion": "1.0.0", "cniVersions": ["0.4.0", "1.0.0", "1.1.0"]`)
	w.InstallAgent(tinyWindow)
	w.Write("/etc/cni/net.d/00-podnet.conflist", config)
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name)
	worksAlone(t)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
}
