package health

import (
	"context"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/test/fixture"
)

// A probe that outlasts a hang makes the link look far slower than it is.
func TestSlowLinkIsSampledWithoutAGapAfterAHang(t *testing.T) {
	const took = 2 * time.Second
	for hang := 6 * time.Second; hang < 16*time.Second; hang += 250 * time.Millisecond {
		fixture.Bubble(t, func(t *testing.T) {
			began := time.Now()
			from, until := began.Add(10*time.Second), began.Add(10*time.Second+hang)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			probe := func(ctx context.Context) Sample {
				wait := took
				if time.Now().Add(took).After(from) && time.Now().Before(until) {
					wait += time.Until(until)
				}
				if !clock.Sleep(ctx, min(wait, longestProbe)) || wait > longestProbe {
					return Sample{Result: check.Fail(check.Timeout, "no answer")}
				}
				return Sample{Result: check.Pass(check.Endpoint, "ready")}
			}
			now := func() clock.Instant { return clock.Instant{Up: time.Since(began)} }
			var last Sample
			sample(ctx, now, &timeouts{base: 3 * time.Second, probe: probe}, pace{interval: 500 * time.Millisecond}, nil, func(s Sample) {
				if ctx.Err() != nil {
					return
				}
				if last.Result.OK && s.Start > last.End {
					t.Errorf("after a hang of %s, nothing was in flight from %s to %s", hang, last.End, s.Start)
				}
				last = s
			})
			if !last.Result.OK || last.End < 55*time.Second {
				t.Errorf("after a hang of %s, the last sample is %+v", hang, last)
			}
		})
	}
}
