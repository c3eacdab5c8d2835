// Package node watches the host's own Node, and writes its conditions and its cordon, with kubelet's credential.
package node

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/kube"
)

const nodes = "/api/v1/nodes"

// Client talks about one Node.
type Client struct {
	Target
	*kube.Client
	// hold and cordon are the writes that the watch may not have shown yet.
	hold, cordon  unseenWrite
	cordonRefused atomic.Bool
	// cordonFailures counts the writes of the cordon that have failed in a row.
	cordonFailures atomic.Int32
}

// unseenWrite has the time by which the watch will have shown a write, if that was applied. It is nil once it has.
type unseenWrite struct{ seenBy atomic.Pointer[time.Time] }

// begin returns what to call once the request has ended.
func (w *unseenWrite) begin() (ended func()) {
	latest := new(time.Now().Add(kube.RequestTimeout + kube.WatchLag))
	w.seenBy.Store(latest)
	return func() { w.seenBy.CompareAndSwap(latest, new(time.Now().Add(kube.WatchLag))) }
}

func (w *unseenWrite) seen() { w.seenBy.Store(nil) }

func (w *unseenWrite) pending() bool {
	by := w.seenBy.Load()
	return by != nil && time.Now().Before(*by)
}

// NewClient returns a client whose connection lasts no longer than ctx.
func NewClient(ctx context.Context, target Target, dial kube.DialFunc) (*Client, error) {
	client, err := kube.NewClient(ctx, target.Endpoint, dial, target.Urgent)
	return &Client{Target: target, Client: client}, err
}

// Get returns nil if there is no such Node.
func (c *Client) Get(ctx context.Context) (*kube.Node, error) {
	node, err := kube.Read[*kube.Node](ctx, c.Request(http.MethodGet, nodes, c.Name))
	// A 404 from something that is not the apiserver is no evidence.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil, nil
	}
	return node, err
}

// Watch is kube.Watch.
func (c *Client) Watch(ctx context.Context, report func(*kube.Node, error)) {
	kube.Watch(ctx, c.Client, nodes, c.Name, report)
}

// HasPod reports whether the Node has a pod of that name. A credential that may not ask has seen none.
func (c *Client) HasPod(ctx context.Context, namespace, name string) (bool, error) {
	pods, err := kube.Read[kube.List[kube.Pod]](ctx, c.Pods(c.Name, namespace, name))
	if kube.Denied(err) {
		return false, nil
	}
	return len(pods.Items) > 0, err
}

// Explain turns one of the client's errors into a finding.
func (c *Client) Explain(err error) check.Check {
	reason := check.NodeUnreachable
	if kube.Denied(err) {
		reason = check.NodeAccessDenied
	}
	return check.Fail(reason, "Node %s at %s: %s", c.Name, c.Endpoint.URL, c.Describe(err))
}
