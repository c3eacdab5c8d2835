// Package node watches the host's own Node, and writes its conditions and Events, with kubelet's credential.
package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"nodegate/internal/check"
	"nodegate/internal/kube"
)

// WatchLag is how long the watch is given to bring the version of the Node that a write has made.
const WatchLag = time.Second

// RequestTimeout is the same as kubelet's, so a link that does for kubelet does for the agent.
const RequestTimeout = 10 * time.Second

const (
	// Only a ping shows that a watch's connection has died. A hold needs to know soon; at rest, kubelet's own interval will do.
	holdPing, idlePing = 5 * time.Second, 30 * time.Second
	// maxReply is above etcd's limit for one object. A watch that has carried this much is opened again.
	maxReply = 8 << 20
)

// Client talks about one Node.
type Client struct {
	Target
	rest *rest.RESTClient
	// holdSeenBy is when the watch will have shown the latest write of the hold, if that was applied. It is nil once it has.
	holdSeenBy atomic.Pointer[time.Time]
}

// NewClient returns a client whose connection lasts no longer than ctx.
func NewClient(ctx context.Context, target Target, dial kube.DialFunc) (*Client, error) {
	endpoint := target.Endpoint
	transport, err := endpoint.Transport(dial)
	if err != nil {
		return nil, err
	}
	transport.ForceAttemptHTTP2 = true
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: idlePing, PingTimeout: RequestTimeout}
	if target.HoldActive {
		transport.HTTP2.SendPingTimeout = holdPing
	}
	transport.TLSHandshakeTimeout, transport.ResponseHeaderTimeout = RequestTimeout, RequestTimeout
	transport.IdleConnTimeout = 30 * time.Second
	context.AfterFunc(ctx, transport.CloseIdleConnections)

	// Only the kinds that are used: the full scheme costs memory on every node.
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.NodeList{}, &corev1.Event{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	client, err := rest.RESTClientFor(&rest.Config{
		Host: endpoint.URL, APIPath: "/api", UserAgent: "nodegate",
		Transport: roundTripper{transport, endpoint}, QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{
			GroupVersion:         &corev1.SchemeGroupVersion,
			NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
		},
	})
	return &Client{Target: target, rest: client}, err
}

// request leaves retries to the caller, who knows whether the request is still wanted.
func (c *Client) request(verb string) *rest.Request { return c.rest.Verb(verb).MaxRetries(0) }

// Get returns nil if there is no such Node.
func (c *Client) Get(ctx context.Context) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	node := &corev1.Node{}
	err := c.request(http.MethodGet).Resource("nodes").Name(c.Name).Do(ctx).Into(node)
	// A 404 from something that is not the apiserver is no evidence.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return node, nil
}

// Explain turns one of the client's errors into a finding.
func (c *Client) Explain(err error) check.Check {
	reason := check.NodeUnreachable
	if Denied(err) {
		reason = check.NodeAccessDenied
	}
	if apierrors.IsUnexpectedServerError(err) {
		status, _ := errors.AsType[*apierrors.StatusError](err)
		err = fmt.Errorf("answered %d", status.Status().Code) // the body is not the apiserver's, and could be anything
	}
	return check.Fail(reason, "Node %s at %s: %s", c.Name, c.Endpoint.URL, c.Endpoint.Redact(err.Error()))
}

// Denied reports whether asking again soon is pointless.
func Denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// roundTripper adds the credential to each request, and caps each reply.
type roundTripper struct {
	transport http.RoundTripper
	endpoint  kube.Endpoint
}

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if err := r.endpoint.Authorize(req); err != nil {
		return nil, err
	}
	resp, err := r.transport.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		r.endpoint.Refused()
	}
	if err == nil {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(resp.Body, maxReply), resp.Body}
	}
	return resp, err
}
