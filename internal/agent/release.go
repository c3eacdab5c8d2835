package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/node"
	"nodegate/internal/telemetry"
)

const (
	// releaseLimit allows for a request that times out, and for one more on a slow link.
	releaseLimit = 20 * time.Second
	// daemonReaction is how long a daemon is given to notice a release, before it counts as frozen.
	daemonReaction = 3 * time.Second
	// slowStart is added during a registration hold, since the daemon may be in the middle of starting kubelet.
	slowStart = 9 * time.Second
)

// Release ends the present hold, waits until it has ended, and says what happened.
// Where the daemon is not at work, it does the daemon's part itself.
func Release(ctx context.Context, o Options, outcome gate.Outcome) (string, error) {
	result, err := release(ctx, o, outcome)
	const afterReset = "\nThis host was reset during a scheduling hold. If Node %s still exists, it is %s until you run:\n  %s"
	s := o.Store().Load()
	if err == nil && s.MarkedNode != "" && !s.ConditionSet {
		result += fmt.Sprintf(afterReset, s.MarkedNode, "NetworkUnavailable", node.LiftCommand(s.MarkedNode))
	}
	if err == nil && s.CordonedNode != "" && !s.Cordoned {
		result += fmt.Sprintf(afterReset, s.CordonedNode, "cordoned", node.UncordonCommand(s.CordonedNode))
	}
	return result, err
}

func release(ctx context.Context, o Options, outcome gate.Outcome) (string, error) {
	live, _ := LiveStatus(o)
	if refusal := live.ReleaseRefusal(); refusal != nil && outcome != gate.Removed {
		return "", refusal
	}
	store, asked := o.Store(), o.Clock()
	kind, held, unstored := store.Request(outcome, asked)
	daemon, daemonRuns := store.DaemonFile().Read(o.Clock())
	if daemonRuns && !held && !daemon.Status.Check(check.Latch).Faulty() {
		return "Nothing is held.", nil
	}

	ctx, cancel := context.WithTimeout(ctx, releaseLimit)
	defer cancel()
	over := func(s telemetry.Status) bool {
		// A condition that the state has lost track of shows only once the Node has been read.
		unread := s.Check(check.Node).Reason == check.NotChecked && s.Check(check.Kubelet).Reason != check.KubeconfigUnreadable
		return !unread && s.Phase != "" && (!s.Phase.Holding() || (kind == gate.Registration && s.Phase != gate.HoldingRegistration))
	}
	var s telemetry.Status
	if daemonRuns && unstored == nil {
		patience := daemonReaction
		if kind == gate.Registration {
			patience += slowStart
		}
		s = awaitDaemon(ctx, o, asked, patience, over)
	}
	if !over(s) && ctx.Err() == nil {
		s = runWithoutDaemon(ctx, o, store, func(pass Pass) bool {
			// If this is the first process since a reboot, hold.afterReboot has only now begun a hold.
			if hold := pass.decision.State.Scheduling; !held && hold.Active && pass.host.Situation == gate.Joined {
				kind, held, unstored = store.Request(outcome, o.Clock())
			}
			return over(pass.Status)
		}).Status
	}

	switch stuck := slices.IndexFunc(s.Checks, func(c check.Check) bool {
		return c.Reason == check.LatchNotRemoved || c.Reason == check.TrialNotRemoved
	}); {
	case stuck >= 0:
		return "", fmt.Errorf("%s\nremedy: %s", s.Checks[stuck], s.Checks[stuck].Remedy)
	case !over(s) && s.Phase == gate.HoldingScheduling:
		return "", fmt.Errorf("the cluster is out of reach, so the Node may still be NetworkUnavailable or cordoned. A running daemon ends that when it can; or run:\n  %s",
			node.LiftCommands(s.NodeName, store.Load()))
	case unstored != nil:
		return "", fmt.Errorf("the release could not be stored, so the hold may return until its deadline: %w", unstored)
	case !over(s):
		return "", fmt.Errorf("the release is on record, and applies when kubelet next starts (`systemctl restart kubelet`); for now: %s", s.Summary)
	case !held:
		return "Nothing is held.", nil
	case s.Phase == gate.HoldingScheduling:
		return "Released the registration hold. The scheduling hold stays armed until CNI works; run this again to end it too.", nil
	}
	return fmt.Sprintf("Released the %s hold.", kind), nil
}

// awaitDaemon returns the daemon's status when it is over, or when ctx ends. It gives up on a daemon that does not react.
func awaitDaemon(ctx context.Context, o Options, asked clock.Instant, patience time.Duration, over func(telemetry.Status) bool) (s telemetry.Status) {
	for !over(s) && clock.Sleep(ctx, 20*time.Millisecond) {
		daemon, running := o.Store().DaemonFile().Read(o.Clock())
		switch {
		case running && daemon.Updated.Up >= asked.Up:
			s = daemon.Status
		case o.Clock().Sub(asked) > patience:
			return s
		}
	}
	return s
}

// DeleteConditions deletes the agent's own conditions from the Node, if there is one.
func DeleteConditions(ctx context.Context, o Options) error {
	h := read(ctx, o, config.Default(), "").host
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
