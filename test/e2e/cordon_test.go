package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

func TestCordon(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"uncordoned":      uncordonIsARelease,
		"cordon-release":  cordonIsLiftedBy("systemctl mask --now nodegate; nodegate release"),
		"cordon-purged":   cordonIsLiftedBy("dpkg --purge nodegate"),
		"cordon-observe":  cordonIsLiftedBy("sed -i 's/^hold: {/&mode: observe, /' " + lab.ConfigPath),
		"cordon-deadline": guardLiftsTheCordonAfterAPowerCut,
		"cordon-reset":    cordonOfAResetHostIsNamedAndLiftedAtTheNextJoin,
		"cordoned-before": othersCordonIsLeftAlone,
		"cordoned-again":  cordonIsLeftTo(func(c *lab.Cluster, node string) { c.Cordon(node, false); c.Cordon(node, true) }),
		"drained": cordonIsLeftTo(func(c *lab.Cluster, node string) {
			c.Must(http.MethodPatch, "/api/v1/nodes/"+node, "{spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, effect: NoSchedule}]}}")
		}),
		"karpenter":  karpentersNodeIsNotCordoned,
		"installer":  latchMakesWayForAnInstaller,
		"cni-breaks": cniThatBreaksLaterIsHeld,
	})
}

// joinInTheSecondStage leaves a host with a cordon, and with a trial that fails.
func joinInTheSecondStage(t *testing.T, c *lab.Cluster, w *lab.Host, config ...string) {
	t.Helper()
	joinWithNetwork(c, w, lab.HugeMTU, "", config...)
	if lab.WithoutAgent {
		podIsSpared(t, c, w)
	}
	w.AwaitReason("TrialFailing")
	contains(t, "the annotation", c.Node(w.Name).Annotations[lab.CordonAnnotation], "trial", "deadline", "kubectl uncordon "+w.Name)
	equal(t, "the pod's node", c.Pod(w.Name).Spec.NodeName, "")
}

func uncordonIsARelease(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinInTheSecondStage(t, c, w)
	w.Run("systemctl restart kubelet nodegate")
	c.PodStaysUnbound(w.Name)
	c.Cordon(w.Name, false)
	c.AwaitPodBound(w.Name)
	holdEndedAs(t, w, "Manual")
	nothingOfTheSecondStageIsLeft(t, c, w)
	contains(t, "the warning", w.AwaitReason("TrialFailing").Message, "no pod has started")
	w.Run("systemctl restart kubelet nodegate")
	lab.Throughout(t, 2*time.Second, "it is not cordoned again", func() bool { return c.SecondStageLeft(w) == "" })
}

func cordonIsLiftedBy(script string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinInTheSecondStage(t, c, w, "hold: {timeout: 5m}")
		w.Run(script)
		nothingOfTheSecondStageIsLeft(t, c, w)
		c.AwaitPodBound(w.Name)
	}
}

func guardLiftsTheCordonAfterAPowerCut(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinInTheSecondStage(t, c, w, "hold: {timeout: 30s}")
	w.Run("systemctl mask --now nodegate")
	w.Reboot()
	equal(t, "whether the cordon has outlasted the power cut", lab.CordonedByAgent(c.Node(w.Name)), true)
	c.AwaitPodBound(w.Name)
	nothingOfTheSecondStageIsLeft(t, c, w)
	lab.Eventually(t, "the guard has said why", func() bool { return strings.Contains(w.Journal("nodegate-guard"), "deadline") })
}

func cordonOfAResetHostIsNamedAndLiftedAtTheNextJoin(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinInTheSecondStage(t, c, w)
	w.Reset()
	w.AwaitPhase("Idle")
	contains(t, "release", w.Run("nodegate release"), "kubectl uncordon "+w.Name)
	w.Write(foundConfig, lab.BridgeCNI)
	c.MarkUnreachable(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name)
	nothingOfTheSecondStageIsLeft(t, c, w)
}

func othersCordonIsLeftAlone(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	c.FirstEvent(w.Name)
	c.Cordon(w.Name, true)
	w.InstallCNI()
	c.AwaitCondition(w.Name, "Ready", yes)
	worksAlone(t)
	w.AwaitPhase("Released")
	equal(t, "what is left", c.SecondStageLeft(w), "a cordon ")
	neverCordoned(t, c, w.Name)
}

// cordonIsLeftTo makes the change while nothing of the agent can see it.
func cordonIsLeftTo(change func(c *lab.Cluster, node string)) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinInTheSecondStage(t, c, w)
		w.Run("systemctl mask --now nodegate; pkill -STOP -x nodegate || true")
		change(c, w.Name)
		w.Write(foundConfig, lab.BridgeCNI)
		w.Run("pkill -KILL -x nodegate || true; systemctl unmask nodegate; systemctl start nodegate")
		w.AwaitPhase("Released")
		equal(t, "what is left", c.SecondStageLeft(w), "a cordon ")
	}
}

func karpentersNodeIsNotCordoned(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinWithNetwork(c, w, lab.HugeMTU, "echo KUBELET_EXTRA_ARGS=--node-labels=karpenter.sh/nodepool=a >/etc/default/kubelet")
	c.AwaitPodBound(w.Name)
	worksAlone(t)
	holdEndedAs(t, w, "Skipped")
	contains(t, "the report", w.AwaitReason("TrialFailing").Message, "invalid argument")
	neverCordoned(t, c, w.Name)
	neverUnavailable(t, c, w.Name)
	nothingOfTheSecondStageIsLeft(t, c, w)
}

// latchMakesWayForAnInstaller has a config in the host's image, one of whose plugins comes from a DaemonSet with no tolerations.
func latchMakesWayForAnInstaller(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write(foundConfig, lab.BridgeCNI)
	w.Run("mv /opt/cni/bin/bridge /root; touch -d yesterday " + foundConfig)
	c.PlainDaemonSet("installer", w.Name, true, "busybox cp /host/root/bridge /host/opt/cni/.new; busybox mv /host/opt/cni/.new /host/opt/cni/bin/bridge")
	w.InstallAgent(tinyWindow)
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitPodRunning(w.Name) // the lab's patience is half of the latch's limit
	worksAlone(t)
	holdEndedAs(t, w, "Passed")
	t.Logf("the hold lasted %.0f s", w.Status().Latest("SchedulingHoldPassed").Seconds)
	equal(t, "the pod's failures", sandboxFailure(c, w.Name), "")
}

func cniThatBreaksLaterIsHeld(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinWithNetwork(c, w, lab.BridgeCNI, "", "hold: {whenCNIBreaks: true}")
	c.AwaitPodRunning(w.Name)
	c.DeletePod(w.Name)
	w.Run("mv /opt/cni/bin/bridge /root")
	withAgent(func() { c.AwaitSchedulingHold(w.Name) })
	c.CreatePod(w.Name)
	podIsSpared(t, c, w)
	equal(t, "the latch, the cordon and the manifest", w.LatchFiles()+c.SecondStageLeft(w), "")
	w.Run("mv /root/bridge /opt/cni/bin")
	c.AwaitPodRunning(w.Name)
}
