package agent

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
)

func closing(rw http.ResponseWriter, _ *http.Request) bool {
	rw.Header().Set("Connection", "close")
	return false
}

func noLookup(rw http.ResponseWriter, r *http.Request) bool {
	return r.URL.Path != "/readyz" && reset(rw, r)
}

func TestAllProcessesShareOneBudget(t *testing.T) {
	const period = 3 * time.Minute
	etcdDown := func(rw http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/readyz" {
			return hang(rw, r)
		}
		http.Error(rw, "[-]etcd failed", http.StatusInternalServerError)
		return true
	}
	for name, c := range map[string]struct {
		situation gate.Situation
		fault     func(http.ResponseWriter, *http.Request) bool
		each      time.Duration
		reason    check.Reason
	}{
		"idle":                  {gate.Unconfigured, nil, time.Minute, check.Settling},
		"idle, in an outage":    {gate.Unconfigured, reset, time.Minute, check.ConnectionReset},
		"calm":                  {gate.WorkerJoin, nil, 5 * time.Second, check.Settling},
		"each answer closes":    {gate.WorkerJoin, closing, 5 * time.Second, check.Settling},
		"only the lookup fails": {gate.WorkerJoin, noLookup, 5 * time.Second, check.Settling},
		"everything is refused": {gate.WorkerJoin, status(403, "Forbidden"), 5 * time.Second, check.Settling},
		"etcd is down":          {gate.WorkerJoin, etcdDown, 3 * time.Second, check.ReadyzFailing},
		"resets":                {gate.WorkerJoin, reset, 3 * time.Second, check.ConnectionReset},
		"hangs":                 {gate.WorkerJoin, hang, 3 * time.Second, check.Timeout},
		"the token has expired": {gate.WorkerJoin, status(401, "Unauthorized"), 3 * time.Second, check.Unauthorized},
	} {
		inBubble(t, byohID+"apiserver: {endpoint: vip, stableFor: 4m}", func(t *testing.T, w *world) {
			var dials atomic.Int64
			dial := w.Network.Dial
			w.Network.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				dials.Add(1)
				return dial(ctx, network, address)
			}
			w.situation, w.fault = c.situation, c.fault
			w.daemon()
			if c.situation.Joining() {
				w.waiter()
			}
			sleep(20 * time.Second)
			dials.Store(0)
			sleep(period)
			daemon, _ := w.Store().DaemonFile().Read(w.Clock())
			if got := daemon.Status.Check(check.Endpoint); dials.Load() > 1+int64(period/c.each) || got.Reason != c.reason {
				t.Errorf("%s: %d connections in %s, and the daemon shows %s", name, dials.Load(), period, got)
			}
		})
	}
}

func TestBalancerThatAlreadyListsTheHostDelaysNoLookup(t *testing.T) {
	for first := range int64(2) {
		inBubble(t, byohID+"apiserver: {endpoint: vip, stableFor: 4m}", func(t *testing.T, w *world) {
			var dials atomic.Int64
			dial := w.Network.Dial
			w.Network.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if dials.Add(1)%2 == first {
					return nil, syscall.ECONNREFUSED
				}
				return dial(ctx, network, address)
			}
			w.situation = gate.ControlPlaneJoin
			w.daemon()
			w.waiter()
			sleep(3 * time.Second)
			daemon, _ := w.Store().DaemonFile().Read(w.Clock())
			if got := daemon.Status.Check(check.Node); !got.OK {
				t.Errorf("round robin from backend %d: %s", first, got)
			}
		})
	}
}

func TestLookupLeavesTheProbesTheirTurns(t *testing.T) {
	for _, situation := range []gate.Situation{gate.WorkerJoin, gate.ControlPlaneJoin} {
		inBubble(t, byohID, func(t *testing.T, w *world) {
			w.situation, w.fault = situation, closing
			w.waiter()
			if sleep(20 * time.Second); w.startedAt().IsZero() {
				t.Errorf("%s is held behind a proxy that closes each connection", situation)
			}
		})
		inBubble(t, byohID, func(t *testing.T, w *world) {
			from, dial := time.Now().Add(1500*time.Millisecond), w.Network.Dial
			w.Network.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if time.Now().After(from) {
					return nil, syscall.ECONNREFUSED
				}
				return dial(ctx, network, address)
			}
			w.situation = situation
			w.fault = func(rw http.ResponseWriter, r *http.Request) bool { return time.Now().After(from) && noLookup(rw, r) }
			w.waiter()
			if sleep(time.Minute); !w.startedAt().IsZero() {
				t.Errorf("%s is released though each new connection is refused", situation)
			}
		})
	}
}

func TestDoctorDuringAHangAddsFewConnections(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		var dials atomic.Int64
		stall := func(context.Context, string, string) (net.Conn, error) { //nolint:unparam // a dialer has to return one
			dials.Add(1)
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			t.Cleanup(func() { _ = far.Close() })
			return near, nil
		}
		w.Network.Dial, w.Network.DialWithin = stall, func(int) kube.DialFunc { return stall }
		Doctor(t.Context(), w.Options)
		// The hold itself makes 10 in 30 s, and a common limit is 20.
		if dials.Load() > 8 {
			t.Errorf("%d connections", dials.Load())
		}
	})
}

func TestOverloadedAPIServerIsNotAskedMoreOften(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.fault = status(http.StatusTooManyRequests, "TooManyRequests")
		w.waiter()
		if sleep(time.Minute); w.count("/nodes/") == 0 || w.count("/nodes/") > 61 {
			t.Errorf("%d lookups in a minute", w.count("/nodes/"))
		}
	})
}

func TestNewNodeIsNotProbedWhileAFirewallCountsKubeletsConnections(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.daemon()
		w.join()
		sleep(0)
		w.with(func() { w.requests = nil })
		if sleep(30 * time.Second); w.count("/readyz") > 0 || !w.status().Check(check.Endpoint).OK {
			t.Fatalf("%d probes, and %s", w.count("/readyz"), w.status().Check(check.Endpoint))
		}
		if sleep(10 * time.Second); w.count("/readyz") == 0 {
			t.Fatal("the probes have not begun again")
		}
	})
}

func TestOutageJustAfterAJoinShowsAtOnce(t *testing.T) {
	for _, afterRelease := range []time.Duration{time.Millisecond, 5 * time.Second} { // before the Node's watch, and during it
		inBubble(t, byohID, func(t *testing.T, w *world) {
			outage := time.Now().Add(window + afterRelease)
			w.fault = func(rw http.ResponseWriter, r *http.Request) bool {
				if r.URL.Query().Has("watch") {
					time.Sleep(time.Until(outage))
				}
				return !time.Now().Before(outage) && reset(rw, r)
			}
			w.daemon()
			w.join()
			if sleep(time.Until(outage) + 2*time.Second); w.status().Check(check.Endpoint).OK {
				t.Error(afterRelease, w.status().Check(check.Endpoint))
			}
		})
	}
}
