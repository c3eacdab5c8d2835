// Package worker runs the goroutine behind a monitor, and keeps its latest result.
package worker

import (
	"context"
	"sync"
)

// Signal wakes one goroutine. Signals that it has not seen yet merge into one.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear takes back a signal that has not been seen.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Worker runs at most one goroutine, for as long as its target stays the same. The zero target means that none runs.
// SetTarget is for one goroutine; the other methods are for any.
type Worker[Target comparable, Result any] struct {
	wake Signal

	mu      sync.Mutex
	target  Target
	result  Result
	cancel  context.CancelFunc
	trigger Signal
}

// New returns a worker that sends wake after each Update.
func New[Target comparable, Result any](wake Signal) *Worker[Target, Result] {
	return &Worker[Target, Result]{wake: wake, cancel: func() {}}
}

// SetTarget does nothing if the target is the same. Otherwise it ends the goroutine, lets reset drop what is
// not true of the new target, and starts run.
func (w *Worker[Target, Result]) SetTarget(ctx context.Context, target Target, reset func(old Target, result *Result), run func(context.Context, Signal)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if target == w.target {
		return
	}
	w.cancel()
	reset(w.target, &w.result)
	w.target, w.trigger = target, NewSignal()
	var none Target
	if target != none {
		ctx, w.cancel = context.WithCancel(ctx)
		go run(ctx, w.trigger)
	}
}

// Update changes the result, unless ctx has ended. So a goroutine that has been replaced reports nothing.
func (w *Worker[Target, Result]) Update(ctx context.Context, change func(*Result)) {
	w.Edit(func(result *Result) {
		if ctx.Err() == nil {
			change(result)
			w.wake.Send()
		}
	})
}

// Edit changes the result without waking anyone.
func (w *Worker[Target, Result]) Edit(change func(*Result)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.result)
}

// Latest returns the target and the result so far.
func (w *Worker[Target, Result]) Latest() (Target, Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.target, w.result
}

// Trigger asks the goroutine to look again now.
func (w *Worker[Target, Result]) Trigger() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trigger.Send()
}

// UpdateFor is Update for another goroutine than the worker's own. It does nothing if the target has changed meanwhile.
func (w *Worker[Target, Result]) UpdateFor(target Target, change func(*Result)) {
	w.Edit(func(result *Result) {
		if target == w.target {
			change(result)
			w.wake.Send()
		}
	})
}
