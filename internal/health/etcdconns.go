package health

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
)

// silentFor is how long an endpoint is left alone that does not answer while etcd is healthy, as a removed member does not.
// Each probe would otherwise wait for it.
const silentFor = time.Minute

// silentEndpoints has the last answers of such endpoints.
type silentEndpoints struct {
	answers []etcdAnswer
	since   time.Time
}

// etcdConns probes etcd over one connection to each endpoint.
type etcdConns struct {
	*etcdProber
	life context.Context

	transport *http.Transport
	// skipped are the endpoints that have no connection.
	skipped []etcdAnswer
	used    time.Time
	// dials counts the connections made. Once sealed, no more are made, and lost says that one was asked for.
	dials        atomic.Int32
	sealed, lost atomic.Bool
}

func (c *etcdConns) probe(ctx context.Context) Sample {
	isNew, idle := c.transport == nil, time.Since(c.used)
	if isNew {
		if err := c.open(); err != nil {
			return Sample{Result: check.Fail(check.EtcdUnreachable, "the apiserver's etcd certificates: %v", err)}
		}
	}
	urls := c.target.urls()
	answers, asked := make([]etcdAnswer, len(urls)), 0
	var group sync.WaitGroup
	for i, url := range urls {
		if skip := slices.IndexFunc(c.skipped, func(a etcdAnswer) bool { return a.url == url }); skip >= 0 {
			answers[i] = c.skipped[skip]
			continue
		}
		asked++
		group.Go(func() { answers[i] = askEtcd(ctx, c.transport, url) })
	}
	group.Wait()
	c.sealed.Store(true)
	c.used = time.Now()
	if (c.lost.Load() && idle > idleClose) || c.life.Err() != nil {
		return Sample{}
	}
	silent := slices.DeleteFunc(slices.Clone(answers), func(a etcdAnswer) bool { return a.reached })
	s := c.judge(answers)
	// An endpoint that took two connections keeps none open: it closes each, or serves only gRPC.
	s.Open = s.Result.OK
	if int(c.dials.Swap(0)) > asked {
		s.Open, s.Redials = false, 1
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.Result.OK {
		c.silent = silentEndpoints{}
	} else if len(silent) > len(c.skipped) {
		c.silent = silentEndpoints{silent, time.Now()}
	}
	if len(silent) > 0 && time.Since(c.silent.since) > silentFor {
		s.Open = false // the next connection asks them again
	}
	c.skipped = silent
	return s
}

func (c *etcdConns) open() (err error) {
	c.mu.Lock()
	if time.Since(c.silent.since) < silentFor {
		c.skipped = c.silent.answers
	}
	c.mu.Unlock()
	c.transport, err = c.target.Credential.Transport(func(ctx context.Context, network, address string) (net.Conn, error) {
		if c.sealed.Load() {
			c.lost.Store(true)
			return nil, errKeptLost
		}
		c.dials.Add(1)
		// The transport would go on sending SYNs after the probe has been given up.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.life, cancel)()
		conn, err := c.dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(c.life, func() { _ = conn.Close() })
		}
		return conn, err
	})
	return err
}
