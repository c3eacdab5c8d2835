package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/test/fixture"
)

func addressed(name, metrics string) string {
	agent, _ := json.Marshal(fmt.Sprintf(`{"format": 1, "metrics": %q, "written": "1970-01-01T00:00:00Z"}`, metrics))
	return fmt.Sprintf(`{"metadata": {"namespace": "a", "name": %q, "annotations": {"nodegate/agent": %s},
		"managedFields": [{"manager": "nodegate", "time": %q}, {"manager": "nodegate", "time": "1970-01-01T00:00:00Z"},
			{"manager": "nodegate-fleet", "time": "2100-01-01T00:00:00Z"}]},
		"status": {"machineRef": {"namespace": "a", "name": "infra-%[1]s"}, "network": [{"ipAddrs": ["10.0.0.9/8"]},
			{"isDefault": true, "ipAddrs": ["fe80::1/64", "fd00::7/64", "fd00::100/128"]}]}}`, name, agent, time.Now().Format(time.RFC3339))
}

// cluster serves only v1beta1's Machines. Each text that is sent to events reaches the watch of the ByoHosts, and an empty one ends it.
type cluster struct {
	hosts  string
	down   atomic.Value
	events chan string
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch resource := path.Base(r.URL.Path); {
	case c.down.Load() == resource:
		w.WriteHeader(http.StatusForbidden)
	case strings.Contains(r.URL.Path, "v1beta2"):
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Query().Has("watch"):
		events := map[string]chan string{"byohosts": c.events}[resource]
		for event := " "; event != ""; {
			fmt.Fprint(w, event)
			w.(http.Flusher).Flush()
			select {
			case event = <-events:
			case <-r.Context().Done():
				return
			}
		}
	case resource == "byohosts":
		fmt.Fprintf(w, `{"items": [%s]}`, c.hosts)
	default:
		fmt.Fprint(w, `{"items": [{"metadata": {"namespace": "a", "name": "m1"}, "spec": {"infrastructureRef": {"kind": "ByoMachine", "name": "infra-w1"}}}]}`)
	}
}

func (c *cluster) start(t *testing.T) Scope {
	c.events = make(chan string)
	listener, server := fixture.NewListener(), &http.Server{Handler: c}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	client, _ := kube.RESTClient(rest.Config{Host: "http://management", Transport: &http.Transport{DialContext: listener.Dial}})
	return Scope{Client: client}
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestTargetIsWhereTheHostListens(t *testing.T) {
	for metrics, want := range map[string]string{
		"": "[fd00::7]:20258", ":9000": "[fd00::7]:9000", "0.0.0.0:9000": "[fd00::7]:9000", "w1.example:9000": "[fd00::7]:9000",
		"10.0.0.9:9000": "10.0.0.9:9000", "off": "", "127.0.0.1:9000": "", "localhost:9000": "", "169.254.0.1:80/x?": "",
	} {
		var stored byoh.Host
		_ = json.Unmarshal([]byte(addressed("w1", metrics)), &stored)
		_, h := hostOf(&stored)
		if got, _ := h.scrapeAddress().MarshalText(); string(got) != want {
			t.Errorf("%q gives %q", metrics, got)
		}
		if h.at(time.Now()).Reason == stale.Reason || h.at(time.Now().Add(byoh.StaleAfter)).Reason != stale.Reason {
			t.Errorf("the host's own clock decides whether it is stale: %+v", h)
		}
	}
}

func TestServeFollowsTheClusterAndNeverAnswersAFailureWithAList(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		c, listener := &cluster{hosts: addressed("w1", "")}, fixture.NewListener()
		source := c.start(t).Read(t.Context())
		go func() { _ = source.Serve(t.Context(), listener, func(error) {}) }()
		client := &http.Client{Transport: &http.Transport{DialContext: listener.Dial, DisableKeepAlives: true}}
		expect := func(after time.Duration, code int, want string) {
			t.Helper()
			sleep(after)
			resp, err := client.Get("http://fleet/targets")
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if body, _ := io.ReadAll(resp.Body); resp.StatusCode != code || !strings.Contains(string(body), want) {
				t.Fatal(resp.StatusCode, string(body))
			}
		}
		const first = `[{"targets":["[fd00::7]:20258"],"labels":{"host":"w1","namespace":"a","machine":"m1"}}`
		expect(0, http.StatusOK, first+"]")
		c.events <- `{"type": "ADDED", "object": ` + addressed("w2", "") + `}`
		expect(0, http.StatusOK, `"host":"w2"`)
		c.events <- `{"type": "DELETED", "object": ` + addressed("w2", "") + `}`
		expect(time.Hour, http.StatusOK, first+"]")
		c.events <- ""
		expect(0, http.StatusOK, first)
		c.down.Store("byohosts")
		c.events <- ""
		expect(time.Minute, http.StatusServiceUnavailable, "cannot be read")
		c.down.Store("")
		expect(10*time.Minute, http.StatusOK, first)

		c.down.Store("machines")
		if targets, err := c.start(t).Read(t.Context()).Targets(); err == nil {
			t.Errorf("without Machines, the targets are %+v", targets)
		}
	})
}

func TestWatchShowsEachChangeOnce(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		c := &cluster{hosts: byoHost("w1", "True", "OK", "Idle: fine", 0)}
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		source := c.start(t).Read(ctx)
		go func() {
			for _, event := range [][2]string{{"MODIFIED", "a"}, {"MODIFIED", "b"}, {"DELETED", "b"}} {
				time.Sleep(9500 * time.Millisecond)
				c.events <- fmt.Sprintf(`{"type": %q, "object": %s}`, event[0], byoHost("w1", "False", "Timeout", "Idle: "+event[1], time.Hour))
			}
		}()
		var table Table
		var got string
		err := source.Watch(ctx, func(hosts []Host) error { got += table.Rows(hosts); return nil }, func(err error) { t.Error(err) })
		const want = `NAMESPACE  HOST  PHASE  REASON  FOR  MACHINE  PROVIDERID
a          w1    Idle   OK      0s   m1       -
a          w1    Idle   Timeout  60m  m1       -
a          w1    Deleted  -        -    -        -
`
		if err != nil || got != want {
			t.Error(err, "\n"+got)
		}
	})
}

func TestByoHostsOwnFaultsAreNotCalledOK(t *testing.T) {
	now := time.Now()
	long, lately := now.Add(-time.Hour), now.Add(-time.Second)
	for i, c := range []struct {
		host Host
		want check.Reason
	}{
		{Host{LastSeen: lately, bootstrapped: long}, notANode.Reason}, {Host{LastSeen: lately, bootstrapped: lately}, check.OK},
		{Host{LastSeen: lately, bootstrapped: long, cleaningUp: true}, check.OK}, {Host{LastSeen: long, cleaningUp: true}, cleanupStuck.Reason},
		{Host{LastSeen: lately, retrying: true}, bootstrapFailing.Reason}, {Host{LastSeen: long, retrying: true}, bootstrapFailing.Reason},
		{Host{LastSeen: long}, stale.Reason}, {Host{}, check.OK},
	} {
		c.host.Phase, c.host.Ready, c.host.Reason = gate.Idle, true, check.OK
		got := c.host.at(now)
		if got.Reason != c.want || (Fleet{Hosts: []Host{got}}).NeedsAttention() != (c.want != check.OK) {
			t.Errorf("case %d: %+v", i, got)
		}
		if answer, _ := (Scope{}).request(t.Context(), got); (answer.Result == failed) != (c.want == stale.Reason) {
			t.Errorf("case %d: a release says %+v", i, answer)
		}
	}
}

func TestWrongNameReleasesNoHost(t *testing.T) {
	hosts := []Host{{Namespace: "a", Name: "w1"}, {Namespace: "b", Name: "w1"}, {Namespace: "a", Name: "w2"}}
	for names, want := range map[string]string{"w2 w3": `no ByoHost "w3"`, "w1": "as in a/w1"} {
		if chosen, err := choose(hosts, strings.Fields(names)); len(chosen) > 0 || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v, %v", names, chosen, err)
		}
	}
	if chosen, err := choose(hosts, []string{"b/w1", "W2", "a/w2"}); err != nil || len(chosen) != 2 || chosen[0] != hosts[1] {
		t.Error(chosen, err)
	}
}
