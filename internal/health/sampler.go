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
	// fastest is the shortest round trip since the latest failure. It is estimated until the kept connection has had a request.
	fastest   time.Duration
	estimated bool

	// These are uptimes.
	lastDial, nextDial, nextRequest time.Duration
	// Until sparingUntil, most dials send only one SYN. spared counts such dials.
	sparingUntil   time.Duration
	spared         int
	outage, denied wait.Backoff
}

type result struct {
	*connection
	Sample
	limit time.Duration
}

// run makes its first connection after the time of first, and probes until ctx ends. A trigger asks for a sample out of turn.
func (s *sampler) run(ctx context.Context, first time.Duration, trigger <-chan struct{}) {
	s.results, s.outage, s.denied = make(chan result), s.pace.outageBackoff(), s.pace.deniedBackoff()
	s.nextDial = s.now().Up + first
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
	if slices.ContainsFunc(s.opening, func(c *connection) bool { return !c.connected() }) {
		s.nextDial = now + s.pace.request // the kernel is still trying, and another dial would only double its SYNs
		return
	}
	if !answered(s.latest.Result) {
		s.owed.Store(0) // others make no connections now, and only a new one can show the end of this outage
	} else if s.owed.Load() > 0 {
		s.owed.Add(-1)
		s.nextDial = now + s.pace.outage
		if passing {
			s.nextDial = now + s.pace.calm
		}
		return
	}
	life, end := context.WithCancel(ctx)
	// While the kept connection answers, a slow handshake is only loss. After a timeout, one probe finds out whether the
	// link is merely slow.
	c := &connection{probe: s.connect(life), life: life, close: end}
	c.patient = passing || (s.cutShort && !slices.ContainsFunc(s.opening, func(c *connection) bool { return c.patient }))
	if now < s.sparingUntil {
		c.patient, c.connectLimit = false, max(oneSYN, 2*s.fastest)
		if s.spared++; s.spared%3 == 0 { // the round trip may be longer than any that has been seen
			c.connectLimit += time.Second
		}
	}
	s.opening, s.lastDial, s.nextDial = append(s.opening, c), now, now+s.pace.outage
	limit, putOff := s.limit(), time.Duration(0)
	if c.patient {
		limit = longestProbe
	}
	if s.kept == nil {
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
	switch took := r.End - r.Start; {
	case r.Result.OK && isNew && changed:
		s.fastest, s.estimated = took/3, true // TCP and TLS have each taken a round trip too
	case r.Result.OK && !isNew && (s.estimated || took < s.fastest):
		s.fastest, s.estimated = took, false
	}
	s.plan(r, isNew, changed)
	r.Awaiting, r.Next = len(s.opening) > 0, s.limit()
	if s.kept == nil {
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
	// If not even a patient dial gets through, this host may be banned, and each SYN that is dropped would prolong the ban.
	if !r.dropped(r.Sample) {
		s.sparingUntil = 0
	} else if r.patient && r.Result.Faulty() {
		s.sparingUntil = r.End + time.Minute
	}
	switch {
	case r.Result.OK && (isNew || changed):
		s.nextDial, s.outage = r.End+(1+redials)*p.calm, p.outageBackoff()
	case r.Result.OK:
		s.nextDial += redials * p.calm
	case p.spread && r.dropped(r.Sample):
		s.nextDial = r.End + clock.Jitter(p.dropped)
	case p.spread && (isNew || changed):
		s.nextDial = r.End + clock.Jitter(p.outage)
	case r.dropped(r.Sample):
		s.nextDial = s.lastDial + p.dropped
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
		s.nextRequest = r.End + s.outage.Step()
	}
	if r.Result.Reason == check.OK {
		s.denied = p.deniedBackoff()
	}
}
