package byoh

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/kube"
)

// wakeAnnotation has the time at which the agent last told BYOH that the Node exists.
const wakeAnnotation = "nodegate/node-registered"

var errMissing = errors.New("there is none for this machine")

// Client talks about one ByoHost.
type Client struct {
	Target
	*kube.Client
	// namespace is where the ByoHost was found.
	namespace string
}

// Connect finds the ByoHost. The client explains an error too.
func Connect(ctx context.Context, target Target, dial kube.DialFunc) (c *Client, err error) {
	c = &Client{Target: target}
	if c.Client, err = kube.NewClient(ctx, target.Endpoint, dial, false); err == nil {
		c.namespace, err = c.findNamespace(ctx)
	}
	return c, err
}

// findNamespace has to search, because the host agent has its namespace from a flag, not from its kubeconfig.
func (c *Client) findNamespace(ctx context.Context) (string, error) {
	if c.Namespace != "" {
		return c.Namespace, nil
	}
	// Version 0 is served from the apiserver's cache. Otherwise each host would have every ByoHost read from etcd.
	named, err := kube.Read[kube.List[*Host]](ctx, c.ByName(API+"/byohosts", c.Name).Param("resourceVersion", "0"))
	host := own(named.Items, localMACs())
	switch {
	case apierrors.IsForbidden(err): // the access has been narrowed to one namespace
		return cmp.Or(c.LikelyNamespace, metav1.NamespaceDefault), nil
	case err != nil:
		return "", err
	case host == nil:
		return "", errMissing
	}
	return host.Metadata.Namespace, nil
}

func localMACs() (macs []string) {
	links, _ := net.Interfaces() // without them the ByoHost is reported as missing, and the remedy names its namespace
	for _, link := range links {
		macs = append(macs, link.HardwareAddr.String())
	}
	return macs
}

func (c *Client) collection() string { return Collection(c.namespace) }

// Get reads the ByoHost from etcd, whatever a watch has shown.
func (c *Client) Get(ctx context.Context) (*Host, error) {
	host, err := kube.Read[Host](ctx, c.Request(http.MethodGet, c.collection(), c.Name))
	return &host, err
}

// SetReport writes the agent's conditions, or deletes them if the report is zero.
func (c *Client) SetReport(ctx context.Context, seen *Host, r Report) error {
	return seen.withConditions(r.conditions(), ConditionType, heldCondition, releaseCondition).
		send(ctx, c.Request(http.MethodPatch, c.collection(), c.Name, "status"))
}

func (c *Client) setMetadata(ctx context.Context, seen *Host, labels, annotations map[string]string) error {
	return seen.withMetadata(labels, annotations).send(ctx, c.Request(http.MethodPatch, c.collection(), c.Name))
}

// Wake changes the ByoHost, which makes BYOH look for the Node now.
func (c *Client) Wake(ctx context.Context, seen *Host) error {
	return c.setMetadata(ctx, seen, nil, map[string]string{wakeAnnotation: time.Now().UTC().Format(time.RFC3339Nano)})
}

// hasMetadata reports whether the ByoHost has the agent's label, or one of its annotations.
func (h *Host) hasMetadata() bool {
	return h.Metadata.Labels[ReadyLabel]+h.Metadata.Annotations[agentAnnotation]+h.Metadata.Annotations[wakeAnnotation] != ""
}

// Withdraw takes all that is the agent's off the ByoHost, since nothing would keep it true.
// The label goes first, because it could keep the host from ever being claimed.
func (c *Client) Withdraw(ctx context.Context) error {
	const tries = 5
	for range tries {
		host, err := c.Get(ctx)
		switch {
		case err != nil:
			return err
		case host.hasMetadata():
			err = c.setMetadata(ctx, host, map[string]string{ReadyLabel: ""}, map[string]string{agentAnnotation: "", wakeAnnotation: ""})
		case host.Report() != (Report{}):
			err = c.SetReport(ctx, host, Report{})
		default:
			return nil
		}
		if err != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return errors.New("it keeps changing")
}

// Explain turns one of the client's errors into a warning.
func (c *Client) Explain(err error) check.Check {
	reason := check.ManagementUnreachable
	if kube.Denied(err) {
		reason = check.ManagementAccessDenied
	} else if errors.Is(err, errMissing) {
		reason = check.ByoHostMissing
	}
	return check.Warn(reason, "ByoHost %s at %s: %s", c.Name, c.Endpoint.URL, c.Describe(err))
}
