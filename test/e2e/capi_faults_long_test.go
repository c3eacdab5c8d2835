//go:build long

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/test/lab"
)

// stallable is a reply that stops arriving for as long as stalled is set, as a watch does on a bad link.
type stallable struct {
	http.ResponseWriter
	ctx     context.Context
	stalled *atomic.Bool
}

func (s stallable) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stallable) Write(p []byte) (int, error) {
	for s.stalled.Load() && s.ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	return s.ResponseWriter.Write(p)
}

func loseReply(r *http.Request, apiserver http.Handler) {
	apiserver.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func peek(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// TestCAPIControllers has the managers reach the workload cluster over a bad link.
func TestCAPIControllers(t *testing.T) {
	c := newCluster(t)
	var nodesStalled, losePatch atomic.Bool
	m := c.Manage(c.Front(func(w http.ResponseWriter, r *http.Request, apiserver http.Handler) {
		if r.Method == http.MethodPatch && bytes.Contains(peek(r), []byte(`"providerID"`)) && losePatch.Swap(false) {
			nodesStalled.Store(true)
			loseReply(r, apiserver)
		}
		if r.URL.Path == "/api/v1/nodes" && r.URL.Query().Has("watch") {
			w = stallable{w, r.Context(), &nodesStalled}
		}
		apiserver.ServeHTTP(w, r)
	}))
	run := func(name string, scenario pooledScenario) {
		t.Run(name, func(t *testing.T) {
			defer nodesStalled.Store(false)
			m := m.For(t)
			scenario(t, m, m.BootPooled(name, lab.PoolOptions{}))
		})
	}

	// BYOH draws another ID for its retry, because its copy of the Node does not have the first one yet.
	const refused = `node updates may not change providerID except from \"\" to valid`
	refusals := func() int { return strings.Count(m.Log("byoh-manager"), refused) }
	run("lost-patch-without-agent", func(t *testing.T, m *lab.Management, w *lab.Host) {
		losePatch.Store(true)
		m.Claim(w, w.Name, lab.MachineOptions{})
		lab.Eventually(t, "BYOH's retry is refused", func() bool {
			m.PatchByoHost(w, fmt.Sprintf(`{"metadata": {"annotations": {"poke": "%d"}}}`, time.Now().UnixNano()))
			return refusals() > 0
		})
		lab.Throughout(t, 5*time.Second, "the Machine is stuck", func() bool { return m.Machine(w.Name).Status.Phase == "Provisioning" })
		nodesStalled.Store(false)
		m.DeleteMachine(w.Name)
		m.AwaitPooled(w)
	})
	run("lost-patch", func(t *testing.T, m *lab.Management, w *lab.Host) {
		before := refusals()
		losePatch.Store(true)
		defer losePatch.Store(false)
		w.InstallAgent(tinyWindow)
		m.Claim(w, w.Name, lab.MachineOptions{})
		lab.Ends(t, "the Machine is stuck after a lost patch", func() bool { return m.Running(w.Name) })
		nobodyWroteTheID(t, m, w.Name)
		equal(t, "refused patches", refusals(), before)
	})

	// BYOH's next look is many minutes away, as after a long hold, and it learns of the Node only after kubeadm has returned.
	lateNode := func(m *lab.Management, w *lab.Host) {
		m.ClaimPausing(w, w.Name, lab.MachineOptions{}, func() {
			for i := range 25 {
				m.PatchByoHost(w, fmt.Sprintf(`{"metadata": {"annotations": {"poke": "%d"}}}`, i))
			}
			// One look is still due from the pokes, after a back-off of 5 ms times a power of two. One of up to 41 s
			// comes in this time, and one of 82 s or more comes after the scenario.
			time.Sleep(45 * time.Second)
			nodesStalled.Store(true)
		})
		lab.Eventually(m.T, "the host has joined", func() bool { return m.Bootstrapped(w) && m.Node(w.Name) != nil })
		time.Sleep(3 * time.Second)
		nodesStalled.Store(false)
	}
	run("late-without-agent", func(t *testing.T, m *lab.Management, w *lab.Host) {
		lateNode(m, w)
		lab.Throughout(t, 20*time.Second, "the Machine is late", func() bool { return !m.Running(w.Name) })
	})
	run("late", func(t *testing.T, m *lab.Management, w *lab.Host) {
		w.InstallAgent(tinyWindow)
		lateNode(m, w)
		lab.Ends(t, "the Machine is not Running, though its Node exists", func() bool { return m.Running(w.Name) })
	})
}

// link stands between one host and the management cluster.
type link struct {
	fault    atomic.Pointer[linkFault]
	requests atomic.Int32
}

// linkFault may answer in place of the apiserver, and reports whether it has.
type linkFault func(w http.ResponseWriter, r *http.Request, apiserver http.Handler) bool

func (l *link) set(f linkFault) { l.fault.Store(&f) }

func bootBehindLink(m *lab.Management, name string) (*lab.Host, *link) {
	l := &link{}
	l.set(nil)
	server := m.Front(func(w http.ResponseWriter, r *http.Request, apiserver http.Handler) {
		if fromAgent(r) {
			l.requests.Add(1)
		}
		if fault := *l.fault.Load(); fault == nil || !fault(w, r, apiserver) {
			apiserver.ServeHTTP(w, r)
		}
	})
	return m.BootPooled(name, lab.PoolOptions{Server: server}), l
}

func fromAgent(r *http.Request) bool { return r.UserAgent() == "nodegate" }

func recordsSuccess(r *http.Request) bool {
	return !fromAgent(r) && r.Method == http.MethodPatch && bytes.Contains(peek(r), []byte(`"status":"True","type":"K8sNodeBootstrapSucceeded"`))
}

func TestCAPIManagementFaults(t *testing.T) {
	m := newManagement(t)
	run := func(name string, scenario func(*testing.T, *lab.Management, *lab.Host, *link)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := m.For(t)
			w, l := bootBehindLink(m, name)
			scenario(t, m, w, l)
		})
	}
	joinsAnyway := func(t *testing.T, m *lab.Management, w *lab.Host) {
		m.Claim(w, w.Name, lab.MachineOptions{})
		m.AwaitRunning(w.Name)
		equal(t, "bootstraps", w.Bootstraps(), 1)
		worksAlone(t)
		registeredWithID(t, m.Cluster, w.Name)
	}
	for name, f := range map[string]struct {
		answer http.HandlerFunc
		reason string
	}{
		"hangs": {func(_ http.ResponseWriter, r *http.Request) {
			peek(r)
			<-r.Context().Done()
			panic(http.ErrAbortHandler) // a return would send a 200, which the client may still read
		}, "ManagementUnreachable"},
		"refuses": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }, "ManagementAccessDenied"},
		"resets":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "ManagementUnreachable"},
	} {
		run(name, func(t *testing.T, m *lab.Management, w *lab.Host, l *link) {
			l.set(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				if fromAgent(r) {
					f.answer(w, r)
				}
				return fromAgent(r)
			})
			w.InstallAgent(tinyWindow)
			joinsAnyway(t, m, w)
			equal(t, "whether "+f.reason+" holds nothing", w.AwaitReason(f.reason).OK, true)
			l.set(nil)
			m.AwaitReport(w, "HoldingScheduling", "CNIConfigMissing")
		})
	}
	run("turned-off", func(t *testing.T, m *lab.Management, w *lab.Host, l *link) {
		w.InstallAgent(tinyWindow, "clusterAPI: {enabled: false}")
		joinsAnyway(t, m, w)
		w.Run("dpkg --remove nodegate")
		equal(t, "the agent's requests", l.requests.Load(), 0)
	})
	// The agent's watch is stuck at the release of the first Machine, while the host agent goes on to the second.
	run("stale-release", func(t *testing.T, m *lab.Management, w *lab.Host, l *link) {
		var stalled atomic.Bool
		l.set(func(w http.ResponseWriter, r *http.Request, apiserver http.Handler) bool {
			if fromAgent(r) && r.URL.Query().Has("watch") {
				w = stallable{w, r.Context(), &stalled}
			}
			apiserver.ServeHTTP(w, r)
			return true
		})
		w.InstallAgent(tinyWindow)
		m.ClaimPausing(w, "stale-first", lab.MachineOptions{}, func() {
			m.DeleteMachine("stale-first")
			withAgent(func() { w.AwaitReason("JoinCancelled") })
			stalled.Store(true)
		})
		m.AwaitPooled(w)
		m.Claim(w, w.Name, lab.MachineOptions{})
		m.AwaitRunning(w.Name)
		equal(t, "bootstraps", w.Bootstraps(), 2)
		worksAlone(t)
	})
	// This is BYOH's own way to bootstrap twice, and what a careless write to the ByoHost could bring about.
	run("unrecorded-without-agent", func(t *testing.T, m *lab.Management, w *lab.Host, l *link) {
		l.set(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			if recordsSuccess(r) {
				panic(http.ErrAbortHandler)
			}
			return false
		})
		m.Claim(w, w.Name, lab.MachineOptions{})
		lab.Eventually(t, "the host is bootstrapped again", func() bool { return w.Bootstraps() > 1 })
	})
}

// TestCAPIReuse gives one host to 30 Machines in turn. Each join is held, so that the agent has something to write.
func TestCAPIReuse(t *testing.T) {
	m := newManagement(t)
	w, l := bootBehindLink(m, "reused")
	w.InstallAgent(tinyWindow)
	var hits atomic.Int32
	losing := func(match func(*http.Request) bool) {
		l.set(func(_ http.ResponseWriter, r *http.Request, apiserver http.Handler) bool {
			if match(r) {
				hits.Add(1)
				loseReply(r, apiserver)
			}
			return false
		})
	}
	agentWrites := func(r *http.Request) bool { return fromAgent(r) && r.Method == http.MethodPatch }
	awaitHit := func() { lab.Eventually(t, "the fault has struck", func() bool { return hits.Load() > 0 }) }
	joined := func() { lab.Eventually(t, "the Node exists", func() bool { return m.Node(w.Name) != nil }) }
	cutOff := func(verdict string) func(func()) {
		return func(hold func()) {
			hold()
			m.CutOff(w, verdict)
			time.Sleep(3 * time.Second)
			if verdict != "drop" { // a refusal of the host agent's record makes it bootstrap again, with or without the agent
				m.CutOff(w, "")
			}
			w.InstallCNI()
			joined()
			time.Sleep(5 * time.Second)
			m.CutOff(w, "")
		}
	}
	// A write with that text, which was decided on during the hold, arrives after the host agent has recorded its success.
	late := func(text string, provoke func()) func(func()) {
		return func(hold func()) {
			deliver, answer := make(chan struct{}), make(chan int, 1)
			l.set(func(_ http.ResponseWriter, r *http.Request, apiserver http.Handler) bool {
				if !agentWrites(r) || !bytes.Contains(peek(r), []byte(text)) || hits.Add(1) > 1 {
					return false
				}
				<-deliver
				reply := httptest.NewRecorder()
				apiserver.ServeHTTP(reply, r.WithContext(t.Context()))
				answer <- reply.Code
				return true
			})
			hold()
			provoke()
			awaitHit()
			w.InstallCNI()
			lab.Eventually(t, "the success is recorded", func() bool { return m.Bootstrapped(w) })
			close(deliver)
			equal(t, "the answer to the late write", <-answer, http.StatusConflict)
		}
	}
	// Each is given the step that claims the host and waits for its hold. Installing a CNI ends that.
	faults := []func(hold func()){
		func(hold func()) { hold(); w.InstallCNI() },
		func(hold func()) { losing(agentWrites); hold(); awaitHit(); w.InstallCNI() },
		func(hold func()) { losing(recordsSuccess); hold(); w.InstallCNI(); awaitHit() },
		cutOff("drop"),
		cutOff("reject with tcp reset"),
		late("HoldingRegistration", func() {}),
		late("nodegate/agent", func() {
			w.Write("/etc/nodegate/config.d/port.yaml", fmt.Sprintf(`metrics: {address: ":%d"}`, 20300+w.Bootstraps()))
		}),
		late(`"Requested"`, func() {
			m.AwaitReport(w, "HoldingRegistration", "CNIConfigMissing")
			w.Run("systemd-run -q nodegate fleet release reused --kubeconfig " + lab.BYOHKubeconfig)
		}),
	}
	var id string
	for round := range 30 {
		machine := fmt.Sprint("m", round)
		hits.Store(0)
		faults[round%len(faults)](func() {
			m.Claim(w, machine, lab.JoinConfig("cni: {source: host}"))
			lab.Ends(t, "a Node without a CNI has registered", func() bool { return w.Status().Phase == "HoldingRegistration" })
		})
		m.AwaitRunning(machine)
		l.set(nil)
		if round == 0 {
			id = registeredWithID(t, m.Cluster, w.Name)
		}
		equal(t, "the providerID of "+machine, m.Machine(machine).Spec.ProviderID, id)
		m.AwaitReport(w, "Released", "OK")
		equal(t, "resets before the release of "+machine, w.Resets(), round)
		m.DeleteMachine(machine)
		m.AwaitPooled(w)
		lab.Eventually(t, "the Node is deleted", func() bool { return m.Node(w.Name) == nil })
		equal(t, "bootstraps after "+machine, w.Bootstraps(), round+1)
	}
	nobodyWroteTheID(t, m, w.Name)
}
