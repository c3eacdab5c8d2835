package byoh

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/lazy"
)

// The agent's conditions on the ByoHost. heldCondition is there only during a hold, and its message is the hold's name.
const (
	ConditionType = "NodegateReady"
	heldCondition = "NodegateHeld"
)

// WouldHaveHeld is the reason, in observe mode, of a node that works and whose join would have been held.
const WouldHaveHeld check.Reason = "WouldHaveHeld"

// Report is what the agent's conditions say. A ByoHost has no other field for the phase and the ID, so they are in the message.
type Report struct {
	Phase gate.Phase
	Ready bool
	// Reason is the root cause's, or OK.
	Reason                      check.Reason
	Message, Remedy, ProviderID string
	// Since is when Ready or Phase last changed. A change from one hold to the next does not count.
	Since time.Time
	// Hold is empty unless there is a hold that a release could end.
	Hold    gate.HoldName
	Release Release
}

var reportMessage = lazy.Regexp(`^(?:([A-Z]\w+): )?(.*?)(?:\. Remedy: (.*?))?(?: \(providerID (\S+)\))?$`)

// Report is the zero value if the ByoHost has none of those conditions.
func (h *Host) Report() Report {
	all := h.conditions()
	r := Report{Hold: gate.HoldName(all[heldCondition].Message), Release: releaseOf(all[releaseCondition])}
	if c, found := all[ConditionType]; found {
		parts := reportMessage().FindStringSubmatch(strings.Join(strings.Fields(c.Message), " "))
		r.Phase, r.Message, r.Remedy, r.ProviderID = gate.Phase(parts[1]), parts[2], parts[3], parts[4]
		r.Ready, r.Reason, r.Since = c.Status == metav1.ConditionTrue, cmp.Or(check.Reason(c.Reason), check.NotChecked), c.LastTransitionTime.Time
	}
	return r
}

// Text is the message of the NodegateReady condition.
func (r Report) Text() string {
	text := string(r.Phase) + ": " + r.Message
	if r.Remedy != "" {
		text += ". Remedy: " + r.Remedy
	}
	if r.ProviderID != "" {
		text += " (providerID " + r.ProviderID + ")"
	}
	return text
}

// Routine reports whether even a join with no faults makes this report.
func (r Report) Routine() bool {
	return r.Ready || r.Reason.Pending() || (r.Phase == gate.HoldingScheduling && r.Reason == check.CNIConfigMissing)
}

func (r Report) conditions() (all []Condition) {
	since := metav1.NewTime(r.Since)
	if r.Reason != "" {
		c := Condition{
			Type: ConditionType, Status: metav1.ConditionFalse, Severity: "Warning",
			Reason: string(r.Reason), Message: r.Text(), LastTransitionTime: since,
		}
		if r.Ready {
			c.Status, c.Severity = metav1.ConditionTrue, ""
		} else if r.Routine() {
			c.Severity = "Info"
		}
		all = append(all, c)
	}
	if r.Hold != "" {
		all = append(all, Condition{
			Type: heldCondition, Status: metav1.ConditionTrue, Reason: string(r.Phase), Message: string(r.Hold), LastTransitionTime: since,
		})
	}
	if r.Release != (Release{}) {
		all = append(all, r.Release.condition())
	}
	return all
}
