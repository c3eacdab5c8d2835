// Package health observes the apiserver endpoint, etcd, and the network path to them.
package health

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// Pace says how often to sample.
type Pace struct {
	Interval time.Duration
	// Outage, if set, makes this the pace of a joined node: jittered, and quicker while samples
	// fail, so that an outage gets its length. It backs off from Outage towards half of Interval.
	Outage time.Duration
	// Denied, if set, is the longest rest after a 401 or 403: asking more often does not mend a credential.
	Denied time.Duration
}

// Probe takes one sample, all but its times. It must end by itself, and may be called concurrently.
type Probe func(context.Context) gate.Sample

// firstDenied is short, since an apiserver that has just started denies everything for a moment.
const firstDenied = 2 * time.Second

// maxInFlight is enough for the longest probe timeout at the shortest interval.
const maxInFlight = 128

// Sample probes at that pace, and at once when poked, until ctx ends.
//
// A probe that hangs does not delay the next, so the end of a fault is seen within one interval.
// Results are still reported in the order in which their probes began, so none overtakes a hang.
func Sample(ctx context.Context, now clock.Clock, probe Probe, pace Pace, poke <-chan struct{}, report func(gate.Sample)) {
	var inFlight []chan gate.Sample
	var failures int
	denied := firstDenied
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var oldest chan gate.Sample
		if len(inFlight) > 0 {
			oldest = inFlight[0]
		}
		select {
		case <-ctx.Done():
			return
		case sample := <-oldest:
			inFlight = inFlight[1:]
			if failures++; sample.Result.OK {
				failures, denied = 0, firstDenied
			}
			switch reason := sample.Result.Reason; {
			case pace.Denied > 0 && (reason == check.Unauthorized || reason == check.Forbidden):
				timer.Reset(clock.Jitter(denied))
				denied = min(4*denied, pace.Denied)
			case pace.Outage > 0:
				timer.Reset(pace.next(failures))
			}
			report(sample)
			continue
		case <-timer.C:
		case <-poke:
		}
		timer.Reset(pace.next(failures))
		if len(inFlight) < maxInFlight {
			inFlight = append(inFlight, launch(ctx, now, probe))
		}
	}
}

func launch(ctx context.Context, now clock.Clock, probe Probe) chan gate.Sample {
	result := make(chan gate.Sample, 1)
	start := now().Up
	go func() {
		sample := probe(ctx)
		sample.Start, sample.End = start, now().Up
		result <- sample
	}()
	return result
}

func (p Pace) next(failures int) time.Duration {
	switch {
	case p.Outage == 0:
		return p.Interval
	case failures == 0:
		return clock.Jitter(p.Interval)
	}
	return clock.Jitter(min(p.Outage*time.Duration(1+failures/3), p.Interval/2))
}
