package health

import (
	"context"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/test/fixture"
)

type fault int

const (
	noFault fault = iota
	refuses
	drops
	hangs
	notReady
	closes
)

// path is a server at the end of a link, in a bubble.
type path struct {
	began     time.Time
	roundTrip time.Duration
	fault     func(at time.Duration) fault

	mu          sync.Mutex
	dials, syns []time.Duration
	samples     []Sample
}

func (p *path) note(times *[]time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*times = append(*times, time.Since(p.began))
}

func (p *path) now() fault { return p.fault(time.Since(p.began)) }

// synDelays are Linux's since 6.5, which sends more SYNs than earlier kernels.
var synDelays = []time.Duration{1, 1, 1, 1, 1, 2, 4}

func (p *path) connect(context.Context) probeFunc {
	var open bool
	timeout := Sample{Result: check.Fail(check.Timeout, "no answer")}
	return func(ctx context.Context) Sample {
		if !open {
			p.note(&p.dials)
			p.note(&p.syns)
			httptrace.ContextClientTrace(ctx).ConnectStart("", "")
			for try := 0; p.now() == drops; try++ {
				if !clock.Sleep(ctx, synDelays[try]*time.Second+time.Millisecond) {
					return timeout
				}
				p.note(&p.syns)
			}
			if p.now() == refuses {
				return Sample{Result: check.Fail(check.ConnectionRefused, "refused")}
			}
			for range 2 {
				if !clock.Sleep(ctx, p.roundTrip) {
					return timeout
				}
				httptrace.ContextClientTrace(ctx).ConnectDone("", "", nil)
			}
			open = true
		}
		for p.now() == hangs || p.now() == drops {
			if !clock.Sleep(ctx, 100*time.Millisecond) {
				return timeout
			}
		}
		switch f := p.now(); {
		case !clock.Sleep(ctx, p.roundTrip):
			return timeout
		case f == refuses:
			return Sample{Result: check.Fail(check.ConnectionReset, "reset")}
		case f == notReady:
			return Sample{Result: check.Fail(check.ReadyzFailing, "etcd"), Open: true}
		default:
			return Sample{Result: check.Pass(check.Endpoint, "ready"), Open: f != closes}
		}
	}
}

func sampled(t *testing.T, mode Mode, length, roundTrip time.Duration, f func(time.Duration) fault) *path {
	p := &path{roundTrip: roundTrip, fault: f}
	fixture.Bubble(t, func(t *testing.T) {
		p.began = time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), length)
		defer cancel()
		s := sampler{
			now: func() clock.Instant { return clock.Instant{Up: time.Since(p.began)} }, connect: p.connect, owed: new(atomic.Int32),
			pace: Rule{mode, config.Default().APIServer}.pace(), report: func(s Sample) { p.samples = append(p.samples, s) },
		}
		s.run(ctx, 0, nil)
	})
	return p
}

func shortestGap(times []time.Duration) time.Duration {
	gap := clock.Never
	for i := 1; i < len(times); i++ {
		gap = min(gap, times[i]-times[i-1])
	}
	return gap
}

func TestNewConnectionsKeepToTheBudget(t *testing.T) {
	for mode, budget := range map[Mode]struct{ calm, outage time.Duration }{
		Holding: {5 * time.Second, 3 * time.Second}, AheadOfHold: {5 * time.Second, 3 * time.Second},
		Idle: {time.Minute, time.Minute}, ReportOnly: {time.Minute, 12 * time.Second},
	} {
		for f := range closes + 1 {
			p := sampled(t, mode, 10*time.Minute, time.Millisecond, func(time.Duration) fault { return f })
			want := budget.outage
			if f == noFault || f == closes {
				want = budget.calm
			}
			if gap := shortestGap(p.dials); gap < want || len(p.dials) < 9 {
				t.Errorf("mode %d, fault %d: %d connections, some %s apart, want %s", mode, f, len(p.dials), gap, want)
			}
		}
		for period := 300 * time.Millisecond; period < 8*time.Second; period += 700 * time.Millisecond {
			p := sampled(t, mode, 10*time.Minute, time.Millisecond, func(at time.Duration) fault { return fault(at/period) % (closes + 1) })
			if gap := shortestGap(p.dials); gap < budget.outage {
				t.Errorf("mode %d, a new fault each %s: connections %s apart", mode, period, gap)
			}
		}
	}
}

// A firewall that bans at 20 SYNs in 30 s counts those that it drops, and twice if --set comes ahead of --update.
func TestBanCanExpire(t *testing.T) {
	for _, mode := range []Mode{Holding, Idle, ReportOnly} {
		p := sampled(t, mode, 10*time.Minute, time.Millisecond, func(time.Duration) fault { return drops })
		for from := time.Duration(0); from < 8*time.Minute; from += 10 * time.Second {
			getsThrough := func(at time.Duration) bool {
				first, _ := slices.BinarySearch(p.syns, at-30*time.Second)
				last, _ := slices.BinarySearch(p.syns, at)
				return at >= max(from, 30*time.Second) && at < from+80*time.Second && 2*(last-first)+1 < 20
			}
			if !slices.ContainsFunc(p.syns, getsThrough) {
				t.Fatalf("mode %d: a ban lasts for 80 s from %s: %v", mode, from, p.syns)
			}
		}
	}
}

func TestEachFaultIsSeenAndSoIsItsEnd(t *testing.T) {
	const from = 21 * time.Second
	for _, f := range []fault{refuses, drops, hangs, notReady} {
		for length := 3 * time.Second; length < 100*time.Second; length += 650 * time.Millisecond {
			p := sampled(t, Holding, 150*time.Second, time.Millisecond, func(at time.Duration) fault {
				return map[bool]fault{true: f}[at > from && at < from+length]
			})
			var w Window
			for _, s := range p.samples {
				w, _ = w.Add(s, gating)
			}
			if late := w.First - from - length; late < 0 || late > 4100*time.Millisecond || w.Changed {
				t.Fatalf("fault %d for %s: the window began %s after its end, with %s", f, length, late, w.Cause)
			}
		}
	}
}

func TestEndOfDropsIsSeenOnALinkThatWasNeverTimed(t *testing.T) {
	for roundTrip, allowed := range map[time.Duration]time.Duration{600 * time.Millisecond: 7 * time.Second, 1500 * time.Millisecond: 20 * time.Second} {
		for length := 3 * time.Second; length < 80*time.Second; length += 1300 * time.Millisecond {
			p := sampled(t, Holding, 3*time.Minute, roundTrip, func(at time.Duration) fault { return map[bool]fault{true: drops}[at < length] })
			first := slices.IndexFunc(p.samples, func(s Sample) bool { return s.Result.OK })
			if late := p.samples[first].End - length; late > allowed {
				t.Errorf("at a round trip of %s, a probe passed %s after %s of drops", roundTrip, late, length)
			}
		}
	}
}

func TestWindowFillsOnASlowLinkAndWhereNoConnectionStaysOpen(t *testing.T) {
	for _, f := range []fault{noFault, closes} {
		for _, roundTrip := range []time.Duration{time.Millisecond, 600 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second} {
			p := sampled(t, Holding, 2*time.Minute, roundTrip, func(time.Duration) fault { return f })
			var w Window
			for _, s := range p.samples {
				if w.Latest.OK && w.Span(s.End, gating) != w.Span(w.LastResponse, gating) {
					t.Errorf("fault %d at %s: the window shows as empty before %+v", f, roundTrip, s)
				}
				w, _ = w.Add(s, gating)
			}
			if w.First > 15*time.Second || w.Last < 100*time.Second {
				t.Errorf("fault %d at %s: the run is from %s to %s, after %s", f, roundTrip, w.First, w.Last, w.Cause)
			}
		}
	}
}

func TestIdleHostsMinuteWithoutAConnectionIsNoEvidenceAndNoFault(t *testing.T) {
	idle := Rule{Idle, config.Default().APIServer}
	var w Window
	for _, s := range sampled(t, Idle, 10*time.Minute, time.Millisecond, func(time.Duration) fault { return closes }).samples {
		if w, _ = w.Add(s, idle); w.Check(check.Endpoint, s.End, idle).Reason != check.Settling {
			t.Fatal(w.Check(check.Endpoint, s.End, idle))
		}
	}
}
