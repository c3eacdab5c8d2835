// Package memory keeps the daemon small.
package memory

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// Trim gives back what only the start or a hold has needed: free heap, and the mappings of the program's own file.
// Those pages stay in the page cache, so the ones that are in use come back without a read from the disk.
func Trim() {
	debug.FreeOSMemory()
	smaps, _ := os.ReadFile("/proc/self/smaps") // without it the pages stay, which does no harm
	for _, m := range unchanged(string(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.from, m.to-m.from, unix.MADV_DONTNEED)
	}
}

type mapping struct{ from, to uintptr }

// unchanged lists the read-only mappings of files that have no page of their own. One that a loader has relocated has some, and would lose them.
func unchanged(smaps string) (found []mapping) {
	var latest mapping
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			if latest = (mapping{}); strings.HasPrefix(fields[1], "r-") && fields[4] != "0" {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &latest.from, &latest.to)
			}
		case latest.to != 0 && strings.Join(fields, " ") == "Anonymous: 0 kB":
			found = append(found, latest)
		}
	}
	return found
}
