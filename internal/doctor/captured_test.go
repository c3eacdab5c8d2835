package doctor

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/stuck"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
	"nodegate/test/captured"
	"nodegate/test/fixture"
)

// These tests replay what real nodes have shown. docs/testing.md says how to capture that again.

// eachVersion runs a test on a scenario's capture from the oldest and from the newest Kubernetes.
func eachVersion(t *testing.T, scenario string, test func(*testing.T, captured.Node)) {
	files, _ := filepath.Glob("testdata/*/" + scenario + ".json")
	if len(files) != 2 {
		t.Fatalf("the captures of %s are %v", scenario, files)
	}
	for _, file := range files {
		t.Run(scenario+"@"+filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var n captured.Node
			content, _ := os.ReadFile(file)
			if err := json.Unmarshal(content, &n); err != nil {
				t.Fatal(err)
			}
			test(t, n)
		})
	}
}

func evidenceOf(t *testing.T, n captured.Node) *Evidence {
	e := &Evidence{}
	e.Situation, e.PodsDir, e.Root = gate.Joined, "/pods", fixture.Tree(t, nil)
	for _, uid := range n.PodDirs {
		fixture.Write(t, e.Root, "/pods/"+uid+"/etc-hosts", "")
	}
	e.kubelet.state.value, e.kubelet.log.value, e.bound.value = n.Kubelet, parseLog(n.Log), n.Bound
	for _, part := range n.Parts {
		if part.Container == "" {
			state := map[bool]cri.PodSandboxState{false: cri.PodSandboxState_SANDBOX_NOTREADY}[part.Running]
			e.cri.value.sandboxes = append(e.cri.value.sandboxes, &cri.PodSandbox{Metadata: &cri.PodSandboxMetadata{Uid: part.PodUID}, CreatedAt: part.Created.UnixNano(), State: state})
			continue
		}
		e.cri.value.containers = append(e.cri.value.containers, &cri.Container{
			Metadata: &cri.ContainerMetadata{Name: part.Container}, Labels: map[string]string{"io.kubernetes.pod.uid": part.PodUID}, CreatedAt: part.Created.UnixNano(),
			State: map[bool]cri.ContainerState{true: cri.ContainerState_CONTAINER_RUNNING, false: cri.ContainerState_CONTAINER_EXITED}[part.Running],
		})
	}
	e.conclude(n.Now)
	return e
}

// judged has each of the daemon's checks pass, but for those that are given.
func judged(e *Evidence, failing ...check.Check) (Verdict, []check.Check) {
	checks := check.NewSet(failing...)
	for _, name := range []check.Name{check.Kubelet, check.Endpoint, check.Runtime, check.Node, check.CNI} {
		checks = checks.With(check.Pass(name, ""))
	}
	verdict := e.Judge(checks, nil)
	return verdict, verdict.Order(verdict.Checks.RootCauses())
}

func TestCauseIsQuotedFirst(t *testing.T) {
	for scenario, want := range map[string]struct {
		reason check.Reason
		quote  string
	}{
		"plugin-gone":  {check.SandboxFailing, `failed to find plugin "bridge"`},
		"own-balancer": {check.SandboxFailing, "/run/systemd/resolve/resolv.conf: no such file"},
		"leases":       {check.SandboxFailing, "no IP addresses available in range set: 10.244.0.1-10.244.0.254"},
		"webhook":      {check.KubeletNotReporting, "failed calling webhook \"gone.example.com\""},
		"busy-volume":  {check.PodFailing, "target is busy"},
		"ipam-lock":    {check.PodFailing, "kubelet has logged no error about it"},
		"no-snapshots": {check.SandboxFailing, "snapshots"},
		"private-root": {check.PodFailing, "not a shared or slave mount"},
		"no-kmsg":      {check.KubeletExiting, "open /dev/kmsg"},
		"reserves-all": {check.KubeletExiting, "invalid Node Allocatable configuration"},
	} {
		eachVersion(t, scenario, func(t *testing.T, n captured.Node) {
			_, causes := judged(evidenceOf(t, n))
			if len(causes) == 0 || causes[0].Reason != want.reason || !strings.Contains(causes[0].Message, want.quote) {
				t.Errorf("the causes are %v, want %v", causes, want)
			}
		})
	}
}

func TestPodsOwnFaultsAreQuotedAndAreNotTheNodes(t *testing.T) {
	eachVersion(t, "own-faults", func(t *testing.T, n captured.Node) {
		verdict, causes := judged(evidenceOf(t, n))
		listed := fmt.Sprint(verdict.Symptoms)
		if len(causes) > 0 || !verdict.Checks.Get(check.Pods).Warning || strings.Contains(listed, "finished") || strings.Contains(listed, "hunter2") {
			t.Errorf("%v\n%s", causes, listed)
		}
		for _, want := range []string{"no-command", "no-secret", `configmap "absent" not found`, "lab.invalid/absent", "OutOfcpu", "bad-hook"} {
			if !strings.Contains(listed, want) {
				t.Errorf("%q is not in %s", want, listed)
			}
		}
		// No other pod's start is needed in order to tell that.
		for _, pod := range n.Bound {
			alone := n
			alone.Parts = slices.Clone(n.Parts)
			for i, part := range alone.Parts {
				if part.PodUID != pod.KubeletUID() {
					alone.Parts[i].Created = time.Time{}
				}
			}
			for _, p := range evidenceOf(t, alone).stuck {
				if p.UID == pod.KubeletUID() && !p.Own {
					t.Errorf("alone, it is the node's fault: %+v", p)
				}
			}
		}
	})
}

func TestErrorThatNoRuleKnowsIsQuoted(t *testing.T) {
	eachVersion(t, "plugin-gone", func(t *testing.T, n captured.Node) {
		for i := range n.Log {
			n.Log[i].Text = strings.NewReplacer(`failed to \"CreatePodSandbox\"`, "the flux capacitor is cold", "PodSandbox", "").Replace(n.Log[i].Text)
		}
		n.Now = n.Now.Add(10 * time.Second)
		if _, causes := judged(evidenceOf(t, n)); len(causes) == 0 || !strings.Contains(causes[0].Message, "the flux capacitor is cold") {
			t.Errorf("the causes are %v", causes)
		}
	})
}

func TestPodWhoseNetworkIsBrokenIsNotPassed(t *testing.T) {
	eachVersion(t, "plugin-gone", func(t *testing.T, n captured.Node) {
		verdict, causes := judged(evidenceOf(t, n), check.Fail(check.CNIPluginMissing, ""))
		if len(causes) != 1 || causes[0].Reason != check.CNIPluginMissing || verdict.Checks.Get(check.Pods).OK || len(verdict.Symptoms) == 0 {
			t.Errorf("%v, %+v", causes, verdict)
		}
	})
}

func TestPodComesAheadOfTheEndpointOnlyIfItMayServeIt(t *testing.T) {
	for scenario, mayServe := range map[string]bool{"own-balancer": true, "no-snapshots": false} {
		eachVersion(t, scenario, func(t *testing.T, n captured.Node) {
			e := evidenceOf(t, n)
			for _, e.localEndpoint = range []bool{true, false} {
				if _, causes := judged(e, check.Fail(check.ConnectionRefused, "")); (causes[0].Name == check.Pods) != (mayServe && e.localEndpoint) {
					t.Errorf("with a local endpoint %t, the causes are %v", e.localEndpoint, causes)
				}
			}
		})
	}
}

func TestFaultThatIsOverIsNotReported(t *testing.T) {
	for _, scenario := range []string{"leases", "no-snapshots", "private-root", "webhook"} {
		eachVersion(t, scenario, func(t *testing.T, n captured.Node) {
			n.Now = n.Now.Add(time.Minute)
			for _, pod := range n.Bound {
				for _, container := range []string{"", "main"} {
					n.Parts = append(n.Parts, stuck.Part{PodUID: pod.KubeletUID(), Container: container, Created: n.Now.Add(-30 * time.Second), Running: true})
				}
			}
			if verdict, causes := judged(evidenceOf(t, n)); len(causes) > 0 || len(verdict.Symptoms) > 0 {
				t.Errorf("%v, %+v", causes, verdict.Symptoms)
			}
		})
	}
}

func TestErrorIsListedWhileItIsRepeated(t *testing.T) {
	eachVersion(t, "webhook", func(t *testing.T, n captured.Node) {
		last := n.Log[len(n.Log)-1].Time
		round := slices.DeleteFunc(n.Log, func(e unit.Entry) bool { return last.Sub(e.Time) > time.Second })
		for _, c := range []struct {
			rounds, want int
			silence      time.Duration
		}{{2, 0, 0}, {3, 3, 0}, {5, 5, 20 * time.Second}, {5, 0, 30 * time.Second}} {
			replay := n
			replay.Log, replay.Now = nil, round[0].Time.Add(c.silence)
			for i := range c.rounds {
				for _, e := range round {
					e.Time = e.Time.Add(time.Duration(i+1-c.rounds) * 10 * time.Second)
					replay.Log = append(replay.Log, e)
				}
			}
			repeated, times := evidenceOf(t, replay).repeated, 0
			if i := slices.IndexFunc(repeated, func(s telemetry.Symptom) bool { return strings.Contains(s.Message, "gone.example.com") }); i >= 0 {
				times = repeated[i].Times
			}
			if times != c.want {
				t.Errorf("%+v: %+v", c, repeated)
			}
		}
	})
}
