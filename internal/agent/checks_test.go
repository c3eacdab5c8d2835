package agent

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

func TestCheckThatIsNotBuiltInIsLikeAnyOther(t *testing.T) {
	inBubble(t, byohID+"metrics: {address: off}", func(t *testing.T, w *world) {
		w.join()
		definition := &check.Definition{Name: "disk", Required: check.ForScheduling, History: check.HistoryOfChanges, Condition: "DiskReady"}
		var mounted atomic.Bool
		disk := monitor{func(context.Context, target) {}, func(_ reading, seen *observation) {
			result := check.Fail("DiskMissing", "it is not mounted")
			if mounted.Load() {
				result = check.Pass("", "it is mounted")
			}
			seen.Checks = seen.Checks.Without(check.CNI).With(check.Pass(check.CNI, "it works"), definition.Result(result))
		}}
		server := telemetry.NewServer("test")
		w.spawn(func(ctx context.Context) {
			l := newLoop(ctx, w.Options)
			l.monitors = append(l.monitors, disk)
			_, _ = l.run(ctx, (&enforcer{loop: l}).decide, func(Pass) bool { return false },
				conditions(telemetry.Status.ForConditions), l.history(""), showLive(l.store.DaemonFile()), Metrics(server))
		})
		sleep(time.Minute)
		scrape := httptest.NewRecorder()
		server.Handler(config.Metrics{ShowDetails: true}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		node, _ := w.nodeJSON()
		shown := w.status().Summary + w.entry("DiskMissing").Kind + scrape.Body.String() + string(node)
		for _, want := range []string{
			"holding scheduling, waiting for disk", `nodegate_check_reason{check="disk",reason="DiskMissing"} 1`, `"type":"DiskReady","status":"False"`,
		} {
			if !strings.Contains(shown, want) {
				t.Errorf("%s is not in %s", want, shown)
			}
		}
		mounted.Store(true)
		sleep(time.Minute)
		if w.status().Phase != gate.Released || !strings.Contains(w.entry("SchedulingHoldPassed").Message, "DiskMissing") {
			t.Errorf("%+v", w.status())
		}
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
