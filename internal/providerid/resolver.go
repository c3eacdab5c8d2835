package providerid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/providerid/record"
)

// Sources of an ID other than a provider.
const (
	sourceKubelet = "kubelet"
	sourceNode    = "node"
)

// lostJoin stands for the join of a record that was lost, and has been made again from kubelet's flag and the Node.
const lostJoin = "unknown"

// gave reports whether the agent gave kubelet that record's ID at a join. No other ID is ever handed to kubelet.
// BYOH's is the only kind that the agent takes over from an older Node as its own.
func gave(r record.Record) bool {
	return r.Join != "" && r.Source != sourceKubelet && (r.Source != sourceNode || strings.HasPrefix(r.ProviderID, "byoh://"))
}

// Facts are what a platform has read of the host, as far as the providerID depends on it.
type Facts struct {
	// NodeName is empty while kubelet's settings cannot be read.
	NodeName string
	// GivenID is a providerID that kubelet has without the agent. It is compared with Own, unless Own is zero.
	GivenID string
	Own     OwnID
	// RunningID is the ID that the running kubelet has, from whichever party. It is empty if that is not known.
	RunningID string
	// HandedID is the ID that the agent has given kubelet since the last reset.
	HandedID      string
	ExternalCloud bool
	// CannotSetID says that no ID of the agent's would reach kubelet, or that it might displace the operator's.
	CannotSetID bool
	// HasRun says that kubelet has run here since the last reset.
	HasRun bool
	// VolatileMachineID says that the machine ID may be new at each boot, and so cannot tell a host from its copy.
	VolatileMachineID bool
}

// Resolver has the rules for one host's providerID. Values are comparable.
type Resolver struct {
	Facts
	Root     hostfs.Root
	Settings provider.Settings
	Join     string
}

// OwnID is the ID that the machine's metadata gives, or else why that could not be read.
type OwnID struct{ ID, Unread string }

func (r Resolver) machine() provider.Machine {
	m := provider.ThisMachine(r.Root)
	if r.VolatileMachineID {
		m.ID = ""
	}
	return m
}

// Resolution is the ID that a joining host would record, and whether it may.
type Resolution struct {
	// Record has no ProviderID if none is to be set, or none could be found.
	Record record.Record
	Check  check.Check
	// Recorded says that the ID is on disk already, and so can no longer give way to another.
	Recorded bool
	// copiedID is an ID that this disk holds for another machine.
	copiedID string
	// standingID is the ID last seen on this host's Node. It is empty if the host has been reset since.
	standingID string
}

// wantsID is false for BYOH under a cloud controller, which may delete a Node whose ID it cannot find.
func (r Resolver) wantsID() bool {
	return r.Settings.Name != provider.None && (r.Settings.Name != provider.BYOH || !r.ExternalCloud)
}

// NeedsID reports whether it is for the agent to give kubelet an ID.
func (r Resolver) NeedsID() bool { return r.wantsID() && r.GivenID == "" }

func (r Resolver) noID() check.Check {
	if r.CannotSetID {
		return check.Pass(check.ProviderID, "none is set by the agent; the kubelet check says why")
	}
	if r.Settings.Name == provider.BYOH {
		return check.Pass(check.ProviderID, "none is set: kubelet's unit has --cloud-provider, so that is the cloud controller's job")
	}
	return check.Pass(check.ProviderID, "none is to be set%s", r.why())
}

// why says how `provider: auto` has chosen, as the end of a message.
func (r Resolver) why() string {
	if r.Settings.Why == "" {
		return ""
	}
	return fmt.Sprintf(" (provider auto chose %s, because %s)", r.Settings.Name, r.Settings.Why)
}

// Resolve finds the ID for a join: the ID recorded for that join, else the operator's, else the provider's.
func (r Resolver) Resolve(ctx context.Context, store record.Store) Resolution {
	if (!r.wantsID() || r.CannotSetID) && r.GivenID == "" {
		return Resolution{Check: r.noID()}
	}
	if r.NodeName == "" {
		return Resolution{Check: check.Fail(check.IDSourceUnavailable, "the Node's name is not known")}
	}
	if wrong := r.givenIsAnothers(); wrong.Applies() {
		return Resolution{Check: wrong}
	}
	stored, err := store.Load()
	if err != nil {
		return Resolution{Check: check.Fail(check.IDRecordFailed, "%v", err)}
	}
	machine := r.machine()
	if stored.For(r.NodeName, machine) && stored.Join == r.Join {
		resolved := Resolution{Record: stored, Recorded: true, Check: r.describe(stored)}
		if r.GivenID != "" && r.GivenID != stored.ProviderID {
			resolved.Check = check.Fail(check.IDMismatch, "this join has recorded %s, and kubelet has since been given another ID", stored.ProviderID)
		}
		return resolved
	}

	resolved := Resolution{Record: record.Record{NodeName: r.NodeName, Machine: machine, Join: r.Join}}
	old := cmp.Or(stored, store.Previous())
	if old.Machine.Differs(machine) {
		resolved.copiedID = old.ProviderID
	}
	if stored.For(r.NodeName, machine) && stored.Source == sourceNode {
		resolved.standingID = stored.ProviderID
	}
	id, source := r.GivenID, sourceKubelet
	if id != "" {
		err = provider.Acceptable(id, r.NodeName)
	} else {
		source = r.Settings.Name
		id, err = r.Settings.Resolve(ctx, provider.Host{Root: r.Root, NodeName: r.NodeName})
	}
	switch {
	case errors.Is(err, provider.ErrMalformed):
		resolved.Check = check.Fail(check.IDMalformed, "from %s: %v", source, err)
	case err != nil:
		resolved.Check = check.Fail(check.IDSourceUnavailable, "provider %s: %v", source, err)
	// Under the same name it may be the same host with a new machine ID. If it is not, Against finds the other's Node.
	case r.isCopied(resolved, id, source) && old.NodeName != r.NodeName:
		resolved.Check = copied(id)
	default:
		resolved.Record.ProviderID, resolved.Record.Source = id, source
		resolved.Check = r.describe(resolved.Record)
	}
	return resolved
}

// givenIsAnothers is the zero value unless GivenID is known not to be this machine's.
func (r Resolver) givenIsAnothers() check.Check {
	if r.Own.ID == "" || r.GivenID == "" || r.GivenID == r.Own.ID {
		return check.Check{}
	}
	return check.Fail(check.IDFromOtherHost, "kubelet is given %s, and this machine is %s", r.GivenID, r.Own.ID)
}

func (r Resolver) isCopied(resolved Resolution, id, source string) bool {
	return id != "" && id == resolved.copiedID && (source == sourceKubelet || !r.Settings.Intrinsic())
}

func copied(id string) check.Check {
	return check.Fail(check.IDFromOtherHost, "%s was recorded on another machine, of which this disk is a copy", id)
}

func (r Resolver) describe(rec record.Record) check.Check {
	switch {
	case r.Own.Unread != "":
		return check.Warn(check.IDSourceUnavailable, "%s is kept, but could not be verified: %s", r.GivenID, r.Own.Unread).Advise("Nothing, unless it lasts: the agent keeps trying.")
	case provider.Outdated(rec.ProviderID) != "":
		return check.Warn(check.IDUnexpectedFormat, "%s is kept, but %s", rec.ProviderID, provider.Outdated(rec.ProviderID))
	case rec.Source == sourceNode:
		return check.Pass(check.ProviderID, "%s, taken from the existing Node%s", rec.ProviderID, r.why())
	case rec.Source != sourceKubelet:
		return check.Pass(check.ProviderID, "%s%s", rec.ProviderID, r.why())
	case r.wantsID() && r.Settings.Check(rec.ProviderID, r.NodeName) != nil:
		return check.Warn(check.IDUnexpectedFormat, "kubelet is given %s, which is kept, though it is not a %s ID", rec.ProviderID, r.Settings.Name)
	}
	return check.Pass(check.ProviderID, "%s, as given to kubelet at the join", rec.ProviderID)
}

// Against checks a resolution against an existing Node of the same name, whose ID kubelet would silently keep.
func (r Resolver) Against(resolved Resolution, existing *kube.Node) Resolution {
	ours, nodeID := resolved.Record.ProviderID, existing.Spec.ProviderID
	switch {
	case r.isCopied(resolved, ours, resolved.Record.Source):
		resolved.Record.ProviderID, resolved.Check = "", copied(ours)
	case ours != "" && r.keptAliveByOther(existing):
		resolved.Check = check.Fail(check.IDConflict, "another machine's kubelet is reporting as Node %s, with providerID %q, and this host's is %s",
			r.NodeName, nodeID, ours).Advise("Give one of the two machines another name. If the other is gone, its Node shows that within a minute.")
	case ours == "" || nodeID == ours:
		return resolved
	case nodeID == "":
		resolved.Check = check.Warn(check.NodeHasNoID, "Node %s exists without a providerID, and kubelet will not fill in %s", r.NodeName, ours)
	case !resolved.Recorded && nodeID != resolved.copiedID && (nodeID == resolved.standingID || r.stillOwns(existing) || r.Settings.Adopts(nodeID, r.NodeName)):
		resolved.Record.ProviderID, resolved.Record.Source = nodeID, sourceNode
		resolved.Check = check.Warn(check.IDAdopted, "Node %s exists with %s, which is recorded in place of %s", r.NodeName, nodeID, ours)
	default:
		resolved.Check = check.Fail(check.IDConflict, "Node %s exists with providerID %s, and this host's is %s: kubectl delete node %s",
			r.NodeName, nodeID, ours, check.Quote(r.NodeName))
	}
	return resolved
}

// stillOwns is true of a host that only asks for a new certificate.
func (r Resolver) stillOwns(existing *kube.Node) bool {
	ours, _ := r.Root.Line("/etc/machine-id")
	return r.HasRun && ours != "" && ours == existing.Status.NodeInfo.MachineID && provider.Acceptable(existing.Spec.ProviderID, r.NodeName) == nil
}

// keptAliveByOther goes by the boot ID, in which even clones differ. The bootstrap credential may not read the Node's lease,
// but the node controller turns Ready to Unknown within a minute of its last renewal.
func (r Resolver) keptAliveByOther(existing *kube.Node) bool {
	ours, _ := r.Root.Line("/proc/sys/kernel/random/boot_id")
	theirs := existing.Status.NodeInfo.BootID
	ready := existing.Condition(kube.NodeReady)
	return ours != "" && theirs != "" && ours != theirs && ready.Type != "" && ready.Status != metav1.ConditionUnknown
}

// Recorded is the ID that a joined host's kubelet is to be started with. It is empty if the record is another host's,
// or if the agent did not give that ID.
func (r Resolver) Recorded(store record.Store) (id string, known bool) {
	stored, _ := store.Load()
	if stored.For(r.NodeName, r.machine()) && gave(stored) && !r.yieldsToCloud(stored) {
		return stored.ProviderID, true
	}
	return "", stored.ProviderID != ""
}

// yieldsToCloud is true on a host that is moving to a cloud controller, for which its Node is deleted and has to return with no ID.
func (r Resolver) yieldsToCloud(stored record.Record) bool {
	return r.ExternalCloud && stored.Source != sourceKubelet && strings.HasPrefix(stored.ProviderID, "byoh://")
}

// Audit compares a joined host's record with its Node's ID, which is nil while unknown.
// It proposes a record from the Node where there is none, or where another party has replaced an ID of its own.
// Nothing that it finds can hold a node.
func (r Resolver) Audit(store record.Store, nodeID *string) Resolution {
	stored, err := store.Load()
	id, machine := stored.ProviderID, r.machine()
	resolved := Resolution{Record: stored, Recorded: id != "", Check: r.describe(stored)}
	var refusal error
	if nodeID != nil && *nodeID != "" {
		refusal = provider.Acceptable(*nodeID, r.NodeName)
	}
	switch {
	case err != nil:
		resolved.Check = check.Fail(check.IDRecordFailed, "%v", err)
	case r.givenIsAnothers().Applies():
		resolved = Resolution{Check: r.givenIsAnothers()}
	case id != "" && r.NodeName != "" && !stored.For(r.NodeName, machine):
		message := fmt.Sprintf("%s was recorded for %s on another machine, or under another name", id, stored.NodeName)
		if r.RunningID == id { // on a slow boot, kubelet does not wait until the ID has been taken away
			message += ", and kubelet runs with it"
		}
		resolved = Resolution{Check: check.Fail(check.IDFromOtherHost, "%s", message)}
	case refusal != nil:
		resolved.Check = check.Fail(check.NodeIDInvalid, "Node %s has a %v", r.NodeName, refusal)
	case r.RunningID != "" && nodeID != nil && *nodeID != "" && *nodeID != r.RunningID && r.RunningID != id:
		resolved.Check = r.runsWithOther("Node "+r.NodeName+" has", *nodeID)
	case r.RunningID != "" && nodeID == nil && id != "" && r.RunningID != id:
		resolved.Check = r.runsWithOther("this host has recorded", id)
	case r.yieldsToCloud(stored) && nodeID != nil && *nodeID != id:
		resolved.Check = r.noID()
	case nodeID != nil && *nodeID != "" && *nodeID != id && (id == "" || (!gave(stored) && id != r.GivenID)):
		resolved = Resolution{Record: record.Record{ProviderID: *nodeID, Source: sourceNode, NodeName: r.NodeName, Machine: machine}}
		if *nodeID == r.HandedID {
			resolved.Record.Source, resolved.Record.Join = r.Settings.Name, lostJoin
		}
		resolved.Check = r.describe(resolved.Record)
	case nodeID != nil && *nodeID == "" && (id != "" || r.wantsID()):
		resolved.Check = check.Warn(check.NodeHasNoID, "Node %s has no providerID, and kubelet will not fill it in", r.NodeName)
	case id == "" && r.wantsID():
		resolved.Check = check.Pass(check.ProviderID, "none is recorded: this host joined without the agent%s", r.why())
	case id == "":
		resolved.Check = r.noID()
	case nodeID != nil && *nodeID != id:
		resolved.Check = check.Fail(check.IDMismatch, "Node %s has %s, and this host recorded %s", r.NodeName, *nodeID, id)
	}
	return resolved
}

// runsWithOther is for a kubelet that has been given a new ID since the join. kubelet ignores it until the Node is deleted.
func (r Resolver) runsWithOther(owner, id string) check.Check {
	return check.Fail(check.IDMismatch, "kubelet runs with %s, and %s %s", r.RunningID, owner, id).
		Advise("A Node's ID cannot change. Take the new ID out of kubelet's flags or config, and run `systemctl restart kubelet`. " +
			"To have the new ID instead, drain and delete the Node, delete the agent's provider-id.json, and restart kubelet.")
}
