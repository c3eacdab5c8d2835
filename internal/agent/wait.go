package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/register"
)

// ErrHoldFailed is Wait's result when the gate has decided that kubelet must not start.
var ErrHoldFailed = errors.New("kubelet is not started")

// Reminder is how often a hold is logged again, for whoever is reading kubelet's journal or the console.
const Reminder = 30 * time.Second

// PassThrough reports false of a host that is joining, which a node in repair is not.
// Any other host's kubelet may start at once: nothing that is wrong
// with the config, the daemon or the cluster has any bearing on it.
func PassThrough(ctx context.Context, o Options) bool {
	host := o.Reader.Observe(ctx, config.Default())
	if host.Situation.Joining() {
		return false
	}
	// This corrects the ID that kubelet has been handed, as after `kubeadm upgrade` or on a cloned disk.
	if err := o.Starter.Start(ctx, host, RecordedArgs(o, host)); err != nil {
		o.Log.Warn("kubelet may start without the recorded providerID", zap.Error(err))
	}
	return true
}

// Wait holds a joining kubelet, and returns nil when it may start. more are outputs besides those that every hold has.
func Wait(ctx context.Context, o Options, more ...Output) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := newLoop(ctx, o)
	l.endpoint.Inherit = func() health.Window {
		daemon, _ := l.store.DaemonFile().Read(o.Clock())
		return daemon.Window
	}
	defer l.store.WaiterFile().Remove()
	done := func(pass Pass) bool {
		return pass.decision.Kubelet != gate.LeaveKubelet || !pass.host.Situation.Joining()
	}
	outputs := []Output{l.history(l.store.DaemonFile()), l.writeLatch, showLive(l.store.WaiterFile()), keepMarkers, Log(o, Reminder)}
	last, err := l.run(ctx, (&enforcer{loop: l}).decide, done, append(outputs, more...)...)
	switch {
	case err != nil:
		return err
	case last.decision.Kubelet == gate.FailKubelet:
		return holdFailure(last.decision)
	case last.decision.Kubelet == gate.LeaveKubelet: // the join is gone
		PassThrough(ctx, o)
	}
	return nil
}

func holdFailure(d gate.Decision) error {
	switch cause := d.Awaiting[0]; {
	case d.Refused:
		return fmt.Errorf("%w, since this host would join without the settings meant for it; %s", ErrHoldFailed, cause)
	case cause.Reason == check.JoinCancelled:
		return fmt.Errorf("%w: %w; %s", ErrHoldFailed, register.ErrCancelled, cause)
	default:
		return fmt.Errorf("%w: the registration hold reached its deadline; %s", ErrHoldFailed, cause)
	}
}

// RecordedArgs gives kubelet the ID that the agent gave it at its join, so that a Node that has been deleted comes back with it.
func RecordedArgs(o Options, h register.Host) register.KubeletArgs {
	if h.Situation == gate.Unconfigured || h.GivenID != "" {
		return register.KubeletArgs{}
	}
	id, known := h.Resolver(o.Root, config.Default().ProviderID).Recorded(o.records())
	return register.KubeletArgs{ProviderID: id, KeepID: !known}
}
