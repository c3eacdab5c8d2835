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

// ErrHoldFailed is Wait's result when kubelet must not start.
var ErrHoldFailed = errors.New("the registration hold reached its deadline")

// Reminder is how often a hold is logged again, for whoever is reading kubelet's journal or the console.
const Reminder = 30 * time.Second

// Wait returns nil when kubelet may start. Unless the host is joining, it does so at once, and nothing that is wrong
// with the config, the daemon or the cluster has any bearing on it. more are outputs for a hold.
func Wait(ctx context.Context, o Options, more ...Output) error {
	host := o.Reader.Observe(ctx, config.Default())
	if !host.Situation.Joining() {
		passThrough(ctx, o, host)
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer o.Starter.ExtendStart(ctx)()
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
		passThrough(ctx, o, last.host)
	}
	return nil
}

func holdFailure(d gate.Decision) error {
	switch cause := d.Awaiting[0]; {
	case len(d.Ended) == 0:
		return fmt.Errorf("kubelet is not started, since this host would join without the settings meant for it; %s", cause)
	case cause.Reason == check.JoinCancelled:
		return fmt.Errorf("%w; %s", register.ErrCancelled, cause)
	default:
		return fmt.Errorf("%w; %s", ErrHoldFailed, cause)
	}
}

// passThrough corrects the ID that kubelet has been handed, as after `kubeadm upgrade` or on a cloned disk.
func passThrough(ctx context.Context, o Options, h register.Host) {
	if err := o.Starter.Start(ctx, h, RecordedArgs(o, h)); err != nil {
		o.Log.Warn("kubelet may start without the recorded providerID", zap.Error(err))
	}
}

// RecordedArgs gives kubelet the ID on record, so that a Node that has been deleted comes back with it.
func RecordedArgs(o Options, h register.Host) register.KubeletArgs {
	if h.Situation == gate.Unconfigured || h.GivenID != "" {
		return register.KubeletArgs{}
	}
	id, known := h.Resolver(o.Root, config.Default().ProviderID).Recorded(o.records())
	return register.KubeletArgs{ProviderID: id, KeepID: !known}
}
