package byoh

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

const (
	// reportDelay keeps what lasts only a moment, such as the hold of a calm join, off the ByoHost.
	reportDelay = time.Second
	// reportGap is far longer than the host agent takes for a write of its own, which gives up after five conflicts in a row.
	reportGap = 5 * time.Second
	// recordingGap replaces reportGap on a node whose join the host agent has yet to record, where giving up would cost a reset.
	recordingGap = 30 * time.Second
	// retryDelay keeps a failed hold's cause on show until the host agent's next try.
	retryDelay = 15 * time.Second
	// messageGap is for a report in which only the words have changed.
	messageGap = time.Minute
)

// ReportWriter keeps the ByoHost's NodegateReady condition true to the host.
type ReportWriter struct {
	// client is the latest that has seen the ByoHost.
	client              *Client
	differsSince, wrote time.Time
	fault               check.Check
}

// Write makes at most one change. It takes the condition off once Cluster API is no longer enabled, and in observe mode.
func (w *ReportWriter) Write(ctx context.Context, m State, status telemetry.Status, enabled bool) worker.OutputResult {
	if !enabled && w.client != nil {
		_ = w.client.Withdraw(ctx) // it has been turned off, so there is no second try
		w.client = nil
	}
	want, known := reportOf(status)
	if m.Host != nil && !status.Observes() {
		w.client = m.Client
	}
	switch {
	case m.Host != nil && status.Observes() && m.Host.Report() != (Report{}):
		_ = m.Client.Withdraw(ctx) // the next run tries again
		return worker.OutputResult{Pause: recordingGap}
	case m.Host == nil || status.Observes() || !known || m.Host.Released() || !w.differs(m.Host.Report(), want):
		w.fault, w.differsSince = check.Check{}, time.Time{}
		return worker.OutputResult{}
	case w.differsSince.IsZero():
		w.differsSince = time.Now()
	}
	if left := time.Until(w.due(m.Host, status, want)); left > 0 {
		return worker.OutputResult{Fault: w.fault, RetryIn: left}
	}

	shown := m.Host.Report()
	want.Since = shown.Since
	if want.Phase != shown.Phase || want.Ready != shown.Ready {
		want.Since = w.differsSince
	}
	err := m.Client.SetReport(ctx, m.Host, want)
	switch {
	case err == nil:
		w.fault, w.wrote, w.differsSince = check.Check{}, time.Now(), time.Time{}
	case apierrors.IsConflict(err): // nothing was written, so the host agent needs no gap
		return worker.OutputResult{Fault: w.fault, Err: err}
	default:
		w.fault = m.Client.Explain(err)
	}
	return worker.OutputResult{Fault: w.fault, Err: err, Pause: clock.Jitter(reportGap)}
}

func (w *ReportWriter) differs(shown, want Report) bool {
	return shown.Phase != want.Phase || shown.Ready != want.Ready || shown.Reason != want.Reason || shown.ProviderID != want.ProviderID ||
		(shown.Text() != want.Text() && time.Since(w.wrote) > messageGap)
}

func (w *ReportWriter) due(host *Host, s telemetry.Status, want Report) time.Time {
	times, shown := []time.Time{w.differsSince.Add(reportDelay)}, host.Report().Phase
	if host.Retrying() && s.Phase == gate.Idle && want.Ready && shown == gate.HoldingRegistration {
		times = append(times, w.differsSince.Add(retryDelay))
	}
	if host.Claimed() && !host.Bootstrapped() && s.Situation == gate.Joined && (shown == gate.HoldingScheduling || shown == gate.Released) {
		times = append(times, w.wrote.Add(recordingGap))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// reportOf reports false while the cause is not known yet.
func reportOf(s telemetry.Status) (r Report, known bool) {
	r = Report{Phase: s.Phase, ProviderID: s.ProviderID}
	causes := slices.DeleteFunc(slices.Clone(s.Causes), func(c check.Check) bool { return !matters(s, c) })
	switch {
	case len(causes) > 0:
		r.Reason, r.Message, r.Remedy = causes[0].Reason, causes[0].Message, causes[0].Remedy
		if r.Reason.Check() == check.Custom { // the operator's checks share their reasons
			r.Message = string(causes[0].Name) + ": " + r.Message
		}
		return r, r.Reason != check.NotChecked
	case s.Phase == gate.Idle:
		r.Message = "nothing is known that would hold a join"
	default:
		r.Message = "nothing is held"
	}
	r.Ready, r.Reason = true, check.OK
	return r, !s.Phase.Holding() && s.Check(check.ProviderID).Reason != check.NotChecked
}

// matters reports whether a cause holds the node, or would hold its next join.
func matters(s telemetry.Status, c check.Check) bool {
	required := c.Definition().Required
	switch s.Phase {
	case gate.Released:
		return c.Name == check.Config // the Node's own conditions show the rest
	case gate.Idle:
		// Probes ahead of a join have no credential, so a refusal says nothing about the join.
		return required != 0 && c.Name != check.CNI && (c.Reason == check.NotChecked || c.Faulty()) && !c.Reason.Past() && c.Reason != check.Unauthorized && c.Reason != check.Forbidden
	case gate.HoldingScheduling:
		// Until kubelet has registered, it is the endpoint that keeps the hold from ending.
		return required&(check.ForScheduling|check.ForSecondStage) != 0 || c.Name == check.Latch || c.Reason == check.HoldNotLifted || (s.Situation.Joining() && required != 0 && c.Faulty())
	}
	return required != 0
}
