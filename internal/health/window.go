package health

import (
	"time"

	"nodegate/internal/check"
)

// Sample is one probe of the endpoint or of etcd. Its times are uptimes.
type Sample struct {
	Start, End time.Duration
	Result     check.Check
	// PutOff is how long the probe had to wait for its turn of the budget, with no connection open. That is no gap.
	PutOff time.Duration
	// Open says that the connection can be used again. Redials counts the further connections that the probe has made.
	Open    bool
	Redials int
	// Awaiting says that a new connection has yet to be answered. Next is how long the next sample may take to come.
	Awaiting bool
	Next     time.Duration
	// Connected says that something took the connection. Loopback and Local say that a probe which failed went to this host.
	Connected, Loopback, Local bool
	// Change is set when the probe passed, but something had changed since the one before.
	Change check.Check
	// Listing says whether etcd's configured endpoints match its members.
	Listing check.Check
	// ServerIdentity says which server and CA answered. Evidence about one says nothing about another.
	ServerIdentity string
	Route          Route
}

// Route is the address that a probe reached, and a description of the path to it.
// `wait` carries on the daemon's window, and this shows a change between the daemon's last probe and its own first.
type Route struct {
	Peer string `json:"peer"`
	Path string `json:"path"`
}

// Window is the present unbroken run of good samples. Samples are added as they end.
// The daemon hands it to `wait` as JSON, and during an upgrade the two are of different versions.
type Window struct {
	Latest         check.Check `json:"latest"`
	ServerIdentity string      `json:"subject"`
	Route          Route       `json:"way"`
	// The run is proven from First to Last: from the first answer to the start of the latest probe.
	First        time.Duration `json:"first"`
	Last         time.Duration `json:"last"`
	LastResponse time.Duration `json:"heard"`
	// Cause is what last broke the run, and Changed says that it was a change, not a failure.
	Cause   check.Check `json:"cause"`
	Changed bool        `json:"changed"`
	// Awaiting and Next are the latest sample's.
	Awaiting bool          `json:"awaiting,omitempty"`
	Next     time.Duration `json:"next,omitempty"`
}

// Add returns the window after a sample, and the cause if that sample ended a run.
func (w Window) Add(s Sample, rule Rule) (next Window, restart check.Check) {
	next = w
	next.Latest, next.Last, next.LastResponse = s.Result, max(w.Last, s.Start), s.End
	next.Awaiting, next.Next = s.Awaiting, s.Next
	if !s.Result.OK {
		next.Cause, next.Changed = s.Result, false
		if w.Latest.OK {
			restart = s.Result
		}
		return next, restart
	}

	next.ServerIdentity, next.Route = s.ServerIdentity, s.Route
	restart = w.changeAt(s, rule)
	if restart.Applies() {
		next.Cause, next.Changed = restart, true
	}
	// Where the server keeps no connection open, an idle host's probes are too far apart to prove the time between them.
	if restart.Applies() || !w.Latest.OK || (rule.Mode == Idle && s.PutOff > rule.maxGap()) {
		next.First = s.End
	}
	return next, restart
}

// changeAt says why a good sample does not carry the run on, if it does not.
func (w Window) changeAt(s Sample, rule Rule) check.Check {
	// The host may have been paused between two probes, or during this one.
	switch gap := max(s.Start-w.LastResponse-s.PutOff, s.End-s.Start-longestProbe); {
	case s.Change.Applies() || !w.Latest.OK:
		return s.Change
	case s.ServerIdentity != w.ServerIdentity:
		return check.Fail(check.PathChanged, "another server or CA answers now")
	case s.Route.Peer == w.Route.Peer && s.Route.Path != w.Route.Path:
		return check.Fail(check.PathChanged, "the path to %s has changed", s.Route.Peer)
	case gap > rule.maxGap():
		return check.Fail(check.SamplingGap, "nothing was sampled for %s", gap.Round(100*time.Millisecond))
	}
	return check.Check{}
}

// Span is how long the run is known to have lasted, as of the uptime now. A run that has gone quiet counts for nothing.
func (w Window) Span(now time.Duration, rule Rule) time.Duration {
	if !w.Latest.OK || now-w.LastResponse-w.Next > rule.maxGap() {
		return 0
	}
	return max(0, w.Last-w.First)
}

// Check passes only when the run spans the rule's window.
func (w Window) Check(name check.Name, now time.Duration, rule Rule) check.Check {
	span, required := w.Span(now, rule), rule.window()
	progress := span.Truncate(time.Second)
	settling := check.Settling
	if name == check.Etcd {
		settling = check.EtcdSettling
	}
	switch {
	case !w.Latest.Applies():
		return check.Unknown(name, "no probe has finished yet")
	case !w.Latest.OK || span >= required:
		return w.Latest
	case w.Changed && w.Cause.Name == name:
		return check.Fail(w.Cause.Reason, "%s; stable for %s of %s since", w.Cause.Message, progress, required)
	case w.Cause.Applies():
		return check.Fail(settling, "stable for %s of %s, after %s: %s", progress, required, w.Cause.Reason, w.Cause.Message)
	default:
		return check.Fail(settling, "stable for %s of %s", progress, required)
	}
}

// overdue reports whether an answer should have come by now. A probe that hangs is only reported at its timeout,
// and kubelet must not start in the meantime.
func (w Window) overdue(now time.Duration, rule Rule) bool {
	return w.Awaiting || now-w.LastResponse > rule.ProbeInterval
}
