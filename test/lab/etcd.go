package lab

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"nodegate/test/certs"
)

const firstEtcdOctet, etcdAddresses = 220, 20

// Etcd is an unstacked etcd cluster with mutual TLS. Its members run on the switch, each on its own address.
type Etcd struct {
	Members []*EtcdMember

	lab      *Lab
	client   *http.Client
	added    int
	grpcOnly bool
}

// EtcdMember is one etcd process.
type EtcdMember struct {
	IP      string
	args    []string
	process *Process
	etcd    *Etcd
}

// URL is the member's client URL.
func (m *EtcdMember) URL() string     { return "https://" + m.IP + ":2379" }
func (m *EtcdMember) peerURL() string { return "http://" + m.IP + ":2380" }

// Stop kills the member, which stays in the member list.
func (m *EtcdMember) Stop() { m.process.Kill() }

// Start starts the member from its data.
func (m *EtcdMember) Start() {
	l := m.etcd.lab
	m.process = Spawn(l.T, l.Switch.Command(m.args...), filepath.Join(l.dir, "etcd-"+m.IP+".log"))
}

func (l *Lab) startEtcd(size int, grpcOnly bool) *Etcd {
	e := &Etcd{lab: l, grpcOnly: grpcOnly}
	var ips []net.IP
	for i := range etcdAddresses {
		ips = append(ips, net.IPv4(10, 77, 0, byte(firstEtcdOctet+i)))
	}
	pair := value(certs.SelfSigned(time.Now().Add(-time.Hour), ips...))(l.T)
	must(l.T, os.WriteFile(l.Shared("etcd.crt"), pair.Cert, 0o644))
	must(l.T, os.WriteFile(l.Shared("etcd.key"), pair.Key, 0o600))
	e.client = l.tlsClient(pair.Cert, pair)

	for range size {
		e.newMember()
	}
	for _, m := range e.Members {
		e.launch(m, "new")
	}
	for _, m := range e.Members {
		e.awaitHealthy(m)
	}
	return e
}

func (l *Lab) tlsClient(ca []byte, pair certs.Pair) *http.Client {
	config := &tls.Config{
		RootCAs:      value(cert.NewPoolFromBytes(ca))(l.T),
		Certificates: []tls.Certificate{value(tls.X509KeyPair(pair.Cert, pair.Key))(l.T)},
	}
	return &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DialContext: l.Switch.Dial, TLSClientConfig: config, DisableKeepAlives: true,
	}}
}

func (e *Etcd) newMember() *EtcdMember {
	m := &EtcdMember{IP: fmt.Sprintf("10.77.0.%d", firstEtcdOctet+e.added), etcd: e}
	e.added++
	e.lab.Switch.ip(e.lab.T, "addr add "+m.IP+"/32 dev br0")
	e.Members = append(e.Members, m)
	return m
}

func (e *Etcd) launch(m *EtcdMember, state string) {
	var peers []string
	for _, peer := range e.Members {
		peers = append(peers, peer.IP+"="+peer.peerURL())
	}
	crt, key := e.lab.Shared("etcd.crt"), e.lab.Shared("etcd.key")
	m.args = []string{
		etcdBinary(e.lab.T), "--name", m.IP, "--data-dir", filepath.Join(e.lab.dir, "etcd-"+m.IP),
		"--listen-client-urls", m.URL(), "--advertise-client-urls", m.URL(),
		"--listen-peer-urls", m.peerURL(), "--initial-advertise-peer-urls", m.peerURL(),
		"--initial-cluster", strings.Join(peers, ","), "--initial-cluster-state", state,
		"--cert-file", crt, "--key-file", key, "--trusted-ca-file", crt, "--client-cert-auth",
		"--strict-reconfig-check=false", "--unsafe-no-fsync", "--log-level", "warn",
	}
	if e.grpcOnly {
		m.args = append(m.args, "--listen-client-http-urls", m.httpURL())
	}
	m.Start()
}

func (m *EtcdMember) httpURL() string {
	if m.etcd.grpcOnly {
		return "https://" + m.IP + ":2381"
	}
	return m.URL()
}

func (e *Etcd) awaitHealthy(m *EtcdMember) {
	Eventually(e.lab.T, "etcd at "+m.IP+" is healthy", func() bool {
		resp, err := e.client.Get(m.httpURL() + "/health")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
}

// Replace adds a new member and then removes an old one, as a rolling upgrade does.
func (e *Etcd) Replace(old *EtcdMember) {
	t, via := e.lab.T, old.URL()
	fresh := e.newMember()
	Eventually(t, "etcd takes a new member", func() bool {
		_, err := etcdCall(e.client, via, "add", fmt.Sprintf(`{"peerURLs":[%q]}`, fresh.peerURL()))
		return err == nil
	})
	e.launch(fresh, "existing")
	e.awaitHealthy(fresh)
	Eventually(t, "etcd drops the old member", func() bool {
		members, err := etcdCall(e.client, fresh.URL(), "list", "{}")
		i := slices.IndexFunc(members, func(m ListedMember) bool { return m.Name == old.IP })
		if i >= 0 {
			_, _ = etcdCall(e.client, fresh.URL(), "remove", fmt.Sprintf(`{"ID":%q}`, members[i].ID))
		}
		return err == nil && i < 0
	})
	old.Stop()
	e.Members = slices.DeleteFunc(e.Members, func(m *EtcdMember) bool { return m == old })
}

// URLs are the present members' client URLs.
func (e *Etcd) URLs() []string {
	var urls []string
	for _, m := range e.Members {
		urls = append(urls, m.URL())
	}
	return urls
}

// ListedMember is an entry of etcd's member list.
type ListedMember struct {
	ID, Name string
	PeerURLs []string
}

// StackedEtcdMembers asks the etcd on this control plane for its member list.
func (h *Host) StackedEtcdMembers() []ListedMember {
	read := func(name string) []byte { return value(os.ReadFile(h.Path("/etc/kubernetes/pki/etcd/" + name)))(h.T) }
	client := h.lab.tlsClient(read("ca.crt"), certs.Pair{
		Cert: read("healthcheck-client.crt"), Key: read("healthcheck-client.key"),
	})
	return value(etcdCall(client, "https://"+h.IP+":2379", "list", "{}"))(h.T)
}

func etcdCall(client *http.Client, url, verb, body string) ([]ListedMember, error) {
	resp, err := client.Post(url+"/v3/cluster/member/"+verb, "application/json", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("etcd member %s: %s %s", verb, resp.Status, bytes.TrimSpace(content))
	}
	var reply struct{ Members []ListedMember }
	err = json.Unmarshal(content, &reply)
	return reply.Members, err
}
