package gate

import (
	"maps"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// State is all that the decision remembers. It is stored, so that a restart resets no deadline.
type State struct {
	// Boot is the start of the boot in which the state was last brought up to date.
	Boot clock.Instant `json:"boot,omitzero"`
	// Join identifies the join that the holds belong to, and Began is when the gate first saw it.
	Join  string        `json:"join,omitempty"`
	Began clock.Instant `json:"began,omitzero"`

	// EndpointAnswered says that the endpoint has taken a connection during this join's registration hold.
	EndpointAnswered bool `json:"endpointAnswered,omitempty"`

	Registration Hold `json:"registration,omitzero"`
	Scheduling   Hold `json:"scheduling,omitzero"`
	// ConditionSet says that the Node may still carry the agent's NetworkUnavailable condition.
	ConditionSet bool `json:"marked,omitempty"`
	// MarkedNode names that Node. It outlasts a reset, after which the agent can no longer clear the condition.
	MarkedNode string `json:"markedNode,omitempty"`

	// Cordoned and CordonedNode are the same for the agent's cordon.
	Cordoned     bool   `json:"cordoned,omitempty"`
	CordonedNode string `json:"cordonedNode,omitempty"`
	// TrialPlaced says that the trial's manifest may still be on the host.
	TrialPlaced bool `json:"trialPlaced,omitempty"`

	// CNIWorked and CNIBroke are kept for hold.whenCNIBreaks alone. CNIBroke is zero unless CNI has stopped working.
	CNIWorked bool          `json:"cniWorked,omitempty"`
	CNIBroke  clock.Instant `json:"cniBroke,omitzero"`

	// Totals counts the holds that have ended on this host, by TotalKey.
	Totals map[string]int `json:"totals,omitempty"`
}

// Hold is the state of one of the two holds.
type Hold struct {
	// Active is true from when the hold is armed until it ends.
	Active bool          `json:"active,omitempty"`
	Armed  clock.Instant `json:"armed,omitzero"`
	// Since is when the deadline began to run; zero while it does not.
	Since clock.Instant `json:"since,omitzero"`
	// Causes are the faults seen while it was active.
	Causes []check.Reason `json:"causes,omitempty"`
	// Requested is an end that an operator has asked for.
	Requested Outcome `json:"requested,omitempty"`

	// Only a scheduling hold uses these fields. CordonAsked is since when its cordon has been due and not set.
	Trigger       Trigger       `json:"trigger,omitempty"`
	CordonAsked   clock.Instant `json:"cordonAsked,omitzero"`
	CordonGivenUp bool          `json:"cordonGivenUp,omitempty"`

	Outcome Outcome       `json:"outcome,omitempty"`
	Ended   clock.Instant `json:"ended,omitzero"`
}

// Trigger says what has begun a scheduling hold. It is empty for the hold of hold.afterReboot.
type Trigger string

// The triggers.
const (
	ByJoin  Trigger = "Join"
	ByBreak Trigger = "Break"
)

// Kind names a hold.
type Kind string

// The two holds.
const (
	Registration Kind = "registration"
	Scheduling   Kind = "scheduling"
)

// Kinds lists the holds.
var Kinds = []Kind{Registration, Scheduling}

// Outcome says how a hold ended.
type Outcome string

// The outcomes.
const (
	Passed   Outcome = "Passed"   // every check passed
	Deadline Outcome = "Deadline" // released by hold.timeout
	Manual   Outcome = "Manual"   // released by `nodegate release`, or by `kubectl uncordon`
	Removed  Outcome = "Removed"  // released because the package is being removed
	Failed   Outcome = "Failed"   // kubelet's start was failed at the deadline
	// Cancelled means that kubelet's start was failed because the host's Machine is gone.
	Cancelled Outcome = "Cancelled"
	// Superseded means that kubelet has registered in some other way.
	Superseded Outcome = "Superseded"
	// ModeChanged means that hold.mode was set to observe during the hold.
	ModeChanged Outcome = "ModeChanged"
	// Waived means that the endpoint was not waited for, because a static pod of this kubelet brings it up.
	Waived Outcome = "Waived"
	// Skipped means that CNI cannot be checked from here, or that the Node cannot be written or cordoned.
	Skipped Outcome = "Skipped"
	// Abandoned means that the host was reset, or began another join.
	Abandoned Outcome = "Abandoned"
)

// Outcomes lists the outcomes.
var Outcomes = []Outcome{Passed, Deadline, Manual, Removed, Failed, Cancelled, Superseded, ModeChanged, Waived, Skipped, Abandoned}

// TotalKey indexes State.Totals.
func TotalKey(kind Kind, outcome Outcome) string { return string(kind) + "/" + string(outcome) }

// Hold returns one of the two holds.
func (s *State) Hold(kind Kind) *Hold {
	if kind == Registration {
		return &s.Registration
	}
	return &s.Scheduling
}

// Request asks for the present hold to end, and names it. Removed ends both. It never applies to a later hold.
func (s *State) Request(outcome Outcome, now clock.Instant) (kind Kind, held bool) {
	if !s.Registration.Active && s.Registration.Outcome == Failed {
		s.Registration = Hold{Active: true, Armed: now} // systemd is about to start kubelet again
	}
	if outcome == Removed && s.Scheduling.Active {
		s.Scheduling.Requested = outcome
	}
	for _, kind := range Kinds {
		if hold := s.Hold(kind); hold.Active {
			hold.Requested = outcome
			return kind, true
		}
	}
	return Scheduling, s.NeedsCleanup()
}

// Holding reports whether a hold is armed, or has left something behind.
func (s State) Holding() bool {
	return s.Registration.Active || s.Scheduling.Active || s.NeedsCleanup()
}

// NeedsCleanup reports whether a scheduling hold's condition, cordon or manifest may be in place.
func (s State) NeedsCleanup() bool { return s.MarksNode() || s.TrialPlaced }

// MarksNode reports whether the Node may carry the agent's condition or its cordon.
func (s State) MarksNode() bool { return s.ConditionSet || s.Cordoned }

// ProvesJoin reports whether the hold is active, and is one that has a second stage.
func (h Hold) ProvesJoin() bool { return h.Active && h.Trigger == ByJoin }

// EndedHold is a hold at its end.
type EndedHold struct {
	Kind Kind
	Hold
	// Awaiting is what it still waited for.
	Awaiting []check.Check
}

// Length is how long the hold lasted, or has lasted.
func (h Hold) Length(now clock.Instant) time.Duration {
	if !h.Active {
		now = h.Ended
	}
	return now.Sub(h.Armed)
}

func (s *State) end(kind Kind, outcome Outcome, now clock.Instant) {
	hold := s.Hold(kind)
	hold.Active, hold.Since, hold.Requested, hold.Outcome, hold.Ended = false, clock.Instant{}, "", outcome, now
	totals := map[string]int{}
	maps.Copy(totals, s.Totals) // the caller's state stays as it was
	totals[TotalKey(kind, outcome)]++
	s.Totals = totals
}

func (h *Hold) addCauses(checks check.Set) {
	for _, c := range checks {
		if c.Faulty() && !slices.Contains(h.Causes, c.Reason) {
			h.Causes = append(slices.Clip(h.Causes), c.Reason)
		}
	}
}
