package agent

import (
	"context"
	"sync"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

// Output acts on the latest pass, and may take its time: each has a goroutine of its own.
// When the loop ends, an output gets the last pass with a context that has ended.
type Output func(context.Context, Pass) Result

// Result is what an output has to say.
type Result = worker.OutputResult

// outputs runs some outputs.
type outputs struct {
	runners []*runner
	running sync.WaitGroup
	cancel  context.CancelFunc
}

// headStart is about what the apiserver takes for one write. The daemon has one thread,
// and without the latch, setting the condition races kubelet.
const headStart = 15 * time.Millisecond

// startOutputs runs the outputs until stop. It sends wake when an output's fault changes.
// When the Node's condition has to change, the first output gets a head start on the others.
func startOutputs(ctx context.Context, wake worker.Signal, chosen []Output) *outputs {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	g, none := &outputs{cancel: cancel}, newPass(reading{})
	for i, output := range chosen {
		r := &runner{pass: none, yields: i > 0, output: output, wake: wake, pending: worker.NewSignal(), newPhase: worker.NewSignal()}
		g.runners = append(g.runners, r)
		g.running.Go(func() { r.run(ctx) })
	}
	return g
}

// apply never blocks.
func (g *outputs) apply(pass Pass) {
	for _, r := range g.runners {
		r.mu.Lock()
		if pass.Status.Phase != r.pass.Status.Phase {
			r.newPhase.Send()
		}
		changes := r.pass.Then(pass.Changes)
		r.pass, r.pass.Changes = pass, changes
		r.mu.Unlock()
		r.pending.Send()
	}
}

// faults returns the latest fault of each output.
func (g *outputs) faults() (faults []check.Check) {
	for _, r := range g.runners {
		r.mu.Lock()
		faults = append(faults, r.fault)
		r.mu.Unlock()
	}
	return faults
}

// stop abandons requests to the cluster, and waits until the last pass has been written to the log and the files.
func (g *outputs) stop() {
	g.cancel()
	g.running.Wait()
}

type runner struct {
	output                  Output
	wake, pending, newPhase worker.Signal
	yields                  bool

	mu    sync.Mutex
	pass  Pass
	fault check.Check
}

// run has the back-off for every output. A new phase starts the back-off afresh, since a hold may be waiting by then.
func (r *runner) run(ctx context.Context) {
	var backoff *kube.Backoff
	var result Result
	for ctx.Err() == nil {
		cue, longest := r.pending, clock.Never
		switch {
		case result.Err != nil:
			cue, longest = r.newPhase, backoff.Next(result.Err)-result.Pause
		case result.Pause > 0:
			longest = 0
		case result.RetryIn > 0:
			longest = result.RetryIn
		}
		clock.Sleep(ctx, result.Pause)
		select {
		case <-cue:
			backoff = nil
		case <-time.After(longest):
		case <-ctx.Done():
			continue
		}
		last := result
		result = r.apply(ctx)
		if result.Err != nil && (backoff == nil || last.Err == nil || last.Urgent != result.Urgent) {
			backoff = kube.NewBackoff(result.Urgent)
		}
	}
	if len(r.pending) > 0 {
		r.apply(ctx)
	}
}

func (r *runner) apply(ctx context.Context) Result {
	r.mu.Lock()
	if d := &r.pass.decision; r.yields && d.Condition != gate.LeaveNetworkUnavailable && d.Latch != gate.RemoveLatch {
		r.mu.Unlock()
		clock.Sleep(ctx, headStart)
		r.mu.Lock()
	}
	pass := r.pass
	r.pass.Changes = telemetry.Changes{}
	r.newPhase.Clear()
	r.mu.Unlock()

	result := r.output(ctx, pass)

	r.mu.Lock()
	defer r.mu.Unlock()
	if result.Wake || result.Fault.Reason != r.fault.Reason {
		r.wake.Send()
	}
	r.fault = result.Fault
	return result
}
