package health

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/kube"
)

var (
	errFailing = errors.New("not tried, because the endpoint does not answer")
	errNoTurn  = errors.New("not tried again yet, in order to keep within apiserver.connectInterval")
)

// Share returns a way for another part of the agent to connect to the server, out of the probes' budget. It refuses while
// the probes get no answer. From its third attempt on, it takes at most one turn in three, until the next outage.
//
// Where a balancer may send connections to this host, an attempt has redials as a probe has, until one has been answered.
// With one connection between two probes, round robin could give it this host every time.
func (m *Monitor) Share() kube.DialFunc {
	var made, unanswered, again int
	var last time.Duration
	var heard atomic.Bool
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		t, _ := m.worker.Latest()
		m.worker.Edit(func(e *evidence) {
			if e.unanswered != unanswered {
				made, unanswered = min(made, 1), e.unanswered
			}
			now, calm := m.clock().Up, max(e.rule.ConnectInterval, e.rule.ProbeInterval)
			switch since := now - last; {
			case e.Window.Latest.Applies() && !answered(e.Window.Latest):
				err = errFailing
			case again > 0 && since < calm && !heard.Load():
				again--
				m.owed.Add(1)
			case (made == 1 && since < calm) || (made > 1 && since < 3*calm):
				err = errNoTurn
			default:
				made, last = made+1, now
				if server, _ := t.server.(Target); server.MayBeLBBackend {
					again = redials
				}
				m.owed.Add(1)
			}
		})
		if err != nil {
			return nil, err
		}
		if conn, err = m.network.Dial(ctx, network, address); err != nil {
			return nil, err
		}
		return listened{conn, &heard}, nil
	}
}

// listened is a connection that notes when the server has sent anything.
type listened struct {
	net.Conn
	heard *atomic.Bool
}

func (c listened) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}

// answered reports whether a probe with that result got as far as an HTTP reply.
func answered(result check.Check) bool {
	return result.OK || slices.Contains([]check.Reason{check.ReadyzFailing, check.Unauthorized, check.Forbidden, check.BadResponse}, result.Reason)
}
