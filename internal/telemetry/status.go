// Package telemetry shows what the agent sees and does: status, history, metrics and their HTTP port.
package telemetry

import (
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

// Status is the agent's view at one moment. Its JSON is a public contract.
type Status struct {
	Phase gate.Phase `json:"phase"`
	// Summary is the one line that the log, `systemctl status` and the CLI all show.
	Summary    string         `json:"summary"`
	Situation  gate.Situation `json:"situation"`
	NodeName   string         `json:"nodeName"`
	ProviderID string         `json:"providerID"`
	// Source is where the ID came from, and Recorded says that it is on disk.
	Source   string `json:"providerIDSource"`
	Recorded bool   `json:"providerIDRecorded"`

	Checks check.Set `json:"checks"`
	// Causes are the checks that matter now, root cause first, without those that only follow from another.
	Causes []check.Check `json:"causes"`
	// Window is absent while none is being measured.
	Window  *Window `json:"window,omitempty"`
	Holds   []Hold  `json:"holds"`
	History []Entry `json:"history"`

	// Totals is gate.State.Totals.
	Totals map[string]int `json:"-"`
}

// Window is how far the endpoint's window has filled.
type Window struct {
	StableSeconds   float64 `json:"stableSeconds"`
	RequiredSeconds float64 `json:"requiredSeconds"`
}

// Hold is the present or latest hold of one kind.
type Hold struct {
	Kind    gate.Kind `json:"kind"`
	Active  bool      `json:"active"`
	Seconds float64   `json:"seconds"`
	// RemainingSeconds is the time to the deadline; absent if none runs.
	RemainingSeconds float64        `json:"remainingSeconds,omitempty"`
	Causes           []check.Reason `json:"causes,omitempty"`
	Outcome          gate.Outcome   `json:"outcome,omitempty"`
	Ended            time.Time      `json:"ended,omitzero"`
}

// Check is the zero value if that check does not apply.
func (s Status) Check(name check.Name) check.Check { return s.Checks.Get(name) }

// Hold is the zero value if there has been none of that kind since the join.
func (s Status) Hold(kind gate.Kind) Hold {
	if i := slices.IndexFunc(s.Holds, func(h Hold) bool { return h.Kind == kind }); i >= 0 {
		return s.Holds[i]
	}
	return Hold{}
}

// Summarize says in one line what is held and what is awaited.
func Summarize(s Status, awaiting []check.Check) string {
	var line string
	switch s.Phase {
	case gate.Idle:
		line = "idle: no join is under way"
	case gate.HoldingRegistration:
		line = "holding registration"
	case gate.HoldingScheduling:
		line = "holding scheduling"
	case gate.Released:
		line = "released: nothing is held"
	}
	switch {
	case s.Phase.Holding() && len(awaiting) > 0:
		return fmt.Sprintf("%s, waiting for %s", line, awaiting[0])
	case s.Phase == gate.HoldingScheduling && s.Situation.Joining():
		return line + ", waiting for kubelet to get its certificate"
	case s.Phase == gate.HoldingScheduling:
		return line + ", until the latch is removed and the Node's condition cleared"
	case len(s.Causes) > 0 && s.Causes[0].Faulty():
		return fmt.Sprintf("%s; %s", line, s.Causes[0])
	}
	return line
}
