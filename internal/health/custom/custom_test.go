package custom

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
	"nodegate/test/fixture"
)

// Commands, units and real drivers are tested in the lab.

func parsed(t *testing.T, text string) config.Check {
	c, err := config.Parse("f", []byte("checks: {a: "+text+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return c.Checks[0]
}

type units struct {
	Units
	state func() string
}

func (u units) ActiveState(context.Context, string) (string, error) { return u.state(), nil }

type sandboxes struct {
	cni.Pods
	list []cni.Sandbox
}

func (s sandboxes) Sandboxes(context.Context, string, func(cni.Sandbox) bool) ([]cni.Sandbox, error) {
	return s.list, nil
}

func TestThresholds(t *testing.T) {
	c := parsed(t, "{file: /a, successThreshold: 3, failureThreshold: 2}")
	// A run passes (+), fails (-), or has nothing to look at (?). The verdicts have the same signs.
	for runs, want := range map[string]string{"+++": "??+", "-++-+++": "------+", "+++-+--": "??++++-", "+++?++": "??+???", "++-+++": "??---+"} {
		var verdict thresholds
		var got string
		for _, sign := range runs {
			result := verdict.add(c, map[rune]check.Check{'+': pass(""), '-': fail(""), '?': check.Unknown(check.Custom, "")}[sign])
			got += map[check.Reason]string{check.OK: "+", check.CheckFailing: "-", check.NotChecked: "?"}[result.Reason]
		}
		if got != want {
			t.Errorf("the runs %s give %s, want %s", runs, got, want)
		}
	}
}

func TestCheckRunsEachSecondOnlyWhileItIsAwaited(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		var runs atomic.Int32
		m := NewMonitor(Host{Units: units{state: func() string { runs.Add(1); return "failed" }}}, worker.NewSignal())
		checks := []config.Check{parsed(t, "{unit: a}")}
		for _, step := range []struct {
			target      Target
			least, most int32
		}{
			{Target{Checks: checks, Awaited: config.HoldsRegistration}, 2, 3},
			{Target{Checks: checks, Awaited: config.HoldsScheduling}, 60, 61},
			{Target{}, 0, 0},
		} {
			runs.Store(0)
			m.SetTarget(t.Context(), step.target)
			time.Sleep(time.Minute)
			if synctest.Wait(); runs.Load() < step.least || runs.Load() > step.most || len(m.Checks()) != len(step.target.Checks) {
				t.Errorf("%v: %d runs, %v", step.target.Awaited, runs.Load(), m.Checks())
			}
		}
	})
}

func TestRunThatHangsIsUnknownAndIsNotRepeated(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		var runs atomic.Int32
		answer := make(chan string)
		m := NewMonitor(Host{Units: units{state: func() string { runs.Add(1); return <-answer }}}, worker.NewSignal())
		m.SetTarget(t.Context(), Target{Checks: []config.Check{parsed(t, "{unit: a}")}, Awaited: config.HoldsScheduling})
		time.Sleep(time.Minute)
		if c := m.Checks()[0]; c.Reason != check.CheckUnknown || runs.Load() != 1 {
			t.Errorf("%d runs: %+v", runs.Load(), c)
		}
		close(answer)
		if time.Sleep(2 * time.Second); m.Checks()[0].Reason != check.CheckFailing {
			t.Error(m.Checks())
		}
	})
}

func TestKinds(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	registry, _ := os.MkdirTemp("", "csi") // a socket's path has to be short
	defer os.RemoveAll(registry)
	listener, err := net.Listen("unix", registry+"/up.csi-reg.sock")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	object := &kube.Node{}
	object.Metadata.Annotations = map[string]string{"csi.volume.kubernetes.io/nodeid": `{"up.csi":"n","down.csi":"n"}`}
	object.Status.Allocatable, object.Status.NodeInfo.BootID = map[string]string{"a/gpu": "2", "a/none": "0"}, "this"
	host := fixture.Tree(t, map[string]string{
		"/data/a": "", "/link": "-> /data", "/my disk/a": "",
		"/proc/1/mountinfo": "1 0 8:1 / /data rw - ext4 /dev/a rw\n2 0 0:1 / /auto rw - autofs systemd-1 rw\n3 0 8:2 / /my\\040disk rw - ext4 /dev/b rw\n",
	})
	for _, c := range []struct {
		text, boot string
		reason     check.Reason
	}{
		{"{file: /link/a}", "", check.OK},
		{"{file: /data/b}", "", check.CheckFailing},
		{"{mount: /link}", "", check.OK},
		{"{mount: /my disk}", "", check.OK},
		{"{mount: /data/a}", "", check.CheckFailing},
		{"{mount: /auto}", "", check.CheckFailing},
		{"{url: '" + strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/?k=hunter2'}", "", check.CheckFailing},
		{"{command: [/bin/true]}", "", check.CheckNotVisible},
		{"{resource: a/gpu}", "this", check.OK},
		{"{resource: a/gpu}", "a later one", check.NotChecked},
		{"{resource: a/none}", "this", check.CheckFailing},
		{"{csiDriver: up.csi}", "", check.OK},
		{"{csiDriver: down.csi}", "", check.CheckFailing},
		{"{csiDriver: new.csi}", "", check.CheckFailing},
	} {
		p := &prober{Host: Host{Root: host, Units: units{}, InContainer: true}, Check: parsed(t, c.text)}
		if p.Kind == config.CSIDriver {
			p.Root = "/"
		}
		p.node = func() Node { return Node{Object: object, Boot: c.boot, PluginRegistry: registry} }
		if got := p.probe(t.Context()); got.Reason != c.reason || strings.Contains(got.Message, "hunter2") {
			t.Errorf("%s: %+v, want %s", c.text, got, c.reason)
		}
	}
}

func TestPodThatWasReadyBeforeARebootDoesNotCount(t *testing.T) {
	pod := func(name string) *kube.Pod {
		pod := &kube.Pod{}
		pod.Metadata.Name, pod.Status.Conditions = name, []kube.PodCondition{{Type: "Ready", Status: "True"}}
		return pod
	}
	p := &prober{Check: parsed(t, "{pod: {namespace: ns, selector: a=b}}")}
	p.Root, p.Pods = "/", sandboxes{list: []cni.Sandbox{{Namespace: "ns", Name: "started"}}}
	p.pods.latest.Store(&podList{pods: []*kube.Pod{pod("started"), pod("stale")}})
	if got := p.podsReady(t.Context(), Node{Runtime: "/cri"}); got.OK || got.Message != "1 of 2 pods are Ready" {
		t.Errorf("%+v", got)
	}
}
