package doctor

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
	"nodegate/internal/stuck"
	"nodegate/internal/unit"
)

// listBoundPods reads the apiserver's cache, which costs the cluster least.
func listBoundPods(ctx context.Context, h Host) ([]kube.Pod, error) {
	client, err := kube.NewClient(ctx, h.API, h.Network.Dial, false)
	if err != nil {
		return nil, err
	}
	list, err := kube.Read[kube.List[kube.Pod]](ctx, client.Request(http.MethodGet, "/api/v1/pods").
		Param("fieldSelector", "spec.nodeName="+h.NodeName).Param("resourceVersion", "0"))
	return list.Items, err
}

// findStuck asks the runtime about crashes as well as the log, because a kubelet that waits for its apiserver logs a crash late.
func (e *Evidence) findStuck(more ...stuck.Part) []stuck.Pod {
	if e.cri.err != nil || e.Situation == gate.Unconfigured {
		return nil
	}
	pods := stuck.View{
		Now: e.now, Log: e.kubelet.presentRun(), Bound: e.bound.value,
		Parts:  append(stuck.PartsOf(e.cri.value.sandboxes, e.cri.value.containers, e.cri.value.withAddress), more...),
		HasDir: func(uid string) bool { return e.Root.Exists(filepath.Join(e.PodsDir, uid)) },
	}.Find()
	for _, crashed := range e.cri.value.crashed {
		if !slices.ContainsFunc(pods, func(p stuck.Pod) bool { return p.UID == crashed.UID }) {
			pods = append(pods, crashed)
		}
	}
	return pods
}

// HasRoom reports whether that Node could take two more pods. kubelet makes room for a static pod by evicting another,
// and the scheduler may be about to send one.
func (e *Evidence) HasRoom(node *kube.Node) bool {
	most, err := resource.ParseQuantity(node.Status.Allocatable["pods"])
	active := slices.DeleteFunc(slices.Clone(e.bound.value), func(p kube.Pod) bool { return p.Finished() })
	return err == nil && e.bound.err == nil && max(len(active), len(e.cri.value.readySandboxes()))+2 <= int(most.Value())
}

// AddTrial adds the result of a trial that was made after the evidence was gathered.
func (e *Evidence) AddTrial(result check.Check) {
	e.trial = result
	if e.trialPassed() {
		e.stuck = e.findStuck(stuck.Part{Created: e.now, Running: true, HasAddress: true})
	}
}

func (e *Evidence) trialPassed() bool { return e.trial.OK && !e.trial.Reason.Unseen() }

func (j *judge) judgePods() {
	if j.Situation == gate.Unconfigured {
		return
	}
	if j.cri.err != nil {
		j.skip(string(check.Pods), j.cri.err.Error())
		return
	}
	if trial := j.checks.Get(check.Trial); trial.Reason == check.TrialFailing {
		j.put(j.adviseOnPod(trial, trial.Message))
	}
	if j.bound.err != nil && j.checks.Get(check.Node).OK {
		j.skip("pods that kubelet has logged no error about", j.bound.err.Error())
	}
	ofHost := check.NewSet(j.diskFailure(), j.driverMismatch(), j.badManifest()).Get(check.Pods)
	ofPod, pod := j.worstPod()
	found := check.NewSet(ofHost, ofPod).Get(check.Pods)
	j.endpointAwaitsPod = found.Faulty() && (found == ofHost || j.mayServeEndpoint(pod))
	switch running := j.cri.value.readySandboxes(); {
	case found.Applies():
		j.add(found)
	case j.kubelet.log.err != nil:
		j.skip(string(check.Pods), "their errors are in kubelet's log")
	case len(running) > 0:
		j.add(check.Pass(check.Pods, "%d run", len(running)))
	case j.trialPassed():
		j.add(check.Pass(check.Pods, "none runs here, and a trial pod has started"))
	case j.trial.Applies():
		j.skip(string(check.Pods), "none runs here, and none is waiting to")
	default:
		j.skip(string(check.Pods), "none runs here, and none is waiting to; `nodegate doctor --trial` starts one")
	}
}

var (
	// These pods make the host a node, so even a failure of their own is the node's.
	controlPlanePod = lazy.Regexp(`^kube-system/(etcd|kube-(apiserver|controller-manager|scheduler|vip)|haproxy|keepalived|nginx-proxy)-`)
	networkPod      = lazy.Regexp(`/(\S*-)?(cni|flannel|canal|cilium|calico-node|antrea-agent|multus|kube-router|kube-ovn|weave-net|aws-node|kube-proxy)\b`)
	// These two exit when they lose the apiserver, so their exits are an effect of its outage and not the cause.
	apiserverClient = lazy.Regexp(`^kube-system/kube-(controller-manager|scheduler)-`)
)

// mayServeEndpoint is also true of any static pod of a worker whose endpoint is its own address, and fails: that is its balancer.
func (j *judge) mayServeEndpoint(p stuck.Pod) bool {
	if p.Step == stuck.Crashing && apiserverClient().MatchString(p.Name) {
		return false
	}
	return isControlPlane(p) || (p.Static() && !j.ControlPlane && j.localEndpoint && j.checks.Get(check.Endpoint).Faulty())
}

// isControlPlane leaves out pods such as etcd-backup. Only kube-vip also comes as a DaemonSet.
func isControlPlane(p stuck.Pod) bool {
	return controlPlanePod().MatchString(p.Name) && (p.Static() || strings.HasPrefix(p.Name, "kube-system/kube-vip-ds-"))
}

// neededByNode is true of a CNI's pod only while the network is missing.
func (j *judge) neededByNode(p stuck.Pod) bool {
	awaitsItsPod := []check.Reason{check.CNIConfigMissing, check.CNIDaemonNotReady, check.CNIRangeMissing, check.CNIStatusFailing, check.CNIHealthFailing}
	return j.mayServeEndpoint(p) || isControlPlane(p) || strings.HasPrefix(p.Name, "kube-system/kube-proxy-") ||
		(networkPod().MatchString(p.Name) && slices.Contains(awaitsItsPod, j.checks.Get(check.CNI).Reason))
}

// worstPod lists each stuck pod among the symptoms, and returns the finding that matters most.
// The pods that the node needs come first, since the others may fail for want of them. By name, etcd comes before the apiserver.
func (j *judge) worstPod() (worst check.Check, pod stuck.Pod) {
	needed := slices.DeleteFunc(slices.Clone(j.stuck), func(p stuck.Pod) bool { return !j.neededByNode(p) })
	slices.SortStableFunc(needed, func(a, b stuck.Pod) int { return strings.Compare(a.Name, b.Name) })
	for _, p := range append(needed, slices.DeleteFunc(slices.Clone(j.stuck), j.neededByNode)...) {
		c := j.judgePod(p)
		j.listPod(p, c)
		if check.NewSet(worst, c)[0] != worst {
			worst, pod = c, p
		}
	}
	return j.adviseOnPod(worst, pod.Why), pod
}

func (j *judge) judgePod(p stuck.Pod) check.Check {
	needed, message := j.neededByNode(p), p.Describe(j.quote)
	reason := check.PodFailing
	if p.Step == stuck.Sandbox {
		reason = check.SandboxFailing
	}
	switch {
	case p.Step == stuck.AwaitingNetwork || (p.InNetwork() && j.checks.Get(check.CNI).Blocks()):
		return check.Fail(check.PodAwaitsNetwork, "%s", message)
	case p.Step == stuck.Crashing && needed:
		logs := filepath.Join("/var/log/pods", strings.Replace(p.Name, "/", "_", 1)+"_"+p.UID, p.Container)
		return check.Fail(reason, "%s: %s", message, j.quote(j.lastWords(logs))).
			Advise("Fix what that error names; kubelet keeps trying. The rest is in %s.", logs)
	case p.Own && !needed:
		return check.Warn(reason, "%s", message).
			Advise("That seems to be the pod's own fault. If it works on other nodes, fix what the error names on this one.")
	case p.Hangs() && j.hung.pid != 0:
		return check.Fail(reason, "%s; %s", message, j.hung.what).
			Advise("Find what that process waits for, with `ps -o stat,wchan,args -p %d` and `lslocks`, and end that. kubelet keeps trying.", j.hung.pid)
	case p.Hangs():
		return check.Fail(reason, "%s", message).Advise("Look in the runtime's journal for the request that does not end, and for a slow disk. kubelet keeps trying.")
	}
	return check.Fail(reason, "%s", message)
}

var logPrefix = lazy.Regexp(`(?m)^\S+ std(out|err) [FP] `)

// lastWords is the end of a container's newest log that has anything in it.
func (j *judge) lastWords(dir string) string {
	var newest os.FileInfo
	entries, _ := os.ReadDir(j.Root.Path(dir)) // kubelet removes it with the pod
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 && (newest == nil || info.ModTime().After(newest.ModTime())) {
			newest = info
		}
	}
	if newest == nil {
		return "it has logged nothing"
	}
	var lines log
	for text := range strings.Lines(logPrefix().ReplaceAllString(j.tail(filepath.Join(dir, newest.Name()), newest.Size()), "")) {
		if text = strings.TrimSpace(text); text != "" {
			lines = append(lines, unit.ParseLine(unit.Entry{Text: text}))
		}
	}
	return OwnWords(cmp.Or(lines.only(isFatal).last(), lines.last()))
}
