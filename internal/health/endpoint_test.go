package health

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/test/certs"
)

const token = "abcdef.0123456789abcdef"

func serve(t *testing.T, notBefore time.Time, handler http.HandlerFunc) (*httptest.Server, kube.Endpoint) {
	t.Helper()
	pair, err := certs.SelfSigned(notBefore, net.IPv4(127, 0, 0, 1))
	if err != nil {
		t.Fatal(err)
	}
	certificate, _ := tls.X509KeyPair(pair.Cert, pair.Key)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, kube.Endpoint{URL: server.URL, CA: string(pair.Cert), Token: token, Cert: string(pair.Cert), Key: string(pair.Key)}
}

func answering(t *testing.T, code int, body string) kube.Endpoint {
	_, e := serve(t, time.Now().Add(-time.Hour), func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) })
	return e
}

func ready(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/readyz" && r.Header.Get("Authorization") == "Bearer "+token {
		_, _ = w.Write([]byte("ok"))
	}
}

// connector returns what opens a connection to the endpoint, with a time limit for each probe.
func connector(t *testing.T, e kube.Endpoint, limit time.Duration, adjust ...func(*Target, *Network)) func() func() Sample {
	target, network := Target{Endpoint: e, Joining: true}, System()
	for _, f := range adjust {
		f(&target, &network)
	}
	connect := target.connector(t.Context(), network, Route{}, nil)
	return func() func() Sample {
		c := &connection{probe: connect(t.Context()), life: t.Context()}
		return func() Sample { return c.run(limit) }
	}
}

func probing(t *testing.T, e kube.Endpoint, adjust ...func(*Target, *Network)) func() Sample {
	return connector(t, e, longestProbe, adjust...)()
}

func dialFails(err error) func(*Target, *Network) {
	return func(_ *Target, n *Network) {
		n.Dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Addr: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, Err: err}
		}
		n.Path = func(netip.Addr) (Path, bool) { return Path{Link: "eth0"}, true }
	}
}

func pathIs(p Path) func(*Target, *Network) {
	return func(_ *Target, n *Network) {
		n.Path = func(netip.Addr) (Path, bool) { return p, true }
		n.Spare = func(netip.Addr, string) bool { return false }
	}
}

func TestEachFailureHasItsReason(t *testing.T) {
	hourAgo := time.Now().Add(-time.Hour)
	_, good := serve(t, hourAgo, ready)
	_, future := serve(t, time.Now().Add(time.Hour), ready)
	_, expired := serve(t, time.Now().Add(-48*time.Hour), ready)
	// A handler that returned when the client gave up would send a 200, which the client may still read.
	_, hanging := serve(t, hourAgo, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	_, resetting := serve(t, hourAgo, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, endless := serve(t, hourAgo, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write([]byte(token))
		}
	})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	defer proxy.Close()
	with := func(change func(*kube.Endpoint)) kube.Endpoint {
		e := good
		change(&e)
		return e
	}

	for _, c := range []struct {
		probe   func() Sample
		reason  check.Reason
		message string
	}{
		{probing(t, good), check.OK, "is ready"},
		{probing(t, good, dialFails(syscall.ENETUNREACH)), check.NoRoute, "no route"},
		{probing(t, good, dialFails(syscall.ETIMEDOUT), pathIs(Path{Link: "eth0", Down: true})), check.NoRoute, "eth0, which leads to 192.0.2.1, has no carrier"},
		{probing(t, good, dialFails(&net.DNSError{Name: "api", Err: "no such host"})), check.DNSFailure, "api does not resolve"},
		{probing(t, good, dialFails(syscall.ECONNREFUSED)), check.ConnectionRefused, "refused"},
		{probing(t, good, dialFails(syscall.ECONNREFUSED), pathIs(Path{Local: true, Link: "eth0", Prefix: "192.0.2.1/32"})), check.VIPOnThisHost, "own interface eth0"},
		{connector(t, hanging, 50*time.Millisecond)(), check.Timeout, "within 50ms"},
		{probing(t, resetting), check.ConnectionReset, "reset"},
		{probing(t, with(func(e *kube.Endpoint) { e.CA = future.CA })), check.WrongCA, "not signed"},
		{probing(t, with(func(e *kube.Endpoint) { e.ServerName = "other.invalid" })), check.WrongName, "other.invalid"},
		{probing(t, future), check.ClockSkew, "this host's clock says"},
		{probing(t, expired), check.ClockSkew, "is valid from"},
		{probing(t, answering(t, 401, token)), check.Unauthorized, "401"},
		{probing(t, answering(t, 403, token)), check.Forbidden, "403"},
		{probing(t, answering(t, 500, "[+]ping ok\n[-]etcd failed: reason withheld\n[-]poststarthook/rbac failed: x")), check.ReadyzFailing, "etcd, poststarthook/rbac"},
		{probing(t, answering(t, 500, "[-]"+token+" failed")), check.ReadyzFailing, "[token]"},
		{probing(t, answering(t, 429, "")), check.BadResponse, "429"},
		{probing(t, answering(t, 200, "<html>captive portal")), check.BadResponse, "200"},
		{probing(t, endless), check.BadResponse, "200"},
		{probing(t, with(func(e *kube.Endpoint) { e.Proxy = "http://me:" + token + "@" + proxy.Listener.Addr().String() })), check.ProxyFailure, "407"},
	} {
		got := c.probe().Result
		if got.Reason != c.reason || !strings.Contains(got.Message, c.message) || strings.Contains(got.Message, token) {
			t.Errorf("got %s\nwant %s with %q", got, c.reason, c.message)
		}
	}
}

func TestProxysPasswordIsNeverShown(t *testing.T) {
	for _, value := range []string{
		"http://svc:Zm9v/SECRET@proxy:3128", "http://svc:4711/SECRET@proxy:3128", "svc:4711#SECRET@proxy:3128", "http://svc:4711?SECRET@proxy",
		"http://svc:SECRET@SECRET@proxy:3128", "http://SECRET@proxy:3128", "http://svc:SECRET%2F@proxy:3128", "svc:SECRET@proxy:3128",
	} {
		const server = "https://api.invalid:6443"
		e := kube.Endpoint{URL: server, Proxy: kube.ProxyFor(server, map[string]string{"HTTPS_PROXY": value})}
		got := probing(t, e, func(_ *Target, n *Network) {
			n.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
				return nil, errors.New("no way to " + address)
			}
		})().Result
		if got.Reason != check.ProxyFailure || strings.Contains(got.Message, "SECRET") || strings.Contains(got.Message, "4711") {
			t.Errorf("%s: %s", value, got)
		}
	}
}

func TestProxyOnThisHostIsNoLocalEndpoint(t *testing.T) {
	server, e := serve(t, time.Now().Add(-time.Hour), ready)
	server.Close()
	if s := probing(t, e)(); !s.Loopback {
		t.Errorf("direct: %+v", s)
	}
	e.Proxy, e.URL = "http://"+e.Address(), "https://api.invalid:6443"
	if s := probing(t, e)(); s.Loopback || s.Local {
		t.Errorf("through a proxy: %+v", s)
	}
}

func TestResetShowsOnlyOnTheKeptConnection(t *testing.T) {
	var announce atomic.Bool
	server, e := serve(t, time.Now().Add(-time.Hour), func(w http.ResponseWriter, r *http.Request) {
		if announce.Load() {
			w.Header().Set("Connection", "close")
		}
		ready(w, r)
	})
	var probe func() Sample
	expect := func(want check.Reason, open bool) {
		t.Helper()
		if got := probe(); got.Result.Reason != want || got.Open != open {
			t.Fatalf("got %+v, want %s and open=%v", got, want, open)
		}
	}
	probe = probing(t, e)
	expect(check.OK, true)
	expect(check.OK, true)
	server.CloseClientConnections()
	expect(check.ConnectionReset, false)

	idle := &endpointConn{prober: &prober{target: Target{Endpoint: e}, network: System(), paths: paths{read: readPath}}, life: t.Context()}
	probe = func() Sample { return idle.probe(t.Context()) }
	expect(check.OK, true)
	server.CloseClientConnections() // as a keep-alive timeout does between probes that are far apart
	idle.used = idle.used.Add(-5 * time.Second)
	expect("", false)

	announce.Store(true) // a balancer that limits a connection's age is stable
	probe = probing(t, e)
	expect(check.OK, false)
}

func TestRedialOnlyWhereABalancerMayListThisHost(t *testing.T) {
	_, e := serve(t, time.Now().Add(-time.Hour), ready)
	var dials, refusals atomic.Int32
	open := func(listed bool) func() func() Sample {
		return connector(t, e, longestProbe, func(target *Target, n *Network) {
			dial := n.Dial
			target.MayBeLBBackend, n.Dial = listed, func(ctx context.Context, network, address string) (net.Conn, error) {
				if dials.Add(1); refusals.Add(-1) >= 0 {
					return nil, syscall.ECONNREFUSED
				}
				return dial(ctx, network, address)
			}
		})
	}
	for listed, want := range map[bool]check.Reason{true: check.OK, false: check.ConnectionRefused} {
		refusals.Store(1)
		if got := open(listed)()(); got.Result.Reason != want || (got.Redials == 1) != listed {
			t.Errorf("listed=%v: %+v", listed, got)
		}
	}
	dials.Store(0)
	refusals.Store(100)
	connect := open(true)
	for range 5 {
		connect()()
	}
	if dials.Load() != 5+redials {
		t.Errorf("five probes in an outage made %d connections", dials.Load())
	}
}

func TestOnlyASpareAddressIsToBeDeleted(t *testing.T) {
	_, e := serve(t, time.Now().Add(-time.Hour), ready)
	for _, spare := range []bool{true, false} {
		got := probing(t, e, dialFails(syscall.ECONNREFUSED), pathIs(Path{Local: true, Link: "eth0", Prefix: "192.0.2.1/32"}), func(_ *Target, n *Network) {
			n.Spare = func(netip.Addr, string) bool { return spare }
		})().Result
		if strings.Contains(got.Message+got.Remedy, "`ip addr del 192.0.2.1/32 dev eth0`") != spare || strings.Contains(got.Message, "addr del") {
			t.Errorf("spare=%v: %+v", spare, got)
		}
	}
}

func TestWhatCountsAsAChangeOfPath(t *testing.T) {
	base := Path{Link: "eth0", Source: "192.0.2.5", MAC: "aa", CarrierChanges: "2"}
	peer := netip.MustParseAddr("192.0.2.1")
	for want, change := range map[string]func(*Path) bool{
		"moved from aa to bb": func(p *Path) bool { p.MAC = "bb"; return true },
		"source address":      func(p *Path) bool { p.Source = "192.0.2.6"; return true },
		"to eth0 via gw":      func(p *Path) bool { p.Gateway = "gw"; return true },
		"carrier":             func(p *Path) bool { p.CarrierChanges = "4"; return true },
		"no: entry expired":   func(p *Path) bool { p.MAC = ""; return true },
		"no: reading failed":  func(p *Path) bool { *p = Path{}; return false },
	} {
		path, known := base, true
		tracker := paths{read: func(netip.Addr) (Path, bool) { return path, known }}
		tracker.observe(peer)
		known = change(&path)
		tracker.reread()
		path, known = base, true // it has changed back by the next sample
		_, got := tracker.observe(peer)
		if isChange := !strings.HasPrefix(want, "no:"); got.Applies() != isChange || (isChange && !strings.Contains(got.Message, want)) {
			t.Errorf("%s: got %+v", want, got)
		}
	}
}

func TestInterruptedDumpIsRepeated(t *testing.T) {
	tries := 0
	got, err := dump(func() ([]int, error) {
		if tries++; tries < 3 {
			return []int{-1}, netlink.ErrDumpInterrupted
		}
		return []int{7}, nil
	})
	if err != nil || got[0] != 7 {
		t.Fatal(got, err)
	}
}

func TestMoveBeforeTheFirstProbeShowsInIt(t *testing.T) {
	_, e := serve(t, time.Now().Add(-time.Hour), ready)
	network, mac := System(), "02:00:00:00:00:01"
	network.Path = func(netip.Addr) (Path, bool) { return Path{Link: "eth0", MAC: mac}, true }
	connect := Target{Endpoint: e}.connector(t.Context(), network, Route{Peer: "127.0.0.1"}, nil)
	mac = "02:00:00:00:00:02"
	if change := connect(t.Context())(t.Context()).Change; !strings.Contains(change.Message, "moved") {
		t.Error(change)
	}
}
