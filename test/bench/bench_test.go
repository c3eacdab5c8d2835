//go:build long

// Package bench measures the agent in the lab. Each figure is printed with its method and its target.
package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"nodegate/test/lab"
)

const unavailable = "NetworkUnavailable"

type series []time.Duration

func (s series) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)].Round(100 * time.Microsecond)
}

func (s series) String() string {
	return fmt.Sprintf("median %s, p99 %s, max %s (n=%d)", s.quantile(.5), s.quantile(.99), s.quantile(1), len(s))
}

func figure(b *testing.B, name, result, target string, reached bool, method string) {
	fmt.Printf("\n%s\n  result: %s\n  target: %s (reached: %v)\n  method: %s\n\n", name, result, target, reached, method)
	if !reached {
		b.Fail()
	}
}

func BenchmarkAgent(b *testing.B) {
	c := lab.NewCluster(b)
	for _, bench := range []struct {
		name string
		run  func(*testing.B, *lab.Cluster, *lab.Host)
	}{
		{"bound", bound}, {"bound-late", boundLate}, {"lift", lift}, {"start", start}, {"window", window}, {"slow", slow},
	} {
		b.Run(bench.name, func(b *testing.B) {
			c := c.For(b)
			bench.run(b, c, c.Boot(bench.name))
		})
	}
}

func ahead(c *lab.Cluster) string { return "apiserver: {stableFor: 1s, endpoint: " + c.Endpoint + "}" }

// awaitCondition returns when the lab's watch first saw the condition with that status, after since.
func awaitCondition(b *testing.B, c *lab.Cluster, node, status string, since time.Time) (seen time.Time) {
	lab.Eventually(b, unavailable+"="+status, func() bool {
		history := c.History(node)
		i := slices.IndexFunc(history, func(e lab.NodeEvent) bool {
			return e.Seen.After(since) && string(lab.ConditionOf(&e.Object, unavailable).Status) == status
		})
		if i >= 0 {
			seen = history[i].Seen
		}
		return i >= 0
	})
	return seen
}

// serveAsCilium answers on the socket of Cilium's agent, until the listener is closed.
func serveAsCilium(b *testing.B, w *lab.Host) net.Listener {
	listener, err := net.Listen("unix", w.Path("/run/cilium/cilium.sock"))
	if err != nil {
		b.Fatal(err)
	}
	go func() { _ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	return listener
}

func lift(b *testing.B, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(ahead(c), noTrial)
	w.Run("cp /shared/standin /opt/cni/bin/cilium-cni; mkdir -p /run/cilium")
	c.Join(w)
	const config = "/etc/cni/net.d/05.conflist"
	for _, kind := range []string{"file", "socket"} {
		var took series
		for range 100 {
			w.Run("nodegate release")
			w.Write(config, map[string]string{"file": lab.LeftoverCNI, "socket": lab.DaemonCNI}[kind])
			armed := time.Now()
			// The hold is armed again by hand, which saves a join for each trial.
			w.Run(`flock /run/nodegate/state.lock sed -i 's/"scheduling":{/&"active":true,/' /var/lib/nodegate/state.json`)
			awaitCondition(b, c, w.Name, "True", armed)
			time.Sleep(100*time.Millisecond + rand.N(200*time.Millisecond))

			works, undo := time.Now(), func() error { return nil }
			if kind == "file" {
				w.Write(config, lab.BridgeCNI)
			} else {
				undo = serveAsCilium(b, w).Close
			}
			took = append(took, awaitCondition(b, c, w.Name, "False", works).Sub(works))
			_ = undo()
		}
		figure(b, "CNI starts to work, until the hold is lifted: "+kind+" event", took.String(), "median 100ms, p99 300ms",
			took.quantile(.5) <= 100*time.Millisecond && took.quantile(.99) <= 300*time.Millisecond,
			"from writing a working config, or opening the agent's socket, until a watch on the apiserver shows the condition false")
	}
}

func kubeletStarted(b *testing.B, w *lab.Host) time.Time {
	started, err := time.Parse("Mon 2006-01-02 15:04:05.000000 MST", w.Run("systemctl show kubelet --timestamp=us+utc -P ExecMainStartTimestamp"))
	if err != nil {
		b.Fatal(err)
	}
	return started
}

// preStart is how long systemd took from the start of kubelet's unit to the start of its process.
func preStart(w *lab.Host) time.Duration {
	micros := func(property string) time.Duration {
		n, _ := strconv.ParseInt(w.Run("systemctl show kubelet -P "+property+"TimestampMonotonic"), 10, 64)
		return time.Duration(n) * time.Microsecond
	}
	return micros("ExecMainStart") - micros("InactiveExit")
}

func start(b *testing.B, c *lab.Cluster, gated *lab.Host) {
	gated.InstallAgent(ahead(c))
	var joins, wholeJoins, restarts [2]series
	for i, w := range []*lab.Host{c.Boot("plain"), gated} {
		for range 10 {
			w.Reset()
			c.DeleteNode(w.Name)
			time.Sleep(2500 * time.Millisecond) // the window fills again
			began := time.Now()
			c.Join(w)
			wholeJoins[i], joins[i] = append(wholeJoins[i], time.Since(began)), append(joins[i], preStart(w))
		}
		w.InstallCNI()
		for range 20 {
			time.Sleep(2 * time.Second) // kubelet is busy for its first second
			w.Run("systemctl restart kubelet")
			restarts[i] = append(restarts[i], preStart(w))
		}
		w.Run("systemctl stop kubelet")
	}
	const method = "systemd's times from the start of kubelet's unit to that of its process; the median with the agent less the median without"
	added := func(s [2]series) time.Duration { return s[1].quantile(.5) - s[0].quantile(.5) }
	figure(b, "Added to a join with no faults, with the endpoint configured ahead",
		fmt.Sprintf("%s; with: %s; all of kubeadm join: %s against %s", added(joins), joins[1], wholeJoins[1].quantile(.5), wholeJoins[0].quantile(.5)),
		"250ms", added(joins) <= 250*time.Millisecond, method)
	figure(b, "Added to a kubelet restart on a joined node", fmt.Sprintf("%s; with: %s", added(restarts), restarts[1]),
		"50ms, aiming at 10", added(restarts) <= 50*time.Millisecond, method)
}

func window(b *testing.B, c *lab.Cluster, w *lab.Host) {
	const length = 3 * time.Second
	w.InstallAgent("apiserver: {stableFor: 3s}")
	var toStart, toNode series
	for _, fault := range slices.Repeat([]lab.Fault{lab.Drop, lab.Hang, lab.Reset, lab.Refuse}, 2) {
		join := c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {}})
		time.Sleep(time.Second)
		w.Flap(3*time.Second+rand.N(500*time.Millisecond), 0, fault)
		healed := time.Now()
		var waiter struct {
			Data struct {
				Updated struct {
					Up   time.Duration
					Wall time.Time
				}
				Window struct {
					First, Last time.Duration
					Latest      struct{ OK bool }
				}
			}
		}
		lab.Eventually(b, "a probe has passed since the fault", func() bool {
			if err := json.Unmarshal([]byte(w.Run("cat /run/nodegate/waiter.json")), &waiter); err != nil {
				b.Fatal(err)
			}
			return waiter.Data.Window.Latest.OK && waiter.Data.Updated.Wall.Add(waiter.Data.Window.Last-waiter.Data.Updated.Up).After(healed)
		})
		full := waiter.Data.Updated.Wall.Add(waiter.Data.Window.First + length - waiter.Data.Updated.Up)
		join.Succeeds()
		started := kubeletStarted(b, w)
		lab.Eventually(b, "the Node appears", func() bool {
			history := c.History(w.Name)
			i := slices.IndexFunc(history, func(e lab.NodeEvent) bool { return e.Type == "ADDED" && e.Seen.After(healed) })
			if i >= 0 {
				toNode = append(toNode, history[i].Seen.Sub(healed)-length)
			}
			return i >= 0
		})
		toStart = append(toStart, started.Sub(full))
		w.Reset()
		c.DeleteNode(w.Name)
	}
	figure(b, "The window completes, until kubelet is started", toStart.String(), "100ms", toStart.quantile(.5) <= 100*time.Millisecond,
		"from the first good sample plus the window, until systemd starts kubelet's process; the ID's fsyncs included")
	figure(b, "The last fault ends, until the Node appears, beyond the window", toNode.String(), "5s", toNode.quantile(1) <= 5*time.Second,
		"from the end of a drop, hang, reset or refusal until a watch sees the Node, less the window")
}
