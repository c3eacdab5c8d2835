// Package node watches the host's own Node, and writes its conditions, with kubelet's credential.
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
	// holdSeenBy is when the watch will have shown the latest write of the hold, if that was applied. It is nil once it has.
	holdSeenBy atomic.Pointer[time.Time]
}

// NewClient returns a client whose connection lasts no longer than ctx.
func NewClient(ctx context.Context, target Target, dial kube.DialFunc) (*Client, error) {
	client, err := kube.NewClient(ctx, target.Endpoint, dial, target.HoldActive)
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

// Explain turns one of the client's errors into a finding.
func (c *Client) Explain(err error) check.Check {
	reason := check.NodeUnreachable
	if kube.Denied(err) {
		reason = check.NodeAccessDenied
	}
	return check.Fail(reason, "Node %s at %s: %s", c.Name, c.Endpoint.URL, c.Describe(err))
}
