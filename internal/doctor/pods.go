package doctor

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/check"
	"nodegate/internal/cni/trial"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/gate"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

func (j *judge) judgePods() {
	if j.Situation == gate.Unconfigured {
		return
	}
	if j.cri.err != nil {
		j.skip(string(check.Pods), j.cri.err.Error())
		return
	}
	failures := j.podFailures()
	if c := j.checks.Get(check.Trial); c.Reason == check.TrialFailing {
		j.put(j.adviseOnSandbox(c, c.Message))
	}
	sandbox := j.sandboxFailure(failures)
	found := check.NewSet(j.diskFailure(), j.driverMismatch(sandbox), sandbox, j.badManifest(), j.nodePodFailure(failures), j.otherPodFailure(failures))
	switch running := j.cri.value.readySandboxes(); {
	case len(found) > 0:
		j.add(found[0])
	case j.kubelet.log.err != nil:
		j.skip(string(check.Pods), "their errors are in kubelet's log")
	case len(running) == 0:
		j.skip(string(check.Pods), "none runs here, and none has failed to start")
	default:
		j.add(check.Pass(check.Pods, "%d run", len(running)))
	}
}

func (v criView) readySandboxes() []*cri.PodSandbox {
	return slices.DeleteFunc(slices.Clone(v.sandboxes), func(s *cri.PodSandbox) bool { return s.GetState() != cri.PodSandboxState_SANDBOX_READY })
}

// podFailure is kubelet's latest error about a pod that it still has. since is when the first of its errors was logged.
type podFailure struct {
	unit.Line
	since time.Time
}

// podFailures lists the newest first. The trial's pod has a check of its own.
func (j *judge) podFailures() (failures []podFailure) {
	for _, l := range slices.Backward(j.recent()) {
		if l.Message != "Error syncing pod, skipping" || l.PodUID == "" || strings.HasPrefix(l.Pod, trial.Namespace+"/"+trial.PodPrefix) {
			continue
		}
		if i := slices.IndexFunc(failures, func(f podFailure) bool { return f.PodUID == l.PodUID }); i >= 0 {
			failures[i].since = l.Time
		} else if j.Root.Exists(filepath.Join(j.RootDir, "pods", l.PodUID)) {
			failures = append(failures, podFailure{l, l.Time})
		}
	}
	return failures
}

var setsDriver = lazy.Regexp(`(?m)^\s*SystemdCgroup\s*=`)

// driverMismatch needs no pod to have failed, unless kubelet may have taken the runtime's driver in place of its own.
func (j *judge) driverMismatch(sandbox check.Check) check.Check {
	theirs, ours := j.cri.value.cgroupDriver, j.CgroupDriver
	shown := strings.Contains(sandbox.Message, "expected cgroupsPath")
	if theirs == "" || ours == "" || theirs == ours || (j.cri.value.tellsKubelet && !shown) {
		return check.Check{}
	}
	report, effect := check.Fail, "so no pod starts"
	switch {
	case ours == "systemd" && j.Root.Exists("/sys/fs/cgroup/cgroup.controllers"):
		effect = "so on cgroup v2 pods are stopped and started again and again"
	case ours == "systemd":
		report, effect = check.Warn, "so pods escape their limits"
	}
	c := report(check.CgroupDriverMismatch, "kubelet uses the cgroup driver %s, and the runtime uses %s, %s", ours, theirs, effect)
	imported, _ := fs.Glob(os.DirFS(string(j.Root)), "etc/containerd/*/*.toml") // the pattern is valid
	for _, file := range append(imported, containerdConfig) {
		if config, _ := j.Root.Read(filepath.Join("/", file)); setsDriver().Match(config) && j.runtime.name == "containerd.service" {
			return c.Advise("Drain the node, and run `sed -i 's/SystemdCgroup *=.*/SystemdCgroup = %t/' %s && systemctl restart containerd`.", ours == "systemd", filepath.Join("/", file))
		}
	}
	return c
}

var (
	// These pods make the host a node. Any other pod's own faults are its owner's.
	controlPlanePod = lazy.Regexp(`\bkube-system/(etcd|kube-(apiserver|controller-manager|scheduler|vip)|haproxy|keepalived|nginx-proxy)-`)
	networkPod      = lazy.Regexp(`/(\S*-)?(cni|flannel|canal|cilium|calico-node|antrea-agent|multus|kube-router|kube-ovn|weave-net|aws-node|kube-proxy)\b`)
	startFailed     = lazy.Regexp(`failed to "StartContainer" for "([\w.-]+)" with (\w+): `)
)

const crashLoop = "CrashLoopBackOff"

// containerFailure names a container that has crashed or does not start, and says why.
type containerFailure struct{ pod, podUID, container, why string }

// containerFailures asks the runtime as well as the log, because a kubelet that waits for its apiserver logs a crash late.
func (j *judge) containerFailures(failures []podFailure) (found []containerFailure) {
	for _, f := range failures {
		if match := startFailed().FindStringSubmatch(f.Err); match != nil && !j.hasRecovered(f, match[1], match[2] == crashLoop) {
			// The rest may be the output of any pod's hook.
			why := strings.TrimPrefix(redact.Prose(f.Err[strings.Index(f.Err, match[0]):]), match[0])
			if match[2] == crashLoop {
				why = ""
			}
			found = append(found, containerFailure{f.Pod, f.PodUID, match[1], why})
		}
	}
	// By name, etcd comes before the apiserver, and that before its clients.
	return slices.SortedStableFunc(slices.Values(append(found, j.cri.value.crashed...)), func(a, b containerFailure) int { return strings.Compare(a.pod, b.pod) })
}

// nodePodFailure is for a control plane's pod, and for a CNI's while the network is missing.
func (j *judge) nodePodFailure(failures []podFailure) check.Check {
	awaitsItsPod := slices.Contains([]check.Reason{check.CNIConfigMissing, check.CNIDaemonNotReady, check.CNIRangeMissing, check.CNIStatusFailing, check.CNIHealthFailing},
		j.checks.Get(check.CNI).Reason)
	for _, f := range j.containerFailures(failures) {
		if !controlPlanePod().MatchString(f.pod) && (!awaitsItsPod || !networkPod().MatchString(f.pod)) {
			continue
		}
		if f.why != "" {
			return check.Fail(check.PodFailing, "%s of pod %s does not start: %s", f.container, f.pod, j.quote(f.why))
		}
		logs := filepath.Join("/var/log/pods", strings.Replace(f.pod, "/", "_", 1)+"_"+f.podUID, f.container)
		return check.Fail(check.PodFailing, "%s of pod %s keeps exiting: %s", f.container, f.pod, j.quote(j.lastWords(logs))).
			Advise("Fix what that error names; kubelet keeps trying. The rest is in %s.", logs)
	}
	return check.Check{}
}

// otherPodFailure only warns, since an image that cannot be pulled may be the pod's fault or the host's.
func (j *judge) otherPodFailure(failures []podFailure) check.Check {
	for _, f := range j.containerFailures(failures) {
		if f.why != "" {
			return check.Warn(check.PodFailing, "%s of pod %s does not start: %s", f.container, f.pod, j.quote(f.why))
		}
	}
	return check.Check{}
}

var (
	manifestRefused      = lazy.Regexp(`^(Could not process manifest file|Unable to process watch event)`)
	manifestFile         = lazy.Regexp(`(?: path="|config file \\")([^"\\]+)`)
	controlPlaneManifest = lazy.Regexp(`/(etcd|kube-(apiserver|controller-manager|scheduler|vip))\.ya?ml$`)
)

// badManifest is for a static pod's file that has not been changed since kubelet refused it.
func (j *judge) badManifest() check.Check {
	var found []check.Check
	for _, l := range j.recent().only(func(l unit.Line) bool { return manifestRefused().MatchString(l.Message) }) {
		match := manifestFile().FindStringSubmatch(l.Text)
		if match == nil {
			continue
		}
		if info, err := j.Root.Stat(match[1]); err == nil && info.ModTime().Before(l.Time) {
			report := check.Warn
			if controlPlaneManifest().MatchString(match[1]) {
				report = check.Fail
			}
			found = append(found, report(check.PodFailing, "kubelet refuses %s: %s", match[1], j.quote(l.Err)).Advise("Correct that file; kubelet reads it again by itself."))
		}
	}
	return check.NewSet(found...).Get(check.Pods)
}

// hasRecovered reports whether the failed container, or a later container of its pod, has been running since the error.
// After a crash, the container has to have run for a while.
func (j *judge) hasRecovered(f podFailure, container string, crashed bool) bool {
	return slices.ContainsFunc(j.cri.value.containers, func(c *cri.Container) bool {
		created := time.Unix(0, c.GetCreatedAt())
		return c.GetLabels()["io.kubernetes.pod.uid"] == f.PodUID && c.GetState() == cri.ContainerState_CONTAINER_RUNNING &&
			(created.After(f.Time) || c.GetMetadata().GetName() == container) && (!crashed || j.now.Sub(created) > settled)
	})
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
