package unit

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/worker"
	"nodegate/test/fixture"
)

func TestEntries(t *testing.T) {
	journal := JournalFunc(func(_ context.Context, args ...string) ([]string, error) {
		if !slices.Contains(args, "--unit=kubelet") || !slices.Contains(args, "--boot") {
			t.Error("arguments: ", args)
		}
		const kubelet = `"SYSLOG_IDENTIFIER":"kubelet","_SYSTEMD_INVOCATION_ID":"run"`
		const systemd = `"SYSLOG_IDENTIFIER":"systemd","INVOCATION_ID":"run","_SYSTEMD_INVOCATION_ID":"init"`
		return []string{ // newest first
			`{"__REALTIME_TIMESTAMP":"4","MESSAGE":" exited",` + systemd + `}`,
			`{"__REALTIME_TIMESTAMP":"3","MESSAGE":[27,91],` + kubelet + `}`,
			`{"__REALTIME_TIMESTAMP":"2","MESSAGE":"\tmain.go:1",` + kubelet + `}`,
			`{"__REALTIME_TIMESTAMP":"1","MESSAGE":"panic",` + kubelet + `}`,
		}, nil
	})
	got, err := journal.Entries(t.Context(), "--unit=kubelet")
	want := []Entry{
		{time.UnixMicro(1), "kubelet", "run", "panic\n\tmain.go:1"},
		{time.UnixMicro(4), "systemd", "run", " exited"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}

func TestKubeletMonitor(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		var state atomic.Pointer[State]
		m := NewKubeletMonitor(func(context.Context, string) (State, error) {
			if s := state.Load(); s != nil {
				return *s, nil
			}
			return State{}, errors.New("systemd does not answer")
		}, worker.NewSignal())
		well, warns, fails := check.Check{}, check.Warn(check.KubeletExiting, ""), check.Fail(check.KubeletExiting, "")
		for _, step := range []struct {
			name      string
			shouldRun bool
			state     *State
			want      check.Check
		}{
			{"exits before the join", false, &State{Phase: Exited, Restarts: 40}, well},
			{"restarts from before the join", true, &State{Phase: Running, Restarts: 40}, well},
			{"two restarts", true, &State{Phase: Running, Restarts: 42}, well},
			{"three restarts", true, &State{Phase: Running, Restarts: 43}, warns},
			{"down", true, &State{Phase: Exited, Restarts: 43}, fails},
			{"no answer", true, nil, fails},
			{"restarted by hand", true, &State{Phase: Running, Age: time.Minute}, warns},
			{"recovered", true, &State{Phase: Running, Age: recovery}, well},
			{"down again", true, &State{Phase: Exited}, fails},
			{"reset", false, &State{Phase: Exited}, well},
		} {
			state.Store(step.state)
			m.SetTarget(t.Context(), step.shouldRun)
			time.Sleep(2 * interval)
			if got := m.Check(); got.Reason != step.want.Reason || got.Blocks() != step.want.Blocks() {
				t.Errorf("%s: %v", step.name, got)
			}
		}
	})
}
