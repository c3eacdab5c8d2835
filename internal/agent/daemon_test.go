package agent

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

func TestHungRuntimeDoesNotStallTheLoop(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		var passes atomic.Int32
		w.with(func() { w.runtimeHangs = true })
		w.daemon(func(context.Context, Pass) Result {
			passes.Add(1)
			return Result{}
		})
		sleep(time.Minute)
		w.expectCondition(held)
		if s := w.status(); s.Check(check.CNI).OK || s.Phase != gate.HoldingScheduling || passes.Load() < 6 {
			t.Fatalf("ready without evidence, or the watchdog went unfed: %d passes, %+v", passes.Load(), s)
		}
		sleep(5 * time.Minute)
		w.expectCondition(lifted)
	})
}

func TestStateAndNodeConvergeAfterACrash(t *testing.T) {
	inBubble(t, byohID, func(_ *testing.T, w *world) {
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
		w.expectCondition(held)
		kill()

		_ = os.Remove(w.Root.Path("/state/state.json"))
		kill = w.daemon()
		sleep(time.Second)
		w.expectCondition(lifted) // no orphaned hold
		kill()
		w.daemon()
		sleep(time.Minute)
		w.expectCondition(lifted) // and no second one
	})
}

func TestRacingWritersChangeStays(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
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
		w.expectCondition("False CiliumIsUp")
		if s := w.status(); s.Phase != gate.HoldingScheduling || !strings.Contains(s.Check(check.Latch).Message, "set that to False") {
			t.Fatalf("%+v", s)
		}
		sleep(5 * time.Minute)
		if phase := w.status().Phase; phase != gate.Released {
			t.Fatal(phase)
		}
	})
}

func TestReleaseAfterARebootLeavesNoHoldBehind(t *testing.T) {
	inBubble(t, byohID+"\nhold: {afterReboot: true}", func(t *testing.T, w *world) {
		w.leaveConfig()
		releasedNode(w)
		before := w.Clock
		w.Clock = func() clock.Instant {
			now := before()
			now.Boot = "next"
			return now
		}
		w.release()
		if w.networkUnavailable() == held || w.Store().Load().Holding() {
			t.Fatalf("%+v", w.Store().Load())
		}
	})
}

func TestIdleLoad(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		releasedNode(w)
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
	inBubble(t, byohID, func(t *testing.T, w *world) {
		releasedNode(w)
		w.setFault(status(403, "Forbidden"))
		kill := w.daemon()
		sleep(time.Hour)
		causes := w.status().Causes
		kill()
		if w.count("") > 60 || strings.Count(w.logs.String(), "(NodeAccessDenied); remedy") != 1 || causes[0].Reason != check.NodeAccessDenied {
			t.Fatalf("%d requests in an hour; %v\n%s", w.count(""), causes, w.logs)
		}
	})
}

func TestApiserverThatIsStartingIsAskedAgainSoon(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		releasedNode(w)
		w.setFault(status(403, "Forbidden"))
		w.daemon()
		sleep(time.Second)
		w.setFault(nil)
		sleep(5 * time.Second)
		if endpoint := w.status().Check(check.Endpoint); endpoint.Reason != check.OK {
			t.Fatal(endpoint)
		}
	})
}

func TestNoSecretReachesAnyOutput(t *testing.T) {
	inBubble(t, byohID+"metrics: {address: off}\ncni: {healthURL: 'http://me:"+token+"@127.0.0.1:1/'}", func(t *testing.T, w *world) {
		server := telemetry.NewServer("test")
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
				_ = json.NewEncoder(&outputs).Encode([]telemetry.Status{w.status(), Doctor(t.Context(), w.Options)})
				for _, route := range []string{"/metrics", "/readyz"} {
					reply := httptest.NewRecorder()
					server.Handler(config.Metrics{ShowDetails: true}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, route, nil))
					outputs.WriteString(reply.Body.String())
				}
			}
		}
		kill := w.daemon(Metrics(server))
		misbehave()
		kill()
		w.leaveConfig()
		w.join()
		kill = w.daemon(Metrics(server))
		misbehave()
		kill()
		node, _ := w.nodeJSON()
		history, _ := w.Root.Read("/state/history.json") // which is what Events are made of
		if all := outputs.String() + w.logs.String() + string(node) + string(history); strings.Contains(all, token) || !strings.Contains(all, "for [token]") {
			t.Fatalf("the token is shown, or never came back from the server:\n%s", all)
		}
	})
}

func TestDeletionJustBeforeTheWatchIsSeen(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		releasedNode(w)
		w.setFault(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("watch") {
				w.with(func() { w.node = nil })
			}
			return false
		})
		w.daemon()
		sleep(time.Second)
		if c := w.status().Check(check.Node); c.Reason != check.NodeMissing {
			t.Fatal(c)
		}
	})
}
