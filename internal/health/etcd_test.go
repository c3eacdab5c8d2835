package health

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"nodegate/internal/check"
)

// fakeEtcd serves every member under a one-letter host name.
type fakeEtcd struct {
	mu                      sync.Mutex
	members, down, unwell   string
	noGateway, endlessReply bool
	dials                   atomic.Int32
	server                  *httptest.Server
}

func (f *fakeEtcd) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.endlessReply:
		_, _ = fmt.Fprintf(w, `{"health":"true","pad":"%s"}`, strings.Repeat("x", 2<<20))
	case r.URL.Path == "/health":
		_, _ = fmt.Fprintf(w, `{"health":"%v"}`, !strings.Contains(f.unwell, r.Host))
	case f.noGateway:
		http.NotFound(w, r)
	default:
		var list []string
		for _, m := range f.members {
			list = append(list, fmt.Sprintf(`{"ID":"%c","name":"%[1]c","clientURLs":["http://%[1]c"]}`, m))
		}
		_, _ = fmt.Fprintf(w, `{"header":{"member_id":%q},"members":[%s]}`, strings.Replace(r.Host, "balancer", "a", 1), strings.Join(list, ","))
	}
}

func (f *fakeEtcd) prober(t *testing.T, servers string) probeFunc {
	server := httptest.NewServer(f)
	f.server = server
	t.Cleanup(server.Close)
	return EtcdTarget{Servers: servers}.connector(t.Context(), Network{LookUp: lookUp, Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
		if f.dials.Add(1); strings.Contains(f.down, strings.TrimSuffix(address, ":80")) {
			return nil, syscall.ECONNREFUSED
		}
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}}, Route{}, nil)(t.Context())
}

func lookUp(_ context.Context, host string) ([]string, error) {
	return map[string][]string{"a": {"192.0.2.1"}, "b": {"192.0.2.2"}}[host], nil
}

const abc = "http://a,http://b,http://c"

func TestEtcd(t *testing.T) {
	for name, c := range map[string]struct {
		etcd            *fakeEtcd
		servers         string
		result, listing check.Reason
	}{
		"healthy":                    {&fakeEtcd{members: "abc"}, abc, check.OK, check.OK},
		"a member is down":           {&fakeEtcd{members: "abc", down: "b"}, abc, check.EtcdUnhealthy, check.OK},
		"a member is unwell":         {&fakeEtcd{members: "abc", unwell: "a"}, abc, check.EtcdUnhealthy, check.OK},
		"a member has been replaced": {&fakeEtcd{members: "bcd", down: "a"}, abc, check.OK, check.EtcdEndpointsOutdated},
		"a member has been added":    {&fakeEtcd{members: "abcd"}, abc, check.OK, check.EtcdEndpointsOutdated},
		"all are gone":               {&fakeEtcd{down: "abc"}, abc, check.EtcdUnreachable, ""},
		"behind a balancer":          {&fakeEtcd{members: "abc"}, "http://balancer", check.OK, check.OK},
		"no gateway":                 {&fakeEtcd{noGateway: true, down: "a"}, abc, check.OK, check.EtcdMembersUnknown},
		"no gateway, no majority":    {&fakeEtcd{noGateway: true, down: "ab"}, abc, check.EtcdUnhealthy, ""},
		"other spellings":            {&fakeEtcd{members: "ab"}, "a:80, http://b/", check.OK, check.OK},
		"down, under its address":    {&fakeEtcd{members: "ab", down: "192.0.2.2"}, "http://a,http://192.0.2.2", check.EtcdUnhealthy, check.OK},
		"one of two spellings works": {&fakeEtcd{noGateway: true, down: "192.0.2.1"}, "http://192.0.2.1,http://a", check.OK, check.EtcdMembersUnknown},
		"an oversized reply":         {&fakeEtcd{endlessReply: true}, abc, check.EtcdUnreachable, ""},
	} {
		p := c.etcd.prober(t, c.servers)
		if got := p(t.Context()); got.Result.Reason != c.result || got.Listing.Reason != c.listing || got.Listing.Blocks() {
			t.Errorf("%s: %s; %s", name, got.Result, got.Listing)
		}
	}
}

func TestChangeOfMembersIsReportedOnce(t *testing.T) {
	etcd := &fakeEtcd{members: "abc"}
	p := etcd.prober(t, abc)
	var samples []Sample
	for _, members := range []string{"abc", "cba", "abcd", "abcd"} {
		etcd.mu.Lock()
		etcd.members = members
		etcd.mu.Unlock()
		samples = append(samples, p(t.Context()))
	}
	for i, s := range samples {
		if (s.Change.Reason == check.EtcdMembershipChanged) != (i == 2) {
			t.Errorf("sample %d: %+v", i, s.Change)
		}
	}
}

func TestEtcdIsProbedOverOneConnectionToEachEndpoint(t *testing.T) {
	etcd := &fakeEtcd{members: "bcd", down: "a"}
	p := etcd.prober(t, abc)
	for range 5 {
		if s := p(t.Context()); !s.Result.OK || !s.Open || etcd.dials.Load() != 3 {
			t.Fatalf("after %d connections: %+v", etcd.dials.Load(), s)
		}
	}
	etcd.server.CloseClientConnections()
	if s := p(t.Context()); !s.Result.Faulty() || s.Open || etcd.dials.Load() != 3 {
		t.Fatalf("after a reset, and %d connections: %+v", etcd.dials.Load(), s)
	}
}
