// Command demo shows the same kubeadm join twice on real hosts: without the agent, and with it.
package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"nodegate/test/lab"
)

// stage is the lab.T of a program that is not a test.
type stage struct {
	cleanups []func()
	failed   bool
	began    time.Time
}

func (s *stage) Helper()                         {}
func (s *stage) Failed() bool                    { return s.failed }
func (s *stage) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *stage) Logf(format string, args ...any) { fmt.Printf("  "+format+"\n", args...) }

func (s *stage) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "The demo failed: "+format+"\n", args...)
	s.failed = true
	runtime.Goexit()
}

// say adds a line to the timeline.
func (s *stage) say(format string, args ...any) {
	fmt.Printf("  %5.1fs  %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

// do runs f to its end, or to its Fatalf.
func do(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func main() {
	if why := lab.Unavailable(); why != "" {
		fmt.Fprintf(os.Stderr, "The demo cannot run: %s. Try `sudo make demo`.\n", why)
		os.Exit(1)
	}
	s := &stage{}
	do(s.play)
	for _, cleanup := range slices.Backward(s.cleanups) {
		do(cleanup)
	}
	if s.failed {
		os.Exit(1)
	}
}

func (s *stage) play() {
	fmt.Println("Setting up a lab of real systemd, containerd and kubeadm hosts, in namespaces of their own.")
	l := lab.Start(s)
	s.Logf("building the package")
	l.Deb()
	s.Logf("kubeadm init, with Kubernetes %s and cgroup %s", l.Version, lab.CgroupVersion())
	c := l.Init(l.Boot("cp1"), lab.Options{})

	fmt.Println("\nEach worker has a CNI config that looks right, but has an MTU that the kernel refuses.\nA pod waits for it, and the endpoint flaps as it joins.")
	fmt.Println("\nWithout nodegate")
	plain := c.Boot("plain")
	s.join(c, plain)
	c.AwaitPodBound(plain.Name)
	s.say("the pod is bound")
	var failure string
	lab.Eventually(s, "the pod fails", func() bool {
		for _, event := range c.Events(plain.Name) {
			if event.Reason == "FailedCreatePodSandBox" {
				failure = event.Message[max(0, strings.Index(event.Message, "plugin type")):]
			}
		}
		return failure != ""
	})
	s.say("the pod is stuck in ContainerCreating: %s", failure)

	fmt.Println("\nWith nodegate (and a window of 5s)")
	gated := c.Boot("gated")
	gated.InstallAgent("apiserver: {stableFor: 5s}")
	s.join(c, gated)
	c.PodStaysUnbound(gated.Name)
	gated.AwaitReason("TrialFailing")
	s.say("the Node is Ready but cordoned, and the pod is waiting")
	s.say("nodegate: %s", gated.Status().Summary)
	c.CNIDaemonSet(gated.Name, strings.Replace(lab.InstallBridge, "10.244.0.0/16", c.Node(gated.Name).Spec.PodCIDR, 1))
	s.say("a host-network DaemonSet is created, to install a working CNI")
	s.say("the pod is running, with IP %s", c.AwaitPodRunning(gated.Name))

	fmt.Printf("\n$ nodegate status\n%s\n\nCleaning up.\n", gated.Run("nodegate status"))
}

func (s *stage) join(c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/cni/net.d/10-site.conflist", lab.HugeMTU)
	c.CreatePod(w.Name)
	s.began = time.Now()
	s.say("kubeadm join")
	join := c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {}})

	registered := false
	pass := func(d time.Duration) {
		for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
			if events := c.History(w.Name); len(events) > 0 && !registered {
				registered = true
				s.say("the Node is created, with providerID: %s", cmp.Or(events[0].Object.Spec.ProviderID, "none"))
			}
		}
	}
	for _, fault := range []lab.Fault{lab.Reset, lab.Hang, lab.Refuse} {
		pass(2 * time.Second)
		w.Break(fault)
		s.say("the endpoint breaks (%s)", fault.Name)
		pass(2500 * time.Millisecond)
		if status := w.Status(); status.Summary != "" {
			s.say("nodegate: %s", status.Summary)
		}
		w.Heal()
		s.say("the endpoint is back")
	}
	lab.Eventually(s, "the Node appears", func() bool {
		pass(100 * time.Millisecond)
		return registered
	})
	join.Succeeds()
}
