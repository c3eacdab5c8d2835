package agent

import (
	"context"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/cni/trial"
	"nodegate/internal/node"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

// This file gives each subject's writer its part of a pass. The entry points choose among these outputs.

// unlessObserving is for an output that changes the host or a cluster.
func unlessObserving(o Output) Output {
	return func(ctx context.Context, pass Pass) Result {
		if pass.Status.Observes() {
			return Result{}
		}
		return o(ctx, pass)
	}
}

// writeNode writes NetworkUnavailable and the cordon. It also writes a condition for each result that the function shown returns.
func writeNode(shown func(telemetry.Status) check.Set) Output {
	var writer node.Writer
	return func(ctx context.Context, pass Pass) Result {
		d := pass.decision
		return writer.Write(ctx, pass.seen.node, node.Wanted{
			Condition: d.Condition, Cordon: d.Cordon, CordonNote: node.CordonNote(pass.seen.Input, d),
			Checks: shown(pass.Status), Observing: pass.Status.Observes(),
		})
	}
}

func (l *loop) events() Output {
	writer := node.NewEventWriter(l.store)
	return unlessObserving(func(ctx context.Context, pass Pass) Result { return writer.Write(ctx, pass.seen.node, pass.seen.Now) })
}

func (l *loop) writeLatch(ctx context.Context, pass Pass) Result {
	return cni.WriteLatch(ctx, l.o.latch(pass.seen.cni.ConfDir), pass.decision.Latch)
}

func (l *loop) writeTrial(ctx context.Context, pass Pass) Result {
	return l.trial.Write(ctx, pass.host.StaticPods, pass.decision.Trial)
}

func (l *loop) removeAbandonedTrials(ctx context.Context, pass Pass) Result {
	trial.RemoveAbandoned(ctx, l.o.trialHost(), pass.host.StaticPods)
	return Result{}
}

func (l *loop) recordNodeID(context.Context, Pass) Result {
	return Result{Fault: check.FailOn(check.IDRecordFailed, l.id.RecordFromNode())}
}

// history leaves the checks to another process while its live file shows it running, or each outage would be recorded twice.
func (l *loop) history(other state.LiveFile) Output {
	return func(_ context.Context, pass Pass) Result {
		_, otherRuns := other.Read(pass.seen.Now)
		changed, fault := l.store.UpdateHistory(func(h *telemetry.History) {
			if !otherRuns {
				h.RecordChecks(pass.Status, pass.Probes, pass.seen.probed, pass.seen.Now)
			}
			h.RecordActions(pass.Status, pass.Changes, pass.seen.Now)
		})
		return Result{Fault: fault, Wake: changed}
	}
}

// keepMarkers ignores errors: a marker only helps a later reading, and the state's own check reports a bad disk.
func keepMarkers(_ context.Context, pass Pass) Result {
	for _, marker := range pass.seen.markers {
		_ = marker.Keep()
	}
	return Result{}
}

// showLive shows the status to `nodegate status`, and the probes to the agent's other processes.
func showLive(file state.LiveFile) Output {
	return func(_ context.Context, pass Pass) Result {
		err := file.Write(state.Live{
			PID: os.Getpid(), Updated: pass.seen.Now, Status: pass.Status,
			Window: pass.seen.endpoint.Window, Evidence: pass.seen.evidence, ClaimedEndpoint: pass.seen.management.Endpoint,
		})
		if err != nil {
			return Result{Fault: check.Warn(check.StateUnavailable, "%v", err)}
		}
		return Result{}
	}
}

// AbortJoin calls abort when the gate gives up on the join that this process holds.
func AbortJoin(o Options, abort func(why error) error) Output {
	return func(_ context.Context, pass Pass) Result {
		if pass.decision.EndKubeadm {
			logKubeadmError(o, abort(holdFailure(pass.decision)))
		}
		return Result{}
	}
}

func logKubeadmError(o Options, err error) {
	if err != nil {
		o.Log.Error("could not end kubeadm; on a control plane, look for an etcd learner that it leaves behind", zap.Error(err))
	}
}

// Log logs each change. During a hold, it repeats the cause after each reminder.
func Log(o Options, reminder time.Duration) Output {
	logger := telemetry.NewLogger(o.Log, reminder)
	return func(_ context.Context, pass Pass) Result {
		logger.Write(pass.Status, pass.Changes, pass.seen.Now)
		return Result{}
	}
}

// Metrics keeps the HTTP port open, and what it serves up to date.
func Metrics(server *telemetry.Server) Output {
	var fault check.Check
	return func(_ context.Context, pass Pass) Result {
		for _, probe := range pass.Probes {
			server.Probed(probe.Name, probe.Took, probe.Restart)
		}
		server.Update(pass.Status)
		// A config that does not load may have asked for TLS, or for no port, so the defaults must not open a port.
		if pass.Status.Check(check.Config).OK {
			fault = server.Listen(pass.config.Metrics)
		}
		return Result{Fault: fault}
	}
}

// Systemd feeds the unit's watchdog at each pass, and shows the summary in `systemctl status`.
// It reports the daemon as ready at once, even during a hold, because the watchdog only runs from then on.
func Systemd() Output {
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) } // does nothing outside systemd
	notify(daemon.SdNotifyReady)
	var shown string
	return func(_ context.Context, pass Pass) Result {
		state := daemon.SdNotifyWatchdog
		if pass.Status.Summary != shown {
			shown = pass.Status.Summary
			state += "\nSTATUS=" + shown
		}
		notify(state)
		return Result{}
	}
}

// StartGuard calls start each time that a hold puts something in place that it will have to take away.
func StartGuard(start func(context.Context) error) Output {
	const delay = 200 * time.Millisecond // the write that has to beat kubelet comes first
	var started bool
	return func(ctx context.Context, pass Pass) Result {
		held := pass.decision.State.NeedsCleanup()
		if held && !started && clock.Sleep(ctx, delay) {
			if err := start(ctx); err != nil {
				return Result{Err: err, Fault: check.Warn(check.StandbyDown, "if the daemon stops, nothing will end this hold: %v", err)}
			}
		}
		started = held
		return Result{}
	}
}
