package bottlerocket

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/register"
)

const (
	// renderWait is how long one try waits for an apply to show.
	renderWait = 5 * time.Second
	// reapplyDelay gives a slow apply time to finish: each new one restarts kubelet.
	reapplyDelay = 10 * time.Second
	// restartWait is above the 5 s for which a settings API that has crashed stays down. A bootstrap container has only one try at its deadline.
	restartWait = 7 * time.Second
)

// Prepare implements register.Starter. Each step looks before it acts, so it can be killed anywhere and run again.
//
// A commit is not atomic across keys, so the ID is committed, and seen rendered, before Start commits standalone-mode.
func (p *Platform) Prepare(ctx context.Context, h register.Host, args register.KubeletArgs) error {
	if !h.Situation.Joining() {
		return nil
	}
	p.AwaitAPI(ctx, restartWait)
	live, err := p.readSettings(ctx)
	if err != nil {
		return err
	}
	// There is no compare-and-set, so this is the closest look that can be had.
	id := live.Kubernetes.ProviderID
	switch {
	case id != h.GivenID:
		return errors.New("provider-id has just changed, and has to be verified first")
	case id == "" && args.ProviderID != "":
		id, p.applied = args.ProviderID, time.Now()
		if err := p.set(ctx, "nodegate-provider-id", writable{ProviderID: id}); err != nil {
			return err
		}
	}
	if id == "" {
		return nil
	}
	return p.awaitApplied(ctx, keyProviderID, func() bool { return p.rendersID(id) })
}

// Start implements register.Starter.
func (p *Platform) Start(ctx context.Context, h register.Host, _ register.KubeletArgs) error {
	if !h.Situation.Joining() {
		return nil
	}
	if p.Mode == HostContainer {
		if err := p.leaveStandalone(ctx); err != nil {
			return err
		}
	}
	_, _ = p.marker(joined).Keep(), p.userDataMarker().Keep()
	return nil
}

func (p *Platform) leaveStandalone(ctx context.Context) error {
	live, err := p.readSettings(ctx)
	switch {
	case err != nil:
		return err
	case live.ownedElsewhere():
		return errors.New("the kubeadm-bootstrap container has been enabled, and owns standalone-mode")
	case live.Kubernetes.APIServer == "":
		return errors.New("settings.kubernetes.api-server is not set, so kubelet has no cluster to register with")
	case live.Kubernetes.standalone():
		_ = p.marker(sawStandalone).Keep() // before the commit, in case the agent dies before Bottlerocket has applied it
		p.applied = time.Now()
		if err := p.set(ctx, "nodegate-standalone-mode", writable{Standalone: new(false)}); err != nil {
			return err
		}
	}
	return p.awaitApplied(ctx, keyStandalone, func() bool { return !p.runsStandalone() })
}

// awaitApplied waits for a committed key to take effect. An apply is asynchronous and reports no failure,
// so it is repeated if its effect does not show. A plain container cannot see the effect, and can only wait.
func (p *Platform) awaitApplied(ctx context.Context, key string, applied func() bool) error {
	if p.applied.IsZero() {
		p.applied = time.Now() // an earlier run's apply may still be under way
	}
	if p.Host == "" {
		if key == keyProviderID {
			clock.Sleep(ctx, renderWait-time.Since(p.applied))
		}
		return ctx.Err()
	}
	if !applied() && time.Since(p.applied) > reapplyDelay {
		p.applied = time.Now()
		if err := p.apply(ctx, key); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, renderWait)
	defer cancel()
	for !applied() {
		if !clock.Sleep(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%s is committed, but Bottlerocket has not applied it; the journal of its apiserver says why", key)
		}
	}
	return nil
}

// rendersID needs the whole line, since the file is rewritten in place.
func (p *Platform) rendersID(id string) bool {
	content, _ := p.Host.Read(kubeletConfig)
	return strings.Contains(string(content), "\nproviderID: "+id+"\n")
}
