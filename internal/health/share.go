package health

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"nodegate/internal/check"
)

var (
	errFailing = errors.New("not tried, because the endpoint does not answer")
	errNoTurn  = errors.New("not tried again yet, in order to keep within apiserver.connectInterval")
)

// Dial opens a connection to the server for another part of the agent, out of the probes' budget. It refuses while the
// probes get no answer. It takes at most one turn in three, once a connection has had to be made again.
func (m *Monitor) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	var err error
	m.worker.Edit(func(e *evidence) {
		now, calm := m.clock().Up, max(e.rule.ConnectInterval, e.rule.ProbeInterval)
		switch spacing := []time.Duration{0, calm, 3 * calm}[min(e.lent, 2)]; {
		case e.Window.Latest.Applies() && !answered(e.Window.Latest):
			err = errFailing
		case now < e.lastLent+spacing:
			err = errNoTurn
		default:
			e.lent, e.lastLent = e.lent+1, now
			m.owed.Add(1)
		}
	})
	if err != nil {
		return nil, err
	}
	return m.network.Dial(ctx, network, address)
}

// answered reports whether a probe with that result got as far as an HTTP reply.
func answered(result check.Check) bool {
	return result.OK || slices.Contains([]check.Reason{check.ReadyzFailing, check.Unauthorized, check.Forbidden, check.BadResponse}, result.Reason)
}
