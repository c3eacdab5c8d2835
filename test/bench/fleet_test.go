//go:build long

package bench

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/agent"
	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
	"nodegate/internal/register/kubeadm"
	"nodegate/test/certs"
	"nodegate/test/lab"
)

const restLength, outageLength, recoveryLength = time.Minute, time.Minute, time.Minute

// joinedHost stands in for a host and its kubelet. The loop, its probes and its client are the real ones.
type joinedHost register.Host

func (h joinedHost) Observe(context.Context, config.Config) register.Host             { return register.Host(h) }
func (joinedHost) Prepare(context.Context, register.Host, register.KubeletArgs) error { return nil }
func (joinedHost) Start(context.Context, register.Host, register.KubeletArgs) error   { return nil }
func (joinedHost) Describe() register.Details                                         { return register.Details{} }

// clusters are one in the lab, at two addresses and with two kinds of user.
var clusters = [2]struct{ name, user string }{{"workload", "system:node:"}, {"management", "byoh:host:"}}

// fleet is that many loops, each with a Node, a ByoHost and certificates of its own.
type fleet struct {
	// dials are by the index in clusters.
	dials   [2]atomic.Int64
	healthy atomic.Int64
}

func startFleet(t *testing.T, c *lab.Management, size int) *fleet {
	f, dir := &fleet{}, t.TempDir()
	o, err := agent.System(zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	o.NewWatcher = func() *hostfs.Watcher { return new(hostfs.Watcher) }
	o.Network = health.Network{
		Path: func(netip.Addr) (health.Path, bool) { return health.Path{}, false },
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == c.Endpoint {
				f.dials[0].Add(1)
			} else {
				f.dials[1].Add(1)
			}
			return c.Switch.Dial(ctx, network, address)
		},
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	caPEM, ca := c.CA()
	var names []string
	for i := range size {
		names = append(names, fmt.Sprintf("fleet-%d-%d", size, i))
	}
	c.AddByoHosts("default", names...)
	for _, name := range names {
		o := o
		c.CreateNode(name, "acme://"+name)
		pair, err := certs.Issue(ca, pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}})
		if o.StateDir, o.RunDir = filepath.Join(dir, name), filepath.Join(dir, name, "run"); err != nil || os.MkdirAll(o.RunDir, 0o755) != nil {
			t.Fatal("setting up", name, err)
		}
		api := kube.Endpoint{URL: "https://" + c.Endpoint, CA: caPEM, Cert: string(pair.Cert), Key: string(pair.Key)}
		host := joinedHost{Host: gate.Host{Situation: gate.Joined, CanPatchNode: true}, Cluster: api, API: api}
		host.NodeName = name
		o.Reader, o.Starter, o.AskUnit = host, host, nil
		o.Root, o.ConfigPath = hostfs.Root(o.StateDir), filepath.Join(dir, "absent.yaml")
		o.HostAgent = &byoh.HostAgent{Hostname: func() (string, error) { return name, nil }, Kubeadm: kubeadm.Bootstrap{Root: o.Root}}
		if err := hostfs.Replace(o.Root.Path(lab.BYOHKubeconfig), []byte(c.Kubeconfig(c.Server, "byoh:host:"+name, "byoh:hosts")), 0o600); err != nil {
			t.Fatal(err)
		}
		var counted int64
		count := func(_ context.Context, pass agent.Pass) agent.Result { //nolint:unparam // an output has to return one
			var now int64
			if pass.Status.Check(check.Node).OK && pass.Status.Check(check.Endpoint).OK && pass.Status.Check(check.ClusterAPI).Reason == check.OK {
				now = 1
			}
			f.healthy.Add(now - counted)
			counted = now
			return agent.Result{}
		}
		running.Go(func() { _ = agent.RunDaemon(t.Context(), o, count) })
	}
	f.await(t, size)
	return f
}

func (f *fleet) await(t *testing.T, size int) {
	lab.Eventually(t, "every loop sees the endpoint, its Node and its ByoHost", func() bool { return f.healthy.Load() == int64(size) })
}

// perSecond counts the agents' requests as one kind of user in each second of a period. A watch counts once.
func perSecond(audit []lab.AuditEvent, user string, from time.Time, length time.Duration) (counts []int, total float64) {
	counts = make([]int, length/time.Second)
	for _, e := range audit {
		since := e.RequestReceivedTimestamp.Sub(from)
		if e.UserAgent == "nodegate" && strings.HasPrefix(e.User.Username, user) && (e.Verb != "watch" || e.Stage == "ResponseStarted") && since >= 0 && since < length {
			counts[since/time.Second]++
			total++
		}
	}
	return counts, total
}

func TestFleet(t *testing.T) {
	c := lab.NewCluster(t).AddClusterAPIKinds()
	c.AwaitMirrorPod(c.First, "kube-apiserver")
	// They would spend the machine on Nodes that have no kubelet.
	c.First.StopStaticPod("kube-controller-manager")
	c.First.StopStaticPod("kube-scheduler")

	var perNode []float64
	for _, size := range []int{250, 1000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			f, n := startFleet(t, c.For(t), size), float64(size)
			time.Sleep(20 * time.Second) // the first writes are over
			restBegan := time.Now()
			time.Sleep(restLength)

			f.dials[0].Store(0)
			f.dials[1].Store(0)
			stopped := time.Now()
			c.First.StopStaticPod("kube-apiserver")
			time.Sleep(outageLength)
			dials, restarted := [2]int64{f.dials[0].Load(), f.dials[1].Load()}, time.Now()
			c.First.StartStaticPod("kube-apiserver")
			back := c.First.AwaitAPIServer()
			f.await(t, size)
			recovered := time.Since(back)
			time.Sleep(recoveryLength - time.Since(restarted))

			t.Logf("%d loops: all were back after %s", size, recovered.Round(100*time.Millisecond))
			audit, requests := c.First.Audit(), 0.0
			for i, cluster := range clusters {
				_, idle := perSecond(audit, cluster.user, restBegan, restLength)
				counts, recovery := perSecond(audit, cluster.user, restarted, recoveryLength)
				peak := slices.Max(counts)
				t.Logf("the %s cluster: at rest, %.2f requests a minute each; apiserver down, %.1f connection attempts a minute each", cluster.name,
					idle/n/restLength.Minutes(), float64(dials[i])/n/restarted.Sub(stopped).Minutes())
				t.Logf("its recovery: %.2f requests each in the first minute, %d in the busiest second\n%v", recovery/n, peak, counts)
				if recovery == 0 || float64(peak) > recovery/8 {
					t.Errorf("its recovery is not spread: %d of %.0f requests came in one second", peak, recovery)
				}
				requests += idle + recovery
			}
			perNode = append(perNode, requests/n)
		})
	}
	if len(perNode) == 2 && (perNode[0] == 0 || perNode[1] > 1.25*perNode[0]) {
		t.Errorf("requests do not grow linearly: %.2f a node in the small fleet, and %.2f in the large", perNode[0], perNode[1])
	}
}
