package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/output"
	"nodegate/internal/register"
)

// ErrHoldFailed is Wait's result when kubelet must not start.
var ErrHoldFailed = errors.New("the registration hold reached its deadline")

// reminder is how often a hold is logged again, for whoever is reading kubelet's journal or the console.
const reminder = 30 * time.Second

// Wait returns nil when kubelet may start. Unless the host is joining, it does so at once,
// and nothing that is wrong with the config, the daemon or the cluster has any bearing on it. more are outputs for a hold.
func Wait(ctx context.Context, o Options, more ...output.Output) error {
	host := o.Platform.Observe(ctx, config.Default())
	if !host.Situation.Joining() {
		passThrough(ctx, o, host)
		return nil
	}
	settings, err := LoadSettings(ctx, o)
	if err == nil {
		settings.rememberMode(o)
	}
	switch r := (reading{host: host, join: settings.join}); {
	case settings.Observes():
		observeJoin(ctx, o, r, err)
		return nil
	case o.mustNotHold:
		return ErrEnforcing
	case err != nil:
		return refuseJoin(o, r, err)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer o.Platform.ExtendStart(ctx)()
	l := newLoop(ctx, o, measureWindows)
	l.monitors.endpoint.Inherit = func() health.Window {
		daemon, _ := l.store.DaemonFile().Read(o.Clock())
		return daemon.Window
	}
	defer l.store.WaiterFile().Remove()
	done := func(r reading, pass output.Pass) bool {
		return pass.Decision.Kubelet != gate.LeaveKubelet || !r.host.Situation.Joining()
	}
	r, last, err := l.run(ctx, (&enforcer{loop: l}).decide, done, append([]output.Output{
		output.HistoryBesideDaemon(l.store),
		output.Latch(o.latch),
		output.LiveFile(l.store.WaiterFile()),
		output.Log(o.Log, reminder),
	}, more...)...)
	switch {
	case err != nil:
		return err
	case last.Decision.Kubelet == gate.FailKubelet:
		return holdFailure(last.Decision)
	case last.Decision.Kubelet == gate.LeaveKubelet: // the join is gone
		passThrough(ctx, o, r.host)
	}
	return nil
}

func holdFailure(d gate.Decision) error {
	if d.State.Registration.Outcome == gate.Cancelled {
		return fmt.Errorf("%w; %s", register.ErrCancelled, d.Awaiting[0])
	}
	return fmt.Errorf("%w; %s", ErrHoldFailed, d.Awaiting[0])
}

// refuseJoin leaves kubeadm waiting where that does no harm: systemd starts kubelet again, and the file may have been corrected by then.
func refuseJoin(o Options, r reading, invalid error) error {
	r.keepJoinConfig(time.Time{}) // so that the join's own file does not outlast the reset
	err := errors.Join(errors.New("kubelet is not started, since this host would join without the settings meant for it"), invalid)
	if r.host.AddsEtcdMember {
		abortJoin(o, err)
	}
	return err
}

// observeJoin reports what goes wrong, and lets none of it stop kubelet.
func observeJoin(ctx context.Context, o Options, r reading, invalid error) {
	r.keepJoinConfig(time.Time{})
	o.Log.Info("hold.mode is observe, so this join is not held and gets no providerID")
	if !o.Console { // in a container, no daemon follows the join
		o.Log.Info("`nodegate status` says what would have been held")
	}
	if err := errors.Join(invalid, startUnheld(ctx, o, r.host)); err != nil {
		o.Log.Warn("with hold.mode: enforce, kubelet would not have been started", zap.Error(err))
	}
}

// passThrough corrects the ID that kubelet has been handed, as after `kubeadm upgrade` or on a cloned disk.
func passThrough(ctx context.Context, o Options, h register.Host) {
	if err := o.Platform.Start(ctx, h, RecordedArgs(o, h)); err != nil {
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
