package gate

import (
	"time"

	"nodegate/internal/check"
)

// Sample is one probe of the endpoint or of etcd. Its times are uptimes.
type Sample struct {
	Start, End time.Duration
	Result     check.Check
	// Change is set when the probe passed, but something had changed since the one before.
	Change check.Check
	// Subject says what answered. Evidence about one subject says nothing about another.
	Subject string
	Way     Way
}

// Way is the address that a probe reached, and a description of the path to it.
// It shows a change that fell between two probers, neither of which could see it.
type Way struct {
	Peer string `json:"peer"`
	Path string `json:"path"`
}

// Window is the present unbroken run of good samples. Samples are added in the order in which they began.
type Window struct {
	Latest  check.Check `json:"latest"`
	Subject string      `json:"subject"`
	Way     Way         `json:"way"`
	// The run is proven from First to Last: from the first answer to the start of the latest probe.
	First time.Duration `json:"first"`
	Last  time.Duration `json:"last"`
	// Heard is when the latest answer came.
	Heard time.Duration `json:"heard"`
	// Cause is what last broke the run, and Changed says that it was a change, not a failure.
	Cause   check.Check `json:"cause"`
	Changed bool        `json:"changed"`
}

// Add returns the window after a sample, and the cause if that ended a run.
// Samples further apart than maxGap leave time unaccounted for, which ends a run too.
func (w Window) Add(s Sample, maxGap time.Duration) (Window, check.Check) {
	running, gap := w.Latest.OK, s.Start-w.Last
	next := w
	next.Latest, next.Last, next.Heard = s.Result, s.Start, s.End

	if !s.Result.OK {
		next.Cause, next.Changed = s.Result, false
		// A timeout is only noticed late. Probes that began after it, and were answered, are still evidence.
		if next.First = max(w.First, s.End); s.Result.Reason == check.Timeout {
			next.First = w.First
		}
		if running {
			return next, s.Result
		}
		return next, check.Check{}
	}

	next.Subject, next.Way = s.Subject, s.Way
	cause := s.Change
	switch {
	case cause.Applies() || !running:
	case s.Subject != w.Subject:
		cause = check.Fail(check.PathChanged, "another server or CA answers now")
	case s.Way.Peer == w.Way.Peer && s.Way.Path != w.Way.Path:
		cause = check.Fail(check.PathChanged, "the path to %s has changed", s.Way.Peer)
	case gap > maxGap:
		cause = check.Fail(check.SamplingGap, "nothing was sampled for %s", gap.Round(100*time.Millisecond))
	default:
		return next, check.Check{}
	}
	next.First = max(w.First, s.End)
	if cause.Applies() {
		next.Cause, next.Changed = cause, true
	}
	return next, cause
}

// Span is how long the run is known to have lasted, as of the uptime now. A run that has gone quiet counts for nothing.
func (w Window) Span(now, maxGap time.Duration) time.Duration {
	if !w.Latest.OK || now-w.Heard > maxGap {
		return 0
	}
	return max(0, w.Last-w.First)
}

// Judge passes only when the run spans the policy's window.
func (w Window) Judge(name check.Name, now time.Duration, p Policy) check.Check {
	span := w.Span(now, p.MaxGap)
	progress := span.Truncate(time.Second)
	settling := check.Settling
	if name == check.Etcd {
		settling = check.EtcdSettling
	}
	switch {
	case !w.Latest.Applies():
		return check.Unknown(name, "no probe has finished yet")
	case !w.Latest.OK || span >= p.StableFor:
		return w.Latest
	case w.Changed && w.Cause.Name == name:
		return check.Fail(w.Cause.Reason, "%s; stable for %s of %s since", w.Cause.Message, progress, p.StableFor)
	case w.Cause.Applies():
		return check.Fail(settling, "stable for %s of %s, after %s: %s", progress, p.StableFor, w.Cause.Reason, w.Cause.Message)
	default:
		return check.Fail(settling, "stable for %s of %s", progress, p.StableFor)
	}
}
