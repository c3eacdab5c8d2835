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
	// steadyDelay is for a released node, and for a cause that is not known yet. It outlasts one failed probe, which every node
	// of a cluster may see, and the first checks of a daemon that has just started.
	steadyDelay = 45 * time.Second
	// messageGap is for a report in which only the words have changed.
	messageGap = time.Minute
)

// ReportWriter keeps the agent's conditions on the ByoHost true to the host.
type ReportWriter struct {
	// client is nil unless the ByoHost may have something of the agent's.
	client              *Client
	differsSince, wrote time.Time
	fault               check.Check
}

// Withdraw is for when reports are off. It takes what the agent has written off the ByoHost, and tries until that is done:
// a label that stayed could keep the host from ever being claimed.
func (w *ReportWriter) Withdraw(ctx context.Context, m State) worker.OutputResult {
	w.differsSince, w.fault = time.Time{}, check.Check{}
	if m.Host != nil && (m.Host.Report() != (Report{}) || m.Host.hasMetadata()) {
		w.client = m.Client
	}
	if w.client == nil {
		return worker.OutputResult{}
	}
	host, err := w.client.Get(ctx) // with Cluster API turned off, there is no watch
	if err == nil && host.Released() {
		return worker.OutputResult{Pause: recordingGap}
	} else if err == nil {
		err = w.client.Withdraw(ctx)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return worker.OutputResult{Fault: w.client.Explain(err), Err: err}
	}
	w.client = nil
	return worker.OutputResult{Pause: reportGap}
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
	staysReleased := shown.Phase == gate.Released && want.Phase == gate.Released
	if (staysReleased || want.Reason == check.NotChecked) && want.Release == shown.Release {
		times = append(times, w.differsSince.Add(steadyDelay))
	}
	pastRegistration := shown.Phase == gate.HoldingScheduling || shown.Phase == gate.Released
	if host.Claimed() && !host.Bootstrapped() && s.Situation == gate.Joined && pastRegistration {
		times = append(times, w.wrote.Add(recordingGap))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func nextReport(shown Report, status telemetry.Status, state gate.State) Report {
	want := reportOf(status)
	if want.Phase.Holding() {
		want.Hold = state.NameOf(want.Phase.Kind())
	}
	want.Release = shown.Release.answer(status, state)
	return want
}
