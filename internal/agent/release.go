package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/register/node"
	"nodegate/internal/telemetry"
)

const releaseLimit = 15 * time.Second

// Release ends the present hold, waits until it has ended, and says what happened.
// Where the daemon is not running, it does the daemon's part itself.
func Release(ctx context.Context, o Options, outcome gate.Outcome) (string, error) {
	if s, live := Live(o); live && s.Phase == gate.HoldingRegistration && outcome != gate.Removed {
		for _, c := range []check.Check{s.Check(check.Config), s.Check(check.ProviderID)} {
			if c.Faulty() {
				return "", fmt.Errorf("not released, since a wrong providerID cannot be undone: %s\nremedy: %s", c, c.Remedy)
			}
		}
	}
	f := filesIn(o)
	asked := o.Clock()
	kind, held, err := f.request(outcome, asked)
	if err != nil {
		return "", err
	}
	if _, live := f.published(Daemon, asked); live && !held {
		return "Nothing is held.", nil
	} else if !live {
		defer standIn(ctx, o)()
	}

	ctx, cancel := context.WithTimeout(ctx, releaseLimit)
	defer cancel()
	var s telemetry.Status
	for clock.Sleep(ctx, 20*time.Millisecond) {
		p, live := f.published(Daemon, o.Clock())
		s = p.Status
		over := !s.Phase.Holding() || (kind == gate.Registration && s.Phase != gate.HoldingRegistration)
		// A mark that the state has lost track of shows only once the Node has been read.
		unread := s.Check(check.Node).Reason == check.NotChecked && !s.Check(check.Kubelet).Faulty()
		if !live || p.Updated.Up < asked.Up || !over || unread {
			continue
		}
		switch {
		case !held:
			return "Nothing is held.", nil
		case s.Phase == gate.HoldingScheduling:
			return "Released the registration hold. The scheduling hold stays armed until CNI works; run this again to end it too.", nil
		}
		return fmt.Sprintf("Released the %s hold.", kind), nil
	}
	if s.Phase == gate.HoldingScheduling {
		return "", fmt.Errorf("the cluster is out of reach, so the Node may still be marked. A running daemon clears it when it can; or run:\n"+
			`  kubectl patch node %s --subresource=status -p '{"status":{"conditions":[{"type":"NetworkUnavailable","$patch":"delete"}]}}'`, s.NodeName)
	}
	return "", fmt.Errorf("the release is on record, and applies when kubelet next starts (`systemctl restart kubelet`); for now: %s", s.Summary)
}

func (f *files) request(outcome gate.Outcome, now clock.Instant) (gate.Kind, bool, error) {
	unlock, err := f.lock(releaseLimit)
	defer unlock()
	if err != nil {
		return "", false, err
	}
	f.state.load()
	state := f.state.value
	kind, held := state.Request(outcome, now)
	if !held {
		return kind, false, nil
	}
	return kind, true, f.state.save(state)
}

// standIn runs the daemon's loop until stop is called.
func standIn(ctx context.Context, o Options) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, o) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Withdraw deletes the agent's own conditions from the Node, if there is one.
func Withdraw(ctx context.Context, o Options) error {
	l := newLoop(o, Inspector)
	if l.read(ctx); l.host.API.URL == "" {
		return nil
	}
	client, err := node.NewClient(ctx, l.host.API, l.host.NodeName, o.Network.Dial)
	if err != nil {
		return err
	}
	if err := client.Withdraw(ctx); err != nil {
		return fmt.Errorf("the Nodegate conditions stay on the Node, where they hold nothing: %s", client.Explain(err).Message)
	}
	return nil
}
