package agent

import (
	"os"
	"strings"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/test/fixture"
)

func TestLockThatCannotBeOpenedIsReported(t *testing.T) {
	inBubble(t, byoh, func(t *testing.T, w *world) {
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
	inBubble(t, byoh, func(t *testing.T, w *world) {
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
