package node

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// Target is the Node to watch. Values are comparable, so the watch moves to a rotated certificate at once.
type Target struct {
	Endpoint kube.Endpoint
	Name     string
	// Machine, if set, has to be the Node's. A clone with a name of its own must not write its original's Node.
	Machine Machine
	// Urgent makes the client notice a dead connection, and retry, sooner, as a hold needs.
	Urgent bool
}

// Machine is how kubelet identifies its host. Either part shows that a Node is this host's.
type Machine struct{ MachineID, BootID string }

func (m Machine) mayOwn(node *kube.Node) bool {
	return m == Machine{} || m.MachineID == node.Status.NodeInfo.MachineID || m.BootID == node.Status.NodeInfo.BootID
}

// State is the Node as last seen.
type State struct {
	Check check.Check
	// Known is false while the Node cannot be read. Node is nil then, and also if there is none.
	Known bool
	Node  *kube.Node
	// Client shares the watch's connection.
	Client *Client

	// Seen and ProviderID outlast an outage. Seen says that the Node has been read at least once.
	Seen       bool
	ProviderID string
}

// ID is the Node's providerID; nil until the Node has been read.
func (s State) ID() *string {
	if !s.Seen {
		return nil
	}
	return &s.ProviderID
}

// notReadyGrace is longer than kubelet takes to report that the network has come up.
const notReadyGrace = 30 * time.Second

// ReadyCheck is the zero value unless the Node is known not to be Ready. kubelet's own message is left to `doctor`,
// which cleans it. Only False is kubelet's verdict, with a time by this host's clock.
func (s State) ReadyCheck(now time.Time) check.Check {
	c := s.Node.Condition(kube.NodeReady)
	if c.Type == "" || c.IsTrue() || (c.Status == metav1.ConditionFalse && now.Sub(c.LastTransitionTime.Time) < notReadyGrace) {
		return check.Check{}
	}
	return check.Fail(check.NodeNotReady, "Node %s is not Ready (%s), and `nodegate doctor` says why", s.Client.Name, c.Reason)
}

// Monitor watches the host's own Node.
type Monitor struct {
	dial           kube.DialFunc
	onReachability func()
	worker         *worker.Worker[Target, State]
	// began is when the present watch began.
	began time.Time
}

// NewMonitor returns a monitor that sends wake after each change, and calls onReachability when an outage begins or ends.
func NewMonitor(dial kube.DialFunc, wake worker.Signal, onReachability func()) *Monitor {
	return &Monitor{dial: dial, onReachability: onReachability, worker: worker.New[Target, State](wake)}
}

// SetTarget stops the watch if the target is zero.
func (m *Monitor) SetTarget(ctx context.Context, target Target) {
	// The end of a short hold is no reason to replace a connection that works while a firewall still counts kubelet's.
	urgent := target
	urgent.Urgent = true
	if old, s := m.worker.Latest(); old == urgent && s.Known && time.Since(m.began) < kube.JoinBurst {
		return
	}
	reset := func(old Target, s *State) {
		m.began = time.Now()
		if old.Endpoint != target.Endpoint || old.Name != target.Name {
			*s = State{}
		}
	}
	m.worker.SetTarget(ctx, target, reset, func(ctx context.Context, _ worker.Signal) {
		client, err := NewClient(ctx, target, m.dial)
		if err != nil {
			m.worker.Update(ctx, func(s *State) { s.Check = check.Fail(check.NodeUnreachable, "%v", err) })
			return
		}
		client.Watch(ctx, func(node *kube.Node, err error) {
			m.worker.Update(ctx, func(s *State) { m.record(s, client, node, err) })
		})
	})
}

func (m *Monitor) record(s *State, client *Client, node *kube.Node, err error) {
	if wasReachable := s.Known || !s.Check.Applies(); wasReachable != (err == nil) {
		m.onReachability()
	}
	s.Client, s.Known, s.Node = client, err == nil, node
	switch {
	case err != nil:
		s.Check = client.Explain(err)
	case node == nil:
		s.Check = check.Fail(check.NodeMissing, "there is no Node %s", client.Name)
	case !client.Machine.mayOwn(node):
		s.Node, s.Check = nil, check.Fail(check.NodeMissing, "Node %s belongs to another machine, of which this disk is a copy", client.Name)
	default:
		if node.Condition(kube.NetworkUnavailable).Reason == check.NetworkHeld {
			client.hold.seen()
		}
		if node.Metadata.Annotations[CordonAnnotation] != "" {
			client.cordon.seen()
		}
		s.Check = check.Pass(check.Node, "Node %s is registered", client.Name)
		if !node.Condition(kube.NodeReady).IsTrue() {
			s.Check = check.Pass(check.Node, "Node %s is registered, and is not Ready", client.Name)
		}
		s.Seen, s.ProviderID = true, node.Spec.ProviderID
	}
}

// State is the zero value until the watch has had an answer or failed.
func (m *Monitor) State() State {
	_, s := m.worker.Latest()
	return s
}
