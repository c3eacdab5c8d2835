//go:build long

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// BenchmarkClusterAPI uses the real managers and host agent, and ten hosts with the package's own config.
func BenchmarkClusterAPI(b *testing.B) {
	c := lab.NewCluster(b)
	p := &pool{Management: c.Manage("https://" + c.First.IP + ":6443")}
	for i := range 10 {
		w := p.BootPooled(fmt.Sprint("w", i), lab.PoolOptions{})
		w.InstallPackage()
		p.hosts = append(p.hosts, w)
	}
	for _, bench := range []struct {
		name string
		run  func(*testing.B, *pool)
	}{
		{"calm", calmJoins}, {"running", runningAfterAHold}, {"shown", holdIsShown}, {"returned", hostIsReturned},
		{"released", hostsAreReleased},
	} {
		b.Run(bench.name, func(b *testing.B) { bench.run(b, p) })
	}
}

type pool struct {
	*lab.Management
	hosts []*lab.Host
	round int
}

func (p *pool) machine(w *lab.Host) string { return fmt.Sprint(w.Name, "-", p.round) }

// each does a step for every host, some seconds apart, so that two cores are enough. Then it returns the hosts to the pool.
func (p *pool) each(step func(w *lab.Host) time.Duration) series {
	p.round++
	results := make(chan time.Duration, len(p.hosts))
	for _, w := range p.hosts {
		go func() {
			var took time.Duration
			defer func() { results <- took }()
			took = step(w)
		}()
		time.Sleep(5 * time.Second)
	}
	var all series
	for range p.hosts {
		all = append(all, <-results)
	}
	for _, w := range p.hosts {
		w.Heal()
		p.Call(http.MethodDelete, lab.Machines+p.machine(w), "")
	}
	for _, w := range p.hosts {
		p.AwaitPooled(w)
		lab.Eventually(p.T, "the Node is deleted", func() bool { return p.Node(w.Name) == nil })
	}
	return all
}

func calmJoins(b *testing.B, p *pool) {
	took := p.each(func(w *lab.Host) time.Duration {
		w.Write("/etc/lab-download-seconds", "22") // so no join meets another host's claim on the same two cores
		p.Claim(w, p.machine(w), lab.MachineOptions{})
		time.Sleep(24 * time.Second)
		p.AwaitRunning(p.machine(w))
		w.Write("/etc/lab-download-seconds", "0")
		defer p.DeleteMachine(p.machine(w)) // nor the kubelets of those before it
		return preStart(w)
	})
	figure(b, "A calm join under Cluster API is held for", took.String(), "each under 250ms", took.quantile(1) < 250*time.Millisecond,
		"from the start of kubelet's unit to that of its process, when installing Kubernetes takes 22 s")
}

func runningAfterAHold(b *testing.B, p *pool) {
	measure := func(hold time.Duration, settings string) series {
		return p.each(func(w *lab.Host) time.Duration {
			before := len(p.History(w.Name))
			p.ClaimPausing(w, p.machine(w), lab.JoinConfig(settings), func() { w.Break(lab.Drop) })
			time.Sleep(hold - 15*time.Second) // the window is the rest
			w.Heal()
			lab.Eventually(b, "the Node exists", func() bool { return len(p.History(w.Name)) > before })
			registered := p.History(w.Name)[before].Seen
			for time.Since(registered) < 2*time.Minute && !p.Running(p.machine(w)) {
				time.Sleep(100 * time.Millisecond)
			}
			if held := preStart(w); held < hold {
				b.Errorf("%s was held for only %s", w.Name, held)
			}
			return time.Since(registered)
		})
	}
	const method = "from the Node's first watch event until the Machine's phase is Running, polled every 100 ms for at most 2 minutes"
	for _, hold := range []time.Duration{75 * time.Second, 4 * time.Minute} {
		took := measure(hold, "{}")
		figure(b, fmt.Sprint("The Node exists, until its Machine is Running, after a hold of ", hold), took.String(), "each within 5s", took.quantile(1) <= 5*time.Second, method)
	}
	off := measure(75*time.Second, "clusterAPI: {enabled: false}")
	figure(b, "The same after 75 s, with clusterAPI.enabled false", fmt.Sprint(off, ": ", []time.Duration(off)), "none", true, method)
}

func holdIsShown(b *testing.B, p *pool) {
	for _, when := range []string{"the claim", "kubelet's start"} {
		took := p.each(func(w *lab.Host) time.Duration {
			var began time.Time
			drop := func() { began = time.Now(); w.Break(lab.Drop) }
			if when == "the claim" {
				drop()
				p.Claim(w, p.machine(w), lab.MachineOptions{})
			} else {
				p.ClaimPausing(w, p.machine(w), lab.MachineOptions{}, drop)
			}
			lab.Eventually(b, "NodegateReady is False with reason Timeout", func() bool {
				shown := p.Ready(w)
				return shown.Status == "False" && shown.Reason == "Timeout"
			})
			took := time.Since(began)
			p.DeleteMachine(p.machine(w))
			p.AwaitPooled(w)
			return took
		})
		figure(b, "The endpoint's packets are dropped from "+when+", until the ByoHost shows Timeout", took.String(), "each within 15s",
			took.quantile(1) <= 15*time.Second, "from the nftables rule, polled every 100 ms")
	}
}

func hostIsReturned(b *testing.B, p *pool) {
	took := p.each(func(w *lab.Host) time.Duration {
		p.ClaimPausing(w, p.machine(w), lab.MachineOptions{}, func() { w.Break(lab.Drop) })
		w.AwaitPhase("HoldingRegistration")
		began := time.Now()
		p.DeleteMachine(p.machine(w))
		p.AwaitPooled(w)
		return time.Since(began)
	})
	figure(b, "A held host's Machine is deleted, until the host is in the pool", took.String(), "each within 30s", took.quantile(1) <= 30*time.Second,
		"until the host agent says that it waits for a claim, after its reset and its uninstall script")

	took = p.each(func(w *lab.Host) time.Duration {
		const timeout = 20 * time.Second
		resets := w.Resets()
		p.ClaimPausing(w, p.machine(w), lab.JoinConfig(fmt.Sprintf("hold: {timeout: %s, onTimeout: fail}", timeout)), func() { w.Break(lab.Drop) })
		deadline := time.Now().Add(timeout)
		time.Sleep(timeout)
		lab.Eventually(b, "BYOH resets the host", func() bool { return w.Resets() > resets })
		if !strings.Contains(w.Journal("kubelet"), "reached its deadline") {
			b.Errorf("%s was reset for another reason", w.Name)
		}
		p.DeleteMachine(p.machine(w)) // as a MachineHealthCheck would
		p.AwaitPooled(w)
		return time.Since(deadline)
	})
	figure(b, "A hold fails at its deadline, until the host is in the pool", took.String(), "each within 30s", took.quantile(1) <= 30*time.Second,
		"BYOH resets the host and tries again; the Machine is deleted as soon as that reset is seen")
}
