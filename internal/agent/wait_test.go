package agent

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/state"
	"nodegate/test/fixture"
)

func TestReleaseComesOneWindowAfterTheLastFault(t *testing.T) {
	faults := []func(http.ResponseWriter, *http.Request) bool{hang, reset, status(500, ""), status(429, ""), status(401, "Unauthorized")}
	for seed := range uint64(20) {
		inBubble(t, byohID, func(_ *testing.T, w *world) {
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
			healed := time.Now()
			sleep(time.Minute)
			w.expectStart(healed, window, window+outageTurn)
		})
	}
}

func TestFaultDuringASlowStartKeepsTheHold(t *testing.T) {
	// The shorter one ends before any probe has timed out.
	for _, preparing := range []time.Duration{1500 * time.Millisecond, 5 * time.Second} {
		inBubble(t, byohID, func(_ *testing.T, w *world) {
			w.preparing = preparing
			w.waiter()
			sleep(window + interval/2)
			w.setFault(hang)
			sleep(10 * time.Second)
			w.setFault(nil)
			healed := time.Now()
			sleep(time.Minute)
			w.expectStart(healed, window+preparing, window+preparing+outageTurn)
		})
	}
}

func TestFrozenDaemonsLockDoesNotHoldKubelet(t *testing.T) {
	inBubble(t, byohID+"apiserver: {probeInterval: 300ms}", func(t *testing.T, w *world) {
		unlock, err := hostfs.Lock(w.Root.Path("/run/state.lock"), time.Second)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		began := time.Now()
		w.waiter()
		sleep(time.Minute)
		w.expectStart(began, window, window+3*state.LockWait)
	})
}

func TestEvidenceFromBeforeAPauseDoesNotCount(t *testing.T) {
	inBubble(t, byohID, func(_ *testing.T, w *world) {
		w.waiter()
		sleep(window - time.Second)
		w.with(func() { w.paused = time.Minute })
		resumed := time.Now()
		sleep(time.Minute)
		w.expectStart(resumed, window, window+interval)
	})
}

func TestRestartsDoNotResetTheDeadline(t *testing.T) {
	inBubble(t, byohID, func(_ *testing.T, w *world) {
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

func TestJoinWaitsForNothingWhenTheWindowRanAhead(t *testing.T) {
	for quiet, want := range map[time.Duration]time.Duration{time.Minute: 0, 5 * time.Second: 10 * time.Second} {
		inBubble(t, byohID+"apiserver: {endpoint: vip}", func(_ *testing.T, w *world) {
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
	inBubble(t, byohID+"apiserver: {endpoint: vip}", func(_ *testing.T, w *world) {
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
	for settings, obstacle := range map[string]string{"providerID: {provider: static, file: /id}": "/id/x", byohID: "/state"} {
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

func TestDaemonShowsTheIDThatWaitHasRecorded(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.daemon()
		w.waiter()
		sleep(time.Minute)
		if s := w.status(); w.startedAt().IsZero() || !s.Recorded {
			t.Fatalf("%+v", s)
		}
	})
}

func TestRecordedIDStaysRecorded(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.preparing = time.Second
		w.waiter()
		sleep(window + interval/2)
		w.setFault(hang) // the ID is on disk by now, and the hold goes on
		sleep(10 * time.Second)
		if s := w.status(); !w.Root.Exists("/state/provider-id.json") || !s.Recorded {
			t.Fatalf("the ID is shown as not recorded: %+v", s)
		}
	})
}
