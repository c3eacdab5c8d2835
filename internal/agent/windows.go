package agent

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/health"
)

// windowed is a server whose samples have to fill a window: the endpoint, or etcd.
type windowed struct {
	name   check.Name
	task   task[probeKey]
	window gate.Window
	// pokedFor is the start of the run for whose completion an extra sample has been asked.
	pokedFor time.Duration
}

type probeKey struct {
	endpoint health.Target
	etcd     health.EtcdTarget
	pace     health.Pace
	timeout  time.Duration
}

// joinedPace stays below four requests a minute.
var joinedPace = health.Pace{Interval: 20 * time.Second, Outage: time.Second, Denied: 2 * time.Minute}

func (l *loop) pace() health.Pace {
	interval := l.config.APIServer.ProbeInterval
	switch {
	case !l.measuring():
		return joinedPace
	case l.host.Gatekeeper:
		return health.Pace{Interval: interval}
	case l.host.Situation.Joining():
		return health.Pace{Interval: 2 * interval}
	}
	return health.Pace{Interval: 2 * interval, Denied: time.Minute} // ahead of a join, perhaps for months
}

func (l *loop) followEndpoint(ctx context.Context) {
	var key probeKey
	if h := l.host; h.Cluster.URL != "" && h.Situation != gate.FirstControlPlane {
		key.pace = l.pace()
		key.endpoint = health.Target{
			Endpoint: h.Cluster, Timeout: l.config.APIServer.ProbeTimeout,
			// On a joined node, the Node watch is the connection that stays open.
			Keep: l.measuring(), Joining: h.Situation != gate.Joined && !h.MayServe, Listed: h.Situation == gate.ControlPlaneJoin,
		}
	}
	old := l.endpoint.task.key
	changed := l.endpoint.task.follow(ctx, l.updates, key, func(ctx context.Context, o observer) {
		prober := health.NewProber(ctx, key.endpoint, l.Network)
		if key.endpoint.Keep {
			go l.Network.Watch(ctx, func() {
				if prober.PathChanged() {
					o.report(l.endpoint.task.poke)
				}
			})
		}
		health.Sample(ctx, l.Clock, prober.Probe, key.pace, o.poked, func(s gate.Sample) {
			o.report(func() { l.addEndpointSample(s) })
		})
	})
	// A run goes on under a new credential, so that it can begin ahead of the join. Slow samples are no evidence for one.
	if changed && (key.endpoint.Endpoint.Address() != old.endpoint.Endpoint.Address() || old.pace == joinedPace && key.pace != joinedPace) {
		l.endpoint.window, l.answered = gate.Window{}, clock.Instant{}
	}
}

func (l *loop) addEndpointSample(s gate.Sample) {
	if l.role == Waiter && !l.endpoint.window.Latest.Applies() {
		l.endpoint.window = l.daemonsWindow(s)
	}
	if answered := s.Result.OK || s.Result.Reason == check.ReadyzFailing; answered && l.answered.IsZero() {
		l.answered = l.Clock()
	}
	l.addSample(&l.endpoint, s)
}

// daemonsWindow is the run that the daemon has seen, if the waiter's first sample carries it on without a break.
func (l *loop) daemonsWindow(first gate.Sample) gate.Window {
	published, live := l.files.published(Daemon, l.Clock())
	if _, broke := published.Window.Add(first, l.policy().MaxGap); !live || broke.Applies() {
		return gate.Window{}
	}
	return published.Window
}

func (l *loop) followEtcd(ctx context.Context) {
	var key probeKey
	if h := l.host; h.Etcd.Servers != "" && h.Situation != gate.FirstControlPlane {
		key = probeKey{etcd: h.Etcd, pace: l.pace(), timeout: l.config.APIServer.ProbeTimeout}
	}
	old := l.etcd.task.key
	changed := l.etcd.task.follow(ctx, l.updates, key, func(ctx context.Context, o observer) {
		prober := health.NewEtcdProber(key.etcd, key.timeout, l.Network)
		health.Sample(ctx, l.Clock, prober.Probe, key.pace, o.poked, func(s gate.Sample) {
			o.report(func() {
				l.etcdListing = prober.Listing()
				l.addSample(&l.etcd, s)
			})
		})
	})
	if changed && (key.etcd != old.etcd || key.pace != joinedPace) {
		l.etcd.window, l.etcdListing = gate.Window{}, check.Check{}
	}
}

func (l *loop) addSample(w *windowed, s gate.Sample) {
	var broke check.Check
	w.window, broke = w.window.Add(s, l.policy().MaxGap)
	l.journal.sampled(w.name, s, l.Clock())
	if l.Server != nil {
		l.Server.Probed(w.name, s.End-s.Start, broke)
	}
}

func (w *windowed) judge(now clock.Instant, p gate.Policy) check.Check {
	if !w.task.running() {
		return check.Check{}
	}
	return w.window.Judge(w.name, now.Up, p)
}

// recent is the verdict, unless it is a pass that rests on an answer older than the interval.
func (w *windowed) recent(verdict check.Check, now clock.Instant, interval time.Duration) check.Check {
	if verdict.OK && w.task.running() && now.Up-w.window.Heard > interval {
		return check.Unknown(w.name, "the latest probe has not been answered yet")
	}
	return verdict
}

// due takes a sample at the very moment when the window would be full, and returns the time until then.
func (w *windowed) due(now clock.Instant, p gate.Policy) time.Duration {
	if !w.window.Latest.OK || w.window.Last-w.window.First >= p.StableFor || w.pokedFor == w.window.First {
		return forever
	}
	if left := w.window.First + p.StableFor - now.Up; left > 0 {
		return left
	}
	w.pokedFor = w.window.First
	w.task.poke()
	return forever
}
