package agent

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/test/fixture"
)

func TestLockThatCannotBeOpenedIsReported(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		fixture.Write(t, w.Root, "/run/state.lock", "-> /nowhere/state.lock")
		began := time.Now()
		w.waiter()
		sleep(time.Second)
		if c := w.status().Check(check.Agent); c.Reason != check.StateUnavailable || !strings.Contains(c.Message, "state.lock") {
			t.Errorf("the lock is not reported: %v", c)
		}
		sleep(time.Minute)
		w.expectStart(began, window, window+interval)
	})
}

func TestFilesOfALaterFormatAreKept(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		const later = `{"data":"of another type","version":2}`
		for _, name := range []string{"state", "history"} {
			fixture.Write(t, w.Root, "/state/"+name+".json", later)
		}
		w.leaveConfig()
		w.join()
		w.daemon()
		sleep(time.Second)
		w.expectCondition(held) // the two processes still share a state
		if c := w.status().Check(check.Agent); c.Reason != "StateFormatNewer" || !strings.Contains(c.Message, "format 2") {
			t.Errorf("the later format is not reported: %v", c)
		}
		for _, name := range []string{"state", "history"} {
			if content, _ := w.Root.Line("/state/" + name + ".json"); content != later {
				t.Errorf("%s.json has become %s", name, content)
			}
		}

		_ = os.Remove(w.Root.Path("/state/state.json")) // as the remedy says
		sleep(time.Minute)
		w.expectCondition(held)
		w.release()
		w.expectCondition(lifted)
	})
}

func TestReleaseOutlastsADaemonWhoseDiskIsFull(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		kill := w.daemon()
		sleep(time.Second)
		kill()
		// A file cannot replace a directory, which has the effect of a full disk, even for root.
		stored, _ := w.Root.Read("/state/state.json")
		_ = os.Remove(w.Root.Path("/state/state.json"))
		fixture.Write(t, w.Root, "/state/state.json/obstacle", "")
		fixture.Write(t, w.Root, "/run/state.json", string(stored))
		w.release()
		w.daemon()
		sleep(time.Minute)
		w.expectCondition(lifted)

		_ = os.RemoveAll(w.Root.Path("/state/state.json"))
		sleep(time.Minute)
		if w.Root.Exists("/run/state.json") || w.Store().Load().Scheduling.Outcome != gate.Manual {
			t.Fatalf("the state has not moved back to the disk: %+v", w.Store().Load())
		}
	})
}

func TestGuardEndsTheHoldOfADaemonThatIsGone(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.leaveConfig()
		w.join()
		kill := w.daemon()
		sleep(time.Second)
		var ended atomic.Bool
		w.spawn(func(ctx context.Context) {
			ended.Store(Guard(ctx, w.Options) == nil)
		})
		sleep(time.Minute)
		kill()
		sleep(3 * time.Minute)
		w.expectCondition(held)
		sleep(time.Minute + 10*time.Second)
		w.expectCondition(lifted)
		if !ended.Load() {
			t.Fatal("the guard is still running")
		}
	})
}
