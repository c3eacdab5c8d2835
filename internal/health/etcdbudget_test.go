package health

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/test/fixture"
)

func TestEtcdMemberThatDropsSYNsGetsTooFewToKeepABanAlive(t *testing.T) {
	for _, servers := range []string{"http://b", abc} {
		fixture.Bubble(t, func(t *testing.T) {
			listener := fixture.NewListener()
			server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = fmt.Fprintf(w, `{"health":"true","header":{"member_id":%q},"members":[{"ID":"a"},{"ID":"b","clientURLs":["http://b"]},{"ID":"c"}]}`, r.Host)
			})}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			var syns atomic.Int32
			dial := func(ctx context.Context, network, address string) (conn net.Conn, err error) {
				if trace := httptrace.ContextClientTrace(ctx); trace != nil { // gRPC's dials have none
					trace.ConnectStart(network, address)
					defer func() { trace.ConnectDone(network, address, err) }()
				}
				if address[0] != 'b' {
					return listener.Dial(ctx, network, address)
				}
				ctx, cancel := context.WithTimeout(ctx, longestProbe)
				defer cancel()
				for try := 0; ctx.Err() == nil; try++ {
					syns.Add(1)
					clock.Sleep(ctx, synDelays[try]*time.Second+time.Millisecond)
				}
				return nil, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
			}
			began := time.Now()
			s := sampler{
				now: func() clock.Instant { return clock.Instant{Up: time.Since(began)} }, owed: new(atomic.Int32), report: func(Sample) {},
				connect: EtcdTarget{Servers: servers}.connector(t.Context(), Network{Dial: dial, LookUp: lookUp}, Route{}, nil),
				pace:    Rule{Holding, config.Default().APIServer}.pace(),
			}
			go s.run(t.Context(), 0, nil)
			time.Sleep(time.Minute)
			for range 8 {
				syns.Store(0)
				if time.Sleep(30 * time.Second); syns.Load() == 0 || syns.Load() >= 20 {
					t.Errorf("%s: %d SYNs in 30 s", servers, syns.Load())
				}
			}
		})
	}
}

func TestDialThatEndsAtTheProbesDeadlineCountsAsDropped(t *testing.T) {
	for range 50 {
		fixture.Bubble(t, func(t *testing.T) {
			c := &connection{life: t.Context(), probe: func(ctx context.Context) Sample {
				trace := httptrace.ContextClientTrace(ctx)
				trace.ConnectStart("", "a")
				trace.ConnectStart("", "b")
				trace.ConnectDone("", "a", nil)
				time.Sleep(longestProbe)
				trace.ConnectDone("", "b", os.ErrDeadlineExceeded)
				return Sample{End: longestProbe}
			}}
			if !c.dropped(c.run(time.Minute)) {
				t.Fatal("it counts as answered")
			}
		})
	}
}
