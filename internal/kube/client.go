package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// RequestTimeout is the same as kubelet's, so a link that is fast enough for kubelet is fast enough for the agent.
const RequestTimeout = 10 * time.Second

// FieldManager is the agent's name in an object's managed fields.
const FieldManager = "nodegate"

// WatchLag is how long a watch is given to bring the version of an object that a write has made.
const WatchLag = time.Second

const (
	// Only a ping shows that a watch's connection has died. A hold needs to know soon. Outside a hold, the agent pings as
	// often as kubelet does.
	urgentPing, idlePing = 5 * time.Second, 30 * time.Second
	// maxReply is above etcd's limit for one object. A watch that has carried this much is opened again.
	maxReply = 8 << 20
)

// Client makes requests of an apiserver, over one connection.
type Client struct {
	endpoint Endpoint
	urgent   bool
	rest     *rest.RESTClient
}

// NewClient returns a client whose connection lasts no longer than ctx. An urgent client notices a dead connection sooner,
// and retries sooner.
// After an error, only the client's Describe may be called.
func NewClient(ctx context.Context, endpoint Endpoint, dial DialFunc, urgent bool) (*Client, error) {
	c := &Client{endpoint: endpoint, urgent: urgent}
	transport, err := endpoint.Transport(dial)
	if err != nil {
		return c, err
	}
	transport.ForceAttemptHTTP2 = true
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: idlePing, PingTimeout: RequestTimeout}
	if urgent {
		transport.HTTP2.SendPingTimeout = urgentPing
	}
	transport.TLSHandshakeTimeout, transport.ResponseHeaderTimeout = RequestTimeout, RequestTimeout
	transport.IdleConnTimeout = 30 * time.Second
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	c.rest, err = RESTClient(rest.Config{Host: endpoint.URL, Transport: roundTripper{transport, endpoint}})
	return c, err
}

// RESTClient knows no kinds but the apiserver's errors: the full scheme costs memory on every node.
func RESTClient(config rest.Config) (*rest.RESTClient, error) {
	scheme, core := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, core)
	config.APIPath, config.UserAgent, config.QPS, config.WarningHandler = "/api", "nodegate", -1, rest.NoWarnings{}
	config.GroupVersion, config.NegotiatedSerializer = &core, serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(&config)
}

// Request leaves retries to the caller, who knows whether the request is still wanted.
func (c *Client) Request(verb string, path ...string) *rest.Request {
	return c.rest.Verb(verb).AbsPath(path...).MaxRetries(0)
}

// Read makes a request, and decodes the reply.
func Read[T any](ctx context.Context, request *rest.Request) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return Decode[T](request.Do(ctx))
}

// Decode decodes the reply to a request that the caller has made.
func Decode[T any](result rest.Result) (reply T, err error) {
	body, err := result.Raw()
	if err != nil {
		return reply, result.Error() // unlike err, this error has the apiserver's own message
	}
	err = json.Unmarshal(body, &reply)
	return reply, err
}

// Write makes a request with a body in JSON.
func Write[T any, C ~string](ctx context.Context, request *rest.Request, contentType C, object T) error {
	return WriteAs(ctx, FieldManager, request, contentType, object)
}

// WriteAs is Write for a program other than the agent.
func WriteAs[T any, C ~string](ctx context.Context, manager string, request *rest.Request, contentType C, object T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return request.SetHeader("Content-Type", string(contentType)).Param("fieldManager", manager).Body(body).Do(ctx).Error()
}

// Describe makes one of the client's errors safe to show.
func (c *Client) Describe(err error) string {
	if apierrors.IsUnexpectedServerError(err) {
		status, _ := errors.AsType[*apierrors.StatusError](err)
		return fmt.Sprint("answered ", status.Status().Code) // the body is not the apiserver's, and could be anything
	}
	return c.endpoint.Redact(err.Error())
}

// Denied reports whether asking again soon is pointless.
func Denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// roundTripper adds the credential to each request, follows no redirect to another server, and caps each reply.
type roundTripper struct {
	transport http.RoundTripper
	endpoint  Endpoint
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
		if next, err := resp.Location(); err == nil && next.Host != req.URL.Host {
			resp.Header.Del("Location") // or the credential would go to that server too
		}
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(resp.Body, maxReply), resp.Body}
	}
	return resp, err
}
