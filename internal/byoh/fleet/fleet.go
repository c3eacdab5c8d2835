// Package fleet shows and releases BYOH hosts from the management cluster, and tells Prometheus where they are.
package fleet

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
)

const (
	// unknownPhase is that of a host that nodegate does not report on.
	unknownPhase gate.Phase = "Unknown"
	// reportLag is longer than the agent's report takes to follow a join.
	reportLag = time.Minute
)

// Fleet is every host. Its JSON is a public contract.
type Fleet struct {
	Hosts []Host `json:"hosts"`
	// Warning says why the Machines could not be read, if they could not.
	Warning string `json:"warning,omitempty"`

	machinesErr error
}

// Host is one ByoHost.
type Host struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Phase     gate.Phase   `json:"phase"`
	Ready     bool         `json:"ready"`
	Reason    check.Reason `json:"reason"`
	Message   string       `json:"message"`
	Remedy    string       `json:"remedy"`
	// Since is when the phase or the readiness last changed, by the host's clock.
	Since      time.Time  `json:"since,omitzero"`
	Seconds    float64    `json:"seconds"`
	Cluster    string     `json:"cluster"`
	Machine    string     `json:"machine"`
	ProviderID string     `json:"providerID"`
	Version    string     `json:"version"`
	Mode       string     `json:"mode"`
	Address    netip.Addr `json:"address"`
	LastSeen   time.Time  `json:"lastSeen,omitzero"`

	// claim is the ByoMachine.
	claim   key
	metrics string
	hold    gate.HoldName
	release byoh.Release
	// These are the host agent's.
	cleaningUp, retrying bool
	bootstrapped         time.Time
}

type key struct{ namespace, name string }

func (k key) String() string { return k.namespace + "/" + k.name }

func (h Host) key() key { return key{h.Namespace, h.Name} }

func hostOf(h *byoh.Host) (key, Host) {
	r, claim := h.Report(), h.Status.MachineRef
	agent, lastSeen := h.Agent()
	host := Host{
		Namespace: h.Metadata.Namespace, Name: h.Metadata.Name, Phase: cmp.Or(r.Phase, unknownPhase), Ready: r.Ready,
		Reason: cmp.Or(r.Reason, notReported), Message: r.Message, Remedy: r.Remedy, Since: r.Since.UTC(), ProviderID: r.ProviderID,
		Cluster: h.Metadata.Labels["cluster.x-k8s.io/cluster-name"], Machine: claim.Name, claim: key{claim.Namespace, claim.Name},
		Version: agent.Version, Mode: agent.Mode, Address: h.Address(), LastSeen: lastSeen.UTC(), metrics: agent.Metrics,
		hold: r.Hold, release: r.Release, cleaningUp: h.Released(), retrying: h.Retrying(), bootstrapped: h.BootstrappedAt(),
	}
	return host.key(), host
}

// machine has the fields that Cluster API's v1beta1 and v1beta2 share.
type machine struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct {
		InfrastructureRef kube.Reference
		ProviderID        string
	}
}

func machineOf(m *machine) (key, machine) { return key{m.Metadata.Namespace, m.Metadata.Name}, *m }

// assemble puts held hosts first, with the longest held on top.
func assemble(hosts map[key]Host, machines map[key]machine, now time.Time) []Host {
	byClaim := map[key]machine{}
	for _, m := range machines {
		if ref := m.Spec.InfrastructureRef; ref.Kind == "ByoMachine" {
			byClaim[key{m.Metadata.Namespace, ref.Name}] = m
		}
	}
	sorted := make([]Host, 0, len(hosts))
	for _, h := range hosts {
		// A host that is claimed from another namespace, or whose Machine is gone, keeps the name of its ByoMachine.
		if m, found := byClaim[h.claim]; found {
			h.Machine, h.ProviderID = m.Metadata.Name, cmp.Or(m.Spec.ProviderID, h.ProviderID)
		}
		sorted = append(sorted, h.at(now))
	}
	slices.SortFunc(sorted, func(a, b Host) int {
		order := cmp.Compare(a.group(), b.group())
		if order == 0 && !a.Ready {
			order = a.Since.Compare(b.Since)
		}
		return cmp.Or(order, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sorted
}

// at fills in what depends on the time.
func (h Host) at(now time.Time) Host {
	fault := func(reason check.Explanation, message string) {
		h.Ready, h.Reason, h.Message, h.Remedy = false, reason.Reason, message, reason.Remedy
	}
	silence := now.Sub(h.LastSeen)
	isSilent := !h.LastSeen.IsZero() && silence >= byoh.StaleAfter
	switch {
	case isSilent && h.cleaningUp: // the agent writes nothing during a clean-up
		fault(cleanupStuck, "its Machine is gone, and BYOH has not returned it to the pool")
	case h.retrying && (h.Ready || isSilent): // nor does it send heartbeats between two tries
		fault(bootstrapFailing, "its bootstrap data has failed, and BYOH tries again at growing intervals")
	case isSilent:
		h.Since = h.LastSeen
		fault(stale, fmt.Sprintf("nodegate has been silent for %s, and its last reason was %s", duration.HumanDuration(silence), h.Reason))
	case h.Ready && h.Phase == gate.Idle && !h.cleaningUp && !h.bootstrapped.IsZero() && now.Sub(h.bootstrapped) > reportLag:
		fault(notANode, "BYOH has bootstrapped it, and it is no node of any cluster, as after a `kubeadm reset`")
	}
	if !h.Since.IsZero() {
		h.Seconds = max(0, now.Sub(h.Since)).Truncate(time.Second).Seconds()
	}
	return h
}

// group is how the hosts are sorted and counted.
type group int

const (
	held group = iota
	faulty
	silent
	wouldHaveHeld
	unreported
	working
)

var groupNames = [...]string{"held", "faulty", "stale", "would have been held", "not reported", "OK"}

func (h Host) group() group {
	switch {
	case h.Reason == stale.Reason:
		return silent
	case h.Phase.Holding():
		return held
	case h.Reason == notReported:
		return unreported
	case !h.Ready:
		return faulty
	case h.Reason == byoh.WouldHaveHeld:
		return wouldHaveHeld
	}
	return working
}

// NeedsAttention reports whether any host is held, faulty or stale.
func (f Fleet) NeedsAttention() bool {
	return slices.ContainsFunc(f.Hosts, func(h Host) bool { return h.group() <= silent })
}
