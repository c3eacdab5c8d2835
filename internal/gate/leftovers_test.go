package gate

import (
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

func TestLeftoversAreMovedOnlyAsAJoiningKubeletStartsWithNoPods(t *testing.T) {
	for name, change := range map[string]func(*Input){
		"moved":            func(*Input) {},
		"not asked for":    func(in *Input) { in.Policy.MoveLeftovers = false },
		"observing":        func(in *Input) { in.Policy.Observe = true },
		"pods run":         func(in *Input) { in.RunsPods = true },
		"no runtime known": func(in *Input) { in.Checks = nil },
		"still held":       func(in *Input) { in.Checks = in.Checks.With(check.Fail(check.Timeout, "")) },
		"joined":           func(in *Input) { in.Situation, in.Unregistered = Joined, true },
	} {
		in := Input{
			Host: Host{Situation: WorkerJoin, Join: "a", OwnsKubeletStart: true}, Now: clock.Instant{Boot: "a"},
			Policy: Policy{Timeout: time.Minute, MoveLeftovers: true}, Checks: check.NewSet(check.Pass(check.Runtime, "")),
		}
		change(&in)
		if got := Decide(State{}, in).MoveLeftovers; got != (name == "moved") {
			t.Errorf("%s: %t", name, got)
		}
	}
}
