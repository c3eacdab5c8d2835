package agent

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register"
)

// Wait returns nil when kubelet may start. Unless the host is joining, it does so at once,
// and nothing that is wrong with the config, the daemon or the cluster has any bearing on it.
func Wait(ctx context.Context, o Options) error {
	l := newLoop(o, Waiter)
	if l.host = o.Platform.Observe(ctx, l.config); !l.host.Situation.Joining() {
		return l.passThrough(ctx)
	}
	if _, err := config.LoadOptional(o.ConfigPath); err != nil {
		l.abort()
		return errors.Join(errors.New("kubelet is not started, since this host would join without the settings meant for it"), err)
	}
	return l.run(ctx)
}

// passThrough hands kubelet the ID on record, so that a Node that has been deleted comes back with it.
func (l *loop) passThrough(ctx context.Context) error {
	var grant register.Grant
	if l.host.Situation != gate.Unconfigured && l.host.GivenID == "" {
		grant.ProviderID = l.claimant().Recorded(l.records)
	}
	if err := l.Platform.Start(ctx, l.host, grant); err != nil {
		l.Log.Warn("kubelet starts without the recorded providerID", zap.Error(err))
	}
	return nil
}
