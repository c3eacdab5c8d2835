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

// ConditionType is the agent's condition on the ByoHost.
const ConditionType = "NodegateReady"

// Report is what that condition says. A ByoHost has no other field for the phase and the ID, so they are in the message.
type Report struct {
	Phase gate.Phase
	Ready bool
	// Reason is the root cause's, or OK.
	Reason                      check.Reason
	Message, Remedy, ProviderID string
	// Since is when Phase or Ready last changed.
	Since time.Time
}

var reportMessage = lazy.Regexp(`^(?:([A-Z]\w+): )?(.*?)(?:\. Remedy: (.*?))?(?: \(providerID (\S+)\))?$`)

// Report is the zero value if the ByoHost has no such condition.
func (h *Host) Report() Report {
	c := h.condition(ConditionType)
	if c.Type == "" {
		return Report{}
	}
	parts := reportMessage().FindStringSubmatch(strings.Join(strings.Fields(c.Message), " "))
	return Report{
		Phase: gate.Phase(parts[1]), Ready: c.Status == metav1.ConditionTrue, Reason: cmp.Or(check.Reason(c.Reason), check.NotChecked),
		Message: parts[2], Remedy: parts[3], ProviderID: parts[4], Since: c.LastTransitionTime.Time,
	}
}

// Text is the condition's message.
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

func (r Report) condition() Condition {
	c := Condition{Type: ConditionType, Status: metav1.ConditionFalse, Severity: "Warning", Reason: string(r.Reason), Message: r.Text(), LastTransitionTime: metav1.NewTime(r.Since)}
	if r.Ready {
		c.Status, c.Severity = metav1.ConditionTrue, ""
	} else if r.Routine() {
		c.Severity = "Info"
	}
	return c
}
