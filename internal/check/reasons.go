package check

import (
	"maps"
	"slices"
)

// Reason is a stable code for a finding. Each has an entry in docs/reasons.md.
type Reason string

// Reasons that any check can have.
const (
	OK         Reason = "OK"
	NotChecked Reason = "NotChecked"
)

type reasonDefinition struct {
	// check is filled in by lookUp.
	check     Name
	remedy    string
	kind      reasonKind
	condition conditionRule
	// onlyDoctor keeps a reason that the daemon never finds out of the metrics.
	onlyDoctor bool
}

type reasonKind int

const (
	_ reasonKind = iota
	pending
	past
	// minor is a warning that gives way to any other of its check.
	minor
	// unseen is a warning that the check could not be made.
	unseen
)

// conditionRule is for the warnings that do not simply leave their check's condition True.
type conditionRule int

const (
	_ conditionRule = iota
	conditionFalse
	conditionUnchanged
)

func (r Reason) lookUp() reasonDefinition {
	for _, check := range Builtin {
		if definition, found := check.reasons[r]; found {
			definition.check = check.Name
			return definition
		}
	}
	return reasonDefinition{}
}

// Check names the check that the reason belongs to.
func (r Reason) Check() Name { return r.lookUp().check }

// Pending reports whether the reason stands for evidence still being gathered.
func (r Reason) Pending() bool { return r == NotChecked || r.lookUp().kind == pending }

// Past reports whether the reason stands for a change that is over, though the window has yet to fill again.
func (r Reason) Past() bool { return r.lookUp().kind == past }

// Unseen reports whether the reason, as a warning, says that its check could not be made in full.
func (r Reason) Unseen() bool { return r.lookUp().kind == unseen }

// OnlyDoctor reports whether it takes `doctor` to find that reason.
func (r Reason) OnlyDoctor() bool { return r.lookUp().onlyDoctor }

// Reasons lists the reasons that belong to a check.
func Reasons(name Name) []Reason { return slices.Sorted(maps.Keys(name.Definition().reasons)) }

// Condition is the Node condition that shows this result, and its status. The type is empty if there is nothing to write.
func (c Check) Condition() (conditionType string, isTrue bool) {
	definition := c.Reason.lookUp()
	if c.Reason.Pending() || definition.condition == conditionUnchanged {
		return "", false
	}
	return c.Definition().Condition, c.OK && definition.condition != conditionFalse
}
