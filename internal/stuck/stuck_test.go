package stuck

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/kube"
	"nodegate/internal/unit"
	"nodegate/internal/worker"
	"nodegate/test/fixture"
)

// These are for orders of events that the lab does not make on request. Doctor's tests have the real programs' words.

var now = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

func part(uid, container string, created time.Time, running bool) Part {
	return Part{PodUID: uid, Container: container, Created: created, Running: running}
}

func syncText(uid, err string) string {
	return fmt.Sprintf(`E0101 12:00:00.000000 7 pod_workers.go:1] %q err=%q pod="shop/%s" podUID=%[3]q`, SyncFailed, err, uid)
}

func failed(action, what, kind, why string) string {
	return fmt.Sprintf("failed to %q for %q with %s: %q", action, what, kind, why)
}

var noAddress = failed("CreatePodSandbox", "a", "CreatePodSandboxError", "failed to setup network for sandbox: no IP addresses available")

func TestWhichPodsAreStuckAndWhoseFaultThatIs(t *testing.T) {
	type logged struct {
		ago int
		err string
	}
	var (
		crash     = failed("StartContainer", "main", "CrashLoopBackOff", "back-off 10s")
		noConfig  = failed("StartContainer", "main", "CreateContainerConfigError", "secret not found")
		noCommand = failed("StartContainer", "main", "RunContainerError", "exec: not found")
		noLayer   = failed("StartContainer", "main", "CreateContainerError", "parent snapshot does not exist")
		noShim    = failed("CreatePodSandbox", "a", "CreatePodSandboxError", "failed to start shim")
		noStop    = failed("KillPodSandbox", "a", "KillPodSandboxError", "deadline exceeded")
		sandbox   = part("a-1", "", ago(100), true)
		other     = Part{PodUID: "b-1", Created: ago(10), Running: true, HasAddress: true}
		longAgo   = Part{PodUID: "b-1", Created: ago(3000), Running: true, HasAddress: true}
		noPool    = failed("CreatePodSandbox", "a", "CreatePodSandboxError", `Failed to create sandbox for pod "userns-api": failed to setup network: no such pool`)
		noTasks   = failed("StartContainer", "main", "RunContainerError", "fork/exec runc: resource temporarily unavailable")
	)
	for name, c := range map[string]struct {
		log   []logged
		parts []Part
		want  string
	}{
		"a container that has just started":       {[]logged{{0, noConfig}}, []Part{part("a-1", "main", ago(1), true)}, ""},
		"unless it has been crashing":             {[]logged{{0, crash}}, []Part{part("a-1", "main", ago(1), true)}, "own: main of pod shop/a-1 keeps exiting"},
		"a back-off gives way to its cause":       {[]logged{{9, noCommand}, {1, crash}}, []Part{sandbox, part("a-1", "main", ago(10), false)}, "own: main of pod shop/a-1 does not start: exec: not found"},
		"but not to an earlier container's":       {[]logged{{30, noConfig}, {1, crash}}, []Part{sandbox, part("a-1", "main", ago(10), false)}, "own: main of pod shop/a-1 keeps exiting"},
		"a container that cannot be created":      {[]logged{{20, noLayer}}, []Part{sandbox}, "node: main of pod shop/a-1 does not start: parent snapshot does not exist"},
		"though its sandbox has just been":        {[]logged{{20, noLayer}}, []Part{part("a-1", "", ago(22), true)}, "own: main"},
		"a proxy that no pull gets through":       {[]logged{{20, failed("StartContainer", "main", "ErrImagePull", "proxyconnect tcp: refused")}}, []Part{other}, "node: main"},
		"while another's has been":                {[]logged{{20, noLayer}}, []Part{sandbox, part("b-1", "main", ago(10), true)}, "own: main"},
		"another sandbox has started since":       {[]logged{{20, noShim}, {1, noShim}}, []Part{other}, "own: pod shop/a-1 gets no sandbox"},
		"on the pod network too":                  {[]logged{{20, noPool}, {1, noPool}}, []Part{other}, "own: pod shop/a-1 gets no sandbox"},
		"but only on the host's network":          {[]logged{{20, noPool}, {1, noPool}}, []Part{part("b-1", "", ago(10), true)}, "node: pod shop/a-1 gets no sandbox"},
		"but only since an earlier fault":         {[]logged{{3600, noShim}, {1, noShim}}, []Part{longAgo}, "node: pod shop/a-1 gets no sandbox"},
		"a runtime that cannot run anything":      {[]logged{{1, noTasks}}, []Part{sandbox}, "node: main"},
		"a start says nothing about a full range": {[]logged{{20, noAddress}, {1, noAddress}}, []Part{other}, "node: pod shop/a-1 gets no sandbox"},
		"nor about a pod's removal":               {[]logged{{20, "[" + noStop + "]"}}, []Part{sandbox, other}, "node: pod shop/a-1 cannot be stopped"},
		"a pod that has a new sandbox":            {[]logged{{20, noStop}}, []Part{part("a-1", "", ago(10), true)}, ""},
		"an unknown error that has just begun":    {[]logged{{1, "no cgroup"}}, nil, ""},
		"an unknown error that lasts":             {[]logged{{20, "no cgroup"}, {1, "no cgroup"}}, nil, "node: pod shop/a-1 does not start: no cgroup"},
		"an error about a pod that runs":          {[]logged{{20, "network is not ready"}}, []Part{sandbox, part("a-1", "main", ago(99), true)}, ""},
		"an error that kubelet has left behind":   {[]logged{{400, noShim}}, nil, ""},
	} {
		v := View{Now: now, Parts: c.parts, HasDir: func(string) bool { return true }}
		for _, l := range c.log {
			v.Log = append(v.Log, unit.ParseLine(unit.Entry{Time: ago(l.ago), Text: syncText("a-1", l.err)}))
		}
		if got := describe(v.Find()); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestErrorOfUnrelatedPodsIsTheNodesThoughOthersStart(t *testing.T) {
	for second, own := range map[string]bool{"web-5d4b9c7f6d-x7k2p": true, "db-0": false} {
		v := View{Now: now, Parts: []Part{{PodUID: "c", Created: ago(10), Running: true, HasAddress: true}}, HasDir: func(string) bool { return true }}
		for _, pod := range []string{"web-5d4b9c7f6d-9qm4d", second} {
			v.Log = append(v.Log, unit.ParseLine(unit.Entry{Time: ago(20), Text: syncText(pod, failed("CreatePodSandbox", pod, "CreatePodSandboxError", "the pool is dry"))}))
		}
		if pods := v.Find(); len(pods) != 2 || pods[0].Own != own || pods[1].Own != own {
			t.Errorf("beside %s: %+v", second, pods)
		}
	}
}

func describe(pods []Pod) (text string) {
	for _, p := range pods {
		text += map[bool]string{true: "own: ", false: "node: "}[p.Own] + p.Describe(strings.Clone)
	}
	return text
}

func TestSilenceIsEvidenceOnlyFromALogThatWouldHaveHadTheError(t *testing.T) {
	for name, c := range map[string]struct {
		created, deleted, logFrom int
		finalizers                []string
		volumes                   []kube.PodVolume
		want                      string
	}{
		"waiting":            {created: 70, logFrom: 80, want: "node: pod shop/a does not start: it has waited for 1m10s"},
		"new":                {created: 50, logFrom: 80},
		"a short log":        {created: 500, logFrom: 80},
		"a long enough log":  {created: 500, logFrom: 200, want: "node: pod shop/a does not start"},
		"no log":             {created: 500},
		"terminating":        {created: 500, deleted: 70, logFrom: 80, want: "node: pod shop/a cannot be stopped"},
		"a volume to attach": {created: 70, logFrom: 80, volumes: []kube.PodVolume{{PersistentVolumeClaim: &struct{}{}}}, want: "own: pod shop/a does not start"},
		"another's to end":   {created: 500, deleted: 70, logFrom: 80, finalizers: []string{"batch.kubernetes.io/job-tracking"}},
	} {
		var pod kube.Pod
		pod.Metadata.Namespace, pod.Metadata.Name, pod.Metadata.UID = "shop", "a", "a-1"
		pod.Metadata.CreationTimestamp, pod.Metadata.Finalizers = metav1.NewTime(ago(c.created)), c.finalizers
		pod.Spec.Volumes = c.volumes
		if c.deleted > 0 {
			pod.Metadata.DeletionTimestamp = metav1.NewTime(ago(c.deleted))
		}
		v := View{Now: now, Bound: []kube.Pod{pod}}
		if c.logFrom > 0 {
			v.Log = []unit.Line{{Entry: unit.Entry{Time: ago(c.logFrom)}}}
		}
		if got := describe(v.Find()); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

// node has one pod, which fails every 12 s while failing is set.
type node struct {
	sync.Mutex
	failing  string
	every    int
	runs     bool
	log      []string
	readings int
}

func (n *node) with(f func()) {
	n.Lock()
	defer n.Unlock()
	f()
}

func (n *node) PinnedImage(context.Context, string) string { return "" }

func (n *node) Sandboxes(context.Context, string, func(cni.Sandbox) bool) (ready []cni.Sandbox, _ error) {
	n.with(func() {
		if n.runs {
			ready = []cni.Sandbox{{UID: "a-1"}}
		}
	})
	return ready, nil
}

func (n *node) journal(context.Context, ...string) (lines []string, _ error) {
	n.with(func() { n.readings, lines = n.readings+1, slices.Clone(n.log) })
	return lines, nil
}

func (n *node) run(d time.Duration) {
	for i := range int(d / (12 * time.Second)) {
		time.Sleep(12 * time.Second)
		n.with(func() {
			entry, _ := json.Marshal(map[string]string{"__REALTIME_TIMESTAMP": fmt.Sprint(time.Now().UnixMicro()), "MESSAGE": syncText("a-1", n.failing)})
			if n.failing != "" && i%max(1, n.every) == 0 {
				n.log = slices.Insert(n.log, 0, string(entry))
			}
		})
	}
}

func TestMonitorReportsSandboxesThatKeepFailing(t *testing.T) {
	root := fixture.Tree(t, map[string]string{"/pods/a-1/etc-hosts": ""})
	synctest.Test(t, func(t *testing.T) {
		n := &node{}
		m := NewMonitor(root, n, n.journal, worker.NewSignal())
		m.SetTarget(t.Context(), Target{Socket: "/cri", PodsDir: "/pods"})
		for _, step := range []struct {
			name, failing string
			runs          bool
			lasts         time.Duration
			want          check.Reason
			mostReadings  int
		}{
			{"a pod that runs", "", true, 10 * time.Minute, "", 0},
			{"two failures", noAddress, false, 24 * time.Second, "", 1},
			{"more failures", noAddress, false, time.Minute, check.SandboxFailing, 3},
			{"the pod has started", "", true, 2 * time.Minute, "", 0},
			{"the pod has ended", "", false, 20 * time.Minute, "", 8},
			{"the node's fault again", noAddress, false, 7 * time.Minute, check.SandboxFailing, 20},
			{"the pod has run and ended between two looks", "", false, 2 * time.Minute, "", 6},
			{"a fault of its own", failed("CreatePodSandbox", "a", "CreatePodSandboxError", "no runtime for kata"), false, 20 * time.Minute, "", 8},
		} {
			n.with(func() { n.failing, n.runs, n.readings = step.failing, step.runs, 0 })
			n.run(step.lasts)
			n.with(func() {
				if got := m.Check(); got.Reason != step.want || n.readings > step.mostReadings {
					t.Errorf("%s: %v, after %d readings of the journal", step.name, got, n.readings)
				}
			})
		}
	})
}

func TestSlowFailuresDoNotFlap(t *testing.T) {
	root := fixture.Tree(t, map[string]string{"/pods/a-1/etc-hosts": ""})
	synctest.Test(t, func(t *testing.T) {
		n, changed := &node{failing: noAddress, every: 9}, worker.NewSignal()
		m := NewMonitor(root, n, n.journal, changed)
		m.SetTarget(t.Context(), Target{Socket: "/cri", PodsDir: "/pods"})
		n.run(9 * 36 * time.Second)
		changed.Clear()
		if n.run(time.Hour); len(changed) > 0 || m.Check().Reason != check.SandboxFailing {
			t.Errorf("the result has changed, or is %v", m.Check())
		}
	})
}
