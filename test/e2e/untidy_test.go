package e2e

import (
	"net/http"
	"testing"
	"time"

	"nodegate/test/lab"
)

// TestUntidyHosts has the hosts on which the agent could do harm. Most of its controls show that the host works alone.
func TestUntidyHosts(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"slow-600ms":     joinsOverASlowLink(lab.Link{RoundTrip: 600 * time.Millisecond}),
		"slow-lossy":     joinsOverASlowLink(lab.Link{RoundTrip: 300 * time.Millisecond, Loss: 0.05}),
		"slow-400ms":     joinsOverASlowLink(lab.Link{RoundTrip: 400 * time.Millisecond, Loss: 0.02}),
		"slow-swing":     joinsOverASlowLink(lab.Link{RoundTrip: 60 * time.Millisecond, Swing: 840 * time.Millisecond, Period: 6 * time.Second}),
		"slow-narrow":    joinsOverANarrowLink,
		"slow-name":      joinsByASlowName,
		"slow-hang":      hangsOnASlowLinkRestartTheWindow,
		"shell-id":       operatorsIDInAShellCommand,
		"computed-id":    operatorsIDIsComputedAtTheStart,
		"later-id":       laterStepAddsAnID,
		"sourced-id":     operatorsIDIsSourcedIfItExists,
		"copied-id":      laterStepCopiesAnID,
		"later-label":    laterStepAddsALabel,
		"ungated":        ungatedHostNeverReusesAnID,
		"hung-step":      operatorsTimeoutStillApplies,
		"reloaded":       holdOutlastsTheStartTimeout,
		"no-place":       unitThatTakesNoIDStillJoins,
		"kubeadm-up":     kubeadmUpgradeKeepsTheID,
		"disabled":       holdEndsWithTheDaemonDisabled,
		"masked":         holdEndsWithTheDaemonMaskedOverAReboot,
		"guard-killed":   holdEndsDespite("kill -KILL $(systemctl show -P MainPID nodegate-guard)", false),
		"guard-again":    holdOutlastsARestartOfTheGuard,
		"guard-stopped":  stoppingTheGuardLeavesARegistrationHold,
		"binary-back":    guardTakesOverOnceTheBinaryIsBack,
		"slow-wrapper":   holdOutlastsAWrapperThatWaits,
		"purged-wrapper": idInTheConfigOutlastsAPurge,
		"state-wiped":    holdEndsDespite("rm /var/lib/nodegate/*", false),
		"state-lost":     holdEndsDespite("rm /var/lib/nodegate/*", true),
		"all-stopped":    holdEndsDespite("systemctl stop 'nodegate*' || true", false),
		"state-torn":     holdEndsDespite("pkill -STOP -x nodegate; : >/var/lib/nodegate/state.json", true),
		"reset-masked":   holdOfAnEarlierJoinEndsWithTheDaemonMasked,
		"bootstraps":     liveNodeBootstrapsAgain(true),
		"bootstraps-new": liveNodeBootstrapsAgain(false),
		"renamed-held":   holdEndsOnARenamedHost,
		"full-disk":      releaseAndRemovalWorkOnAFullDisk,
		"rescue":         purgeFromARescueSystemEndsTheHold,
		"opted-out":      holdEndsDespite("mkdir -p "+dropIns+"; ln -s /dev/null "+dropIns+"zzzz-nodegate.conf", true),
		"frozen":         releaseWorksWithTheDaemonFrozen,
		"policy-rc":      purgeStopsTheDaemonDespitePolicy,
		"removal-stops":  removalStopsEveryUnit,
		"deadline-alone": deadlineSaysHowToEndTheHold,
		"dead-endpoint":  deadEndpointIsHeld,
		"hung-id":        idOnAHungMountFailsTheStart,
		"late-mount":     holdOutlastsALateMount,
		"join-enforces":  joinsOwnModeEnforcesOnASlowHost,
		"static-lb":      endpointIsAStaticPod,
		"later-runtime":  laterStepStartsTheRuntime,
		"later-route":    laterStepAddsTheRoute,
		"later-proxy":    laterStepBypassesTheProxy,
		"later-name":     laterStepRenamesTheHost,
		"later-cloud":    laterStepAddsACloudController,
		"config-typo":    holdEndsDespite("echo 'hold: [' >>"+lab.ConfigPath+"; systemctl start nodegate", false),
		"home-cni":       cniUnderHomeIsSeen,
		"host-flannel":   flanneldIsAServiceOfTheHost,
		"home-kubelet":   kubeletUnderHomeIsSeen,
		"exec-plugin":    execPluginIsUsed(true),
		"exec-fails":     execPluginIsUsed(false),
		"readyz-403":     hiddenReadyzIsNoFault(http.StatusForbidden, "Forbidden"),
		"readyz-404":     hiddenReadyzIsNoFault(http.StatusNotFound, "BadResponse"),
		"readyz-own":     hiddenReadyzIsNoFault(http.StatusOK, "BadResponse"),
		"readyz-503":     hiddenReadyzIsNoFault(http.StatusServiceUnavailable, "BadResponse"),
		"to-cloud":       nodeMovesToACloudController,
		"machine-id":     operatorsIDOutlivesTheMachineID,
		"twin":           liveTwinIsHeld,
		"jinja":          unrenderedTemplateIsHeld,
		"w1":             anotherNodesIDIsReported,
		"azure":          unusualIDIsAccepted,
		"no-provider":    lostProviderIsReported,
	})
}

// worksAlone ends the control of a scenario whose outcome is the same without the agent.
func worksAlone(t *testing.T) {
	if lab.WithoutAgent {
		t.Skip("control: the host works alone, so the agent has to do no worse")
	}
}

// passedItsChecks rules out a release by the deadline.
func passedItsChecks(t *testing.T, w *lab.Host) lab.Entry {
	t.Helper()
	var hold lab.Entry
	lab.Eventually(t, "the hold has passed its checks", func() bool {
		hold = w.Status().Latest("RegistrationHoldPassed")
		return hold.Reason != ""
	})
	return hold
}
