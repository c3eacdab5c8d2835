package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// brokenFor is how long CNI has to be broken before hold.whenCNIBreaks holds a node. An upgrade of a CNI is mostly quicker.
const brokenFor = 30 * time.Second

// noticeBreak begins the hold of hold.whenCNIBreaks. CNI has to work again before there can be another.
func (d *Decision) noticeBreak(in Input) {
	s, cni := &d.State, in.Checks.Get(check.CNI)
	switch {
	case !in.Policy.WhenCNIBreaks || in.Policy.Observe || !in.CanPatchNode:
		s.CNIWorked, s.CNIBroke = false, clock.Instant{}
	case cni.OK:
		s.CNIWorked, s.CNIBroke = true, clock.Instant{}
	case !cni.Faulty():
		return
	case s.Scheduling.Active:
		s.CNIWorked, s.CNIBroke = false, clock.Instant{}
	case s.CNIWorked && s.CNIBroke.IsZero():
		s.CNIBroke = in.Now
	case s.CNIWorked && in.Now.Sub(s.CNIBroke) >= brokenFor:
		s.CNIWorked, s.CNIBroke = false, clock.Instant{}
		s.Scheduling = Hold{Active: true, Armed: in.Now, Trigger: ByBreak}
	}
}
