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
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/agent"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/output"
	"nodegate/internal/register"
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

func (joinedHost) Abort(error) error { return nil }

func (joinedHost) ExtendStart(context.Context) (done func()) { return func() {} }

// fleet is that many loops, each with a Node and a certificate of its own.
type fleet struct {
	dials, healthy atomic.Int64
}

func startFleet(t *testing.T, c *lab.Cluster, size int) *fleet {
	f, dir := &fleet{}, t.TempDir()
	o, err := agent.System(zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	o.NewWatcher = func() hostfs.FileWatcher { return hostfs.Unwatched{} }
	o.Network = health.Network{
		Path: func(netip.Addr) (health.Path, bool) { return health.Path{}, false },
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			f.dials.Add(1)
			return c.Switch.Dial(ctx, network, address)
		},
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	caPEM, ca := c.CA()
	for i := range size {
		o, name := o, fmt.Sprintf("fleet-%d-%d", size, i)
		c.CreateNode(name, "acme://"+name)
		pair, err := certs.Issue(ca, pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}})
		if o.StateDir, o.RunDir = filepath.Join(dir, name), filepath.Join(dir, name, "run"); err != nil || os.MkdirAll(o.RunDir, 0o755) != nil {
			t.Fatal("setting up", name, err)
		}
		api := kube.Endpoint{URL: "https://" + c.Endpoint, CA: caPEM, Cert: string(pair.Cert), Key: string(pair.Key)}
		o.Platform = joinedHost{Situation: gate.Joined, NodeName: name, Cluster: api, API: api, CanPatchNode: true}
		o.Root, o.ConfigPath = hostfs.Root(o.StateDir), filepath.Join(dir, "absent.yaml")
		var counted int64
		count := func(_ context.Context, pass output.Pass) output.Result { //nolint:unparam // an output has to return one
			var now int64
			if pass.Status.Check(check.Node).OK && pass.Status.Check(check.Endpoint).OK {
				now = 1
			}
			f.healthy.Add(now - counted)
			counted = now
			return output.Result{}
		}
		running.Go(func() { agent.RunDaemon(t.Context(), o, count) })
	}
	f.await(t, size)
	return f
}

func (f *fleet) await(t *testing.T, size int) {
	lab.Eventually(t, "every loop sees the endpoint and its Node", func() bool { return f.healthy.Load() == int64(size) })
}

// perSecond counts the agents' requests in each second of a period. A watch counts once.
func perSecond(audit []lab.AuditEvent, from time.Time, length time.Duration) (counts []int, total float64) {
	counts = make([]int, length/time.Second)
	for _, e := range audit {
		since := e.RequestReceivedTimestamp.Sub(from)
		if e.UserAgent == "nodegate" && (e.Verb != "watch" || e.Stage == "ResponseStarted") && since >= 0 && since < length {
			counts[since/time.Second]++
			total++
		}
	}
	return counts, total
}

func TestFleet(t *testing.T) {
	if why := lab.Unavailable(); why != "" {
		t.Fatal(why)
	}
	c := lab.NewCluster(t)
	c.AwaitMirrorPod(c.First, "kube-apiserver")
	// They would spend the machine on Nodes that have no kubelet.
	c.First.StopStaticPod("kube-controller-manager")
	c.First.StopStaticPod("kube-scheduler")

	var perNode []float64
	for _, size := range []int{250, 1000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			f, n := startFleet(t, c.For(t), size), float64(size)
			time.Sleep(10 * time.Second) // the first writes are over
			restBegan := time.Now()
			time.Sleep(restLength)

			dials, stopped := f.dials.Load(), time.Now()
			c.First.StopStaticPod("kube-apiserver")
			time.Sleep(outageLength)
			dials = f.dials.Load() - dials
			restarted := time.Now()
			c.First.StartStaticPod("kube-apiserver")
			back := c.First.AwaitAPIServer()
			f.await(t, size)
			recovered := time.Since(back)
			time.Sleep(recoveryLength - time.Since(restarted))

			audit := c.First.Audit()
			_, idle := perSecond(audit, restBegan, restLength)
			counts, recovery := perSecond(audit, restarted, recoveryLength)
			peak := slices.Max(counts)
			t.Logf("%d loops: at rest, %.2f requests a minute each; apiserver down, %.1f connection attempts a minute each", size,
				idle/n/restLength.Minutes(), float64(dials)/n/restarted.Sub(stopped).Minutes())
			t.Logf("recovery: %.2f requests each in the first minute, %d in the busiest second; all were back after %s\n%v",
				recovery/n, peak, recovered.Round(100*time.Millisecond), counts)
			if float64(peak) > recovery/8 {
				t.Errorf("the recovery is not spread: %d of its %.0f requests came in one second", peak, recovery)
			}
			perNode = append(perNode, (idle+recovery)/n)
		})
	}
	if len(perNode) == 2 && (perNode[0] == 0 || perNode[1] > 1.25*perNode[0]) {
		t.Errorf("requests do not grow linearly: %.2f a node in the small fleet, and %.2f in the large", perNode[0], perNode[1])
	}
}
