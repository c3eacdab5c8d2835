// Package health monitors the apiserver endpoint and etcd, and holds the whole rule for when either is stable.
package health

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"nodegate/internal/clock"
	"nodegate/internal/config"
)

// Mode says what the probes are for.
type Mode int

// The modes.
const (
	// ReportOnly measures no window: the latest probe is the result.
	ReportOnly Mode = iota
	// Idle fills the window on a host where no hold is in sight, perhaps for months.
	Idle
	// AheadOfHold fills the window for a hold that is about to begin, or that observe mode does not make.
	AheadOfHold
	// Holding fills the window in the process that holds kubelet.
	Holding
	// Following makes no probes, and shows those of the process that holds kubelet.
	Following
)

// Rule says how often to probe, and what counts as stable.
type Rule struct {
	Mode Mode
	config.APIServer
}

// Measures reports whether there is a window to fill.
func (r Rule) Measures() bool { return r.Mode != ReportOnly }

func (r Rule) window() time.Duration {
	if !r.Measures() {
		return 0
	}
	return r.StableFor
}

// maxGap is the longest time without a probe that leaves a window unbroken: twice the slower pace of requests.
func (r Rule) maxGap() time.Duration {
	if !r.Measures() {
		return clock.Never
	}
	return max(4*r.ProbeInterval, time.Second)
}

// pace is the budget of one mode.
type pace struct {
	// request is the time between requests on the kept connection, and timeout the least that a step of a probe is given.
	request, timeout time.Duration
	// These are times between new connections: while the probes pass, while they fail, while their SYNs are dropped,
	// and after a trigger.
	calm, outage, dropped, soonest time.Duration
	// spread adds jitter, so that a fleet does not probe in step, and never lets two probes overlap.
	spread bool
	// denied, if set, is the longest delay after a 401 or 403: asking more often does not fix a credential.
	denied time.Duration
}

// pace gives, by default, a new connection each 5 s in a calm hold, each 3 s in its outages, and otherwise each minute.
func (r Rule) pace() pace {
	calm := max(r.ConnectInterval, r.ProbeInterval)
	outage, dropped, idle := max(calm*3/5, r.ProbeInterval), max(calm*4/5, r.ProbeInterval), 12*calm
	switch r.Mode {
	case Holding:
		return pace{request: r.ProbeInterval, timeout: r.ProbeTimeout, calm: calm, outage: outage, dropped: dropped}
	case AheadOfHold:
		return pace{request: 2 * r.ProbeInterval, timeout: r.ProbeTimeout, calm: calm, outage: outage, dropped: dropped}
	case Idle:
		return pace{request: 2 * r.ProbeInterval, timeout: r.ProbeTimeout, calm: idle, outage: idle, dropped: idle, denied: time.Minute}
	default:
		// Probes that are far apart say nothing of the link's speed, so each gets all the time.
		// In an outage the Node's watch has most of the turns, and triggers a probe when it returns.
		return pace{
			request: 20 * time.Second, timeout: longestProbe, spread: true, denied: 2 * time.Minute,
			calm: idle, outage: 4 * outage, dropped: 8 * outage, soonest: calm,
		}
	}
}

// outageBackoff is for requests on a connection that stays open during an outage.
func (p pace) outageBackoff() wait.Backoff {
	return clock.Backoff(time.Second, p.request/2, 1.15)
}

// deniedBackoff starts low, since an apiserver that has just started denies everything for a moment.
func (p pace) deniedBackoff() wait.Backoff { return clock.Backoff(2*time.Second, p.denied, 4) }
