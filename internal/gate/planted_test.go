package gate_test

import (
	"slices"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/health"
)

// plantedBugs are the product with one mistake each.
var plantedBugs = map[string]subject{
	"a pause counts as evidence": beforeAdd(func(_ *health.Sample, rule *health.Rule) {
		rule.ProbeInterval = time.Hour
	}),
	"a path change is ignored": beforeAdd(func(s *health.Sample, _ *health.Rule) {
		s.Change = check.Check{}
	}),
	"a failed probe is ignored": beforeAdd(func(s *health.Sample, _ *health.Rule) {
		s.Result = check.Pass(check.Endpoint, "planted")
	}),
	"an overdue probe is ignored": beforeDecide(func(_ *gate.State, in *gate.Input) {
		in.Unconfirmed = nil
	}),
	"a bad ID is let through": passChecks(func(c check.Check) bool {
		return c.Name == check.ProviderID && c.Faulty()
	}),
	"unknown counts as healthy": passChecks(func(c check.Check) bool {
		return c.Reason == check.NotChecked
	}),
	"etcd is not waited for": passChecks(func(c check.Check) bool {
		return c.Name == check.Etcd
	}),
	"the deadline is not stored": afterDecide(func(d *gate.Decision) {
		d.State.Registration.Since, d.State.Scheduling.Since = clock.Instant{}, clock.Instant{}
	}),
	"the deadline uses wall time": beforeDecide(func(s *gate.State, in *gate.Input) {
		for _, kind := range gate.Kinds {
			if since := &s.Hold(kind).Since; since.Boot == in.Now.Boot {
				since.Up = in.Now.Up - in.Now.Wall.Sub(since.Wall)
			}
		}
	}),
	"a release is forgotten": beforeDecide(func(s *gate.State, _ *gate.Input) {
		s.Registration.Requested, s.Scheduling.Requested = noOutcome, noOutcome
	}),
	"a reboot goes unnoticed": beforeDecide(func(s *gate.State, in *gate.Input) {
		if !s.Boot.IsZero() {
			s.Boot.Boot = in.Now.Boot
		}
	}),
	"a CNI's condition is overwritten": beforeDecide(func(_ *gate.State, in *gate.Input) {
		if !in.Node.HeldByOther {
			in.Node.OtherWriterAt = time.Time{}
		}
	}),
	"a leftover condition of the agent's stays": afterDecide(func(d *gate.Decision) {
		if d.Condition == gate.ClearNetworkUnavailable && d.State.Scheduling.Armed.IsZero() {
			d.Condition = gate.LeaveNetworkUnavailable
		}
	}),
	"the condition is cleared while the Node is still Ready": beforeDecide(func(_ *gate.State, in *gate.Input) {
		in.Node.Ready = false
	}),
	"a host that runs pods has its scheduling held": beforeDecide(func(_ *gate.State, in *gate.Input) {
		in.RunsPods = false
	}),
	"the latch is put back": afterDecide(func(d *gate.Decision) {
		if d.Condition == gate.SetNetworkUnavailable {
			d.Latch = gate.PlaceLatch
		}
	}),
	"the latch outlasts its hold": afterDecide(func(d *gate.Decision) {
		if d.Latch == gate.RemoveLatch && !d.State.Scheduling.Active {
			d.Latch = gate.LeaveLatch
		}
	}),
	"a restart forgets that the endpoint has answered": afterDecide(func(d *gate.Decision) {
		d.State.EndpointAnswered = false
	}),
	"the endpoint is waived without evidence": beforeDecide(func(_ *gate.State, in *gate.Input) {
		in.HasNetworkPod, in.Endpoint.Loopback = true, true
	}),
	"cni.latch is ignored": beforeDecide(func(_ *gate.State, in *gate.Input) {
		in.Policy.Latch = true
	}),
	"a CNI's False ends the hold": beforeDecide(func(s *gate.State, in *gate.Input) {
		if s.Scheduling.Active && s.ClearedByOther(in.Node, in.Now) {
			s.Scheduling.Requested = gate.Superseded
		}
	}),
	"a joined host is held": beforeDecide(func(s *gate.State, in *gate.Input) {
		if in.Situation == gate.Joined && in.OwnsKubeletStart && !in.Unregistered {
			in.Situation, in.Join = gate.WorkerJoin, s.Join
		}
	}),
}

func TestCheckerFindsPlantedBugs(t *testing.T) {
	for name, bug := range plantedBugs {
		t.Run(name, func(t *testing.T) {
			for seed := range fixedSeeds {
				h := histories.Example(seed)
				if _, err := h.play(bug); err == nil {
					continue
				}
				// A history that fails without the bug says nothing about it.
				if _, err := h.play(product); err == nil {
					t.Logf("found with seed %d", seed)
					return
				}
			}
			t.Errorf("none of %d histories finds it", fixedSeeds)
		})
	}
}

func beforeAdd(change func(*health.Sample, *health.Rule)) subject {
	s := product
	s.add = func(w health.Window, seen health.Sample, rule health.Rule) (health.Window, check.Check) {
		change(&seen, &rule)
		return w.Add(seen, rule)
	}
	return s
}

func beforeDecide(change func(*gate.State, *gate.Input)) subject {
	s := product
	s.decide = func(state gate.State, in gate.Input) gate.Decision {
		change(&state, &in)
		return gate.Decide(state, in)
	}
	return s
}

func afterDecide(change func(*gate.Decision)) subject {
	s := product
	s.decide = func(state gate.State, in gate.Input) gate.Decision {
		d := gate.Decide(state, in)
		change(&d)
		return d
	}
	return s
}

// passChecks shows the gate a pass in place of each check that matches.
func passChecks(matches func(check.Check) bool) subject {
	return beforeDecide(func(_ *gate.State, in *gate.Input) {
		in.Checks = slices.Clone(in.Checks)
		for i, c := range in.Checks {
			if matches(c) {
				in.Checks[i] = check.Pass(c.Name, "planted")
			}
		}
	})
}
