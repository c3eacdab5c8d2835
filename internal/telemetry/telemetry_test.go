package telemetry

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/test/certs"
	"nodegate/test/fixture"
)

func at(second int) clock.Instant {
	return clock.Instant{Boot: "b", Up: time.Duration(second) * time.Second}
}

func TestOneOutageIsOneEntryWithItsLength(t *testing.T) {
	var h History
	for second, reason := range []check.Reason{check.Timeout, check.Timeout, check.ConnectionReset, check.Timeout} {
		h.Track(check.Endpoint, check.Fail(reason, "hung"), at(second), true)
	}
	h.Track(check.Endpoint, check.Pass(check.Endpoint, ""), at(12), true)
	if len(h) != 1 || h[0].Line() != "hung, then ConnectionReset [lasted 12s]" {
		t.Fatalf("%+v", h)
	}
}

func TestFlappingDoesNotPushOutTheJoin(t *testing.T) {
	var h History
	h.NoteHold(gate.Registration, gate.Hold{Outcome: gate.Passed})
	for second := range 10 * maxHistory {
		h.Note(check.Fail(check.PathChanged, "%d", second), at(second), false)
	}
	if len(h) != maxHistory || h[0].Reason != "RegistrationHoldPassed" || h[maxHistory-1].Message != fmt.Sprint(10*maxHistory-1) {
		t.Fatal(len(h), h[0], h[len(h)-1])
	}
}

func TestSeriesAreTheSameFromTheStart(t *testing.T) {
	m := NewMetrics("1")
	count := func() (series int) {
		families, err := m.Registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		for _, family := range families {
			series += len(family.GetMetric())
		}
		return series
	}
	before := count()
	for _, name := range check.Names() {
		for _, reason := range check.Reasons(name) {
			m.Update(Status{Phase: gate.Released, Checks: []check.Check{check.Fail(reason, "x")}, Totals: map[string]int{"scheduling/Manual": 1}})
			if (name == check.Endpoint || name == check.Etcd) && !reason.Pending() {
				m.Probed(name, time.Second, check.Fail(reason, "x"))
			}
			if after := count(); after != before {
				t.Fatalf("%s changed the number of series from %d to %d", reason, before, after)
			}
		}
	}
}

func TestDiagnosisHidesWhatFollows(t *testing.T) {
	s := Status{Checks: check.NewSet(check.Fail(check.NodeUnreachable, "effect"), check.Fail(check.ReadyzFailing, "effect"),
		check.Fail(check.EtcdUnhealthy, "cause"), check.Warn(check.CNIConfigOld, "aside"))}
	s.Causes = s.Checks.RootCauses()
	text := Style{}.Diagnosis(s)
	if !strings.HasPrefix(text, "FAIL  etcd") || strings.Contains(text, "effect") || !strings.Contains(text, "aside") || strings.Contains(text, "\x1b") {
		t.Fatal(text)
	}
	if !strings.Contains(Style{Colour: true}.Diagnosis(s), "\x1b[31mFAIL") {
		t.Fatal("no colour")
	}
}

func TestPortWithTLSAndAPassword(t *testing.T) {
	pair, _ := certs.SelfSigned(time.Now().Add(-time.Hour), net.IPv4(127, 0, 0, 1))
	hash, _ := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	root := fixture.Tree(t, map[string]string{
		"crt": string(pair.Cert), "key": string(pair.Key), "bad.yaml": "tls_server_config: {cert_file: gone, key_file: key}",
		"web.yaml": "tls_server_config: {cert_file: crt, key_file: key}\nbasic_auth_users: {me: " + string(hash) + "}",
	})
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := squatter.Addr().String()
	s := NewServer("1")
	defer s.Close()
	listen := func(file string) check.Check {
		return s.Listen(config.Metrics{Address: address, WebConfigFile: root.Path(file)})
	}
	busy := listen("web.yaml")
	_ = squatter.Close()
	if invalid, fine := listen("bad.yaml"), listen("web.yaml"); !busy.Warning || !invalid.Warning || fine.Applies() {
		t.Fatal(busy, invalid, fine)
	}

	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(pair.Cert)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}}}
	for url, want := range map[string]int{
		"https://me:pw@%s/metrics": 200, "https://me:no@%s/metrics": 401, "http://me:pw@%s/metrics": 400,
		"https://me:pw@%s/healthz": 200, "https://me:pw@%s/readyz": 503, // nothing has been checked yet
	} {
		resp, err := client.Get(fmt.Sprintf(url, address))
		if err != nil {
			t.Fatal(err)
		}
		if _ = resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("%s: %s", url, resp.Status)
		}
	}
}
