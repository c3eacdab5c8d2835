// Package stuck finds the pods that should run on this node and do not, with what kubelet has said about each.
//
// It starts from the symptom, so it needs no rule for an error in order to report it. A failure counts as the node's,
// unless there is evidence that the pod has brought it on itself.
package stuck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/cni/trial"
	"nodegate/internal/kube"
	"nodegate/internal/unit"
)

// Step is where a pod is stuck. An earlier step is more likely to be the cause of a later step's failure in another pod.
type Step int

// The steps.
const (
	// Stopping is also for a pod that cannot start again, because its old sandbox cannot be removed.
	Stopping Step = iota
	Sandbox
	// Preparing is all that kubelet does before it asks for a sandbox, other than the next two steps.
	Preparing
	Mounting
	AwaitingNetwork
	Starting
	Crashing
	// Rejected is for a pod that kubelet has refused to run.
	Rejected
)

// Pod is a pod that is stuck.
type Pod struct {
	// Name has the namespace in it.
	Name, UID string
	Step      Step
	Container string
	// Why is kubelet's error, less any data that it repeats. It may still have a secret in it.
	Why string
	// Own says that the failure seems to be the pod's own.
	Own bool
	// Common says that the host lacks what the pod needs, or that an unrelated pod has the same error. Then it proves nothing that others start.
	Common bool
	// Errors counts kubelet's errors about the pod at this step. Since and Last are the times of the first and the latest.
	Errors      int
	Since, Last time.Time
}

// Static reports whether the pod is from a file. kubelet gives such a pod a hash as its UID.
func (p Pod) Static() bool { return !strings.Contains(p.UID, "-") }

// Describe says what is wrong, with kubelet's words made safe by quote.
func (p Pod) Describe(quote func(string) string) string {
	what := fmt.Sprintf("pod %s does not start", p.Name)
	switch p.Step {
	case Stopping:
		what = fmt.Sprintf("pod %s cannot be stopped or cleaned up", p.Name)
	case Sandbox:
		what = fmt.Sprintf("pod %s gets no sandbox", p.Name)
	case Crashing:
		what = fmt.Sprintf("pod %s keeps exiting", p.Name)
	}
	if p.Container != "" {
		what = p.Container + " of " + what
	}
	if p.Why == "" {
		return what
	}
	return what + ": " + quote(p.Why)
}

// Part is a sandbox or a container, as the runtime lists it.
type Part struct {
	PodUID string
	// Container is empty for a sandbox.
	Container string
	Created   time.Time
	Running   bool
	// HasAddress says that a sandbox is on the pod network. It need only be known of the newest.
	HasAddress bool
}

// PartsOf takes the runtime's two lists, and the ID of its newest sandbox with an address.
func PartsOf(sandboxes []*cri.PodSandbox, containers []*cri.Container, withAddress string) (parts []Part) {
	for _, s := range sandboxes {
		parts = append(parts, Part{
			PodUID: s.GetMetadata().GetUid(), Created: time.Unix(0, s.GetCreatedAt()),
			Running: s.GetState() == cri.PodSandboxState_SANDBOX_READY, HasAddress: s.GetId() == withAddress && withAddress != "",
		})
	}
	for _, c := range containers {
		parts = append(parts, Part{
			PodUID: c.GetLabels()["io.kubernetes.pod.uid"], Container: c.GetMetadata().GetName(),
			Created: time.Unix(0, c.GetCreatedAt()), Running: c.GetState() == cri.ContainerState_CONTAINER_RUNNING,
		})
	}
	return parts
}

// View is what is known of a node's pods.
type View struct {
	Now time.Time
	// Log is of kubelet's present run, oldest first.
	Log []unit.Line
	// Parts have to be listed after the log is read, so that a pod which has started since its last error is seen.
	Parts []Part
	// Bound has the pods that the apiserver lists for this Node, if it could be asked.
	Bound []kube.Pod
	// HasDir reports whether kubelet has a directory for the pod with that UID.
	HasDir func(uid string) bool
}

const (
	// RetryWithin is above kubelet's longest wait before it tries something again, so a fault that lasts has been logged since.
	RetryWithin = 6 * time.Minute
	// settled is how long a container has to run to count as recovered from a crash. It also covers kubelet's first quick retries.
	settled = 5 * time.Second
	// overdue is far longer than kubelet takes to start or remove a pod that it has logged no error about.
	overdue = time.Minute
	// mountRetry is above the longest time between two errors about a volume.
	mountRetry = 3 * time.Minute
)

// Find returns the stuck pods by step, and then by name. Until it is to be removed, a trial's pod has a check of its own, and is left out.
func (v View) Find() []Pod {
	parts, bound := map[string][]Part{}, map[string]kube.Pod{}
	for _, part := range v.Parts {
		parts[part.PodUID] = append(parts[part.PodUID], part)
	}
	for _, pod := range v.Bound {
		bound[pod.KubeletUID()] = pod
	}
	found := map[string]Pod{}
	for uid, failures := range v.failuresByPod() {
		listed, isBound := bound[uid]
		finished := listed.Finished() && listed.Metadata.DeletionTimestamp.IsZero()
		if p, isStuck := v.failing(failures, parts[uid]); isStuck && !finished && (isBound || v.HasDir(uid)) {
			found[uid] = p
		}
	}
	for uid, listed := range bound {
		p, isStuck := found[uid]
		if !isStuck {
			p, isStuck = v.silent(listed, parts[uid])
		}
		if isStuck {
			p.UID = uid
			p.Name = listed.Metadata.Namespace + "/" + listed.Metadata.Name
			found[uid] = p
		}
	}
	var pods []Pod
	workloads := map[string][]string{} // by cause
	for _, p := range found {
		if p.Step == Stopping || !strings.HasPrefix(p.Name, trial.Namespace+"/"+trial.PodPrefix) {
			pods = append(pods, p)
			workloads[CauseOf(p.Why)] = append(workloads[CauseOf(p.Why)], generated().ReplaceAllString(p.Name, ""))
		}
	}
	for i, p := range pods {
		alike := workloads[CauseOf(p.Why)]
		p.Common = !p.Own && (hostLacks().MatchString(p.Why) || slices.Min(alike) != slices.Max(alike))
		p.Own = p.Own || (!p.Common && v.othersGetFurther(p))
		pods[i] = p
	}
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Name, b.Name)) })
	return pods
}

// failing judges a pod by its errors, which are newest first.
func (v View) failing(failures []failure, parts []Part) (p Pod, isStuck bool) {
	failures = slices.DeleteFunc(failures, func(f failure) bool { return v.recovered(f, parts) })
	next := v.Now
	for i, f := range failures {
		if next.Sub(f.at) > RetryWithin { // this error, and those before it, are of a fault that is over
			failures = failures[:i]
			break
		}
		next = f.at
	}
	if len(failures) == 0 {
		return p, false
	}
	// An error that only says that kubelet is still waiting gives way to the error which began that wait.
	shown := failures[0]
	if i := slices.IndexFunc(failures, func(f failure) bool { return !f.waiting }); i >= 0 && failures[i].container == shown.container &&
		!slices.ContainsFunc(parts, func(part Part) bool { return part.Created.After(failures[i].at) }) {
		shown = failures[i]
	}
	p = Pod{Name: shown.pod, UID: shown.uid, Step: shown.step, Container: shown.container, Why: shown.why(), Own: shown.own(), Last: failures[0].at}
	for _, f := range failures {
		if f.step == p.Step {
			p.Errors, p.Since = p.Errors+1, f.at
		}
	}
	// kubelet often fails at these steps once, while its caches fill.
	return p, (p.Step != Preparing && p.Step != Mounting) || v.Now.Sub(p.Since) > settled
}

// recovered reports whether the runtime shows that the pod has got past that error.
func (v View) recovered(f failure, parts []Part) bool {
	return slices.ContainsFunc(parts, func(part Part) bool {
		since := part.Created.After(f.at)
		switch {
		case !part.Running:
			return false
		case f.step == Stopping:
			return since
		case f.step == Sandbox:
			return true
		case f.step == Starting:
			return since || part.Container == f.container
		case f.step == Crashing:
			return (since || part.Container == f.container) && v.Now.Sub(part.Created) > settled
		}
		return since || part.Container != ""
	})
}

// silent judges a pod that kubelet has logged no error about, as when a CNI plugin or an image pull hangs.
func (v View) silent(pod kube.Pod, parts []Part) (p Pod, isStuck bool) {
	if pod.Status.Reason != "" && pod.Finished() && v.Now.Sub(pod.Metadata.CreationTimestamp.Time) < RetryWithin {
		return Pod{Step: Rejected, Why: pod.Status.Reason + ": " + pod.Status.Message, Own: true}, true
	}
	runs := func(container bool) bool {
		return slices.ContainsFunc(parts, func(part Part) bool { return part.Running && (part.Container != "") == container })
	}
	switch deleted := pod.Metadata.DeletionTimestamp.Time; {
	case !deleted.IsZero() && len(pod.Metadata.Finalizers) == 0:
		p = Pod{Step: Stopping, Since: deleted}
	case !deleted.IsZero() || pod.Finished() || pod.Ready() || runs(true):
		return p, false
	case runs(false):
		p = Pod{Step: Starting, Since: pod.NotReadySince(), Own: true} // a large image may take that long
	default:
		p = Pod{Step: Preparing, Since: pod.NotReadySince(), Own: pod.ClaimsVolume()} // kubelet waits in silence for a volume to be attached
	}
	p.Why = fmt.Sprintf("it has waited for %s, and kubelet has logged no error about it", v.Now.Sub(p.Since).Round(time.Second))
	// Silence is evidence only from a log that would have had the error.
	heard := len(v.Log) > 0 && (v.Log[0].Time.Before(p.Since) || v.Now.Sub(v.Log[0].Time) > mountRetry)
	return p, heard && v.Now.Sub(p.Since) > overdue
}

// othersGetFurther reports whether another pod has passed the step since this pod first failed at it.
// A pod on the host's network proves little, since it does without CNI.
func (v View) othersGetFurther(p Pod) bool {
	if p.Step == Stopping || p.Step == AwaitingNetwork {
		return false
	}
	return slices.ContainsFunc(v.Parts, func(part Part) bool {
		if p.Step == Starting { // any sandbox shows that the runtime works, even the pod's own, which it has got just before
			return part.Running && part.Created.After(p.Since.Add(-overdue))
		}
		return part.HasAddress && part.Running && part.Created.After(p.Since)
	})
}
