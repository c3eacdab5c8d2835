package fleet

import (
	"nodegate/internal/byoh"
	"nodegate/internal/check"
)

const notReported check.Reason = "NotReported"

// The ByoHost itself shows these faults, whatever the agent reports.
var (
	stale = check.Explanation{
		Reason: "Stale", Meaning: "The agent has been silent for 15 minutes.",
		Remedy: "Check that the host is on, and that nodegate.service runs and reaches the management cluster. " +
			"If every host is stale, check BYOH's manager, whose webhook has to admit each heartbeat.",
	}
	cleanupStuck = check.Explanation{
		Reason: "CleanupStuck", Meaning: "The host's Machine is gone, BYOH has not returned it to the pool, and its agent has been silent for 15 minutes.",
		Remedy: "Check that the host is on. Read the log of BYOH's host agent on that host.",
	}
	bootstrapFailing = check.Explanation{
		Reason: "BootstrapFailing", Meaning: "The bootstrap data has failed, for no cause that the agent shows.",
		Remedy: "Read the log of BYOH's host agent on that host.",
	}
	notANode = check.Explanation{
		Reason: "NotANode", Meaning: "BYOH has bootstrapped the host, and the host is no node, as after a `kubeadm reset`.",
		Remedy: "Delete its Machine.",
	}
)

// Reasons explains the reasons that a host of the fleet may have, other than its checks'.
func Reasons() []check.Explanation {
	return []check.Explanation{stale, cleanupStuck, bootstrapFailing, notANode, {
		Reason: notReported, Meaning: "The ByoHost has no condition of nodegate's.",
		Remedy: "Install nodegate on that host, and run `nodegate doctor` there. In observe mode, set clusterAPI.reportWhileObserving: true.",
	}, {
		Reason: byoh.WouldHaveHeld, Meaning: "In observe mode, the node works, and its join would have been held.",
		Remedy: "Fix the fault that the message names, or choose other timeouts, before you enforce.",
	}}
}
