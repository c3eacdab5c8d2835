package trial

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/unit"
)

const (
	// patience is how long the pod may neither start nor fail, while the apiserver answers.
	// A pod that has its mirror pod is given longer, because containerd takes 30 s to give up on a registry that does not answer.
	patience, mirroredPatience = 30 * time.Second, 45 * time.Second
	// usualStart is the time in which most pods have their sandbox. Until then, neither the apiserver nor the journal is asked.
	usualStart = time.Second
	// quickPoll is for the first seconds of a pod, and slowPoll for after them.
	quickFor, quickPoll, slowPoll = 3 * time.Second, 20 * time.Millisecond, 250 * time.Millisecond
)

// attempt gathers the evidence about one pod.
type attempt struct {
	Host
	Target
	manifest manifest

	// placed is when the manifest was first seen. Patience runs from waitingSince.
	placed, waitingSince time.Time
	// nextAsking is when to ask the apiserver and the journal again, and logFrom is where the journal has yet to be read.
	nextAsking, logFrom  time.Time
	mirrored, unanswered bool
	// failure and stopFailure are the runtime's, and lastError is kubelet's latest error about the pod, of whatever kind.
	failure, stopFailure, lastError string
}

// look returns the verdict so far, and the time until the next look.
func (a *attempt) look(ctx context.Context) (check.Check, time.Duration) {
	verdict := a.judgeSandboxes(ctx)
	switch {
	case verdict.Applies():
		return verdict, time.Second
	case a.manifest.dir == "":
		return check.Warn(check.TrialNotMade, "kubelet has no staticPodPath, so no trial pod can be started"), 0
	case !a.manifest.names(a.pod()) && a.failure == "":
		return check.Fail(check.TrialPending, "its pod starts once the network is up and the Node is Ready"), time.Second
	case a.placed.IsZero():
		a.placed, a.waitingSince = time.Now(), time.Now()
		if info, err := a.Root.Stat(a.manifest.path()); err == nil {
			a.logFrom, a.nextAsking = info.ModTime(), time.Now().Add(min(usualStart, usualStart-time.Since(info.ModTime())))
		}
	}
	if time.Now().After(a.nextAsking) {
		a.ask(ctx)
	}
	next := slowPoll
	if time.Since(a.placed) < quickFor {
		next = quickPoll
	}
	switch {
	case a.failure != "":
		return check.Fail(check.TrialFailing, "a pod gets no sandbox: %s", new(redact.Redactor).Quote(a.failure)), next
	case a.unanswered:
		return check.Unknown(check.Trial, "the apiserver has not said whether it has the trial's pod"), next
	case time.Since(a.waitingSince) < patience || (a.mirrored && time.Since(a.waitingSince) < mirroredPatience):
		return check.Fail(check.TrialPending, "pod %s/%s is starting", Namespace, a.mirror()), next
	case !a.mirrored:
		return check.Warn(check.TrialNotMade, "the trial's pod has not started, and the cluster has no mirror pod for it, which some CNIs need"), 0
	}
	return check.Warn(check.TrialNotMade, "the trial's pod has neither started nor failed in %s%s", mirroredPatience, a.lastError), 0
}

// ask looks for the mirror pod, and then for kubelet's errors. A CNI that looks its pod up fails without a mirror pod,
// so an error from before that pod is no evidence.
func (a *attempt) ask(ctx context.Context) {
	defer func() { a.nextAsking = time.Now().Add(2 * usualStart) }()
	if asked := time.Now(); !a.mirrored {
		var err error
		a.mirrored, err = a.HasPod(ctx, Namespace, a.mirror())
		if a.unanswered = err != nil; a.unanswered {
			a.waitingSince = time.Now()
			return
		} else if !a.mirrored {
			a.logFrom = asked
			return
		}
	}
	a.readLog(ctx)
}

func (a *attempt) readLog(ctx context.Context) {
	if a.Journal == nil {
		return
	}
	entries, _ := a.Journal.Entries(ctx, "--unit="+unit.Kubelet, fmt.Sprint("--since=@", a.logFrom.Unix())) // without a log there is no evidence
	for _, entry := range entries {
		if entry.Time.Before(a.logFrom) { // lines that the journal has read together have one time
			continue
		}
		a.logFrom = entry.Time
		l := unit.ParseLine(entry)
		if l.Pod != Namespace+"/"+a.mirror() || !l.Severe {
			continue
		}
		quoted := new(redact.Redactor).Quote(redact.Prose(l.Err))
		a.lastError = "; kubelet's latest error is: " + quoted
		if strings.Contains(l.Err, "KillPodSandboxError") {
			a.stopFailure = quoted
		}
		// A later error of the same step is mostly a consequence of what the first has left behind.
		if l.Message == "CreatePodSandbox for pod failed" && step(l.Err) != step(a.failure) {
			a.failure = l.Err
		}
	}
}

// step is how an error begins, which says how far the runtime has come.
func step(failure string) string {
	if _, cause, wrapped := strings.Cut(failure, " desc = "); wrapped {
		failure = cause
	}
	return failure[:strings.IndexAny(failure+":", `:"`)]
}

// judgeSandboxes is the zero value until a pod has an address. A pod from before the config says nothing about it.
func (a *attempt) judgeSandboxes(ctx context.Context) check.Check {
	counts := func(s cni.Sandbox) bool {
		return s.Name == a.mirror() || (!strings.HasPrefix(s.Name, PodPrefix) && s.Created.After(a.Network.Written))
	}
	sandboxes, _ := a.Pods.Sandboxes(ctx, a.Root.Path(a.Socket), counts) // the runtime has a check of its own
	for _, s := range sandboxes {
		if len(s.Addresses) > 0 {
			return a.judgeAddresses(s)
		}
	}
	return check.Check{}
}

func started(s cni.Sandbox) check.Check {
	return check.Pass(check.Trial, "pod %s/%s has started, with the address %s", s.Namespace, s.Name, s.Addresses[0])
}

// judgeAddresses compares an address that host-local has handed out with the Node's pod CIDR of the same family.
func (a *attempt) judgeAddresses(s cni.Sandbox) check.Check {
	ranges, own := prefixes(a.Network.Ranges), prefixes(a.PodCIDRs)
	for _, address := range s.Addresses {
		from := slices.IndexFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
		cidr := slices.IndexFunc(own, func(p netip.Prefix) bool { return p.Addr().Is4() == address.Is4() })
		if from < 0 || cidr < 0 {
			continue
		}
		const found = "a pod has got %s from the range %s in %s, and this Node's pod CIDR is %s"
		switch given := ranges[from]; {
		case own[cidr].Contains(address):
			continue
		case given.Overlaps(own[cidr]): // the range is the whole cluster's, which works where only one node has it
			return check.Warn(check.TrialWrongRange, found+"; another node with that range would give out the same addresses", address, given, a.Network.File, own[cidr])
		default:
			return check.Fail(check.TrialWrongRange, found, address, given, a.Network.File, own[cidr])
		}
	}
	return started(s)
}

func prefixes(list string) (parsed []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		if prefix, err := netip.ParsePrefix(text); err == nil { // Calico's usePodCidr is no range
			parsed = append(parsed, prefix)
		}
	}
	return parsed
}
