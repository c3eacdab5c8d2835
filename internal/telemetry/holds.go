package telemetry

// This file puts the end of a hold into words.

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

// outcomes has, for each outcome, how the sentence "the hold ..." goes on, and what to do.
var outcomes = map[gate.Outcome]struct{ how, remedy string }{
	gate.Passed:      {"ended: its checks passed", "Nothing."},
	gate.Deadline:    {"was released by its deadline, with checks still failing", "Run `nodegate doctor`, since the node may not work."},
	gate.Manual:      {"was released by `nodegate release`, `nodegate fleet release` or `kubectl uncordon`", "Nothing."},
	gate.Removed:     {"was released because nodegate is being removed", "Nothing."},
	gate.Failed:      {"reached its deadline, and kubelet's start was failed", "Fix what `nodegate status` says that it waited on. If kubeadm has ended, join again; BYOH does so by itself."},
	gate.Cancelled:   {"ended with its join, because the host's Machine was deleted", "Nothing."},
	gate.Superseded:  {"ended because kubelet has registered in some other way", "Check with `nodegate doctor` that the Node has its providerID."},
	gate.ModeChanged: {"was released because hold.mode is now observe", "Nothing."},
	gate.Waived:      {"ended without the endpoint, which is on this host, where a static pod has yet to start", "Nothing, if the Node appears."},
	gate.Skipped:     {"ended because CNI cannot be checked from here, or the Node cannot be written or cordoned", "Check with `nodegate doctor --trial` that a pod can start."},
	gate.Abandoned:   {"ended because the host was reset, or began its join again", "Nothing."},
}

// Outcomes explains each way in which a hold can end.
func Outcomes() (all []check.Explanation) {
	for _, outcome := range gate.Outcomes {
		all = append(all, check.Explanation{Reason: check.Reason(outcome), Meaning: "The hold " + outcomes[outcome].how + ".", Remedy: outcomes[outcome].remedy})
	}
	return all
}

// NoteHold records the end of a hold.
func (h *History) NoteHold(kind gate.Kind, hold gate.Hold) {
	h.add(Item{Entry: HoldEntry(kind, hold), Began: hold.Ended, Unposted: true, Warning: hold.Outcome == gate.Deadline || hold.Outcome == gate.Failed})
}

// HoldEntry describes the end of a hold.
func HoldEntry(kind gate.Kind, hold gate.Hold) Entry {
	message := fmt.Sprintf("the %s hold %s", kind, outcomes[hold.Outcome].how)
	if len(hold.Causes) > 0 {
		message += "; it waited on " + describeCauses(hold.Causes)
	}
	return Entry{
		Kind: KindHold, Reason: strings.ToUpper(string(kind[:1])) + string(kind[1:]) + "Hold" + string(hold.Outcome),
		Message: message, Seconds: hold.Length(hold.Ended).Round(time.Millisecond).Seconds(),
	}
}

// NoteObserved records the end of a hold that observe mode did not make.
func (h *History) NoteObserved(kind gate.Kind, hold gate.Hold) {
	h.add(Item{Entry: ObservedEntry(kind, hold), Began: hold.Ended})
}

// ObservedEntry describes that end.
func ObservedEntry(kind gate.Kind, hold gate.Hold) Entry {
	e := HoldEntry(kind, hold)
	e.Kind, e.Reason, e.Message = KindObserved, "Observed"+e.Reason, wouldHold(kind, hold.Outcome, hold.Causes, e.Seconds)
	return e
}

func wouldHold(kind gate.Kind, outcome gate.Outcome, causes []check.Reason, length float64) string {
	if outcome == gate.Passed && len(causes) == 0 && seconds(length) == 0 {
		return fmt.Sprintf("%s would not have been held", kind)
	}
	message := fmt.Sprintf("%s would have been held %s", kind, cmp.Or(map[gate.Outcome]string{
		"":            "until now",
		gate.Passed:   "until its checks passed",
		gate.Deadline: "until its deadline, and then released",
		gate.Failed:   "until its deadline, and the join then failed",
	}[outcome], "until it ended as "+string(outcome)))
	if len(causes) > 0 {
		message += ", for " + describeCauses(causes)
	}
	return message
}

func describeCauses(causes []check.Reason) string {
	var groups []string
	for _, name := range append(check.Names(), check.Custom) {
		var reasons []string
		for _, reason := range causes {
			if reason.Check() == name {
				reasons = append(reasons, string(reason))
			}
		}
		if len(reasons) > 0 {
			groups = append(groups, fmt.Sprintf("%s (%s)", name, strings.Join(reasons, ", ")))
		}
	}
	return strings.Join(groups, ", ")
}
