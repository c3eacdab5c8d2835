package health

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"nodegate/internal/clock"
)

// longestProbe is kubelet's own limit for a request. A slower link would be too slow for kubelet too.
const longestProbe = 10 * time.Second

// recentProbes is how many probes the link's speed is taken from.
const recentProbes = 16

// timeoutError is the cause with which a probe is given up.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprint("did not answer within ", time.Duration(e).Round(10*time.Millisecond))
}

// timeouts tells a slow or lossy link from a hang. A slow link delays every probe alike, so the time allowed grows with
// the time of the fastest recent probe. Loss delays one probe while later probes get through, so a probe may take up to
// longestProbe. A link whose delay varies still answers each step of a probe, so the time runs from the latest step.
// In a hang nothing gets through.
type timeouts struct {
	base  time.Duration
	probe probeFunc

	mu        sync.Mutex
	durations []time.Duration
	// lastPassBegan is when the latest probe to pass began, and lastFailure is when a probe last failed.
	lastPassBegan, lastFailure time.Time
	// failing says that a probe has timed out, and that no later probe has passed.
	failing bool
	// stopMeasuring is set while the link is being measured.
	stopMeasuring context.CancelFunc
}

// run is the probe with its timeout.
func (t *timeouts) run(ctx context.Context) Sample {
	began := time.Now()
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var lastStep atomic.Int64
	step := func() { lastStep.Store(int64(time.Since(began))) }
	go func() {
		for left := t.allowed(); left > 0; left = time.Duration(lastStep.Load()) + t.allowed() - time.Since(began) {
			if !clock.Sleep(limited, left) {
				return
			}
		}
		if !t.overtaken(began) {
			cancel(timeoutError(t.allowed()))
		}
	}()
	s := t.probe(httptrace.WithClientTrace(limited, &httptrace.ClientTrace{
		TLSHandshakeStart: step, TLSHandshakeDone: func(tls.ConnectionState, error) { step() }, GotFirstResponseByte: step,
	}))

	t.mu.Lock()
	defer t.mu.Unlock()
	timedOut := limited.Err() != nil
	t.failing = timedOut && !t.lastPassBegan.After(began)
	switch {
	case s.Result.OK && !timedOut:
		t.notePass(began)
	case !s.Result.OK:
		t.lastFailure = time.Now()
		if timedOut && t.stopMeasuring == nil && t.base < longestProbe {
			ctx, t.stopMeasuring = context.WithCancel(ctx)
			go t.measure(ctx)
		}
	}
	return s
}

func (t *timeouts) allowed() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.durations) == 0 {
		return t.base
	}
	return min(t.base+2*slices.Min(t.durations), longestProbe)
}

// spacing is the least time between probes, so that they cannot fill a narrow link by themselves. They still overlap,
// except while they fail: the cause may be the queue that they have built up.
func (t *timeouts) spacing() time.Duration {
	const latest = 3 // loss delays one probe, and a queue delays them all
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.durations) == 0 {
		return 0
	}
	took := slices.Min(t.durations[max(0, len(t.durations)-latest):])
	if t.failing {
		return 2 * took
	}
	return took / 2
}

// overtaken reports whether a later probe has passed. It is false for a probe that began before the latest failure, since
// waiting for such a probe would only delay the next window.
func (t *timeouts) overtaken(began time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastPassBegan.After(began) && began.After(t.lastFailure)
}

// notePass takes no speed from a probe that has been overtaken: it was delayed by a loss or a hang.
func (t *timeouts) notePass(began time.Time) {
	if began.After(t.lastPassBegan) {
		t.lastPassBegan = began
		t.durations = append(t.durations[max(0, len(t.durations)+1-recentProbes):], time.Since(began))
	}
	if t.stopMeasuring != nil {
		t.stopMeasuring()
	}
}

// measure finds out whether a link on which probes time out is only slow. Its probe has all the time, and is no evidence.
func (t *timeouts) measure(ctx context.Context) {
	began := time.Now()
	passed := t.probe(ctx).Result.OK
	t.mu.Lock()
	defer t.mu.Unlock()
	if passed && ctx.Err() == nil {
		t.durations = []time.Duration{time.Since(began)}
	}
	t.stopMeasuring()
	t.stopMeasuring = nil
}
