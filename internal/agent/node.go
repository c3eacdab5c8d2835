package agent

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/register/node"
	"nodegate/internal/telemetry"
)

// nodeView is the host's own Node, once kubelet's certificate can see it.
type nodeView struct {
	task     task[nodeKey]
	client   *node.Client
	sighting node.Sighting
	// providerID and podCIDRs outlast an outage. providerID is nil until the Node has been seen.
	providerID *string
	podCIDRs   string

	// written is the version on which a write was last tried. A newer one comes by the watch.
	written    string
	writeAfter time.Duration
	failures   int
	writeFault check.Check
}

type nodeKey struct {
	endpoint kube.Endpoint
	name     string
}

func (l *loop) followNode(ctx context.Context) {
	var key nodeKey
	if h := l.host; h.Situation == gate.Joined && h.API.URL != "" {
		key = nodeKey{h.API, h.NodeName}
	}
	// A rotated certificate is a new key, so the watch moves to it at once.
	changed := l.node.task.follow(ctx, l.updates, key, func(ctx context.Context, o observer) {
		client, err := node.NewClient(ctx, key.endpoint, key.name, l.Network.Dial)
		if err != nil {
			o.report(func() { l.node.sighting.Check = check.Fail(check.NodeUnreachable, "%v", err) })
			return
		}
		client.Watch(ctx, l.urgent.Load, func(s node.Sighting) { o.report(func() { l.sighted(client, s) }) })
	})
	if changed {
		l.node = nodeView{task: l.node.task}
	}
}

func (l *loop) sighted(client *node.Client, s node.Sighting) {
	v := &l.node
	if v.sighting.Known != s.Known && v.sighting.Check.Applies() {
		l.endpoint.task.poke() // an outage has just begun or ended
	}
	v.client, v.sighting = client, s
	if s.Node == nil {
		return
	}
	if id := s.Node.Spec.ProviderID; v.providerID == nil || *v.providerID != id {
		v.providerID, l.identity.audited = &id, false
	}
	v.podCIDRs = strings.Join(s.Node.Spec.PodCIDRs, " ")
}

func (l *loop) nodeCheck() check.Check {
	switch v := l.node; {
	case l.host.Situation != gate.Joined:
		return l.identity.lookup
	case !l.host.NodeVisible:
		return check.Warn(check.NodeNotVisible, "kubelet's credential cannot be used from here, so the Node is neither watched nor marked")
	case !v.sighting.Check.Applies():
		return check.Unknown(check.Node, "it has not been read yet")
	case v.sighting.Check.OK && v.writeFault.Applies():
		return v.writeFault
	}
	return l.node.sighting.Check
}

// writeConditions brings the Node in line with the decision. It returns when to try again.
func (l *loop) writeConditions(ctx context.Context, mark gate.MarkAction, checks []check.Check) time.Duration {
	v, now := &l.node, l.Clock()
	seen := v.sighting.Node
	if seen == nil {
		return forever
	}
	changes := node.Changes(seen, mark, checks, now.Wall)
	switch waiting := now.Up < v.writeAfter; {
	case len(changes) == 0:
		v.writeFault = check.Check{}
		return forever
	case waiting && (v.failures > 0 || seen.ResourceVersion == v.written):
		return v.writeAfter - now.Up
	}
	err := v.client.Write(ctx, seen, changes)
	v.written, v.writeFault = seen.ResourceVersion, check.Check{}
	rest := time.Second
	if err == nil || apierrors.IsConflict(err) {
		v.failures = 0
	} else {
		rest, v.writeFault = node.BackOff(v.failures, l.urgent.Load(), err), v.client.Explain(err)
		v.failures++
	}
	v.writeAfter = l.Clock().Up + rest
	return rest
}

// eventAge is as long as the apiserver would have kept the Event.
const eventAge = time.Hour

// postEvent posts at most one entry of the history, away from the loop. The rests spread a fleet's reports of one outage.
func (l *loop) postEvent(ctx context.Context) {
	j, v := &l.journal, l.node
	if j.posting || v.sighting.Node == nil {
		return
	}
	item, found := j.nextEvent(l.files.history.value, l.Clock())
	if !found {
		return
	}
	j.posting = true
	go func() {
		if item.Kind != telemetry.KindHold {
			clock.Sleep(ctx, clock.Jitter(2*time.Second))
		}
		err := v.client.Post(ctx, v.sighting.Node.UID, node.Event{Time: item.Time, Reason: item.Reason, Message: item.Line(), Warning: item.Warning})
		if err != nil {
			clock.Sleep(ctx, clock.Jitter(time.Minute))
		}
		select {
		case l.updates <- func() { j.posted(item, err == nil) }:
		case <-ctx.Done():
		}
	}()
}
