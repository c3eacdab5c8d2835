package clock

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// System is the machine's clock.
func System() (Clock, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, fmt.Errorf("reading the boot ID: %w", err)
	}
	boot := strings.TrimSpace(string(id))
	return func() Instant {
		var up unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) // cannot fail for this clock
		return Instant{Boot: boot, Up: time.Duration(up.Nano()), Wall: time.Now().UTC().Round(0)}
	}, nil
}
