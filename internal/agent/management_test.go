package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/test/fixture"
)

const (
	claimed      = `"spec": {"bootstrapSecret": {"namespace": "site", "name": "data"}}, "status": {"machineRef": {"name": "m"}, "conditions": [%s]}`
	bootstrapped = `{"type": "K8sNodeBootstrapSucceeded", "status": "True", "future": 1}`
	released     = `"byoh.infrastructure.cluster.x-k8s.io/unregistering": ""`
)

// management is a management cluster with one ByoHost, for what takes too long against the real one. It takes each write, and keeps none.
type management struct {
	*world
	host    atomic.Pointer[string]
	patches []string
	kubeadm atomic.Int32
}

func manage(w *world, annotations, conditions string) *management {
	m := &management{world: w}
	m.set(annotations, conditions)
	fixture.Write(w.t, w.Root, "/root/.byoh/config", `{clusters: [{cluster: {server: "http://management"}}], users: [{user: {token: `+token+`}}]}`)
	w.HostAgent = &byoh.HostAgent{Hostname: func() (string, error) { return "n", nil }, Kubeadm: m}
	w.setFault(m.serve)
	return m
}

func (m *management) set(annotations, conditions string) {
	m.host.Store(new(fmt.Sprintf(`{"metadata": {"name": "n", "namespace": "site", "resourceVersion": "5", "annotations": {%s}}, `+claimed+`}`, annotations, conditions)))
}

func (m *management) PID() int          { return int(m.kubeadm.Load()) }
func (m *management) End(pid int) error { m.kubeadm.CompareAndSwap(int32(pid), 0); return nil }

func (m *management) serve(w http.ResponseWriter, r *http.Request) bool {
	if r.Host != "management" {
		return false
	}
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.Method == http.MethodPatch:
		m.with(func() { m.patches = append(m.patches, string(body)) })
	case strings.Contains(r.URL.Path, "/secrets/"):
		data, _ := json.Marshal([]byte("  apiServerEndpoint: vip:80\n"))
		fmt.Fprintf(w, `{"data": {"value": %s}}`, data)
	case r.URL.Query().Has("watch"): // one that is stuck
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	case r.URL.Query().Has("fieldSelector"):
		fmt.Fprintf(w, `{"items": [%s]}`, *m.host.Load())
	default:
		fmt.Fprint(w, *m.host.Load())
	}
	return true
}

func (m *management) written(text string) (n int) {
	m.with(func() { n = strings.Count(strings.Join(m.patches, "\n"), text) })
	return n
}

func TestWindowStartsAtTheClaim(t *testing.T) {
	inBubble(t, byohID+"apiserver: {endpoint: another-cluster}", func(_ *testing.T, w *world) {
		w.situation = gate.Unconfigured
		manage(w, "", "")
		w.daemon()
		sleep(20*time.Second + time.Millisecond)
		w.with(func() { w.situation = gate.WorkerJoin })
		began := time.Now()
		w.waiter()
		sleep(time.Minute)
		w.expectStart(began, 0, 10*time.Millisecond)
	})
}

func TestNoJoinWaitsForTheManagementCluster(t *testing.T) {
	for name, fault := range map[string]func(http.ResponseWriter, *http.Request) bool{"hang": hang, "reset": reset, "403": status(403, "Forbidden"), "429": status(429, "TooManyRequests")} {
		inBubble(t, byohID, func(t *testing.T, w *world) {
			manage(w, "", "")
			w.setFault(func(rw http.ResponseWriter, r *http.Request) bool { return r.Host == "management" && fault(rw, r) })
			w.daemon()
			began := time.Now()
			w.waiter()
			sleep(10 * time.Minute)
			w.expectStart(began, window, window+interval)
			shown, _ := json.Marshal(w.status())
			if c := w.status().Check(check.ClusterAPI); !c.Warning || strings.Contains(string(shown)+w.logs.String(), token) || w.count("byohosts") > 30 {
				t.Errorf("%s: %d requests in ten minutes, and %+v", name, w.count("byohosts"), c)
			}
		})
	}
}

func TestEachWriteToTheByoHostIsForOneVersionAndKeepsTheOtherConditions(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		m := manage(w, "", bootstrapped)
		w.join()
		w.with(func() { w.node.UID = "1" })
		w.daemon()
		sleep(20 * time.Minute)
		reports, wakes := m.written(`"conditions"`), m.written("node-registered")
		all := reports + wakes + m.written(`"labels"`)
		if reports == 0 || reports > 240 || m.written(`"future":1`) != reports || wakes != 16 || m.written(`"resourceVersion":"5"`) != all {
			t.Fatalf("%d reports and %d wakes, of which the first is %.1s", reports, wakes, m.patches)
		}
	})
}

func TestWritesKeepOutOfTheHostAgentsWay(t *testing.T) {
	const stale = `{"type": "NodegateReady", "status": "True", "reason": "OK", "message": "Released: nothing is held"}`
	for _, c := range []struct {
		annotations, conditions string
		reports                 int
	}{{"", stale, 20}, {released, bootstrapped, 0}} {
		inBubble(t, byohID, func(t *testing.T, w *world) {
			m := manage(w, c.annotations, c.conditions)
			w.join()
			w.daemon()
			if sleep(10 * time.Minute); m.written(`"conditions"`) != c.reports || m.written(`"labels"`) != c.reports ||
				m.written("node-registered") > 0 || !w.status().Check(check.ClusterAPI).OK {
				t.Fatal(m.written("metadata"), w.status().Checks)
			}
		})
	}
}

func TestFailedHoldStaysOnShowOnlyUntilARetryIsDue(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.situation = gate.Unconfigured
		m := manage(w, "", `{"type": "K8sNodeBootstrapSucceeded", "status": "False", "reason": "CloudInitExecutionFailed"},
			{"type": "NodegateReady", "status": "False", "reason": "Timeout", "message": "HoldingRegistration: down"}`)
		w.daemon()
		sleep(10 * time.Second)
		early := m.written("Idle: ")
		if sleep(10 * time.Second); early > 0 || m.written("Idle: ") == 0 {
			t.Fatal(early, m.patches)
		}
	})
}

func TestOneReleaseEndsOneKubeadm(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.situation = gate.Unconfigured
		m := manage(w, released, "")
		w.daemon()
		for i, want := range []int{0, 2, 3} {
			m.kubeadm.Store(int32(i + 1))
			if sleep(2 * time.Second); m.PID() != want {
				t.Fatalf("after kubeadm %d has started, %d runs", i+1, m.PID())
			}
		}
	})
}

func TestNodeThatHasItsMachineWakesNobody(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		m := manage(w, "", bootstrapped)
		w.join()
		w.with(func() { w.node.Annotations = map[string]string{"cluster.x-k8s.io/machine": "m"} })
		w.daemon()
		if sleep(time.Minute); m.written("node-registered") > 0 || m.written(byoh.ConditionType) == 0 {
			t.Fatal(m.patches)
		}
	})
}

func TestJoinIsCancelledOnlyWhileItsKubeadmRunsForAReleasedHost(t *testing.T) {
	for name, c := range map[string]struct {
		kubeadm  int32
		nowShows string
		want     gate.Outcome
	}{
		"released":              {7, released, gate.Cancelled},
		"joined by hand":        {0, released, gate.Passed},
		"claimed again, unseen": {7, "", gate.Passed},
	} {
		inBubble(t, byohID, func(t *testing.T, w *world) {
			m := manage(w, released, "")
			w.daemon()
			w.waiter()
			sleep(5 * time.Second)
			m.set(c.nowShows, "")
			m.kubeadm.Store(c.kubeadm)
			sleep(time.Minute)
			if got := w.Store().Load().Registration.Outcome; got != c.want || w.startedAt().IsZero() != (got == gate.Cancelled) {
				t.Errorf("%s: the hold ended as %s, and kubelet started at %s", name, got, w.startedAt())
			}
		})
	}
}

func TestControlPlaneWhoseKubeletHasStartedIsLeftToFinish(t *testing.T) {
	for situation, survives := range map[gate.Situation]bool{gate.Unconfigured: false, gate.WorkerJoin: false, gate.ControlPlaneJoin: true, gate.Joined: true} {
		inBubble(t, byohID, func(t *testing.T, w *world) {
			m := manage(w, released, "")
			w.situation = situation
			m.kubeadm.Store(7)
			w.daemon()
			if sleep(time.Minute); (m.PID() != 0) != survives {
				t.Errorf("%s: kubeadm runs: %v", situation, !survives)
			}
		})
	}
}

func TestOperatorsCheckThatHoldsRegistrationShowsOnTheByoHost(t *testing.T) {
	inBubble(t, byohID+"checks: {disk: {file: /data/ready, holds: registration}}", func(t *testing.T, w *world) {
		m := manage(w, "", "")
		w.daemon()
		w.waiter()
		if sleep(time.Minute); m.written("HoldingRegistration: disk: /data/ready does not exist") == 0 {
			t.Fatal(m.patches)
		}
	})
}
