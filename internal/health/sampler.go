package health

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// sampler probes one server within the budget for new connections.
//
// It keeps one connection open, and makes one request after another on it. That shows a hang or a reset at once.
// At each turn of the budget it also opens a new connection, which shows whether kubelet could open one.
// The first failure closes them all, and the first connection to be answered after that is the next to be kept.
type sampler struct {
	now     clock.Clock
	connect connectFunc
	pace    pace
	report  func(Sample)
	// owed counts the connections that others have made out of this budget, and that no turn has paid for yet.
	owed *atomic.Int32

	results chan result
	kept    *connection
	// asking says that a request is under way on kept. The opening connections are in their first probe.
	asking  bool
	opening []*connection
	latest  Sample
	// cutShort says that the latest probe has run out of time, and had less than kubelet would give it.
	cutShort bool
	// fastest is the shortest round trip since the latest failure.
	fastest time.Duration

	// These are uptimes.
	lastDial, nextDial, nextRequest time.Duration
	outage, denied                  wait.Backoff
}

type result struct {
	*connection
	Sample
	limit time.Duration
}

// run probes until ctx ends. A trigger asks for a sample out of turn.
func (s *sampler) run(ctx context.Context, trigger <-chan struct{}) {
	s.results, s.outage, s.denied = make(chan result), s.pace.outageBackoff(), s.pace.deniedBackoff()
	s.nextDial = s.now().Up + s.pace.first
	s.latest.End = s.now().Up
	for {
		now, dial, request := s.now().Up, clock.Never, clock.Never
		if len(s.opening) == 0 || (!s.latest.Result.OK && !s.pace.spread) {
			dial = s.nextDial - now
		}
		if s.kept != nil && !s.asking && (len(s.opening) == 0 || !s.pace.spread) {
			request = s.nextRequest - now
		}
		select {
		case <-ctx.Done():
			return
		case r := <-s.results:
			s.finish(r)
		case <-trigger:
			s.nextRequest = 0
			if s.pace.spread {
				s.nextDial = min(s.nextDial, s.lastDial+s.pace.soonest)
			}
		case <-time.After(min(dial, request)):
			if dial <= request {
				s.dial(ctx)
			} else {
				s.asking, s.nextRequest = true, s.now().Up+s.pace.request
				s.start(s.kept, s.limit(), 0)
			}
		}
	}
}

// limit tells a slow or lossy link from a hang. It leaves time for three losses in a row.
func (s *sampler) limit() time.Duration { return min(s.pace.timeout+8*s.fastest, longestProbe) }

// dial takes one turn of the budget.
func (s *sampler) dial(ctx context.Context) {
	now, due, passing := s.now().Up, s.nextDial, s.latest.Result.OK
	if slices.ContainsFunc(s.opening, func(c *connection) bool { return !c.connected.Load() }) {
		s.nextDial = now + s.pace.request // the kernel is still trying, and another dial would only double its SYNs
		return
	}
	if passing && s.owed.Load() > 0 {
		s.owed.Add(-1)
		s.nextDial = now + s.pace.calm
		return
	}
	life, end := context.WithCancel(ctx)
	// While the kept connection answers, a slow handshake is only loss. After a timeout, one probe finds out whether the
	// link is merely slow.
	c := &connection{probe: s.connect(life), life: life, close: end}
	c.patient = passing || (s.cutShort && !slices.ContainsFunc(s.opening, func(c *connection) bool { return c.patient }))
	s.opening, s.lastDial, s.nextDial = append(s.opening, c), now, now+s.pace.outage
	limit, putOff := s.limit(), time.Duration(0)
	if c.patient {
		limit = longestProbe
	}
	if s.kept == nil && s.pace.bridges {
		putOff = max(0, due-s.latest.End)
	}
	s.start(c, limit, putOff)
}

func (s *sampler) start(c *connection, limit, putOff time.Duration) {
	start := s.now().Up
	go func() {
		sample := c.run(limit)
		sample.Start, sample.End, sample.PutOff = start, s.now().Up, putOff
		select {
		case s.results <- result{c, sample, limit}:
		case <-c.life.Done():
		}
	}()
}

func (s *sampler) finish(r result) {
	if r.life.Err() != nil {
		return // it was closed meanwhile
	}
	isNew := r.connection != s.kept
	changed := r.Result.Applies() && r.Result.OK != s.latest.Result.OK
	s.opening = slices.DeleteFunc(s.opening, func(c *connection) bool { return c == r.connection })
	s.asking = s.asking && isNew
	if changed { // what is still under way began before the change, and its result would be out of date
		for _, c := range s.opening {
			c.close()
		}
		s.opening = nil
	}
	switch {
	case r.Open && isNew && (changed || s.kept == nil):
		s.keep(r.connection)
	case !r.Open && (changed || !isNew):
		r.close()
		s.keep(nil)
	case isNew:
		r.close()
	}
	if !r.Result.Applies() {
		return
	}
	roundTrip := r.End - r.Start
	if isNew {
		roundTrip /= 3 // TCP and TLS have each taken one too
	}
	if r.Result.OK && (changed || roundTrip < s.fastest) {
		s.fastest = roundTrip
	}
	s.plan(r, isNew, changed)
	r.Awaiting, r.Next = len(s.opening) > 0, s.limit()
	if s.kept == nil && s.pace.bridges {
		r.Next += s.nextDial - r.End + time.Duration(s.owed.Load())*s.pace.calm
	}
	s.latest, s.cutShort = r.Sample, r.limit < longestProbe && r.End-r.Start >= r.limit
	s.report(r.Sample)
}

// keep closes the kept connection, and keeps c in its place.
func (s *sampler) keep(c *connection) {
	if s.kept != nil {
		s.kept.close()
	}
	s.kept, s.asking, s.nextRequest = c, false, s.lastDial+s.pace.request
}

// plan sets the time of the next dial, and of the next request if that is not simply one interval after the last.
func (s *sampler) plan(r result, isNew, changed bool) {
	p, redials := s.pace, time.Duration(r.Redials)
	switch {
	case r.Result.OK && (isNew || changed):
		s.nextDial, s.outage = r.End+(1+redials)*p.calm, p.outageBackoff()
	case r.Result.OK:
		s.nextDial += redials * p.calm
	case p.spread && r.dropped(r.Sample):
		s.nextDial = r.End + 3*s.outage.Step()
	case p.spread:
		s.nextDial = r.End + s.outage.Step()
	case r.dropped(r.Sample):
		s.nextDial = s.lastDial + p.calm
	case changed:
		s.nextDial = s.lastDial + (1+redials)*p.outage
	default:
		s.nextDial += redials * p.outage
	}
	switch reason := r.Result.Reason; {
	case p.denied > 0 && (reason == check.Unauthorized || reason == check.Forbidden):
		s.nextRequest = r.End + s.denied.Step()
		s.nextDial = max(s.nextDial, s.nextRequest)
	case p.spread && r.Result.OK:
		s.nextRequest = r.End + clock.Jitter(p.request)
	case p.spread:
		s.nextRequest = s.nextDial
	}
	if r.Result.Reason == check.OK {
		s.denied = p.deniedBackoff()
	}
}
