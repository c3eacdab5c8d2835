//go:build long

package bench

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// This file measures the time from when CNI works until a waiting pod is bound. Each trial is a real join.

const boundTarget = 300 * time.Millisecond

// timeToBind joins a host with a pod waiting, makes its CNI work, and resets it again.
func timeToBind(c *lab.Cluster, w *lab.Host, makeWork func()) time.Duration {
	c.CreatePod(w.Name)
	bound := c.WatchBinding(w.Name)
	c.Join(w)
	time.Sleep(time.Second + rand.N(time.Second))
	works := time.Now()
	makeWork()
	took := bound().Sub(works)
	c.DeletePod(w.Name)
	w.Run("kubeadm reset --force; rm -f /etc/cni/net.d/*.conflist")
	c.DeleteNode(w.Name)
	return took
}

func bound(b *testing.B, c *lab.Cluster, w *lab.Host) {
	const method = "a join for each trial; from the write or the listen, 1 to 2 s after the join, until a watch shows the pod bound"
	w.InstallAgent(ahead(c))
	w.Run("cp /shared/standin /opt/cni/bin/cilium-cni; mkdir -p /run/cilium")
	plain := c.Boot("bound-plain")
	var alone, file, socket series
	for range 20 {
		alone = append(alone, timeToBind(c, plain, plain.InstallCNI))
		file = append(file, timeToBind(c, w, w.InstallCNI))

		w.Write("/etc/cni/net.d/05.conflist", lab.DaemonCNI)
		var listener net.Listener
		socket = append(socket, timeToBind(c, w, func() { listener = serveAsCilium(b, w) }))
		_ = listener.Close()
	}
	figure(b, "CNI starts to work, until a pod is bound: a new config", fmt.Sprintf("%s; without the agent: %s", file, alone),
		"median 300ms", file.quantile(.5) <= boundTarget, method)
	figure(b, "CNI starts to work, until a pod is bound: a daemon's socket", socket.String(), "median 300ms", socket.quantile(.5) <= boundTarget, method)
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
	if why := lab.Unavailable(); why != "" {
		b.Skip(why)
	}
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
				w.InstallAgent(ahead(c))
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
				"a clean join for each trial; from the daemon's last write, or its first answer, until a watch shows the pod bound")
		})
	}
}
