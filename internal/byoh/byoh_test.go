package byoh

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/test/fixture"
)

func parse(t *testing.T, text string) (h *Host) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &h); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestEveryReportReadsBack(t *testing.T) {
	for _, name := range check.Names() {
		for _, reason := range check.Reasons(name) {
			for _, id := range []string{"", "acme://(a)/b"} {
				c := check.Fail(reason, "a: b (c).")
				want := Report{Phase: gate.Idle, Reason: reason, Message: c.Message, Remedy: c.Remedy, ProviderID: id, Since: time.Unix(1e9, 0)}
				want.Hold, want.Release = "registration/a/1", Release{Hold: "scheduling/a/0", Result: Refused, Message: "a: b", At: want.Since}
				raw, _ := json.Marshal(want.conditions())
				if got := parse(t, `{"status": {"conditions": [7, `+string(raw[1:])+`}}`).Report(); got != want {
					t.Errorf("%+v reads back as %+v", want, got)
				}
			}
		}
	}
}

func TestOwnByoHostIsToldFromAnotherSites(t *testing.T) {
	host := func(mac string) *Host {
		return parse(t, `{"status": {"network": [{"macAddr": "shared-bridge"}, {"macAddr": "`+mac+`", "isDefault": true}]}}`)
	}
	mine, theirs, unknown := host("mine"), host("theirs"), host("")
	newer := host("mine")
	newer.Metadata.CreationTimestamp = time.Now()
	for i, c := range []struct {
		named []*Host
		want  *Host
	}{
		{nil, nil}, {[]*Host{theirs, mine, unknown}, mine}, {[]*Host{theirs}, nil}, {[]*Host{unknown}, unknown},
		{[]*Host{unknown, host("")}, nil}, {[]*Host{mine, newer, mine}, newer},
	} {
		if got := own(c.named, []string{"", "mine", "shared-bridge"}); got != c.want {
			t.Errorf("case %d: picked %+v", i, got)
		}
	}
}

func TestLikelyNamespace(t *testing.T) {
	const kubeconfig = `{current-context: c, contexts: [{name: c, context: {cluster: k, namespace: %q}}], clusters: [{name: k, cluster: {server: m}}]}`
	for _, c := range []struct{ file, context, want string }{
		{"tenant\r\n", "other", "tenant"}, {"", "other", "other"}, {"../../secrets", "", ""},
	} {
		root := fixture.Tree(t, map[string]string{"/root/.byoh/config": fmt.Sprintf(kubeconfig, c.context), "/root/.byoh/namespace": c.file})
		agent := &HostAgent{Hostname: func() (string, error) { return "n", nil }}
		if target, fault := agent.Target(root, config.Default().ClusterAPI); target.LikelyNamespace != c.want || fault.Applies() {
			t.Errorf("%+v gives %q, and %v", c, target.LikelyNamespace, fault)
		}
	}
}

func TestJoinEndpoint(t *testing.T) {
	for _, c := range []struct{ data, host, want string }{
		{"      bootstrapToken:\n        apiServerEndpoint: vip.example:443\n", "vip.example", "https://vip.example:443"},
		{"        apiServerEndpoint: '[fd00::1]:8443'\r\n", "fd00::1", "https://[fd00::1]:8443"},
		{"      kind: InitConfiguration\n", "192.0.2.1", ""},
		{"      file: {kubeConfigPath: /x}\n", "fd00::1", "https://[fd00::1]:6443"},
		{"        apiServerEndpoint: user:secret@vip:1\n", "vip", "https://vip:6443"},
		{"", "", ""},
	} {
		if got := joinEndpoint(c.data, c.host); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
