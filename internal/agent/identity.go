package agent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/register"
	"nodegate/internal/register/node"
)

// identityView is the providerID: as it would be recorded before the join, and as it compares with the Node's after.
type identityView struct {
	task   task[identityKey]
	claim  register.Claim
	lookup check.Check
	// audited says that claim is up to date for a joined host.
	audited bool
}

type identityKey struct {
	claimant register.Claimant
	// cluster is where to look for a Node of the same name; zero if there is nowhere yet.
	cluster kube.Endpoint
	joining bool
}

func (l *loop) claimant() register.Claimant { return l.host.Claimant(l.Root, l.config.ProviderID) }

func (l *loop) followIdentity(ctx context.Context) {
	var key identityKey
	if s := l.host.Situation; s != gate.Joined && !l.configCheck.Blocks() {
		key = identityKey{claimant: l.claimant(), joining: s.Joining()}
		if s.Joining() && s != gate.FirstControlPlane {
			key.cluster = l.host.Cluster
		}
	}
	if l.identity.task.follow(ctx, l.updates, key, func(ctx context.Context, o observer) { l.resolve(ctx, o, key) }) {
		l.identity.claim = register.Claim{Check: check.Unknown(check.ProviderID, "it has not been resolved yet")}
		l.identity.lookup = check.Check{}
	}
}

// resolve reports nothing until it has tried to find a Node of the same name, so that no release can overtake a conflict.
func (l *loop) resolve(ctx context.Context, o observer, key identityKey) {
	var own register.Claim
	var lookup nodeLookup
	for {
		// A file may yet be corrected. A machine's own ID does not change, and its source need not stay up.
		if !own.Check.OK || !key.claimant.Settings.Intrinsic() {
			own = key.claimant.Resolve(ctx, l.records)
		}
		claim, rest := own, time.Second
		if own.Record.ProviderID != "" && key.cluster.URL != "" {
			if !lookup.again(ctx, key, l.Network.Dial) {
				rest = 200 * time.Millisecond
			}
			if lookup.found != nil {
				claim = key.claimant.Against(own, lookup.found.Spec.ProviderID)
			}
		}
		result := lookup.result
		o.report(func() { l.identity.claim, l.identity.lookup = claim, result })
		if !key.joining {
			rest = time.Minute
		}
		if !clock.Sleep(ctx, rest) {
			return
		}
	}
}

// nodeLookup keeps its latest answer through an outage: whether the endpoint is up is another check's business.
type nodeLookup struct {
	found  *corev1.Node
	result check.Check
}

// again reports whether the apiserver answered.
func (n *nodeLookup) again(ctx context.Context, key identityKey, dial kube.DialFunc) bool {
	ctx, cancel := context.WithCancel(ctx) // a connection of its own, so that one that hangs is not tried twice
	defer cancel()
	name := key.claimant.NodeName
	client, err := node.NewClient(ctx, key.cluster, name, dial)
	if err != nil {
		n.result = check.Fail(check.NodeUnreachable, "%v", err)
		return false
	}
	found, err := client.Get(ctx)
	switch {
	case err == nil && found == nil:
		*n = nodeLookup{result: check.Pass(check.Node, "there is no Node %s yet", name)}
	case err == nil:
		*n = nodeLookup{found: found, result: check.Pass(check.Node, "Node %s exists already", name)}
	case n.result.OK && !n.result.Warning:
	case apierrors.IsForbidden(err): // kubeadm allows it, but not every cluster does, and waiting would not help
		n.result = check.Warn(check.NodeNotVisible, "the bootstrap credential may not look for an older Node %s", name)
	default:
		n.result = client.Explain(err)
	}
	return err == nil || node.Denied(err)
}

// audit compares a joined host's record with its Node, and records the Node's ID if there is no record.
func (l *loop) audit() {
	if l.host.Situation != gate.Joined || l.identity.audited {
		return
	}
	l.identity.audited = true
	claim := l.claimant().Audit(l.records, l.node.providerID)
	if claim.Record.ProviderID != "" && !claim.Recorded && l.role == Daemon {
		if _, err := l.records.Commit(claim.Record); err != nil {
			claim.Check = check.Fail(check.IDRecordFailed, "%v", err)
		} else {
			claim.Recorded = true
		}
	}
	l.identity.claim = claim
}

// commit makes the join's ID durable, and returns what kubelet has to be told.
func (l *loop) commit() (providerID string, err error) {
	claim := &l.identity.claim
	if claim.Record.ProviderID == "" || !claim.Check.OK {
		return "", l.records.Retire() // an earlier join's ID must not come back at kubelet's next start
	}
	standing, err := l.records.Commit(claim.Record)
	if err != nil {
		return "", err
	}
	claim.Record, claim.Recorded = standing, true
	if l.host.GivenID != "" {
		return "", nil
	}
	return standing.ProviderID, nil
}
