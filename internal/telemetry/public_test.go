package telemetry

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/test/fixture"
)

func TestOnlyATrustedClientSeesDetails(t *testing.T) {
	fault := check.Fail(check.Timeout, "DETAIL").Advise("DETAIL")
	faults := []check.Check{fault}
	s := NewServer("test")
	s.Update(Status{
		Phase: gate.HoldingRegistration, Summary: "DETAIL", NodeName: "DETAIL", ProviderID: "DETAIL", Checks: faults, Causes: faults, Awaiting: faults,
		History: []Entry{{Reason: "Timeout", Message: "DETAIL"}}, NotChecked: []Gap{{"DETAIL", "DETAIL"}}, Observed: &Observed{Awaiting: faults},
	})
	root := fixture.Tree(t, map[string]string{"/users": "basic_auth_users: {me: hash}", "/none": "http_server_config: {http2: false}"})
	login := func(r *http.Request) { r.SetBasicAuth("me", "password") }
	for name, c := range map[string]struct {
		settings config.Metrics
		change   func(*http.Request)
		trusted  bool
	}{
		"another host":            {change: func(*http.Request) {}},
		"loopback":                {change: func(r *http.Request) { r.RemoteAddr = "[::1]:1" }, trusted: true},
		"a proxy on loopback":     {change: func(r *http.Request) { r.RemoteAddr = "127.0.0.1:1"; r.Header.Set("X-Forwarded-For", "192.0.2.1") }},
		"showDetails":             {config.Metrics{ShowDetails: true}, func(*http.Request) {}, true},
		"a user":                  {config.Metrics{WebConfigFile: root.Path("/users")}, login, true},
		"a password nobody asked": {config.Metrics{WebConfigFile: root.Path("/none")}, login, false},
		"no web config":           {change: login},
		"TLS alone":               {change: func(r *http.Request) { r.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}} }},
		"a verified certificate":  {change: func(r *http.Request) { r.TLS = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{}}} }, trusted: true},
	} {
		for _, route := range []string{"/status", "/readyz"} {
			request, reply := httptest.NewRequest(http.MethodGet, route, nil), httptest.NewRecorder()
			c.change(request)
			s.Handler(c.settings).ServeHTTP(reply, request)
			body := reply.Body.String()
			if strings.Contains(body, "DETAIL") != c.trusted || (!c.trusted && !strings.Contains(body, "waiting for endpoint (Timeout)")) {
				t.Errorf("%s at %s: %s", name, route, body)
			}
		}
	}
}

func TestStoredPasswordIsDropped(t *testing.T) {
	h := History{{Entry: Entry{Message: "vip:6443, through the proxy http://http://svc:Zm9v/SECRET@proxy:3128: proxyconnect tcp: no such host"}}}
	if h.DropPasswords(); h[0].Message != "vip:6443, through the proxy http://proxy:3128: proxyconnect tcp: no such host" {
		t.Error(h[0].Message)
	}
}

func TestAnotherHostSeesWhatWouldBeHeld(t *testing.T) {
	s := NewServer("test")
	status := Status{Phase: gate.Released, Mode: config.ModeObserve, Observed: &Observed{Phase: gate.HoldingRegistration}}
	s.Live = func() (Status, bool) { return status, true }
	whole := status
	whole.Observed = &Observed{Phase: gate.HoldingRegistration, Awaiting: []check.Check{check.Fail(check.DNSFailure, "")}}
	s.Update(whole)
	reply := httptest.NewRecorder()
	s.Handler(config.Metrics{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/status", nil))
	if !strings.Contains(reply.Body.String(), "would be holding registration, waiting for endpoint (DNSFailure)") {
		t.Error(reply.Body)
	}
}
