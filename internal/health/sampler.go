package health

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// probeFunc takes one sample, and leaves the sample's times to the caller. It must end by itself, and may be called
// concurrently.
type probeFunc func(context.Context) Sample

// maxInFlight is enough for the longest probe timeout at the shortest interval.
const maxInFlight = 128

// sample probes at that pace, and at once when triggered, until ctx ends.
//
// A probe that hangs does not delay the next, so the end of a fault is seen within one interval.
// Results are still reported in the order in which their probes began, so none overtakes a hang.
func sample(ctx context.Context, now clock.Clock, probes *timeouts, pace pace, trigger <-chan struct{}, report func(Sample)) {
	var inFlight []chan Sample
	outage, denied := pace.outageBackoff(), pace.deniedBackoff()
	timer := time.NewTimer(0)
	defer timer.Stop()
	// putOff is extra delay: the next probe is due at the last probe's start, plus the usual interval, plus putOff.
	var last time.Time
	var putOff time.Duration
	wanted := func() time.Duration {
		spacing := probes.spacing()
		if pace.yields {
			spacing *= 2
		}
		return max(spacing, time.Since(last), pace.interval) - pace.interval
	}
	launch := func() {
		if len(inFlight) < maxInFlight {
			inFlight = append(inFlight, startProbe(ctx, now, probes.run, putOff))
		}
		last = time.Now()
		putOff = wanted()
		timer.Reset(pace.interval + putOff)
	}
	for {
		var oldest chan Sample
		if len(inFlight) > 0 {
			oldest = inFlight[0]
		}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			launch()
		case <-trigger:
			launch()
		case s := <-oldest:
			inFlight = inFlight[1:]
			if s.Result.Reason == check.OK {
				outage, denied = pace.outageBackoff(), pace.deniedBackoff()
			}
			switch reason := s.Result.Reason; {
			case pace.denied > 0 && (reason == check.Unauthorized || reason == check.Forbidden):
				timer.Reset(denied.Step())
			case pace.spread && s.Result.OK:
				timer.Reset(clock.Jitter(pace.interval))
			case pace.spread:
				timer.Reset(outage.Step())
			case s.Result.OK && wanted() < putOff: // a window has begun, and no part of it may go unsampled
				putOff = wanted()
				timer.Reset(pace.interval + putOff - time.Since(last))
			}
			report(s)
		}
	}
}

func startProbe(ctx context.Context, now clock.Clock, probe probeFunc, putOff time.Duration) chan Sample {
	result := make(chan Sample, 1)
	start := now().Up
	go func() {
		s := probe(ctx)
		s.Start, s.End, s.PutOff = start, now().Up, putOff
		result <- s
	}()
	return result
}
