package kubeadm

import (
	"os"
	"strings"
	"testing"
	"time"

	"nodegate/test/fixture"
)

func TestDiscoveryIsFoundWhereverKubeadmHasIt(t *testing.T) {
	const config = "kind: ClusterConfiguration\n---\nkind: JoinConfiguration\ndiscovery:\n  bootstrapToken: {apiServerEndpoint: 'vip:6443', token: a.b}\n"
	for name, c := range map[string]struct {
		command, url, token string
		files               map[string]string
		age                 time.Duration
	}{
		"arguments":       {command: "join --token a.b [fd00::1]:6443 --discovery-token-ca-cert-hash sha256:1234567", url: "https://[fd00::1]:6443", token: "a.b"},
		"a relative file": {command: "join --config=j.yaml", files: map[string]string{"/proc/7/cwd/j.yaml": config}, url: "https://vip:6443", token: "a.b"},
		"a kubeconfig":    {command: "join --discovery-file /d", files: map[string]string{"/d": "clusters: [{cluster: {server: 'https://lb:443'}}]"}, url: "https://lb:443"},
		"an init":         {command: "init --control-plane-endpoint vip:6443"},
		"Cluster API's":   {files: map[string]string{clusterAPIJoin: config}, url: "https://vip:6443", token: "a.b"},
		"an old one":      {files: map[string]string{clusterAPIJoin: config}, age: 2 * time.Hour},
		"one that worked": {files: map[string]string{clusterAPIJoin: config, clusterAPISuccess: ""}, age: time.Minute},
	} {
		p := &Platform{Root: fixture.Tree(t, c.files)}
		if c.command != "" {
			fixture.Write(t, p.Root, "/proc/7/comm", "kubeadm\n")
			fixture.Write(t, p.Root, "/proc/7/cmdline", strings.ReplaceAll("kubeadm "+c.command, " ", "\x00"))
		}
		_ = os.Chtimes(p.Root.Path(clusterAPIJoin), time.Time{}, time.Now().Add(-c.age))
		if d := p.Describe().Discovery; d.Endpoint.URL != c.url || d.Token != c.token {
			t.Errorf("%s: %+v", name, d)
		}
	}
}

func TestKubeadmInAContainerIsNotThisHosts(t *testing.T) {
	for status, pid := range map[string]int{"NSpid:\t7\n": 7, "NSpid:\t7\t90\n": 0} {
		root := fixture.Tree(t, map[string]string{
			"/proc/7/comm": "kubeadm\n", "/proc/7/cmdline": "kubeadm\x00join\x00--config=/run/kubeadm/a.yaml", "/proc/7/status": status,
		})
		if got := (Bootstrap{Root: root}).PID(); got != pid {
			t.Errorf("%q: %d, want %d", status, got, pid)
		}
	}
}
