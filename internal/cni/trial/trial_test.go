package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/gate"
	"nodegate/internal/worker"
	"nodegate/test/fixture"
)

// These are for timings that the lab does not make. Its scenarios have the real programs' words.

const dir = "/etc/kubernetes/manifests"

type node struct {
	*Trial
	Target
	t *testing.T

	mu        sync.Mutex
	sandboxes []cni.Sandbox
	log       []string
	mirrored  bool
	apiError  error
}

func (n *node) with(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *node) Sandboxes(_ context.Context, _ string, withAddresses func(cni.Sandbox) bool) (found []cni.Sandbox, _ error) {
	n.with(func() { found = slices.Clone(n.sandboxes) })
	return slices.DeleteFunc(found, func(s cni.Sandbox) bool { return !withAddresses(s) }), nil
}

func (n *node) PinnedImage(context.Context, string) string { return "pinned" }

func (n *node) starts(name, address string) {
	n.with(func() {
		n.sandboxes = append(n.sandboxes, cni.Sandbox{Name: name, Created: time.Now(), Addresses: []netip.Addr{netip.MustParseAddr(address)}})
	})
}

func (n *node) fails(why string) {
	text := fmt.Sprintf(`E0101 00:00:00.0 1 a.go:1] "CreatePodSandbox for pod failed" err=%q pod="kube-system/%s"`, "rpc error: code = Unknown desc = "+why, n.mirror())
	entry, _ := json.Marshal(map[string]string{"MESSAGE": text, "__REALTIME_TIMESTAMP": strconv.FormatInt(time.Now().UnixMicro(), 10)})
	n.with(func() {
		n.log = slices.Insert(n.log, 0, string(entry), strings.Replace(string(entry), "CreatePodSandbox", "A line of the same time", 1))
	})
}

func (n *node) expect(after time.Duration, reason check.Reason, ok bool, message string) {
	n.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if c := n.Check(); c.Reason != reason || c.OK != ok || !strings.Contains(c.Message, message) {
		n.t.Fatalf("%+v, want %s with %q", c, reason, message)
	}
}

func withTrial(t *testing.T, test func(*node)) {
	fixture.Bubble(t, func(t *testing.T) {
		n := &node{t: t, mirrored: true, Target: Target{
			Join: "j", Socket: "/cri", NodeName: "n", PodCIDRs: "10.244.1.0/24", Network: cni.NetworkInUse{Written: time.Now().Add(-time.Second)},
		}}
		n.Trial = New(Host{
			Root: fixture.Tree(t, nil), Pods: n,
			Journal: func(context.Context, ...string) (lines []string, _ error) {
				n.with(func() { lines = slices.Clone(n.log) })
				return lines, nil
			},
			HasPod: func(context.Context, string, string) (has bool, err error) {
				n.with(func() { has, err = n.mirrored && n.apiError == nil, n.apiError })
				return has, err
			},
		}, worker.NewSignal())
		test(n)
	})
}

// begin places the manifest, and dates it by the bubble's clock.
func (n *node) begin() {
	n.SetTarget(n.t.Context(), n.Target, dir)
	synctest.Wait()
	if err := n.manifest(dir).write(n.t.Context(), n.pod(), "pause"); err != nil {
		n.t.Fatal(err)
	}
	fixture.Touch(n.t, n.host.Root, dir+"/"+File, time.Now())
	n.worker.Trigger()
	time.Sleep(time.Millisecond)
}

func TestFirstErrorOfTheLatestStepIsQuoted(t *testing.T) {
	withTrial(t, func(n *node) {
		n.begin()
		n.fails(`failed to get sandbox image "a": not found`)
		n.expect(3*time.Second, check.TrialFailing, false, "not found")
		n.fails(`failed to setup network for sandbox "a": the cause, with password=hunter2`)
		time.Sleep(time.Millisecond)
		n.fails(`failed to setup network for sandbox "b": a consequence`)
		n.expect(time.Minute, check.TrialFailing, false, "the cause, with password=[redacted]")
		n.starts(n.mirror(), "10.244.1.2")
		n.expect(time.Second, check.OK, true, "10.244.1.2")
	})
}

func TestOnlyEvidenceHolds(t *testing.T) {
	withTrial(t, func(n *node) {
		n.begin()
		n.expect(44*time.Second, check.TrialPending, false, "")
		n.expect(2*time.Second, check.TrialNotMade, true, "neither started nor failed")
	})
	withTrial(t, func(n *node) {
		n.mirrored = false
		n.begin()
		n.fails("failed to setup network: pod not found")
		n.expect(31*time.Second, check.TrialNotMade, true, "no mirror pod")
	})
	withTrial(t, func(n *node) {
		n.mirrored = false
		n.begin()
		n.fails("failed to setup network: pod not found")
		time.Sleep(2 * time.Second)
		n.with(func() { n.mirrored = true })
		n.expect(10*time.Second, check.TrialPending, false, "")
	})
	withTrial(t, func(n *node) {
		n.SetTarget(n.t.Context(), n.Target, "")
		n.expect(0, check.TrialNotMade, true, "staticPodPath")
	})
	withTrial(t, func(n *node) {
		fixture.Write(n.t, n.host.Root, dir, "a file")
		n.SetTarget(n.t.Context(), n.Target, dir)
		n.Write(n.t.Context(), dir, gate.PlaceTrial)
		n.expect(5*time.Second, check.TrialNotMade, true, "not a directory")
	})
}

func TestOutageOfTheAPIServerDoesNotUseUpThePatience(t *testing.T) {
	withTrial(t, func(n *node) {
		n.apiError = errors.New("refused")
		n.begin()
		n.fails("failed to setup network: the cause")
		n.expect(2*time.Minute, check.NotChecked, false, "")
		n.with(func() { n.apiError = nil })
		n.expect(3*time.Second, check.TrialFailing, false, "the cause")
	})
}

func TestAnyPodSinceTheConfigIsProof(t *testing.T) {
	withTrial(t, func(n *node) {
		n.starts("older", "10.88.0.2")
		n.starts(PodPrefix+"earlier-n", "10.244.1.2")
		time.Sleep(time.Second)
		n.Network.Written = time.Now()
		n.SetTarget(n.t.Context(), n.Target, dir)
		n.expect(time.Second, check.TrialPending, false, "")
		n.starts("logger", "10.244.1.3")
		n.expect(time.Second, check.OK, true, "logger")
	})
}

func TestRangeIsComparedWithTheNodes(t *testing.T) {
	for _, c := range []struct {
		ranges, cidrs, address string
		reason                 check.Reason
		ok                     bool
	}{
		{"10.244.1.0/24", "10.244.1.0/24", "10.244.1.2", check.OK, true},
		{"10.244.2.0/24", "fd00::/64 10.244.1.0/24", "10.244.2.2", check.TrialWrongRange, false},
		{"10.244.0.0/16", "10.244.1.0/24", "10.244.0.2", check.TrialWrongRange, true},
		{"10.244.2.0/24", "", "10.244.2.2", check.OK, true},
		{"10.244.2.0/24", "fd00::/64", "10.244.2.2", check.OK, true},
		{"", "10.244.1.0/24", "192.168.0.2", check.OK, true},
	} {
		withTrial(t, func(n *node) {
			n.Network.Ranges, n.PodCIDRs = c.ranges, c.cidrs
			n.begin()
			n.starts(n.mirror(), c.address)
			n.expect(time.Second, c.reason, c.ok, c.address)
		})
	}
}

func TestFailureOutlastsTheHoldAsAWarningUntilAPodStarts(t *testing.T) {
	withTrial(t, func(n *node) {
		n.begin()
		n.fails("the cause")
		n.expect(3*time.Second, check.TrialFailing, false, "")
		n.SetTarget(n.t.Context(), Target{Join: "j", Socket: "/cri", Over: true}, "")
		if n.Write(n.t.Context(), dir, gate.RemoveTrial); n.Placed(dir) {
			t.Error("the manifest stays")
		}
		n.expect(time.Hour, check.TrialFailing, true, "the cause")
		n.starts("web", "10.244.1.2")
		n.expect(time.Minute, check.OK, true, "web")
	})
}

// The output that removes the manifest may be quicker than the loop, which tells the monitor that the hold is over.
func TestFailureOutlastsItsManifest(t *testing.T) {
	withTrial(t, func(n *node) {
		n.begin()
		n.fails("failed to setup network: the cause")
		n.expect(3*time.Second, check.TrialFailing, false, "the cause")
		n.Write(n.t.Context(), dir, gate.RemoveTrial)
		time.Sleep(time.Second)
		n.SetTarget(n.t.Context(), Target{Join: n.Join, Socket: n.Socket, Over: true}, "")
		n.expect(0, check.TrialFailing, true, "the cause")
	})
}
