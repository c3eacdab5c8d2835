package cni

import (
	"testing"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/internal/gate"
)

// A virtual machine that has been paused seems to have booted after its CNI's files were written.
func TestFilesAreComparedWithTheBootOnlyWhileThatMatters(t *testing.T) {
	for name, c := range map[string]struct {
		up                     time.Duration
		held, joined, compared bool
	}{
		"just booted":         {up: time.Minute, compared: true},
		"long after the boot": {up: 300 * 24 * time.Hour},
		"still held":          {up: time.Hour, held: true, compared: true},
		"joined in this boot": {up: time.Hour, joined: true, compared: true},
	} {
		now := clock.Instant{Boot: "b", Up: c.up, Wall: time.Now()}
		s := gate.State{Boot: now.At(0), Scheduling: gate.Hold{Active: c.held}}
		if c.joined {
			s.Began = now.At(time.Minute)
		}
		if staleBefore, _ := Times(config.CNI{}, s, now); staleBefore.IsZero() == c.compared {
			t.Errorf("%s: files are stale before %v", name, staleBefore)
		}
	}
}

func TestLatchHasExpiredOnlyIfItWentAtItsLimit(t *testing.T) {
	limit := time.Now()
	for gone, want := range map[time.Duration]bool{-time.Minute: false, 0: true, 10 * time.Second: true} {
		var h LatchHistory
		if h.Expired(latch.Status{}, limit) || h.Expired(latch.Status{State: gate.Latched, Expires: limit}, limit.Add(-2*time.Minute)) {
			t.Error("it has expired before it has gone")
		}
		if h.Expired(latch.Status{}, limit.Add(gone)) != want || h.Expired(latch.Status{}, limit.Add(time.Hour)) != want {
			t.Errorf("gone %s after its limit: want %v", gone, want)
		}
	}
}
