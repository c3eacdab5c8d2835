package agent

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

const (
	byoh     = "providerID: {provider: byoh}\n"
	window   = 15 * time.Second
	interval = 500 * time.Millisecond
	held     = "True NodegateCNINotReady"
	lifted   = "False NodegateReleased"
)

func hang(_ http.ResponseWriter, r *http.Request) bool {
	<-r.Context().Done()
	return true
}

func reset(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

func status(code int, reason string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, code, reason) }
}

func (w *world) leaveConfig() {
	fixture.Write(w.t, w.Root, "/etc/cni/net.d/old.conf", `{"cniVersion":"0.3.1","name":"old","type":"gone"}`)
}

func (w *world) status() telemetry.Status {
	s, _ := Live(w.Options)
	return s
}

func (w *world) expectStart(after time.Time, least, most time.Duration) {
	w.t.Helper()
	if waited := w.startedAt().Sub(after); waited < least || waited > most {
		w.t.Fatalf("kubelet started after %s, want from %s to %s\n%s", waited, least, most, w.logs)
	}
}

func (w *world) expectMark(want string) {
	w.t.Helper()
	if got := w.mark(); got != want {
		w.t.Fatalf("NetworkUnavailable is %q, want %q\n%s", got, want, w.logs)
	}
}

func TestReleaseComesOneWindowAfterTheLastFault(t *testing.T) {
	faults := []func(http.ResponseWriter, *http.Request) bool{hang, reset, status(500, ""), status(429, ""), status(401, "Unauthorized")}
	for seed := range uint64(20) {
		inBubble(t, byoh, func(_ *testing.T, w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			between := func(least, most time.Duration) time.Duration {
				return least + time.Duration(random.Int64N(int64(most-least)))
			}
			kill := w.waiter()
			for range 5 {
				sleep(between(0, window-interval))
				if random.IntN(4) == 0 {
					kill()
					kill = w.waiter()
				}
				w.setFault(faults[random.IntN(len(faults))])
				sleep(between(interval, 5*time.Second))
				w.setFault(nil)
			}
			calm := time.Now()
			sleep(time.Minute)
			w.expectStart(calm, window, window+interval)
		})
	}
}

func TestFaultDuringASlowStartKeepsTheHold(t *testing.T) {
	// The shorter one ends before any probe has timed out.
	for _, preparing := range []time.Duration{1500 * time.Millisecond, 5 * time.Second} {
		inBubble(t, byoh, func(_ *testing.T, w *world) {
			w.preparing = preparing
			w.waiter()
			sleep(window + interval/2)
			w.setFault(hang)
			sleep(10 * time.Second)
			w.setFault(nil)
			calm := time.Now()
			sleep(time.Minute)
			w.expectStart(calm, window+preparing, window+preparing+interval)
		})
	}
}

func TestFrozenDaemonsLockDoesNotHoldKubelet(t *testing.T) {
	inBubble(t, byoh+"apiserver: {probeInterval: 300ms}", func(t *testing.T, w *world) {
		shared := filesIn(w.Options)
		unlock, err := shared.lock(0)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		began := time.Now()
		w.waiter()
		sleep(time.Minute)
		w.expectStart(began, window, window+3*lockWait)
	})
}

func TestEvidenceFromBeforeAPauseDoesNotCount(t *testing.T) {
	inBubble(t, byoh, func(_ *testing.T, w *world) {
		w.waiter()
		sleep(window - time.Second)
		w.with(func() { w.paused = time.Minute })
		resumed := time.Now()
		sleep(time.Minute)
		w.expectStart(resumed, window, window+interval)
	})
}

func TestRestartsDoNotResetTheDeadline(t *testing.T) {
	inBubble(t, byoh, func(_ *testing.T, w *world) {
		w.setFault(hang)
		began := time.Now()
		for range 4 {
			kill := w.waiter()
			sleep(time.Minute)
			kill()
		}
		w.waiter()
		sleep(time.Hour)
		w.expectStart(began, 5*time.Minute, 5*time.Minute)
	})
}

func TestCalmJoinWaitsForNothingWhenTheWindowRanAhead(t *testing.T) {
	for quiet, want := range map[time.Duration]time.Duration{time.Minute: 0, 5 * time.Second: 10 * time.Second} {
		inBubble(t, byoh+"apiserver: {endpoint: vip}", func(_ *testing.T, w *world) {
			w.situation, w.fault = gate.Unconfigured, reset
			w.daemon()
			sleep(time.Minute - time.Millisecond)
			w.setFault(nil)
			sleep(quiet + time.Millisecond)
			w.with(func() { w.situation = gate.WorkerJoin })
			began := time.Now()
			w.waiter()
			sleep(time.Minute)
			w.expectStart(began, want, want+10*time.Millisecond) // the daemon may have the lock at that moment
		})
	}
}

func TestVIPThatMovesAsTheJoinBeginsRestartsTheWindow(t *testing.T) {
	inBubble(t, byoh+"apiserver: {endpoint: vip}", func(_ *testing.T, w *world) {
		mac := "old"
		w.Network.Path = func(netip.Addr) (path health.Path, known bool) {
			w.with(func() { path.MAC = mac })
			return path, true
		}
		w.situation = gate.Unconfigured
		w.daemon()
		sleep(time.Minute + interval/2)
		w.with(func() { w.situation, mac = gate.WorkerJoin, "new" })
		began := time.Now()
		w.waiter()
		sleep(time.Minute)
		w.expectStart(began, window, window+interval)
	})
}

func TestSourceThatIsDownHoldsUntilItAnswers(t *testing.T) {
	inBubble(t, "providerID: {provider: static, file: /id}", func(t *testing.T, w *world) {
		fixture.Write(t, w.Root, "/id", "")
		w.waiter()
		sleep(time.Minute)
		if _, err := Release(t.Context(), w.Options, gate.Manual); err == nil || w.status().Causes[0].Reason != check.IDSourceUnavailable || w.Root.Exists("/state/provider-id.json") {
			t.Fatal(err, w.status())
		}
		fixture.Write(t, w.Root, "/id", "acme://7")
		answered := time.Now()
		sleep(time.Minute)
		w.expectStart(answered, 0, time.Second)
	})
}

func TestMissingIDFailsWhateverThePolicy(t *testing.T) {
	for settings, obstacle := range map[string]string{"providerID: {provider: static, file: /id}": "/id/x", byoh: "/state"} {
		inBubble(t, settings, func(t *testing.T, w *world) {
			fixture.Write(t, w.Root, obstacle, "")
			if err := w.wait(w.t.Context()); !errors.Is(err, ErrHoldFailed) || !w.startedAt().IsZero() {
				t.Fatal(err)
			}
		})
	}
}

func TestUnwritableStateStillGates(t *testing.T) {
	inBubble(t, "", func(t *testing.T, w *world) {
		fixture.Write(t, w.Root, "/state", "")
		began := time.Now()
		w.join()
		w.expectStart(began, window, window+interval)
	})
}

func TestHungRuntimeDoesNotStallTheLoop(t *testing.T) {
	inBubble(t, byoh, func(t *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		var passes atomic.Int32
		w.OnPass = func(telemetry.Status) { passes.Add(1) }
		w.with(func() { w.runtimeHangs = true })
		w.daemon()
		sleep(time.Minute)
		w.expectMark(held)
		if s := w.status(); s.Check(check.CNI).OK || s.Phase != gate.HoldingScheduling || passes.Load() < 6 {
			t.Fatalf("ready without evidence, or the watchdog went unfed: %d passes, %+v", passes.Load(), s)
		}
		sleep(5 * time.Minute)
		w.expectMark(lifted)
	})
}

func TestStateAndNodeConvergeAfterACrash(t *testing.T) {
	inBubble(t, byoh, func(_ *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		w.setFault(func(_ http.ResponseWriter, r *http.Request) bool { // each write is applied, and its reply lost
			if r.Method == http.MethodPatch {
				w.serve(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			return false
		})
		kill := w.daemon()
		sleep(time.Second)
		w.expectMark(held)
		kill()

		_ = os.Remove(w.Root.Path("/state/state.json"))
		kill = w.daemon()
		sleep(time.Second)
		w.expectMark(lifted) // no orphaned hold
		kill()
		w.daemon()
		sleep(time.Minute)
		w.expectMark(lifted) // and no second one
	})
}

func TestRacingWritersChangeStays(t *testing.T) {
	inBubble(t, byoh, func(t *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		var raced atomic.Bool
		w.setFault(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch && !raced.Swap(true) {
				w.patch([]byte(`{"status":{"conditions":[{"type":"NetworkUnavailable","status":"False","reason":"CiliumIsUp",
					"lastHeartbeatTime":"` + time.Now().Format(time.RFC3339) + `"}]}}`))
			}
			return false
		})
		w.daemon()
		sleep(time.Minute)
		w.expectMark("False CiliumIsUp")
		if phase := w.status().Phase; phase != gate.Released {
			t.Fatal(phase)
		}
	})
}

func settledNode(w *world) {
	w.join()
	if _, err := Release(w.t.Context(), w.Options, gate.Manual); err != nil {
		w.t.Fatal(err)
	}
	w.with(func() { w.requests = nil })
}

func TestIdleLoad(t *testing.T) {
	inBubble(t, byoh, func(t *testing.T, w *world) {
		settledNode(w)
		w.daemon()
		sleep(time.Minute)
		w.with(func() { w.requests = nil })
		sleep(time.Hour)
		if all, writes := w.count(""), w.count("PATCH")+w.count("POST"); all > 4*60 || all < 60 || writes > 0 || w.count("watch") > 3 {
			t.Fatalf("in an hour: %d requests, %d writes, %d watches", all, writes, w.count("watch"))
		}
	})
}

func TestEndless403sGetOneRemedyAndABackOff(t *testing.T) {
	inBubble(t, byoh, func(t *testing.T, w *world) {
		settledNode(w)
		w.setFault(status(403, "Forbidden"))
		kill := w.daemon()
		sleep(time.Hour)
		causes := w.status().Causes
		kill()
		if w.count("") > 60 || strings.Count(w.logs.String(), "(NodeAccessDenied)\t{\"remedy") != 1 || causes[0].Reason != check.Forbidden {
			t.Fatalf("%d requests in an hour; %v\n%s", w.count(""), causes, w.logs)
		}
	})
}

func TestApiserverThatIsStartingIsAskedAgainSoon(t *testing.T) {
	inBubble(t, byoh, func(t *testing.T, w *world) {
		settledNode(w)
		w.setFault(status(403, "Forbidden"))
		w.daemon()
		sleep(time.Second)
		w.setFault(nil)
		sleep(5 * time.Second)
		if endpoint := w.status().Check(check.Endpoint); !endpoint.OK {
			t.Fatal(endpoint)
		}
	})
}

func TestNoSecretReachesAnyOutput(t *testing.T) {
	inBubble(t, byoh+"metrics: {address: off}\ncni: {healthURL: 'http://me:"+token+"@127.0.0.1:1/'}", func(t *testing.T, w *world) {
		w.Server = telemetry.NewServer("test")
		var outputs strings.Builder
		misbehave := func() {
			for _, fault := range []func(http.ResponseWriter, *http.Request) bool{
				status(401, "Unauthorized"), status(403, "Forbidden"), status(500, "InternalError"), reset,
				func(rw http.ResponseWriter, r *http.Request) bool {
					return r.Method != http.MethodGet && refuse(rw, 422, "Invalid")
				},
				func(rw http.ResponseWriter, _ *http.Request) bool {
					http.Error(rw, token, http.StatusBadGateway)
					return true
				},
				nil,
			} {
				w.setFault(fault)
				sleep(12 * time.Second)
				_ = json.NewEncoder(&outputs).Encode([]telemetry.Status{w.status(), Inspect(t.Context(), w.Options)})
				for _, route := range []string{"/metrics", "/readyz"} {
					reply := httptest.NewRecorder()
					w.Server.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, route, nil))
					outputs.WriteString(reply.Body.String())
				}
			}
		}
		kill := w.daemon()
		misbehave()
		kill()
		w.leaveConfig()
		w.join()
		kill = w.daemon()
		misbehave()
		kill()
		node, _ := w.nodeJSON()
		history, _ := w.Root.Read("/state/history.json") // which is what Events are made of
		if all := outputs.String() + w.logs.String() + string(node) + string(history); strings.Contains(all, token) || !strings.Contains(all, "for [token]") {
			t.Fatalf("the token is shown, or never came back from the server:\n%s", all)
		}
	})
}

// These are files as format 1 writes them. Every later version has to open them whole.
func TestFormat1Opens(t *testing.T) {
	inBubble(t, "", func(t *testing.T, w *world) {
		const at = `{"boot":"boot","up":1000000000,"wall":"2000-01-01T00:00:00Z"}`
		stored := map[string]string{
			"state": `{"version":1,"data":{"boot":` + at + `,"join":"j","began":` + at + `,"registration":{"armed":` + at +
				`,"causes":["Timeout"],"outcome":"Passed","ended":` + at + `},"scheduling":{"active":true,"armed":` + at + `,"since":` + at +
				`,"requested":"Manual"},"marked":true,"totals":{"registration/Passed":1}}}`,
			"history": `{"version":1,"data":[{"time":"2000-01-01T00:00:00Z","kind":"endpoint","reason":"Timeout","message":"m",` +
				`"then":["ConnectionReset"],"seconds":2,"ongoing":true,"began":` + at + `,"unposted":true,"warning":true}]}`,
		}
		for name, content := range stored {
			fixture.Write(t, w.Root, "/state/"+name+".json", content)
		}
		f := filesIn(w.Options)
		f.state.load()
		f.history.load()
		_, _ = f.state.save(f.state.value), f.history.save(f.history.value)
		for name, content := range stored {
			if again, _ := w.Root.Line("/state/" + name + ".json"); again != content {
				t.Errorf("%s was written back as %s", name, again)
			}
		}
	})
}
