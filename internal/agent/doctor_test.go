package agent

import (
	"context"
	"slices"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
)

func TestDoctorEndsInTimeAndSaysWhatItCouldNotSee(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.join()
		w.setFault(hang)
		w.with(func() { w.runtimeHangs = true })
		w.AskUnit = func(ctx context.Context, _ string) (unit.State, error) {
			<-ctx.Done()
			return unit.State{}, ctx.Err()
		}
		began := time.Now()
		s := Doctor(t.Context(), w.Options)
		if took := time.Since(began); took >= 15*time.Second || s.Causes[0].Reason != check.Timeout {
			t.Errorf("after %s: %v", took, s.Causes)
		}
		for _, what := range []string{"kubelet's run", "kubelet's log", "runtime", "pods", "cni"} {
			if !slices.ContainsFunc(s.NotChecked, func(g telemetry.Gap) bool { return g.What == what && g.Why != "" }) {
				t.Errorf("%s is not among %v", what, s.NotChecked)
			}
		}
	})
}

func TestExitingKubeletIsReportedAndHoldsNothing(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		state := unit.State{Phase: unit.Exited, Restarts: 40}
		w.AskUnit = func(context.Context, string) (s unit.State, _ error) {
			w.with(func() { s = state })
			return s, nil
		}
		expect := func(situation gate.Situation, now unit.State, want check.Reason) {
			t.Helper()
			w.with(func() { w.situation, state = situation, now })
			sleep(2 * time.Minute)
			if got := w.status().Check(check.Kubelet).Reason; got != want {
				t.Errorf("%s, %+v: the reason is %q, want %q", situation, now, got, want)
			}
		}
		w.daemon()
		expect(gate.Unconfigured, state, "")
		expect(gate.WorkerJoin, state, "")
		w.join()
		expect(gate.Joined, state, check.KubeletExiting)
		expect(gate.Joined, unit.State{Phase: unit.Running, Restarts: 41, Age: time.Minute}, check.KubeletExiting)
		expect(gate.Joined, unit.State{Phase: unit.Running, Restarts: 41, Age: time.Hour}, "")
		expect(gate.Joined, unit.State{Phase: unit.Running, Restarts: 42, Age: time.Second}, "")
		expect(gate.Joined, unit.State{Phase: unit.Running, Restarts: 44, Age: time.Second}, check.KubeletExiting)
		expect(gate.Unconfigured, state, "")
		expect(gate.Joined, state, "")
	})
}
