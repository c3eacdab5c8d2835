package agent

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

const diskCheck = "checks: {disk: {file: /data/ready}}\n"

func TestOperatorsCheckIsLikeAnyOther(t *testing.T) {
	inBubble(t, byohID+diskCheck+"metrics: {address: off}", func(t *testing.T, w *world) {
		w.installCNI()
		w.join()
		server := telemetry.NewServer("test")
		w.daemon(Metrics(server))
		sleep(time.Minute)
		scrape := httptest.NewRecorder()
		server.Handler(config.Metrics{ShowDetails: true}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		node, _ := w.nodeJSON()
		shown := w.status().Summary + w.entry("CheckFailing").Kind + scrape.Body.String() + string(node)
		for _, want := range []string{
			"holding scheduling, waiting for disk: /data/ready does not exist", `nodegate_check_reason{check="disk",reason="CheckFailing"} 1`,
			`"type":"nodegate/disk","status":"False"`, `"unschedulable":true`, "until these checks pass: disk",
		} {
			if !strings.Contains(shown, want) {
				t.Errorf("%s is not in %s", want, shown)
			}
		}
		fixture.Write(t, w.Root, "/data/ready", "")
		sleep(1100 * time.Millisecond)
		if node, _ = w.nodeJSON(); w.status().Phase != gate.Released || strings.Contains(string(node), "cordon") || strings.Contains(string(node), "unschedulable") {
			t.Errorf("%+v\n%s", w.status(), node)
		}
		if message := w.entry("SchedulingHoldPassed").Message; !strings.Contains(message, "CheckFailing") {
			t.Error(message)
		}
	})
}

func TestCordonThatIsRefusedHoldsNothing(t *testing.T) {
	inBubble(t, byohID+diskCheck, func(t *testing.T, w *world) {
		w.installCNI()
		w.join()
		w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
			return r.Method == http.MethodPatch && r.URL.Path == "/api/v1/nodes/n" && refuse(rw, http.StatusForbidden, "Forbidden")
		})
		w.daemon()
		if sleep(5 * time.Second); w.status().Phase != gate.Released || !strings.Contains(w.entry("SchedulingHoldSkipped").Message, "CheckFailing") {
			t.Errorf("%+v", w.status())
		}
	})
}

func TestCheckHoldsRegistration(t *testing.T) {
	inBubble(t, byohID+"checks: {disk: {file: /data/ready, holds: registration}}", func(t *testing.T, w *world) {
		w.daemon()
		w.waiter()
		sleep(time.Minute)
		daemon, _ := w.Store().DaemonFile().Read(w.Clock())
		if !strings.Contains(daemon.Status.Summary, "holding registration, waiting for disk") {
			t.Error(daemon.Status.Summary)
		}
		ready := time.Now()
		fixture.Write(t, w.Root, "/data/ready", "")
		sleep(5 * time.Second)
		w.expectStart(ready, 0, 1500*time.Millisecond)
	})
}

func TestReadersWriteNothing(t *testing.T) {
	inBubble(t, observing, func(t *testing.T, w *world) {
		Doctor(t.Context(), w.Options)
		_, _ = ProviderID(t.Context(), w.Options)
		if w.Root.Exists("/state") || w.Root.Exists("/run") {
			t.Error("a file has been written")
		}
	})
}
