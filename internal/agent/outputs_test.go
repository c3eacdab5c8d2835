package agent

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/test/fixture"
)

func TestRefusedEventIsReportedAndBlocksNoOther(t *testing.T) {
	for code, reason := range map[int]string{422: "Invalid", 403: "Forbidden"} {
		inBubble(t, byohID, func(t *testing.T, w *world) {
			var refused, accepted atomic.Int32
			w.join()
			w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodPost {
					return false
				}
				if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "RegistrationHoldPassed") {
					refused.Add(1)
					return refuse(rw, code, reason)
				}
				accepted.Add(1)
				return false
			})
			w.daemon()
			sleep(time.Second)
			if c := w.status().Check(check.Agent); c.Reason != "EventRefused" || !strings.Contains(c.Message, "RegistrationHoldPassed") {
				t.Errorf("the refusal is not reported: %v", c)
			}
			w.release()
			sleep(5 * time.Second)
			if accepted.Load() == 0 {
				t.Error("the next Event waits behind the refused one")
			}
			sleep(time.Hour)
			if refused.Load() > 4 {
				t.Errorf("the refused Event was sent %d times", refused.Load())
			}
		})
	}
}

func TestEventIsPostedOnceAccessIsGranted(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.join()
		w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
			return r.Method == http.MethodPost && refuse(rw, 403, "Forbidden")
		})
		w.daemon()
		sleep(4 * time.Minute)
		w.setFault(nil)
		sleep(time.Minute * 4)
		if c := w.status().Check(check.Agent); c.Warning || w.Store().History()[0].Unposted {
			t.Fatal(c, w.Store().History())
		}
	})
}

func TestRefusedEventHidesNoOtherFault(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.join()
		w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
			return r.Method == http.MethodPost && refuse(rw, 403, "Forbidden")
		})
		w.daemon(func(context.Context, Pass) Result {
			return Result{Fault: check.Warn(check.MetricsUnavailable, "the port is busy")}
		})
		sleep(time.Minute)
		if c := w.status().Check(check.Agent); c.Reason != check.MetricsUnavailable {
			t.Fatal(c)
		}
	})
}

func TestSlowWriteDoesNotStallTheLoop(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		w.setFault(func(rw http.ResponseWriter, r *http.Request) bool { return r.Method == http.MethodPatch && hang(rw, r) })
		w.daemon()
		for range 20 {
			sleep(time.Second)
			var live struct {
				Data struct{ Updated struct{ Wall time.Time } }
			}
			content, _ := w.Root.Read("/run/daemon.json")
			if _ = json.Unmarshal(content, &live); time.Since(live.Data.Updated.Wall) > time.Second {
				t.Fatalf("the loop's last pass was %s ago", time.Since(live.Data.Updated.Wall))
			}
		}
	})
}

func TestReleaseWaitsForAWriteInFlight(t *testing.T) {
	inBubble(t, byohID, func(_ *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		w.setFault(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch {
				time.Sleep(2 * time.Second)
			}
			return false
		})
		kill := w.daemon()
		sleep(500 * time.Millisecond)
		w.release()
		kill()
		sleep(time.Minute)
		w.expectCondition(lifted)
	})
}

func TestConditionDoesNotFlapWhereTheIDCannotBeRecorded(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		releasedNode(w)
		_ = os.Remove(w.Root.Path("/state/provider-id.json"))
		fixture.Write(t, w.Root, "/state/provider-id.json.tmp/obstacle", "")
		var patched atomic.Bool
		kill := w.daemon()
		sleep(time.Minute)
		w.setFault(func(_ http.ResponseWriter, r *http.Request) bool {
			patched.CompareAndSwap(false, r.Method == http.MethodPatch)
			return false
		})
		for range 5 {
			kill()
			kill = w.daemon()
			sleep(time.Minute)
		}
		if c := w.status().Check(check.ProviderID); patched.Load() || c.Reason != check.IDRecordFailed {
			t.Fatalf("a restart wrote the Node again: %v; %v", patched.Load(), c)
		}
	})
}
