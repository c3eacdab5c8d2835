package byoh

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

// This file says what the agent's status means for the ByoHost's condition and label.

// usualSchedulingHold is how long a new node may wait for its CNI, before that counts as a hold. The alerts use the same time.
const usualSchedulingHold = 3 * time.Minute

// reportOf has the reason NotChecked while the cause is not known.
func reportOf(s telemetry.Status) Report {
	r := Report{Phase: s.Phase, ProviderID: s.ProviderID}
	causes := slices.DeleteFunc(slices.Clone(s.Causes), func(c check.Check) bool { return !matters(s, c) })
	if kubelet := s.Check(check.Kubelet); s.Phase == gate.Released && kubelet.Reason == check.KubeletExiting {
		causes = append(causes, kubelet) // between two exits, it is only a warning
	}
	if would := s.Would(); would.Phase.Holding() && len(would.Awaiting) > 0 {
		causes, r.Message = would.Awaiting, fmt.Sprintf("would be holding %s: ", would.Phase.Kind())
	}
	switch hold, observed := observedHold(s); {
	case len(causes) > 0:
		cause := causes[0]
		if cause.Reason.Check() == check.Custom { // the operator's checks share their reasons
			r.Message += string(cause.Name) + ": "
		}
		r.Reason, r.Message, r.Remedy = cause.Reason, r.Message+cause.Message, cause.Remedy
	case s.Phase.Holding() || s.Check(check.ProviderID).Reason == check.NotChecked:
		r.Reason, r.Message = check.NotChecked, s.Summary
	case s.Phase == gate.Idle:
		r.Ready, r.Reason, r.Message = true, check.OK, "nothing is known that would hold a join"
	case observed:
		r.Ready, r.Reason, r.Message = true, WouldHaveHeld, hold.Observed()
	default:
		r.Ready, r.Reason, r.Message = true, check.OK, "nothing is held"
	}
	return r
}

// observedHold finds a hold of this join that observe mode has left out, and that a join with no faults would not have had.
func observedHold(s telemetry.Status) (telemetry.Hold, bool) {
	for _, hold := range s.Would().Holds {
		if len(hold.Causes) > 0 && (hold.Kind == gate.Registration || hold.Seconds > usualSchedulingHold.Seconds()) {
			return hold, true
		}
	}
	return telemetry.Hold{}, false
}

// matters reports whether a cause holds the node, would hold its next join, or keeps a released node from working.
func matters(s telemetry.Status, c check.Check) bool {
	required := c.Definition().Required
	switch s.Phase {
	case gate.Released:
		return true
	case gate.Idle:
		// Probes ahead of a join have no credential, so a refusal says nothing about the join.
		refused := c.Reason == check.Unauthorized || c.Reason == check.Forbidden
		return required != 0 && c.Name != check.CNI && (c.Reason == check.NotChecked || c.Faulty()) && !c.Reason.Past() && !refused
	case gate.HoldingScheduling:
		// Until kubelet has registered, it is the endpoint that keeps the hold from ending.
		delaysJoin := s.Situation.Joining() && required != 0 && c.Faulty()
		return required&(check.ForScheduling|check.ForSecondStage) != 0 || c.Name == check.Latch || c.Reason == check.HoldNotLifted || delaysJoin
	}
	return required != 0
}

// readyLabelOf says whether the host's next join would go through. It reports false while that is not known yet.
// Observe mode has no label, since it holds no join and must not change which hosts are claimed.
func readyLabelOf(s telemetry.Status, claimed bool) (label string, known bool) {
	if s.Observes() {
		return "", true
	}
	if s.Phase == gate.Idle && !claimed {
		r := reportOf(s)
		return strconv.FormatBool(r.Ready), r.Reason != check.NotChecked
	}
	// The host may be claimed again as soon as it is released. Only these faults go with it to another cluster.
	ownFault := func(c check.Check) bool {
		return c.Faulty() && (c.Definition().Required&check.AlwaysEnforced != 0 || c.Reason.Check() == check.Custom)
	}
	return strconv.FormatBool(!slices.ContainsFunc(s.Checks.Required(check.ForEveryJoin), ownFault)), true
}
