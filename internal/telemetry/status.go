// Package telemetry shows what the agent sees and does: status, history, metrics and their HTTP port.
package telemetry

import (
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
)

// Status is the agent's view at one moment. Its JSON is a public contract.
type Status struct {
	Phase gate.Phase `json:"phase"`
	// Mode is hold.mode.
	Mode string `json:"mode"`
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
	Holds   Holds   `json:"holds"`
	History []Entry `json:"history"`
	// Observed is absent unless the daemon runs in observe mode.
	Observed *Observed `json:"observed,omitempty"`
	// NotChecked is what `doctor` has not looked at.
	NotChecked []Gap `json:"notChecked,omitempty"`
	// Symptoms are the stuck pods and the repeated errors that `doctor` has seen, whatever their cause.
	Symptoms []Symptom `json:"symptoms,omitempty"`

	Platform check.Platform `json:"-"`
	// Totals is gate.State.Totals.
	Totals map[string]int `json:"-"`
	// Awaiting is gate.Decision.Awaiting.
	Awaiting []check.Check `json:"-"`
}

// Observed is what the agent would be doing with `hold.mode: enforce`. Its fields are as in Status.
type Observed struct {
	Phase    gate.Phase     `json:"phase"`
	Holds    Holds          `json:"holds"`
	Totals   map[string]int `json:"-"`
	Awaiting []check.Check  `json:"-"`
}

// Would is the zero value outside observe mode.
func (s Status) Would() Observed {
	if s.Observed == nil {
		return Observed{}
	}
	return *s.Observed
}

// Gap is something that was not checked.
type Gap struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Symptom is either the error of some stuck pods, or an error that kubelet has logged that many times.
type Symptom struct {
	Message string   `json:"message"`
	Pods    []string `json:"pods,omitempty"`
	Times   int      `json:"times,omitempty"`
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

// Observed describes a hold that observe mode has left out.
func (h Hold) Observed() string {
	if seconds(h.Seconds) == 0 {
		return wouldHold(h.Kind, h.Outcome, h.Causes, 0)
	}
	return fmt.Sprintf("%s [%s]", wouldHold(h.Kind, h.Outcome, h.Causes, h.Seconds), seconds(h.Seconds))
}

// Check is the zero value if that check does not apply.
func (s Status) Check(name check.Name) check.Check { return s.Checks.Get(name) }

// Observes reports whether hold.mode is observe.
func (s Status) Observes() bool { return s.Mode == config.ModeObserve }

// ReleaseRefusal says why a release may not end the present hold. It is nil if a release may.
func (s Status) ReleaseRefusal() error {
	for _, c := range s.Checks.Required(check.AlwaysEnforced) {
		if s.Phase == gate.HoldingRegistration && c.Faulty() {
			return fmt.Errorf("not released, since the Node could get a wrong providerID or none, which cannot be undone: %s\nremedy: %s", c, c.Remedy)
		}
	}
	return nil
}

// ForConditions has the results that the Node's conditions show.
// An ID that is about to be recorded is not called valid yet, or its condition would flap where recording fails.
// Nor is CNI called ready while a hold waits for the trial, or while sandboxes keep failing.
func (s Status) ForConditions() check.Set {
	shown := s.Checks
	if s.Check(check.ProviderID).OK && s.ProviderID != "" && !s.Recorded {
		shown = shown.Without(check.ProviderID)
	}
	for _, c := range append([]check.Check{s.Check(check.Pods)}, s.Awaiting...) {
		if c.Name == check.Trial || c.Name == check.Pods {
			c.Name = check.CNI
			shown = shown.With(c)
		}
	}
	return shown
}

// Holds has at most one of each kind.
type Holds []Hold

// Get is the zero value if there has been none of that kind since the join.
func (holds Holds) Get(kind gate.Kind) Hold {
	if i := slices.IndexFunc(holds, func(h Hold) bool { return h.Kind == kind }); i >= 0 {
		return holds[i]
	}
	return Hold{}
}

// Summarize says in one line what is held and what is awaited.
func Summarize(s Status) string {
	if would := s.Would(); would.Phase.Holding() && len(would.Awaiting) > 0 && !s.Phase.Holding() {
		return fmt.Sprintf("observing: would be holding %s, waiting for %s", would.Phase.Kind(), would.Awaiting[0])
	}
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
	if s.Observes() && !s.Phase.Holding() {
		line = "observing: nothing is held"
	}
	switch {
	case s.Phase.Holding() && len(s.Awaiting) > 0:
		return fmt.Sprintf("%s, waiting for %s", line, s.Awaiting[0])
	case s.Phase == gate.HoldingScheduling && s.Situation.Joining():
		return line + ", waiting for kubelet to join"
	case s.Phase == gate.HoldingScheduling:
		return line + ", until what held it has been taken away"
	case len(s.Causes) > 0 && s.Causes[0].Faulty():
		return fmt.Sprintf("%s; %s", line, s.Causes[0])
	}
	return line
}
