package health

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
)

// longestProbe is kubelet's own limit for a request. A slower link would be too slow for kubelet too.
const longestProbe = 10 * time.Second

// idleClose is below the shortest keep-alive timeout that proxies commonly have, which is 5 s.
// The loss of a connection that has been idle for longer is no evidence of a fault.
const idleClose = 4 * time.Second

// oneSYN is just below the time after which the kernel sends a SYN again.
const oneSYN = 900 * time.Millisecond

// connectFunc returns the probe of one connection, which lasts no longer than ctx.
type connectFunc func(context.Context) probeFunc

// probeFunc takes one sample, and leaves the sample's times to the caller. Its first call opens the connection.
// It may be called again only after a sample that is Open. A sample with no Result says only that the connection is gone.
type probeFunc func(context.Context) Sample

// timeoutError is the cause with which a probe is given up.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprint("did not answer within ", time.Duration(e).Round(10*time.Millisecond))
}

// connection is one of the sampler's connections.
type connection struct {
	probe probeFunc
	life  context.Context
	close context.CancelFunc
	// patient says that its first probe has all the time that kubelet would give it.
	patient bool
	// connectLimit, if set, is the time that its SYN is given.
	connectLimit time.Duration
	// answered says that a step has ended well, and dialing counts the dials that have no answer. etcd has one for each endpoint.
	answered atomic.Bool
	dialing  atomic.Int32
}

// connected is false for as long as the kernel may be sending a SYN again.
func (c *connection) connected() bool { return c.answered.Load() && c.dialing.Load() <= 0 }

// run gives each step of a probe the time of limit. A slow link answers each step, and in a hang nothing gets through.
func (c *connection) run(limit time.Duration) Sample {
	ctx, end := context.WithTimeoutCause(c.life, longestProbe, timeoutError(longestProbe))
	defer end()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stalled := time.AfterFunc(limit, func() { giveUp(timeoutError(limit)) })
	defer stalled.Stop()
	step := func(err error) {
		if err == nil {
			c.answered.Store(true)
			stalled.Reset(limit)
		}
	}
	return c.probe(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart: func(_, _ string) {
			c.dialing.Add(1)
			if c.connectLimit > 0 {
				time.AfterFunc(c.connectLimit, func() {
					if !c.connected() {
						giveUp(timeoutError(c.connectLimit))
					}
				})
			}
		},
		ConnectDone: func(_, _ string, err error) {
			// The socket's deadline can fire just before the context's.
			if deadline, _ := ctx.Deadline(); ctx.Err() == nil && time.Now().Before(deadline) {
				c.dialing.Add(-1)
			}
			step(err)
		},
		TLSHandshakeDone:     func(_ tls.ConnectionState, err error) { step(err) },
		WroteRequest:         func(wrote httptrace.WroteRequestInfo) { step(wrote.Err) },
		GotFirstResponseByte: func() { step(nil) },
	}))
}

// dropped reports whether the connection's SYNs went unanswered. A firewall that limits connections counts each of them.
func (c *connection) dropped(s Sample) bool {
	return !c.connected() && s.Result.Reason != check.ConnectionRefused && s.End-s.Start >= oneSYN
}
