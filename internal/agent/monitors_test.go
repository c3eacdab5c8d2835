package agent

import (
	"testing"
	"time"

	"nodegate/internal/clock"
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
		if staleBefore, _ := cniTimes(config.CNI{}, s, now); staleBefore.IsZero() == c.compared {
			t.Errorf("%s: files are stale before %v", name, staleBefore)
		}
	}
}
