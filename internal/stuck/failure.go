package stuck

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"nodegate/internal/doctor/redact"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

// This file reads kubelet's errors about pods. An error that it does not know is a failure of the step Preparing.

// SyncFailed is the message with which kubelet logs every failure to start or stop a pod.
const SyncFailed = "Error syncing pod, skipping"

var (
	// result is one of the results that such an error lists: what kubelet did, to what, the kind of failure, and the cause.
	result = lazy.Regexp(`failed to "(\w+)" for "([^"]*)" with (\w+): ("(?:[^"\\]|\\.)*")?`)
	// volumeFailed is logged apart from the pod's own error, which only says that the volume is missing.
	volumeFailed  = lazy.Regexp(`(?s)\. Error: (.*?) ?\(UniqueName: "[^"]*"\) pod "([^"]*)" \(UID: "([^"]*)"\) ?(.*)`)
	sandboxPrefix = lazy.Regexp(`^Failed to .*? for pod "[^"]*": `)
	unanswered    = lazy.Regexp(`DeadlineExceeded|deadline exceeded|failed to reserve \w+ name`)
	// mountOutput is what mount or umount has said. Their arguments, which come ahead of it, may have a password.
	mountOutput = lazy.Regexp(`\nOutput: (.*)`)
	inNetwork   = lazy.Regexp(`failed to (setup|destroy|create pod) network`)

	// askedOfSandbox is something that a pod has asked of its sandbox, and that other pods do not need.
	askedOfSandbox = lazy.Regexp(`no runtime for|container init.*/proc/sys/|network-attachment-definition|bandwidth info|failed to construct FQDN|` +
		`user group .* without user|(?i)user ?namespace|userns|seccomp profile|apparmor profile not found|OOM-killed|/pod[\w-]+/\w+: cannot allocate memory`)
	// askedOfContainer is how the runtime refuses a container's command, user, mounts or limits.
	askedOfContainer = lazy.Regexp(`exec: |executable file|exec format|no command specified|chdir|no users found|unable to (find|setup) (user|group)|` +
		`error mounting|failed to (mkdir|stat) "|not a directory|environment|invalid UTF-8|OOM-killed|memory limit|final child|seccomp profile|apparmor profile not found`)
	// hostLacks is the host's fault though other pods start: they need less, or have taken what another pod has just left.
	hostLacks = lazy.Regexp(`no IP addresses available|failed to assign an IP address|range is full|not enough IPs|out of \d+ requested IP|` +
		`not a shared (or slave )?mount|no space left on device|too many open files|proxyconnect`)
	// generated is what a controller adds to the name of each of its pods.
	generated = lazy.Regexp(`(-[a-z0-9]{8,10})?-([a-z0-9]{5}|\d+)$`)
	varying   = lazy.Regexp(`[0-9a-f-]{12,}|[^a-zA-Z]+`)
)

// failure is one error about a pod.
type failure struct {
	at         time.Time
	pod, uid   string
	step       Step
	container  string
	kind, text string
	// waiting says that the error only repeats that kubelet is backing off, or has no volume yet.
	waiting bool
}

// failuresByPod has each pod's failures under its UID, newest first.
func (v View) failuresByPod() map[string][]failure {
	byPod := map[string][]failure{}
	var rest string // the journal has each further line of a message as an entry of its own
	for _, l := range slices.Backward(v.Log) {
		if !l.Structured {
			rest = "\n" + l.Text + rest
			continue
		}
		if l.Message != SyncFailed {
			l.Message += rest
		}
		rest = ""
		for _, f := range failuresIn(l) {
			byPod[f.uid] = append(byPod[f.uid], f)
		}
	}
	return byPod
}

func failuresIn(l unit.Line) (found []failure) {
	f := failure{at: l.Time, pod: l.Pod, uid: l.PodUID, step: Preparing, text: l.Err}
	if l.Message != SyncFailed || l.PodUID == "" {
		if !l.Severe || !strings.HasPrefix(l.Message, "Operation for ") {
			return nil
		}
		match := volumeFailed().FindStringSubmatch(l.Message)
		if match == nil {
			return nil
		}
		f.pod, f.uid, f.text, f.step = match[2], match[3], match[1]+match[4], Mounting
		if strings.HasPrefix(f.text, "Unm") {
			f.step = Stopping
		}
		return []failure{f}
	}
	for _, match := range result().FindAllStringSubmatch(l.Err, -1) {
		one := f
		one.kind, one.waiting = match[3], strings.HasSuffix(match[3], "BackOff")
		one.text, _ = strconv.Unquote(match[4]) // without a cause, the kind is all that there is
		switch action := match[1]; {
		case one.kind == "CrashLoopBackOff":
			one.step, one.container = Crashing, match[2]
		case action == "StartContainer":
			one.step, one.container = Starting, match[2]
		case strings.HasPrefix(action, "Kill"):
			one.step = Stopping
		case strings.HasSuffix(action, "PodSandbox"):
			one.step, one.text = Sandbox, sandboxPrefix().ReplaceAllString(one.text, "")
		}
		found = append(found, one)
	}
	switch {
	case len(found) > 0:
		return found
	case strings.HasPrefix(l.Err, "network is not ready"):
		f.step = AwaitingNetwork
	case strings.HasPrefix(l.Err, "unmounted volumes="):
		f.step, f.waiting = Mounting, true
	}
	return []failure{f}
}

// why leaves out what may be a hook's output or a part of the pod's spec. A sandbox has neither.
func (f failure) why() string {
	switch {
	case f.step == Sandbox:
		return f.text
	case f.step == Crashing:
		return ""
	case f.text == "":
		return f.kind
	case f.step == Mounting && f.waiting:
		return f.text // it has only the names of volumes
	}
	if output := mountOutput().FindStringSubmatch(f.text); output != nil && f.kind == "" {
		failed, _, _ := strings.Cut(f.text, "\n")
		return redact.Prose(failed) + ": " + redact.Prose(output[1])
	}
	return redact.Prose(f.text)
}

// own reports whether the error is about something that only this pod has asked for.
func (f failure) own() bool {
	switch f.step {
	case Sandbox:
		return askedOfSandbox().MatchString(f.text)
	case Mounting: // nearly every pod has the volume with its token, whose size is the pod's memory limit
		return f.waiting || !strings.Contains(f.text, `"kube-api-access-`) || strings.HasSuffix(f.text, " not found") || strings.Contains(f.text, "no space left")
	case Starting: // the other kinds are about the image, the config and the hooks
		ofRuntime := f.kind == "CreateContainerError" || f.kind == "RunContainerError"
		return (!ofRuntime || askedOfContainer().MatchString(f.text)) && (f.kind == "PostStartHookError" || !hostLacks().MatchString(f.text))
	}
	return f.step == Crashing
}

// CauseOf is the same for errors that differ only in their IDs and numbers, or in what their callers have put ahead of them.
func CauseOf(text string) string {
	const looked, compared = 300, 48
	letters := varying().ReplaceAllString(text[max(0, len(text)-looked):], "")
	return letters[max(0, len(letters)-compared):]
}

// Hangs reports whether kubelet gets no answer about the pod, in which case its error cannot name the cause.
func (p Pod) Hangs() bool { return p.Errors == 0 || unanswered().MatchString(p.Why) }

// InNetwork reports whether it is the pod's network that fails.
func (p Pod) InNetwork() bool { return p.Step == AwaitingNetwork || inNetwork().MatchString(p.Why) }
