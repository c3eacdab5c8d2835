//go:build long

package bench

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// This file measures the time from when CNI works until a waiting pod is bound. Each trial is a real join.

const boundTarget, trialTarget = 300 * time.Millisecond, 600 * time.Millisecond

const noTrial = "cni: {trial: false}"

// timesToBind joins the hosts, each with a pod waiting. When the last Node has that age, it makes their CNIs work one after another.
func timesToBind(c *lab.Cluster, hosts []*lab.Host, age time.Duration, makeWork func(*lab.Host)) (took series) {
	for _, w := range hosts {
		c.CreatePod(w.Name)
		c.Join(w)
	}
	time.Sleep(age)
	for _, w := range hosts {
		bound := c.WatchBinding(w.Name)
		time.Sleep(rand.N(time.Second))
		works := time.Now()
		makeWork(w)
		took = append(took, bound().Sub(works))
		c.AwaitPodRunning(w.Name)
	}
	for _, w := range hosts {
		c.DeletePod(w.Name)
		w.Run("kubeadm reset --force; rm -f /etc/cni/net.d/*.conflist")
		c.DeleteNode(w.Name)
	}
	return took
}

func bound(b *testing.B, c *lab.Cluster, first *lab.Host) {
	const method, old = "a join for each trial; from the write or the listen until a watch shows the pod bound", 10 * time.Second
	hosts := []*lab.Host{first, c.Boot("bound1"), c.Boot("bound2"), c.Boot("bound3"), c.Boot("bound4")}
	twice := func(makeWork func(*lab.Host), prepare func(*lab.Host)) (took series) {
		for range 2 {
			for _, w := range hosts {
				prepare(w)
			}
			took = append(took, timesToBind(c, hosts, old, makeWork)...)
		}
		return took
	}
	show := func(what string, took series, target time.Duration) {
		figure(b, "CNI starts to work, until a pod is bound: "+what, took.String(), "median "+target.String(), took.quantile(.5) <= target, method)
	}
	newConfig := (*lab.Host).InstallCNI
	figure(b, "CNI starts to work, until a pod is bound: without the agent", twice(newConfig, func(*lab.Host) {}).String(), "none", true, method)
	for _, w := range hosts {
		w.InstallAgent(ahead(c))
		w.Run("cp /shared/standin /opt/cni/bin/cilium-cni; mkdir -p /run/cilium")
	}
	show("a new config, with the trial", twice(newConfig, func(*lab.Host) {}), trialTarget)

	var young series
	for _, w := range slices.Repeat(hosts, 2) {
		young = append(young, timesToBind(c, []*lab.Host{w}, time.Second/2, newConfig)...)
	}
	figure(b, "CNI starts to work, until a pod is bound: with the trial, on a Node that is about a second old", young.String(), "none", true, method)

	listeners := map[*lab.Host]net.Listener{}
	show("a daemon's socket, with the trial", twice(func(w *lab.Host) { listeners[w] = serveAsCilium(b, w) }, func(w *lab.Host) {
		if listener := listeners[w]; listener != nil {
			_ = listener.Close()
		}
		w.Write("/etc/cni/net.d/05.conflist", lab.DaemonCNI)
	}), trialTarget)
	show("a new config, without the trial", twice(newConfig, func(w *lab.Host) { w.Configure(ahead(c), noTrial) }), boundTarget)
}

// boundLate has no target: after its first two minutes, kubelet's own periods decide.
func boundLate(b *testing.B, c *lab.Cluster, _ *lab.Host) {
	const each = 8
	var hosts []*lab.Host
	for i := range 2 * each {
		w := c.Boot(fmt.Sprint("late", i))
		if i%2 == 1 {
			w.InstallAgent(ahead(c))
		}
		c.CreatePod(w.Name)
		c.Join(w)
		hosts = append(hosts, w)
	}
	time.Sleep(125 * time.Second)
	var works []time.Time
	var bound []func() time.Time
	for _, w := range hosts {
		time.Sleep(rand.N(3 * time.Second))
		bound, works = append(bound, c.WatchBinding(w.Name)), append(works, time.Now())
		w.InstallCNI()
	}
	var took [2]series
	for i := range hosts {
		took[i%2] = append(took[i%2], bound[i]().Sub(works[i]))
	}
	figure(b, "CNI starts to work after kubelet's first two minutes, until a pod is bound", fmt.Sprintf("%s; without the agent: %s", took[1], took[0]),
		"none", true, "a host for each trial; from the write of the config until a watch shows the pod bound")
}

// awaitCNI returns when the daemon wrote its last file, or when Cilium's agent first answered. kube-router writes its config more than once.
func awaitCNI(b *testing.B, w *lab.Host, cni lab.CNI) time.Time {
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(5 * time.Millisecond) {
		if cni.Name == lab.Cilium.Name {
			if asked := time.Now(); w.CiliumServes() {
				return asked
			}
			continue
		}
		content, _ := os.ReadFile(w.Path(cni.Works))
		if info, err := os.Stat(w.Path(cni.Works)); err == nil && strings.Contains(string(content), cni.Once) {
			return info.ModTime()
		}
	}
	b.Fatalf("%s never works", cni.Name)
	return time.Time{}
}

// BenchmarkRealCNI also counts the pods that are bound early. Only Cilium may have one, since it takes the latch away itself.
func BenchmarkRealCNI(b *testing.B) {
	for _, cni := range []lab.CNI{lab.Flannel, lab.KubeRouter, lab.Cilium} {
		b.Run(cni.Name, func(b *testing.B) {
			c := lab.NewCluster(b)
			if cni.Name == lab.Cilium.Name {
				c.StartCiliumOperator()
			}
			var took series
			early := 0
			for i := range 10 {
				w := c.Boot(fmt.Sprint("w", i))
				w.InstallAgent(ahead(c), noTrial)
				c.Deploy(cni, w.Name)
				c.CreatePod(w.Name)
				bound := c.WatchBinding(w.Name)
				c.Join(w)
				works := awaitCNI(b, w, cni)
				if after := bound().Sub(works); after < 0 {
					early++
				} else {
					took = append(took, after)
				}
				c.AwaitPodRunning(w.Name)
				w.PowerOff()
			}
			figure(b, cni.Name+" starts to work, until a pod is bound", fmt.Sprintf("%s; %d bound early", took, early),
				"median 300ms", (early == 0 || cni.Name == lab.Cilium.Name) && took.quantile(.5) <= boundTarget,
				"a clean join with cni.trial off for each trial; from the daemon's last write, or its first answer, until a watch shows the pod bound")
		})
	}
}
