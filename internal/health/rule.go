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
	// BeforeJoin fills the window on an idle host, perhaps for months.
	BeforeJoin
	// DuringJoin fills the window while another process holds kubelet.
	DuringJoin
	// GatingJoin fills the window in the process that holds kubelet.
	GatingJoin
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

// maxGap is the longest time between two probes that leaves a window unbroken: twice the slower pace during a join.
func (r Rule) maxGap() time.Duration {
	if !r.Measures() {
		return clock.Never
	}
	return max(4*r.ProbeInterval, time.Second)
}

// probeTimeout is the least that a probe is given. Probes that are far apart say nothing of the link's speed, so each gets all the time.
func (r Rule) probeTimeout() time.Duration {
	if !r.Measures() {
		return longestProbe
	}
	return r.ProbeTimeout
}

// pace says when to probe next.
type pace struct {
	interval time.Duration
	// spread adds jitter to each delay, so that a fleet does not probe in step. It also probes more often during an outage,
	// so that the outage's length is known.
	spread bool
	// yields lets no probes overlap, which leaves more of a narrow link to the process that holds kubelet, and then to kubelet.
	yields bool
	// denied, if set, is the longest delay after a 401 or 403: asking more often does not fix a credential.
	denied time.Duration
}

func (r Rule) pace() pace {
	switch r.Mode {
	case GatingJoin:
		return pace{interval: r.ProbeInterval}
	case DuringJoin:
		return pace{interval: 2 * r.ProbeInterval, yields: true}
	case BeforeJoin:
		return pace{interval: 2 * r.ProbeInterval, denied: time.Minute}
	default:
		return pace{interval: 20 * time.Second, spread: true, denied: 2 * time.Minute} // below four requests a minute
	}
}

func (p pace) outageBackoff() wait.Backoff { return clock.Backoff(time.Second, p.interval/2, 1.15) }

// deniedBackoff starts low, since an apiserver that has just started denies everything for a moment.
func (p pace) deniedBackoff() wait.Backoff { return clock.Backoff(2*time.Second, p.denied, 4) }
