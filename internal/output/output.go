// Package output acts on the gate's decisions. Each output has a goroutine of its own, so none can stall the loop or another output.
package output

import (
	"context"
	"slices"
	"sync"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/node"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

// Pass is the result of one pass of the loop. Outputs share it, and must not change it.
type Pass struct {
	Now        clock.Instant
	Config     config.Config
	Decision   gate.Decision
	Status     telemetry.Status
	Node       node.State
	Management byoh.State
	CNIDir     string
	// Window is the endpoint's, and Probing names the servers that are being probed.
	Window  health.Window
	Probing []check.Name
	Changes
}

// Changes are what has happened since an output's last pass. An output that is busy skips passes, but misses none of these.
type Changes struct {
	Probes []health.Probe
	Ended  []gate.EndedHold
	// Observed are the holds that would have ended.
	Observed []gate.EndedHold
	// Notes are things that the agent has done to the host.
	Notes []check.Check
}

func (c Changes) then(later Changes) Changes {
	return Changes{
		slices.Concat(c.Probes, later.Probes), slices.Concat(c.Ended, later.Ended), slices.Concat(c.Observed, later.Observed), slices.Concat(c.Notes, later.Notes),
	}
}

// Output acts on the latest pass, and may take its time. When the loop ends, it gets the last pass with a context that has ended.
type Output func(context.Context, Pass) Result

// UnlessObserving is for an output that changes the host or a cluster.
func (o Output) UnlessObserving() Output {
	return func(ctx context.Context, pass Pass) Result {
		if pass.Config.Observes() {
			return Result{}
		}
		return o(ctx, pass)
	}
}

// Result is what an output has to say.
type Result struct {
	// Fault is shown in the status until the output's next result.
	Fault check.Check
	// RetryIn, if set, runs the output again after that long, even without a new pass.
	RetryIn time.Duration
	// Wake asks for a new pass, because the output has changed something that another one reads.
	Wake bool
}

// Group runs some outputs.
type Group struct {
	runners []*runner
	running sync.WaitGroup
	cancel  context.CancelFunc
}

// headStart is about what the apiserver takes for one write. The daemon has one thread, and without the latch, setting the condition races kubelet.
const headStart = 15 * time.Millisecond

// Start runs the outputs until Stop. It sends wake when the fault of one changes.
// When the Node's condition has to change, the first output gets a head start on the others.
func Start(ctx context.Context, wake worker.Signal, outputs ...Output) *Group {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	g := &Group{cancel: cancel}
	for i, output := range outputs {
		r := &runner{yields: i > 0, output: output, wake: wake, pending: worker.NewSignal()}
		g.runners = append(g.runners, r)
		g.running.Go(func() { r.run(ctx) })
	}
	return g
}

// Apply never blocks.
func (g *Group) Apply(pass Pass) {
	for _, r := range g.runners {
		r.mu.Lock()
		changes := r.pass.then(pass.Changes)
		r.pass, r.pass.Changes = pass, changes
		r.mu.Unlock()
		r.pending.Send()
	}
}

// Faults returns each output's latest.
func (g *Group) Faults() (faults []check.Check) {
	for _, r := range g.runners {
		r.mu.Lock()
		faults = append(faults, r.fault)
		r.mu.Unlock()
	}
	return faults
}

// Stop abandons requests to the cluster, and waits until the last pass has been written to the log and the files.
func (g *Group) Stop() {
	g.cancel()
	g.running.Wait()
}

type runner struct {
	output        Output
	wake, pending worker.Signal
	yields        bool

	mu    sync.Mutex
	pass  Pass
	fault check.Check
}

func (r *runner) run(ctx context.Context) {
	retry := time.NewTimer(clock.Never)
	defer retry.Stop()
	for {
		select {
		case <-r.pending:
		case <-retry.C:
		case <-ctx.Done():
			if len(r.pending) > 0 {
				r.apply(ctx)
			}
			return
		}
		retry.Stop()
		if delay := r.apply(ctx); delay > 0 {
			retry.Reset(delay)
		}
	}
}

func (r *runner) apply(ctx context.Context) (retryIn time.Duration) {
	r.mu.Lock()
	if r.yields && r.pass.Decision.Condition != gate.LeaveNetworkUnavailable && r.pass.Decision.Latch != gate.RemoveLatch {
		r.mu.Unlock()
		clock.Sleep(ctx, headStart)
		r.mu.Lock()
	}
	pass := r.pass
	r.pass.Changes = Changes{}
	r.mu.Unlock()

	result := r.output(ctx, pass)

	r.mu.Lock()
	defer r.mu.Unlock()
	if result.Wake || result.Fault.Reason != r.fault.Reason {
		r.wake.Send()
	}
	r.fault = result.Fault
	return result.RetryIn
}
