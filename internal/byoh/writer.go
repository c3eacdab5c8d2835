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
	// pendingDelay keeps a working node's report as it is while a daemon that has just started makes its first checks.
	pendingDelay = 30 * time.Second
	// messageGap is for a report in which only the words have changed.
	messageGap = time.Minute
)

// ReportWriter keeps the agent's conditions on the ByoHost true to the host.
type ReportWriter struct {
	// client is the latest that has seen the ByoHost while reports were on.
	client              *Client
	differsSince, wrote time.Time
	fault               check.Check
}

// Withdraw is for when reports are off. It takes what the agent has written off the ByoHost.
func (w *ReportWriter) Withdraw(ctx context.Context, m State) worker.OutputResult {
	client := w.client // with Cluster API turned off, this is the last chance
	*w = ReportWriter{wrote: w.wrote}
	if m.Host != nil {
		if client = m.Client; m.Host.Report() == (Report{}) && !m.Host.hasMetadata() {
			return worker.OutputResult{}
		}
	}
	if client == nil {
		return worker.OutputResult{}
	}
	_ = client.Withdraw(ctx) // in observe mode, the next run tries again
	return worker.OutputResult{Pause: recordingGap}
}

// Write makes at most one change.
func (w *ReportWriter) Write(ctx context.Context, m State, status telemetry.Status, state gate.State) worker.OutputResult {
	var shown, want Report
	if m.Host != nil {
		w.client, shown = m.Client, m.Host.Report()
		want = nextReport(shown, status, state)
	}
	switch {
	case m.Host == nil || m.Host.Released() || !w.differs(shown, want):
		w.fault, w.differsSince = check.Check{}, time.Time{}
		return worker.OutputResult{}
	case w.differsSince.IsZero():
		w.differsSince = time.Now()
	}
	if left := time.Until(w.due(m.Host, status, shown, want)); left > 0 {
		return worker.OutputResult{Fault: w.fault, RetryIn: left}
	}

	want.Since = shown.Since
	if stillHeld := want.Phase.Holding() && shown.Phase.Holding(); !stillHeld && (want.Phase != shown.Phase || want.Ready != shown.Ready) {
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
		shown.Hold != want.Hold || shown.Release != want.Release || (shown.Text() != want.Text() && time.Since(w.wrote) > messageGap)
}

func (w *ReportWriter) due(host *Host, s telemetry.Status, shown, want Report) time.Time {
	times := []time.Time{w.differsSince.Add(reportDelay)}
	if host.Retrying() && s.Phase == gate.Idle && want.Ready && shown.Phase == gate.HoldingRegistration {
		times = append(times, w.differsSince.Add(retryDelay))
	}
	if shown.Phase == gate.Released && want.Phase == gate.Released && want.Reason.Pending() {
		times = append(times, w.differsSince.Add(pendingDelay))
	}
	pastRegistration := shown.Phase == gate.HoldingScheduling || shown.Phase == gate.Released
	if host.Claimed() && !host.Bootstrapped() && s.Situation == gate.Joined && pastRegistration {
		times = append(times, w.wrote.Add(recordingGap))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// nextReport keeps what is shown for as long as the cause is not known.
func nextReport(shown Report, status telemetry.Status, state gate.State) Report {
	want, known := reportOf(status)
	if !known {
		want = shown
	} else if want.Phase.Holding() {
		want.Hold = state.PresentHold()
	}
	want.Release = shown.Release.answer(status, state)
	return want
}
