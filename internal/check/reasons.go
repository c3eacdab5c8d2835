package check

import "slices"

// Reason is a stable code for a finding. docs/reasons.md is generated from their declarations.
type Reason string

// Reasons that any check can have.
const (
	OK         Reason = "OK"
	NotChecked Reason = "NotChecked"
)

// The reasons that make a Node's NetworkUnavailable condition the agent's own.
const (
	NetworkHeld     = "NodegateCNINotReady"
	NetworkReleased = "NodegateReleased"
)

type reasonDefinition struct {
	check           Name
	meaning, remedy string
	traits          []trait
}

type trait int

const (
	pending trait = iota
	past
	// minor is a warning that gives way to any other of its check.
	minor
	// unseen is a warning that the check could not be made.
	unseen
	// onlyDoctor keeps a reason that the daemon never finds out of the metrics.
	onlyDoctor
	// A warning leaves its check's condition True, unless it has one of these two traits.
	conditionFalse
	conditionUnchanged
)

// These are complete once the package's variables are initialized.
var reasons, reasonsOf = map[Reason]reasonDefinition{}, map[Name][]Reason{}

// reason declares one of a check's reasons, with what it means and what to do about it.
func (n Name) reason(code Reason, meaning, remedy string, traits ...trait) Reason {
	reasons[code] = reasonDefinition{n, meaning, remedy, traits}
	reasonsOf[n] = append(reasonsOf[n], code)
	return code
}

func (r Reason) is(t trait) bool { return slices.Contains(reasons[r].traits, t) }

// Check names the check that the reason belongs to.
func (r Reason) Check() Name { return reasons[r].check }

// Explanation is what a reason says in general, on a kubeadm host.
type Explanation struct {
	Reason          Reason
	Meaning, Remedy string
}

// Explain is for a reason of a check.
func (r Reason) Explain() Explanation { return Explanation{r, reasons[r].meaning, reasons[r].remedy} }

// General explains the reasons that belong to no one check.
func General() []Explanation {
	const seeCause = "Run `nodegate status` on the host, or `nodegate fleet`, which say what the hold waits for."
	return []Explanation{
		{OK, "The check has passed.", "Nothing."},
		{NotChecked, "There is no evidence yet. That does not count as passing, so a hold waits for it.", Unknown("", "").Remedy},
		{NetworkHeld, "nodegate keeps the Node NetworkUnavailable, because its CNI config does not work yet.", "Read the Node's condition NodegateCNIReady, or run `nodegate doctor` on the host."},
		{NetworkReleased, "nodegate has kept the Node NetworkUnavailable, and no longer does.", "Nothing."},
		{"HoldingRegistration", "kubelet is kept from registering, so there is no Node yet.", seeCause},
		{"HoldingScheduling", "Workloads are kept off the Node until it has shown that it can run them.", seeCause},
	}
}

// Pending reports whether the reason stands for evidence still being gathered.
func (r Reason) Pending() bool { return r == NotChecked || r.is(pending) }

// Past reports whether the reason stands for a change that is over, though the window has yet to fill again.
func (r Reason) Past() bool { return r.is(past) }

// Unseen reports whether the reason, as a warning, says that its check could not be made in full.
func (r Reason) Unseen() bool { return r.is(unseen) }

// OnlyDoctor reports whether it takes `doctor` to find that reason.
func (r Reason) OnlyDoctor() bool { return r.is(onlyDoctor) }

// Reasons lists the reasons that belong to a check.
func Reasons(name Name) []Reason {
	return slices.Sorted(slices.Values(reasonsOf[name]))
}

// Condition is the Node condition that shows this result, and its status. The type is empty if there is nothing to write.
func (c Check) Condition() (conditionType string, isTrue bool) {
	if c.Reason.Pending() || c.Reason.is(conditionUnchanged) {
		return "", false
	}
	return c.Definition().Condition, c.OK && !c.Reason.is(conditionFalse)
}
