package output

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

const (
	// reportDelay keeps what lasts only a moment, such as the hold of a calm join, off the ByoHost.
	reportDelay = time.Second
	// reportGap is far longer than the host agent takes for a write of its own, which gives up after five conflicts in a row.
	reportGap = 5 * time.Second
	// recordingGap takes its place on a node whose join the host agent has yet to record, where giving up would cost a reset.
	recordingGap = 30 * time.Second
	// retryDelay keeps a failed hold's cause on show until the host agent's next try.
	retryDelay = 15 * time.Second
	// messageGap is for a report in which only the words have changed.
	messageGap = time.Minute
)

// ByoHost keeps the ByoHost's NodegateReady condition true to the host.
func ByoHost(store *state.Store) Output { return (&reportWriter{waiter: store.WaiterFile()}).apply }

type reportWriter struct {
	waiter state.LiveFile
	// client is the latest that has seen the ByoHost.
	client                         *byoh.Client
	backoff                        *kube.Backoff
	differsSince, wrote, notBefore time.Time
	fault                          check.Check
}

func (w *reportWriter) apply(ctx context.Context, pass Pass) Result {
	host := pass.Management.Host
	if !pass.Config.ClusterAPI.Enabled && w.client != nil {
		_ = w.client.Withdraw(ctx) // it has been turned off, so there is no second try
		w.client = nil
	}
	observing := pass.Config.Observes()
	if observing && host != nil && host.Report() != (byoh.Report{}) && time.Now().After(w.notBefore) {
		_ = pass.Management.Client.Withdraw(ctx) // a later pass tries again
		w.notBefore = time.Now().Add(recordingGap)
	}
	if host == nil || observing {
		w.fault, w.differsSince = check.Check{}, time.Time{}
		return Result{}
	}
	if w.client != pass.Management.Client {
		w.client, w.backoff = pass.Management.Client, pass.Management.Client.NewBackoff()
	}
	status := pass.Status
	if waiter, holds := w.waiter.Read(pass.Now); holds && waiter.Status.Phase == gate.HoldingRegistration {
		status = waiter.Status // only it knows why kubelet's start fails
	}
	want, known := reportOf(status)
	shown := host.Report()
	if !known || host.Released() || !w.differs(shown, want) {
		w.fault, w.differsSince = check.Check{}, time.Time{}
		return Result{}
	}
	if w.differsSince.IsZero() {
		w.differsSince = time.Now()
	}
	if left := time.Until(w.due(host, status, want)); left > 0 {
		return Result{Fault: w.fault, RetryIn: left}
	}

	if want.Since = shown.Since; want.Phase != shown.Phase || want.Ready != shown.Ready {
		want.Since = w.differsSince
	}
	delay := clock.Jitter(reportGap)
	switch err := w.client.SetReport(ctx, host, want); {
	case err == nil:
		w.fault, w.backoff, w.wrote, w.differsSince = check.Check{}, w.client.NewBackoff(), time.Now(), time.Time{}
	case apierrors.IsConflict(err): // nothing was written
		delay = w.backoff.Next(err)
	default:
		w.fault, delay = w.client.Explain(err), max(delay, w.backoff.Next(err))
	}
	w.notBefore = time.Now().Add(delay)
	return Result{Fault: w.fault, RetryIn: delay}
}

func (w *reportWriter) differs(shown, want byoh.Report) bool {
	return shown.Phase != want.Phase || shown.Ready != want.Ready || shown.Reason != want.Reason || shown.ProviderID != want.ProviderID ||
		(shown.Text() != want.Text() && time.Since(w.wrote) > messageGap)
}

func (w *reportWriter) due(host *byoh.Host, s telemetry.Status, want byoh.Report) time.Time {
	times, shown := []time.Time{w.notBefore, w.differsSince.Add(reportDelay)}, host.Report().Phase
	if host.Retrying() && s.Phase == gate.Idle && want.Ready && shown == gate.HoldingRegistration {
		times = append(times, w.differsSince.Add(retryDelay))
	}
	if host.Claimed() && !host.Bootstrapped() && s.Situation == gate.Joined && (shown == gate.HoldingScheduling || shown == gate.Released) {
		times = append(times, w.wrote.Add(recordingGap))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// reportOf reports false while the cause is not known yet.
func reportOf(s telemetry.Status) (r byoh.Report, known bool) {
	r = byoh.Report{Phase: s.Phase, ProviderID: s.ProviderID}
	causes := slices.DeleteFunc(slices.Clone(s.Causes), func(c check.Check) bool { return !matters(s, c) })
	switch {
	case len(causes) > 0:
		r.Reason, r.Message, r.Remedy = causes[0].Reason, causes[0].Message, causes[0].Remedy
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
	required := c.Name.Definition().Required
	switch s.Phase {
	case gate.Released:
		return c.Name == check.Config // the Node's own conditions show the rest
	case gate.Idle:
		// Probes ahead of a join have no credential, so a refusal says nothing about the join.
		return required != 0 && c.Name != check.CNI && (c.Reason == check.NotChecked || c.Faulty()) && !c.Reason.Past() && c.Reason != check.Unauthorized && c.Reason != check.Forbidden
	case gate.HoldingScheduling:
		// Until kubelet has registered, it is the endpoint that keeps the hold from ending.
		return required&check.ForScheduling != 0 || c.Name == check.Latch || c.Reason == check.HoldNotLifted || (s.Situation.Joining() && required != 0 && c.Faulty())
	}
	return required != 0
}
