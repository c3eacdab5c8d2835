package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register/node"
	"nodegate/internal/telemetry"
)

const releaseLimit = 15 * time.Second

// Release ends the present hold, waits until it has ended, and says what happened.
// Where the daemon is not running, it does the daemon's part itself.
func Release(ctx context.Context, o Options, outcome gate.Outcome) (string, error) {
	if s, running := LiveStatus(o); running && s.Phase == gate.HoldingRegistration && outcome != gate.Removed {
		for _, c := range s.Checks.Required(check.AlwaysEnforced) {
			if c.Faulty() {
				return "", fmt.Errorf("not released, since a wrong providerID cannot be undone: %s\nremedy: %s", c, c.Remedy)
			}
		}
	}
	store, asked := o.Store(), o.Clock()
	kind, held, err := store.Request(outcome, asked, releaseLimit)
	if err != nil {
		return "", err
	}
	if _, running := store.DaemonFile().Read(asked); running && !held {
		return "Nothing is held.", nil
	} else if !running {
		defer runTemporaryDaemon(ctx, o)()
	}

	ctx, cancel := context.WithTimeout(ctx, releaseLimit)
	defer cancel()
	var s telemetry.Status
	for clock.Sleep(ctx, 20*time.Millisecond) {
		daemon, running := store.DaemonFile().Read(o.Clock())
		s = daemon.Status
		over := !s.Phase.Holding() || (kind == gate.Registration && s.Phase != gate.HoldingRegistration)
		// A condition that the state has lost track of shows only once the Node has been read.
		unread := s.Check(check.Node).Reason == check.NotChecked && !s.Check(check.Kubelet).Faulty()
		if !running || daemon.Updated.Up < asked.Up || !over || unread {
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
		return "", fmt.Errorf("the cluster is out of reach, so the Node may still be NetworkUnavailable. A running daemon clears it when it can; or run:\n"+
			`  kubectl patch node %s --subresource=status -p '{"status":{"conditions":[{"type":"NetworkUnavailable","$patch":"delete"}]}}'`, s.NodeName)
	}
	return "", fmt.Errorf("the release is on record, and applies when kubelet next starts (`systemctl restart kubelet`); for now: %s", s.Summary)
}

// runTemporaryDaemon runs the daemon's loop until stop is called.
func runTemporaryDaemon(ctx context.Context, o Options) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { RunDaemon(ctx, o) })
	return func() {
		cancel()
		running.Wait()
	}
}

// DeleteConditions deletes the agent's own conditions from the Node, if there is one.
func DeleteConditions(ctx context.Context, o Options) error {
	h := read(ctx, o, config.Default()).host
	if h.API.URL == "" {
		return nil
	}
	client, err := node.NewClient(ctx, node.Target{Endpoint: h.API, Name: h.NodeName}, o.Network.Dial)
	if err != nil {
		return err
	}
	if err := client.DeleteConditions(ctx); err != nil {
		return fmt.Errorf("the Nodegate conditions stay on the Node, where they hold nothing: %s", client.Explain(err).Message)
	}
	return nil
}
