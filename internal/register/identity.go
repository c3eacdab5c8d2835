package register

import (
	"cmp"
	"context"
	"errors"

	"nodegate/internal/check"
	"nodegate/internal/hostfs"
	"nodegate/internal/register/provider"
	"nodegate/internal/register/record"
)

// Sources of an ID other than a provider.
const (
	sourceKubelet = "kubelet"
	sourceNode    = "node"
)

// Claimant is a host in need of a providerID. Values are comparable.
type Claimant struct {
	Root          hostfs.Root
	Settings      provider.Settings
	NodeName      string
	Join          string
	GivenID       string
	ExternalCloud bool
	// VolatileMachineID is as in Host.
	VolatileMachineID bool
}

// Claimant describes the host for the providerID rules.
func (h Host) Claimant(root hostfs.Root, settings provider.Settings) Claimant {
	return Claimant{
		Root: root, Settings: settings, NodeName: h.NodeName, Join: h.Join,
		GivenID: h.GivenID, ExternalCloud: h.ExternalCloud, VolatileMachineID: h.VolatileMachineID,
	}
}

func (c Claimant) machine() provider.Machine {
	m := provider.ThisMachine(c.Root)
	if c.VolatileMachineID {
		m.ID = ""
	}
	return m
}

// Claim is the ID that a joining host would record, and whether it may.
type Claim struct {
	// Record has no ProviderID if none is to be set, or none could be found.
	Record record.Record
	Check  check.Check
	// Recorded says that the ID is on disk already, and so can no longer give way to another.
	Recorded bool
	// foreign is an ID that this disk holds for another machine.
	foreign string
}

// wantsID is false for BYOH under a cloud controller, which may delete a Node whose ID it cannot find.
func (c Claimant) wantsID() bool {
	return c.Settings.Name != provider.None && (c.Settings.Name != provider.BYOH || !c.ExternalCloud)
}

// NeedsID reports whether it is for the agent to give kubelet an ID.
func (c Claimant) NeedsID() bool { return c.wantsID() && c.GivenID == "" }

func (c Claimant) noID() check.Check {
	if c.Settings.Name == provider.BYOH {
		return check.Pass(check.ProviderID, "none is set: kubelet has --cloud-provider=external, so that is the cloud controller's job")
	}
	return check.Pass(check.ProviderID, "none is to be set")
}

// Resolve finds the ID for a join: the one on record for it, else the operator's, else the provider's.
func (c Claimant) Resolve(ctx context.Context, store record.Store) Claim {
	if !c.wantsID() && c.GivenID == "" {
		return Claim{Check: c.noID()}
	}
	if c.NodeName == "" {
		return Claim{Check: check.Fail(check.IDSourceUnavailable, "the Node's name is not known")}
	}
	standing, err := store.Load()
	if err != nil {
		return Claim{Check: check.Fail(check.IDRecordFailed, "%v", err)}
	}
	machine := c.machine()
	if standing.For(c.NodeName, machine) && standing.Join == c.Join {
		claim := Claim{Record: standing, Recorded: true, Check: c.describe(standing)}
		if c.GivenID != "" && c.GivenID != standing.ProviderID {
			claim.Check = check.Fail(check.IDMismatch, "this join has recorded %s, and kubelet has since been given another ID", standing.ProviderID)
		}
		return claim
	}

	claim := Claim{Record: record.Record{NodeName: c.NodeName, Machine: machine, Join: c.Join}}
	if old := cmp.Or(standing, store.Previous()); old.Machine.Differs(machine) {
		claim.foreign = old.ProviderID
	}
	id, source := c.GivenID, sourceKubelet
	if id != "" {
		err = provider.Plausible(id)
	} else {
		source = c.Settings.Name
		id, err = c.Settings.Resolve(ctx, provider.Host{Root: c.Root, NodeName: c.NodeName})
	}
	switch {
	case errors.Is(err, provider.ErrMalformed):
		claim.Check = check.Fail(check.IDMalformed, "from %s: %v", source, err)
	case err != nil:
		claim.Check = check.Fail(check.IDSourceUnavailable, "provider %s: %v", source, err)
	case id == claim.foreign && (source == sourceKubelet || !c.Settings.Intrinsic()):
		claim.Check = check.Fail(check.IDFromOtherHost, "%s was recorded on another machine, of which this disk is a copy", id)
	default:
		claim.Record.ProviderID, claim.Record.Source = id, source
		claim.Check = c.describe(claim.Record)
	}
	return claim
}

func (c Claimant) describe(r record.Record) check.Check {
	switch {
	case r.Source == sourceNode:
		return check.Pass(check.ProviderID, "%s, taken from the existing Node", r.ProviderID)
	case r.Source != sourceKubelet:
		return check.Pass(check.ProviderID, "%s", r.ProviderID)
	case c.wantsID() && c.Settings.Check(r.ProviderID, c.NodeName) != nil:
		return check.Warn(check.IDUnexpectedFormat, "kubelet is given %s, which is kept, though it is not a %s ID", r.ProviderID, c.Settings.Name)
	}
	return check.Pass(check.ProviderID, "%s, as given to kubelet", r.ProviderID)
}

// Against checks a claim against the ID of an existing Node of the same name, which kubelet would silently keep.
func (c Claimant) Against(claim Claim, nodeID string) Claim {
	ours := claim.Record.ProviderID
	switch {
	case ours == "" || nodeID == ours:
	case nodeID == "":
		claim.Check = check.Warn(check.NodeHasNoID, "Node %s exists without a providerID, and kubelet will not fill in %s", c.NodeName, ours)
	case !claim.Recorded && nodeID != claim.foreign && c.Settings.Adopts(nodeID, c.NodeName):
		claim.Record.ProviderID, claim.Record.Source = nodeID, sourceNode
		claim.Check = check.Warn(check.IDAdopted, "Node %s exists with %s, which is recorded in place of %s", c.NodeName, nodeID, ours)
	default:
		claim.Check = check.Fail(check.IDConflict, "Node %s exists with providerID %s, and this host's is %s: kubectl delete node %[1]s",
			c.NodeName, nodeID, ours)
	}
	return claim
}

// Recorded is the ID that a joined host's kubelet is to be started with; empty if there is none that is its own.
func (c Claimant) Recorded(store record.Store) string {
	if standing, _ := store.Load(); standing.For(c.NodeName, c.machine()) {
		return standing.ProviderID
	}
	return ""
}

// Audit compares a joined host's record with its Node's ID, which is nil while unknown.
// Where there is no record, it proposes one from the Node. Nothing that it finds can hold a node.
func (c Claimant) Audit(store record.Store, nodeID *string) Claim {
	standing, err := store.Load()
	id, machine := standing.ProviderID, c.machine()
	claim := Claim{Record: standing, Recorded: id != "", Check: c.describe(standing)}
	switch {
	case err != nil:
		claim.Check = check.Fail(check.IDRecordFailed, "%v", err)
	case id != "" && c.NodeName != "" && !standing.For(c.NodeName, machine):
		claim = Claim{Check: check.Fail(check.IDFromOtherHost,
			"%s was recorded for %s on another machine, or under another name, and is not given to kubelet", id, standing.NodeName)}
	case id == "" && nodeID != nil && provider.Plausible(*nodeID) == nil:
		claim.Record = record.Record{ProviderID: *nodeID, Source: sourceNode, NodeName: c.NodeName, Machine: machine}
		claim.Check = c.describe(claim.Record)
	case nodeID != nil && *nodeID == "" && (id != "" || c.wantsID()):
		claim.Check = check.Warn(check.NodeHasNoID, "Node %s has no providerID, and kubelet will not fill it in", c.NodeName)
	case id == "" && c.wantsID():
		claim.Check = check.Pass(check.ProviderID, "none is recorded: this host joined without the agent")
	case id == "":
		claim.Check = c.noID()
	case nodeID != nil && *nodeID != id:
		claim.Check = check.Fail(check.IDMismatch, "Node %s has %s, and this host recorded %s", c.NodeName, *nodeID, id)
	}
	return claim
}
